import type { Rollout } from "../../lock/marker.ts";
import { nameOf } from "../../lock/object.ts";
import { containerKey, isLeaving, isRunning, type Pod } from "../../lock/pod.ts";
import { SECOND_MS } from "../../lock/time.ts";
import type { Journal } from "../journal/journal.ts";
import { describeSuspect, livePodOf } from "../journal/suspect.ts";
import { type View, type Wait, waitFor } from "../step.ts";
import { podsOn } from "./sides.ts";

/** A new Pod that has run for this long without becoming Ready is taken to be waiting for the lock. */
export const STALL_MS = 30 * SECOND_MS;

/** Follows a rollout up to the moment for fencing the source. */
export class Trigger {
  private runningSinceMs = new Map<string, number>();

  /** Undefined when the moment has come. `mayDepose` says whether a live leader can be made to stop. */
  wait(rollout: Rollout, source: Journal, mayDepose: boolean, view: View): Wait | undefined {
    const running = podsOn("new", rollout, view.sight).filter(isRunning);
    const stallsAtMs = this.stallsAtMs(running, view.nowMs);
    if (running.length === 0) return waitFor(`a new Pod of ${nameOf(rollout.toWorkload ?? rollout.workload)} to run`);

    const staying = whoStays(rollout, source, view);
    if (!staying) return undefined;
    if (stallsAtMs === undefined) return waitFor(`the rollout to stop ${staying}`);
    if (view.nowMs < stallsAtMs)
      return waitFor(`a new Pod to become Ready, or the rollout to stop ${staying}`, stallsAtMs);
    if (!mayDepose) return waitFor(`the rollout, which has stalled: only --evict can stop ${staying}`);
    // Deposing a leader that works, with no time left to see it through, would leave nobody leading.
    const hasTime = !source.lock.timed || view.nowMs + source.silenceNeededMs < view.deadlineMs;
    return hasTime ? undefined : waitFor("the rollout, which has stalled with too little time left to hand over");
  }

  /** A restart begins the count again: a Pod that crashes is not waiting for a lock. */
  private stallsAtMs(running: Pod[], nowMs: number): number | undefined {
    const keys = running.map((pod) => [pod.uid, ...pod.containers.map(containerKey)].join());
    this.runningSinceMs = new Map(keys.map((key) => [key, this.runningSinceMs.get(key) ?? nowMs]));
    if (running.length === 0 || running.some(({ ready }) => ready)) return undefined;
    return Math.min(...this.runningSinceMs.values()) + STALL_MS;
  }
}

function whoStays(rollout: Rollout, source: Journal, { sight }: View): string | undefined {
  const leaders = (source.current ? [source.current] : source.suspects).filter(({ proof }) => !proof);
  for (const leader of leaders) {
    if (!leader.pod && podsOn("old", rollout, sight).some((pod) => !isLeaving(pod))) return "every old Pod";
    const pod = livePodOf(leader, source.history(sight));
    if (pod && !pod.terminating) return describeSuspect(leader);
  }
  return undefined;
}
