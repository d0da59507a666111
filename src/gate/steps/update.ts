/** What a gate should say next, short of letting another revision in. */

import type { GatedLock } from "../../lock/gate.ts";
import { entryOf, type FollowedPod, hasEndedForGood, listPods, type Moment, mayLead } from "../../safety/gate-pods.ts";
import { type GateUpdate, NO_REVISION } from "./acts.ts";
import { settledAtMs } from "./view.ts";
import { hasAlivePods, isLost } from "./wanted.ts";

interface Wishes {
  pods: readonly FollowedPod[];
  locks: GatedLock[];
  /** The Pods of every other revision are to be shut out. */
  handOverTo?: string;
}

/** The stage that the gate should be in for `wanted` to lead, and each Pod's rights in it. */
export function updateFor({ pods, locks, handOverTo }: Wishes, wanted: string | undefined, moment: Moment): GateUpdate {
  const { gate, view, options } = moment;
  const isStillSetting = gate.stage === "setting" && view.listedAtMs < settledAtMs(gate, view, options);
  const isJustSet = gate.stage === "setting" && !isStillSetting;
  const isOvertaken = isJustSet && hasMovedOn(pods, moment);
  const isOpen = isJustSet ? !isOvertaken : wanted === gate.revision;
  const stage = isStillSetting ? "setting" : isOpen ? "open" : "closing";
  const rightsOf = (pod: FollowedPod) => ({
    mayLead: mayLead(pod, gate) || (stage === "open" && pod.isPresent && pod.revision === gate.revision),
    shut:
      (stage === "closing" && (isLost(pod, moment) || (handOverTo !== undefined && pod.revision !== handOverTo))) ||
      (entryOf(pod, gate)?.shut && isLost(pod, moment)),
  });
  const update = { stage, pods: listPods(pods, moment, rightsOf), locks, workloads: gate.workloads } as const;
  return isOvertaken ? { ...update, revision: NO_REVISION } : update;
}

/** Another revision took the place of the gate's before that was in force. It may lead, so the gate's needs a permit. */
export function hasMovedOn(pods: readonly FollowedPod[], { gate, view }: Moment): boolean {
  const inList = pods.filter(({ tracked }) => view.aliveInList.includes(tracked.uid));
  const hasOther = pods.some((pod) => pod.revision !== gate.revision && !hasEndedForGood(pod));
  return hasOther && !hasAlivePods(gate.revision, inList);
}
