/** What a gate should say next, short of letting another revision in. */

import { type GatePod, settledAtMs } from "../../safety/gate-ledger.ts";
import { couldHaveLed, entryOf, hasEndedForGood, listPods } from "../../safety/gate-pods.ts";
import { type GateUpdate, NO_REVISION } from "./acts.ts";
import type { GateState } from "./state.ts";
import type { GateFacts } from "./view.ts";
import { hasLostItsLeader, isLost, podsOf, unsharedLocks } from "./wanted.ts";

/** The stage that the gate should be in for `wanted` to lead, and each Pod's rights in it. */
export function updateFor({ pods, locks, phase }: GateState, wanted: string | undefined, now: GateFacts): GateUpdate {
  const { gate, view } = now;
  const isStillSetting = gate.stage === "setting" && view.listedAtMs < settledAtMs(now);
  const isJustSet = gate.stage === "setting" && !isStillSetting;
  const isOvertaken = isJustSet && hasMovedOn(pods, now);
  const isOpen = isJustSet ? !isOvertaken : wanted === gate.revision;
  const stage = isStillSetting ? "setting" : isOpen ? "open" : "closing";
  const isUnled = unsharedLocks(now).some(hasLostItsLeader);
  // A leaving Pod's silence bounds the wait for a dead Node, or for a sidecar that lingers.
  const isInTheWay = (pod: GatePod) =>
    stage === "closing" && couldHaveLed(pod, gate) && (isLost(pod, now) || (isUnled && pod.revision === gate.revision));
  // A gate that stands for good must not carry a Pod that has vanished into an upgrade weeks later.
  const isOwedProof = (pod: GatePod) => now.options.watcher !== undefined && !pod.isPresent && !pod.proof;
  const rightsOf = (pod: GatePod) => ({
    mayLead: couldHaveLed(pod, gate),
    shut:
      (phase.at === "hand-over" && pod.revision !== phase.to) ||
      (!pod.isStaying && (entryOf(pod, gate)?.shut || isInTheWay(pod) || isOwedProof(pod))),
  });
  const next = stage === "closing" ? wanted : undefined;
  const update = { stage, next, pods: listPods(pods, now, rightsOf), locks, workloads: gate.workloads } as const;
  return isOvertaken ? { ...update, revision: NO_REVISION } : update;
}

/** Another revision took the place of the gate's before that was in force. It may lead, so the gate's needs a permit. */
export function hasMovedOn(pods: readonly GatePod[], { gate, view }: GateFacts): boolean {
  const inList = pods.filter(({ tracked }) => view.aliveInList.includes(tracked.uid));
  const hasOther = pods.some((pod) => pod.revision !== gate.revision && !hasEndedForGood(pod));
  return hasOther && podsOf(gate.revision, inList).length === 0;
}
