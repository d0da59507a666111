/** Follows a rollout up to the moment for fencing the source. */

import { DEFAULT_DURATION_S } from "../../lock/fence.ts";
import { podOf } from "../../lock/holder.ts";
import type { Rollout } from "../../lock/marker.ts";
import { nameOf } from "../../lock/object.ts";
import { containerKey, isLeaving, isRunning } from "../../lock/pod.ts";
import { STALL_MS } from "../../lock/rollout.ts";
import { SECOND_MS } from "../../lock/time.ts";
import { UPGRADE_WAIT, type Wait, waitFor } from "../../runtime/steps/effects.ts";
import { changedBy, type Facts } from "../../runtime/steps/facts.ts";
import type { PodLookup } from "../../safety/evidence.ts";
import { guessHolder, livePodOf, ownPods } from "../../safety/leader.ts";
import { currentLeader, type LockHistory, silenceNeededMs } from "../../safety/ledger.ts";
import { TOKEN_CACHE_MS, watchedSilenceMs } from "../../safety/proof.ts";
import { podsOn } from "./rollout-sides.ts";

/** Since when each of some things has been so, without a break. */
export type Timers = ReadonlyMap<string, number>;

export function keepTimers(timers: Timers, keys: string[], nowMs: number): Timers {
  return new Map(keys.map((key) => [key, timers.get(key) ?? nowMs]));
}

/** A restart begins the count again: a Pod that crashes is not waiting for a lock. */
export function timeNewPods(timers: Timers, rollout: Rollout, { pods, nowMs }: Facts): Timers {
  const running = podsOn("new", rollout, pods).filter(isRunning);
  return keepTimers(
    timers,
    running.map((pod) => [pod.uid, ...pod.containers.map(containerKey)].join()),
    nowMs,
  );
}

/** Undefined when the moment has come. `mayDepose` says whether a live leader can be made to stop. */
export function rolloutWait(
  rollout: Rollout,
  running: Timers,
  source: LockHistory,
  mayDepose: boolean,
  facts: Facts,
): Wait | undefined {
  const { pods, nowMs, deadlineMs } = facts;
  const workload = nameOf(rollout.toWorkload ?? rollout.workload);
  if (running.size === 0) return waitFor("new-pod", `a new Pod of ${workload} to run`);
  const stays = whoStays(rollout, source, pods);
  if (!stays) return undefined;

  const staying = stays.pod ? `pod ${stays.pod}` : "every old Pod";
  const stop = `the rollout to stop ${staying}`;
  if (podsOn("new", rollout, pods).some((pod) => isRunning(pod) && pod.ready)) return waitFor("moving", stop);
  const stallsAtMs = Math.min(...running.values()) + STALL_MS;
  if (nowMs < stallsAtMs) return waitFor("unready", `a new Pod to become Ready, or ${stop}`, stallsAtMs);
  if (!mayDepose) return waitFor("needs-evict", `the rollout, which has stalled: only --evict can stop ${staying}`);
  // Deposing a leader that works, with no time left to see it through, would leave nobody leading.
  if (!source.lock.timed || nowMs + silenceNeededMs(source) < deadlineMs) return undefined;
  return waitFor("out-of-time", "the rollout, which has stalled with too little time left to hand over");
}

/** With no workload known, a command's end is the signal only if it changed none, or the source has lapsed. */
export function upgradeWait(source: LockHistory, { upgrade, pods }: Facts): Wait | undefined {
  if (upgrade.state === "running") return UPGRADE_WAIT;
  const changed = changedBy(upgrade);
  const stays = changed.some((rollout) => podsOn("old", rollout, pods).some((pod) => !isLeaving(pod)));
  const hasLapsed = source.lock.timed && source.silentMs >= watchedSilenceMs(source.durationS ?? DEFAULT_DURATION_S);
  return stays && !hasLapsed ? waitFor("moving", "the rollout to stop every old Pod") : undefined;
}

/** The old leader's Pod, if the rollout has not begun to stop it. Where we cannot tell which that is, any old Pod. */
function whoStays(rollout: Rollout, source: LockHistory, lookup: PodLookup): { pod?: string } | undefined {
  const current = currentLeader(source);
  for (const leader of (current ? [current] : source.leaders).filter(({ proof }) => !proof)) {
    const guess = guessHolder(source, leader.identity, lookup);
    const isCertain = ownPods(leader).length > 0;
    const pod = isCertain ? livePodOf(leader, lookup) : podOf(guess);
    if (pod && !isLeaving(pod)) return { pod: pod.name };
    const isPlaced = isCertain || pod !== undefined || guess.pod.kind === "absent";
    if (!isPlaced && podsOn("old", rollout, lookup).some((old) => !isLeaving(old))) return {};
  }
  return undefined;
}

/** With `--workload`, one more renewal lets the end of its Pods stand in for silence. The old leader works meanwhile. */
export function listingWait(source: LockHistory, nowMs: number): Wait | undefined {
  const { workload, lock, ageMs, durationS = DEFAULT_DURATION_S } = source;
  const leader = currentLeader(source);
  if (!workload || !lock.timed || !leader || leader.pods.length > 0 || ageMs > durationS * SECOND_MS) return undefined;
  const untilMs = workload.listedAtMs + TOKEN_CACHE_MS + durationS * SECOND_MS;
  const reason = `a renewal of ${nameOf(lock)} that only a Pod which we have seen can make`;
  return nowMs < untilMs ? waitFor("listing", reason, untilMs) : undefined;
}
