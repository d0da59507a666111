/** What must stop an upgrade before its command runs. */

import { revisionOf } from "../../lock/gate.ts";
import { isGatedName } from "../../lock/gate-policy.ts";
import { hostnamesOf } from "../../lock/identity.ts";
import { type Lock, type LockId, migrationMarker } from "../../lock/lock.ts";
import { isPodOf, type Pod, type Workload } from "../../lock/pod.ts";
import type { LockReport } from "../../lock/report.ts";
import type { Right } from "../../lock/rights.ts";
import { hasStopped } from "../../safety/proof.ts";
import type { GateView } from "./view.ts";

/** With as many again in a rollout, their list still fits into annotations. */
export const MAX_GATED_PODS = 300;

export type GateRefusal = { workload: Workload } & (
  | { why: "too-old" | "no-token" | "too-many-pods" }
  | { why: "no-policy"; objection: string | undefined }
  | { why: "rights"; missing: Right[] }
  | { why: "unreadable-gate"; problem: string }
  | { why: "other-replacement"; command: string[] }
  | { why: "two-revisions"; pods: Pod[] }
  | { why: "namesake"; pod: Pod }
  | { why: "per-node"; locks: LockId[] }
  | { why: "off-limits"; lock: LockId; reason: string }
  | { why: "in-migration" | "returns-to-seal"; lock: Lock }
);

export interface Ground {
  view: GateView;
  /** Every Pod in the namespace. */
  neighbours: Pod[];
  /** The locks that carry a migration of the workload. */
  marked: Lock[];
  command: string[] | undefined;
}

type Check = (ground: Ground, workload: Workload) => GateRefusal | undefined;

const inMigration: Check = ({ marked }, workload) => {
  const lock = marked.find((it) => migrationMarker(it)?.role !== "sealed");
  return lock && { workload, why: "in-migration", lock };
};

/** We cannot know what a command will do. Its words are a guess, which only ever refuses. */
const returnsToSeal: Check = ({ marked: [lock], command = [] }, workload) =>
  lock && command.some((word) => word === "rollback" || word === "undo")
    ? { workload, why: "returns-to-seal", lock }
    : undefined;

/** Either may lead already, under a lock that we would not know for the other's. */
const twoRevisions: Check = ({ view, neighbours }, workload) => {
  const pods = running(view, neighbours);
  const samples = [...new Map(pods.map((pod) => [revisionOf(pod), pod])).values()];
  return samples.length > 1 ? { workload, why: "two-revisions", pods: samples } : undefined;
};

/** Each upgraded Node would be without a leader until the last one was. */
const perNode: Check = ({ view }, workload) => {
  const isOfItsNode = ({ lock, holder }: LockReport) =>
    hostnamesOf(holder?.node ?? "").some((host) => host && `-${lock.name}-`.replaceAll(".", "-").includes(`-${host}-`));
  const locks = view.survey.traced.filter(isOfItsNode).map(({ lock }) => lock);
  return locks.length > 1 ? { workload, why: "per-node", locks } : undefined;
};

/** The policy knows the elections that we can write, and no others. */
const offLimits: Check = ({ view }, workload) =>
  view.survey.traced.flatMap(({ lock }): GateRefusal[] => {
    const reason = lock.parts[0].format.offLimits;
    return reason ? [{ workload, why: "off-limits", lock, reason }] : [];
  })[0];

const namesake: Check = ({ view: { workloads }, neighbours }, workload) => {
  const pod = neighbours.find(
    (pod) => workloads.some((it) => isGatedName(pod.name, it)) && !workloads.some((it) => isPodOf(it, pod)),
  );
  return pod && !hasStopped(pod) ? { workload, why: "namesake", pod } : undefined;
};

/** Without a token the policy goes by the holder that a Pod writes, which must be a name that no later Pod has. */
const noToken: Check = ({ view, neighbours }, workload) => {
  const isByName = ({ holder }: LockReport) => isGatedName(holder?.identity.split("_")[0] ?? "", workload);
  const locks = [...view.survey.traced, ...view.survey.unplaced];
  // A workload that calls no API has no token, and takes part in no election.
  const isKnown = locks.every((lock) => workload.kind !== "statefulset" && isByName(lock));
  const lacksToken = running(view, neighbours).some(({ hasToken }) => !hasToken);
  return lacksToken && !isKnown ? { workload, why: "no-token" } : undefined;
};

const tooManyPods: Check = ({ view, neighbours }, workload) =>
  running(view, neighbours).length > MAX_GATED_PODS ? { workload, why: "too-many-pods" } : undefined;

function running({ workloads }: GateView, pods: Pod[]): Pod[] {
  return pods.filter((pod) => !hasStopped(pod) && workloads.some((workload) => isPodOf(workload, pod)));
}

export function preflight(ground: Ground): GateRefusal[] {
  const { stored, isImagined, workloads } = ground.view;
  const isStanding = stored !== undefined && stored.gate.stage !== "lifted";
  const ofNewGate = isStanding || isImagined ? [] : [twoRevisions, perNode, offLimits, namesake, noToken, tooManyPods];
  const checks = [...(isStanding ? [] : [inMigration, returnsToSeal]), ...ofNewGate];
  return checks.flatMap((check) => check(ground, workloads[0]) ?? []);
}

export function rightsToGate({ namespace }: Workload, name: string): Right[] {
  return [
    { verb: "create", kind: "serviceaccount", namespace },
    { verb: "patch", kind: "serviceaccount", namespace, name },
    // For the probe, which is a dry run.
    { verb: "create", kind: "lease", namespace },
  ];
}
