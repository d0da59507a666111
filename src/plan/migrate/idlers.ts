import { placeOf, podOf } from "../../lock/holder.ts";
import { holderOf } from "../../lock/lock.ts";
import type { Rollout } from "../../lock/marker.ts";
import { sameRef } from "../../lock/object.ts";
import { isRunning } from "../../lock/pod.ts";
import type { Journal } from "../journal/journal.ts";
import type { Sight, View } from "../step.ts";
import { podsOn } from "./sides.ts";
import { STALL_MS } from "./trigger.ts";

/**
 * Finds new Pods that were taken for old ones, as when a StatefulSet has given one the last holder's name. They leave
 * the source lapsed although they run, and are not its holder: that has left, or last renewed before they came.
 */
export class Idlers {
  private idleSinceMs = new Map<string, number>();

  /** Call for as long as the source is not fenced. */
  asNew(rollout: Rollout, source: Journal, { sight, nowMs }: View): Rollout {
    const { timed, parts } = source.lock;
    // A for-life lock has lapsed when it is missing.
    const renewedAtMs = timed || parts[0].object ? parts[0].renewedAtMs : Number.NEGATIVE_INFINITY;
    if (renewedAtMs === undefined || source.silentMs < source.silenceNeededMs) {
      this.idleSinceMs.clear();
      return rollout;
    }
    const isVacated = hasHolderLeft(source, sight);
    const revisions = podsOn("old", rollout, sight)
      .filter((pod) => isRunning(pod) && (isVacated || pod.createdMs >= renewedAtMs))
      .flatMap(({ workload, revision }) => (workload && sameRef(workload, rollout.workload) ? revision : []));
    this.idleSinceMs = new Map(revisions.map((revision) => [revision, this.idleSinceMs.get(revision) ?? nowMs]));
    const [idle] = [...this.idleSinceMs].find(([, sinceMs]) => nowMs - sinceMs >= STALL_MS) ?? [];
    if (idle === undefined) return rollout;
    const { oldRevisions, reversed } = rollout;
    return {
      ...rollout,
      oldRevisions: reversed ? [...oldRevisions, idle] : oldRevisions.filter((old) => old !== idle),
    };
  }
}

/** The record names nobody, or a Pod that is not there. This sorts Pods, and proves nothing. */
function hasHolderLeft(source: Journal, sight: Sight): boolean {
  const identity = holderOf(source.lock);
  if (!identity) return true;
  const holder = source.holder({ identity }, sight);
  return placeOf(holder) !== undefined && !podOf(holder);
}
