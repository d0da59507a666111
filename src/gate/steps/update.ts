/** What a gate should say next, short of letting another revision in. */

import type { GatedLock } from "../../lock/gate.ts";
import type { GatePod } from "../../safety/gate-ledger.ts";
import { settledAtMs } from "../../safety/gate-ledger.ts";
import { entryOf, hasEndedForGood, listPods, mayLead } from "../../safety/gate-pods.ts";
import { type GateUpdate, NO_REVISION } from "./acts.ts";
import type { GateFacts } from "./view.ts";
import { hasAlivePods, isLost } from "./wanted.ts";

interface Wishes {
  pods: readonly GatePod[];
  locks: GatedLock[];
  /** The Pods of every other revision are to be shut out. */
  handOverTo?: string;
}

/** The stage that the gate should be in for `wanted` to lead, and each Pod's rights in it. */
export function updateFor(
  { pods, locks, handOverTo }: Wishes,
  wanted: string | undefined,
  moment: GateFacts,
): GateUpdate {
  const { gate, view } = moment;
  const isStillSetting = gate.stage === "setting" && view.listedAtMs < settledAtMs(moment);
  const isJustSet = gate.stage === "setting" && !isStillSetting;
  const isOvertaken = isJustSet && hasMovedOn(pods, moment);
  const isOpen = isJustSet ? !isOvertaken : wanted === gate.revision;
  const stage = isStillSetting ? "setting" : isOpen ? "open" : "closing";
  const rightsOf = (pod: GatePod) => ({
    mayLead: mayLead(pod, gate) || (stage === "open" && pod.isPresent && pod.revision === gate.revision),
    shut:
      (stage === "closing" && (isLost(pod, moment) || (handOverTo !== undefined && pod.revision !== handOverTo))) ||
      (entryOf(pod, gate)?.shut && isLost(pod, moment)),
  });
  const update = { stage, pods: listPods(pods, moment, rightsOf), locks, workloads: gate.workloads } as const;
  return isOvertaken ? { ...update, revision: NO_REVISION } : update;
}

/** Another revision took the place of the gate's before that was in force. It may lead, so the gate's needs a permit. */
export function hasMovedOn(pods: readonly GatePod[], { gate, view }: GateFacts): boolean {
  const inList = pods.filter(({ tracked }) => view.aliveInList.includes(tracked.uid));
  const hasOther = pods.some((pod) => pod.revision !== gate.revision && !hasEndedForGood(pod));
  return hasOther && !hasAlivePods(gate.revision, inList);
}
