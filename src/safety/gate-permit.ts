/**
 * Whether a gate may let other Pods in. `mayAdmit` and `mayLift` are the only sources of a `GatePermit`, and a write
 * that changes a gate's revision, or lifts it, takes one.
 *
 * The invariant: Pods of two revisions never lead under different locks at once. A gate lists each Pod before it lets
 * that Pod take any lock but the shared one, and a permit's write is conditional on the version that it was decided on.
 */

import { settledAtMs } from "../gate/steps/view.ts";
import type { Gate } from "../lock/gate.ts";
import { couldCompete, type FollowedPod, isProved, listPods, type Moment, mayLead } from "./gate-pods.ts";

declare const GRANTED: unique symbol;

export interface GatePermit {
  readonly [GRANTED]: true;
  /** What the gate becomes. */
  readonly gate: Gate;
}

export type GateBlocker = { why: "unsettled" | "unlisted" } | { why: "unproved"; pods: FollowedPod[] };

export function isGatePermit(answer: GatePermit | GateBlocker): answer is GatePermit {
  return "gate" in answer;
}

/** Nobody can take a lock any more, we have listed the Pods since, and those that may lead are proved stopped. */
export function mayAdmit(revision: string, pods: readonly FollowedPod[], moment: Moment): GatePermit | GateBlocker {
  const { gate, view, facts, options } = moment;
  const settledMs = settledAtMs(gate, view, options);
  if (gate.stage !== "closing" || facts.nowMs < settledMs) return { why: "unsettled" };
  if (view.listedAtMs < settledMs) return { why: "unlisted" };
  const unproved = pods.filter((pod) => pod.revision !== revision && stillLeads(pod, moment));
  if (unproved.length > 0) return { why: "unproved", pods: unproved };

  const admitted = listPods(pods, moment, (pod) => ({
    mayLead: pod.revision === revision && (pod.isPresent || mayLead(pod, gate)),
  }));
  return granted({ ...gate, stage: "open", revision, shared: undefined, pods: admitted });
}

/** The workload has wanted only `revision` since `sinceMs`, we have listed the Pods since, and no other is left. */
export function mayLift(
  revision: string | undefined,
  sinceMs: number,
  pods: readonly FollowedPod[],
  moment: Moment,
): GatePermit | GateBlocker {
  const { gate, view, facts } = moment;
  // Lifting gives nothing more to a revision that is admitted already.
  const isAdmitted = gate.stage === "open" && revision === gate.revision;
  const isInTheWay = (pod: FollowedPod) => couldCompete(pod, facts) || (!isAdmitted && stillLeads(pod, moment));
  const others = pods.filter((pod) => pod.revision !== revision && isInTheWay(pod));
  if (others.length > 0) return { why: "unproved", pods: others };
  return view.listedAtMs < sinceMs ? { why: "unlisted" } : granted({ ...gate, stage: "lifted", pods: [] });
}

/** No upgrade has relied on a gate that was never seen in force. */
export function mayWithdraw(gate: Gate): GatePermit | undefined {
  return gate.stage === "setting" ? granted({ ...gate, stage: "lifted", pods: [] }) : undefined;
}

function stillLeads(pod: FollowedPod, moment: Moment): boolean {
  return mayLead(pod, moment.gate) && !isProved(pod, moment);
}

function granted(gate: Gate): GatePermit {
  return { gate } as GatePermit;
}
