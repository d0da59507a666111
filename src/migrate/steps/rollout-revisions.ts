/** What the Pods do with the source says more about their side than the revisions that we noted at the start. */

import { DEFAULT_DURATION_S } from "../../lock/fence.ts";
import { placeOf, podOf } from "../../lock/holder.ts";
import { holderOf } from "../../lock/lock.ts";
import type { Rollout } from "../../lock/marker.ts";
import { sameRef } from "../../lock/object.ts";
import { isRunning, runningForMs } from "../../lock/pod.ts";
import { STALL_MS } from "../../lock/rollout.ts";
import type { Facts } from "../../runtime/steps/facts.ts";
import type { PodLookup } from "../../safety/evidence.ts";
import { guessHolder } from "../../safety/leader.ts";
import type { LockHistory } from "../../safety/ledger.ts";
import { fullSilenceMs } from "../../safety/proof.ts";
import { podsOn, withLeaderAsOld } from "./rollout-sides.ts";
import { keepTimers, type Timers, timeNewPods } from "./rollout-trigger.ts";

export interface RolloutWatch {
  /** Undefined when no workload is known. */
  readonly rollout: Rollout | undefined;
  /** The new Pods that run. */
  readonly running: Timers;
  /** The old revisions whose Pods run and leave the source lapsed. */
  readonly idle: Timers;
}

export function watchRollout(rollout: Rollout | undefined): RolloutWatch {
  return { rollout, running: new Map(), idle: new Map() };
}

/** Call for as long as the source is not fenced. */
export function followRollout(watch: RolloutWatch, source: LockHistory, facts: Facts): RolloutWatch {
  if (!watch.rollout) return watch;
  const sorted = withLeaderAsOld(watch.rollout, source, facts.pods);
  const idle = keepTimers(watch.idle, idleRevisions(sorted, source, facts.pods), facts.nowMs);
  const [mistaken] = [...idle].find(([, sinceMs]) => facts.nowMs - sinceMs >= STALL_MS) ?? [];
  const rollout = mistaken === undefined ? sorted : asNew(sorted, mistaken);
  return { rollout, idle, running: timeNewPods(watch.running, rollout, facts) };
}

/**
 * New Pods can be taken for old ones, as when a StatefulSet has given one the last holder's name. They leave the source
 * lapsed although they run, and are not its holder: that has left, or last renewed before they started.
 */
function idleRevisions(rollout: Rollout, source: LockHistory, lookup: PodLookup): string[] {
  const { lock, silentMs, durationS = DEFAULT_DURATION_S } = source;
  // An elector would have created a missing lock at once.
  const renewedAtMs = lock.parts[0].object ? lock.parts[0].renewedAtMs : Number.NEGATIVE_INFINITY;
  if (renewedAtMs === undefined || silentMs < fullSilenceMs(durationS)) return [];
  const identity = holderOf(lock);
  const holder = guessHolder(source, identity, lookup);
  const hasLeft = !identity || (placeOf(holder) !== undefined && !podOf(holder));
  return podsOn("old", rollout, lookup)
    .filter((pod) => isRunning(pod) && (hasLeft || runningForMs(pod, renewedAtMs) <= 0))
    .flatMap(({ workload, revision }) => (workload && sameRef(workload, rollout.workload) ? revision : []));
}

function asNew(rollout: Rollout, revision: string): Rollout {
  const { oldRevisions, reversed } = rollout;
  return {
    ...rollout,
    oldRevisions: reversed ? [...oldRevisions, revision] : oldRevisions.filter((old) => old !== revision),
  };
}
