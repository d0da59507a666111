/** Follows a rollout up to the moment for fencing the source. */

import { DEFAULT_DURATION_S } from "../../lock/fence.ts";
import { podOf } from "../../lock/holder.ts";
import type { Rollout } from "../../lock/marker.ts";
import { containerKey, isLeaving, isRunning } from "../../lock/pod.ts";
import { SECOND_MS } from "../../lock/time.ts";
import { type Wait, waitFor } from "../../runtime/steps/effects.ts";
import {
  type Facts,
  guessHolder,
  hasUpgradeEnded,
  livePodOf,
  ownPods,
  type PodLookup,
} from "../../runtime/steps/facts.ts";
import { currentLeader, type LockHistory, silenceNeededMs } from "../../safety/ledger.ts";
import { watchedSilenceMs } from "../../safety/proof.ts";
import { podsOn } from "./rollout-sides.ts";

/** A new Pod that has run for this long without becoming Ready is taken to be waiting for the lock. */
export const STALL_MS = 30 * SECOND_MS;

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
  if (running.size === 0) return waitFor({ for: "new-pod", workload: rollout.toWorkload ?? rollout.workload });
  const stays = whoStays(rollout, source, pods);
  if (!stays) return undefined;

  const reason = { for: "rollout", staying: stays.pod } as const;
  if (podsOn("new", rollout, pods).some((pod) => isRunning(pod) && pod.ready))
    return waitFor({ ...reason, stage: "moving" });
  const stallsAtMs = Math.min(...running.values()) + STALL_MS;
  if (nowMs < stallsAtMs) return waitFor({ ...reason, stage: "unready" }, stallsAtMs);
  if (!mayDepose) return waitFor({ ...reason, stage: "needs-evict" });
  // Deposing a leader that works, with no time left to see it through, would leave nobody leading.
  const hasTime = !source.lock.timed || nowMs + silenceNeededMs(source) < deadlineMs;
  return hasTime ? undefined : waitFor({ ...reason, stage: "out-of-time" });
}

/** With no workload known, a command's end is the signal only if it changed none, or the source has lapsed. */
export function upgradeWait(source: LockHistory, { upgrade, pods }: Facts): Wait | undefined {
  if (upgrade.state === "running") return waitFor({ for: "upgrade" });
  const changed = (hasUpgradeEnded(upgrade) && upgrade.changed) || [];
  const stays = changed.some((rollout) => podsOn("old", rollout, pods).some((pod) => !isLeaving(pod)));
  const hasLapsed = source.lock.timed && source.silentMs >= watchedSilenceMs(source.durationS ?? DEFAULT_DURATION_S);
  return stays && !hasLapsed ? waitFor({ for: "rollout", staying: undefined, stage: "moving" }) : undefined;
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
