/** What must stop an upgrade before its command runs. */

import { revisionOf, stands } from "../../lock/gate.ts";
import { isGatedName } from "../../lock/gate-policy.ts";
import { hostnamesOf } from "../../lock/identity.ts";
import { type Lock, migrationMarker } from "../../lock/lock.ts";
import { nameOf } from "../../lock/object.ts";
import { hasTerminated, isPodOf, type Pod, type Workload } from "../../lock/pod.ts";
import type { LockReport } from "../../lock/report.ts";
import type { Right } from "../../lock/rights.ts";
import { migrationAdvice, undoCommand } from "../../output/words/commands.ts";
import type { Advice } from "../../output/words/outcome.ts";
import { commandWords } from "../../runtime/steps/again.ts";
import { type Refusal, refusal } from "../../runtime/steps/refusals.ts";
import type { GateOptions } from "./options.ts";
import type { GateView } from "./view.ts";

/** With as many again in a rollout, their list still fits into annotations. */
const MAX_GATED_PODS = 300;

export type GateRefusal = Refusal<GateOptions>;

export function noGate(workload: Workload, why: string, ...first: Advice[]): GateRefusal {
  return refusal(
    "no-gate",
    `no gate can be set on ${nameOf(workload)}: ${why}`,
    ...first,
    { purpose: "if a lock changes, name it and its successor; see", command: ["leader", "migrate", "--help"] },
    { purpose: "if you know that no lock changes", changes: { sameLocks: true, reserveOnly: false } },
  );
}

export const OWN_POLICY_ADVICE: Advice = {
  purpose: "for a role with which a gate brings its own policy",
  command: ["leader", "manifests", "rbac", "gate", "-A"],
};

export function policyAdvice(namespace: string): Advice {
  return {
    purpose: "for the policy that an administrator installs, or updates",
    command: ["leader", "manifests", "policy", `--gates-in=${namespace}`],
  };
}

/** `objection` is what else the server had against our probe. */
export function noPolicyWords(namespace: string, objection: string | undefined): string {
  return `no admission policy of this release enforces gates in ${namespace}${objection ? ` (${objection})` : ""}`;
}

export function noPolicy(workload: Workload, objection: string | undefined): GateRefusal {
  const { namespace } = workload;
  return noGate(workload, noPolicyWords(namespace, objection), policyAdvice(namespace), OWN_POLICY_ADVICE);
}

export interface Preflight {
  view: GateView;
  /** Every Pod in the namespace. */
  neighbours: Pod[];
  /** The locks that carry a migration of the workload. */
  marked: Lock[];
  command: string[] | undefined;
  options: GateOptions;
  serverNowMs: number;
}

type Check = (subject: Preflight, workload: Workload) => GateRefusal | undefined;

const inMigration: Check = ({ marked }, workload) => {
  const lock = marked.find((it) => migrationMarker(it)?.role !== "sealed");
  const marker = lock && migrationMarker(lock);
  if (!marker) return undefined;
  const message = `${nameOf(lock)} is in a migration of ${nameOf(workload)} that has not ended`;
  return refusal("in-migration", message, ...migrationAdvice(lock, marker));
};

/** We cannot know what a command will do. Its words are a guess, which only ever refuses. */
const returnsToSeal: Check = ({ marked: [lock], command = [], options }, workload) => {
  if (!lock || !command.some((word) => word === "rollback" || word === "undo")) return undefined;
  const message = `a rollback would return ${nameOf(workload)} to ${nameOf(lock)}, which an earlier migration sealed`;
  return refusal("returns-to-seal", message, {
    purpose: "to take that migration back with it",
    command: undoCommand(workload, ...commandWords(options.command)),
  });
};

/** Either may lead already, under a lock that we would not know for the other's. */
const twoRevisions: Check = ({ view, neighbours }, workload) => {
  const pods = running(view, neighbours);
  const samples = [...new Map(pods.map((pod) => [revisionOf(pod), pod])).values()];
  if (samples.length < 2) return undefined;
  const subject = [nameOf(workload), "-n", workload.namespace];
  return refusal(
    "two-revisions",
    `${nameOf(workload)} has Pods of more than one revision (${samples.map((pod) => pod.name).join(", ")}) and no gate, so each may lead already`,
    { purpose: "to wait until that rollout has ended", command: ["rollout", "status", ...subject] },
    { purpose: "to look for two leaders", command: ["leader", "check", ...subject] },
    { purpose: "to go on with no gate, run your upgrade command by itself" },
  );
};

/** Each upgraded Node would be without a leader until the last one was. */
const perNode: Check = ({ view }, workload) => {
  const isOfItsNode = ({ lock, holder }: LockReport) =>
    hostnamesOf(holder?.node ?? "").some((host) => host && `-${lock.name}-`.replaceAll(".", "-").includes(`-${host}-`));
  const [one, other] = view.survey.traced.filter(isOfItsNode).map(({ lock }) => nameOf(lock));
  const why = `it has a lock for each node, such as ${one} and ${other}, so upgraded nodes would have no leader until the last`;
  return other ? noGate(workload, why) : undefined;
};

/** The policy knows the elections that we can write, and no others. */
const offLimits: Check = ({ view }, workload) =>
  view.survey.traced.flatMap(({ lock }): GateRefusal[] => {
    const reason = lock.parts[0].format.offLimits;
    return reason ? [noGate(workload, `a gate does not know the election of ${nameOf(lock)} (${reason})`)] : [];
  })[0];

const namesake: Check = ({ view: { workloads }, neighbours }, workload) => {
  const pod = neighbours.find(
    (pod) => workloads.some((it) => isGatedName(pod.name, it)) && !workloads.some((it) => isPodOf(it, pod)),
  );
  if (!pod || hasTerminated(pod)) return undefined;
  return noGate(workload, `pod ${pod.name} is not its own, and has a name like those that are`);
};

/** Without a token the policy goes by the holder that a Pod writes, which must be a name that no later Pod has. */
const noToken: Check = ({ view, neighbours }, workload) => {
  const isByName = ({ holder }: LockReport) => isGatedName(holder?.identity.split("_")[0] ?? "", workload);
  const locks = [...view.survey.traced, ...view.survey.unplaced];
  // A workload that calls no API has no token, and takes part in no election.
  const isKnown = locks.every((lock) => workload.kind !== "statefulset" && isByName(lock));
  const lacksToken = running(view, neighbours).some(({ hasToken }) => !hasToken);
  if (!lacksToken || isKnown) return undefined;
  return noGate(workload, "its Pods have no token that names them, and write no holder that does");
};

const tooManyPods: Check = ({ view, neighbours }, workload) =>
  running(view, neighbours).length > MAX_GATED_PODS
    ? noGate(workload, `it has more than ${MAX_GATED_PODS} Pods`)
    : undefined;

function running({ workloads }: GateView, pods: Pod[]): Pod[] {
  return pods.filter((pod) => !hasTerminated(pod) && workloads.some((workload) => isPodOf(workload, pod)));
}

export function preflight(subject: Preflight): GateRefusal[] {
  const { stored, hasNoGate, workloads } = subject.view;
  const isStanding = stored !== undefined && stands(stored.gate, subject.serverNowMs);
  const ofNewGate = isStanding || hasNoGate ? [] : [twoRevisions, perNode, offLimits, namesake, noToken, tooManyPods];
  const checks = [...(isStanding ? [] : [inMigration, returnsToSeal]), ...ofNewGate];
  return checks.flatMap((check) => check(subject, workloads[0]) ?? []);
}

export function rightsToGate({ namespace }: Workload, name: string): Right[] {
  return [
    { verb: "create", kind: "serviceaccount", namespace },
    { verb: "patch", kind: "serviceaccount", namespace, name },
    // For the probe, which is a dry run.
    { verb: "create", kind: "lease", namespace },
  ];
}
