/** From the names or the selector that the user typed to the workloads of an upgrade. */

import { requireNamespace } from "../holders/find.ts";
import { inLanes } from "../holders/lanes.ts";
import { requireWorkload, selectWorkloads } from "../holders/workloads.ts";
import { type Cluster, fetchWorkload, ifAllowed, workloadIfSeen } from "../kube/cluster.ts";
import { uniqueBy } from "../lock/groups.ts";
import { workloadNamesFor } from "../lock/identity.ts";
import { nameOf } from "../lock/object.ts";
import { isMeantToRun, type Workload, type WorkloadDetails, workloadKey } from "../lock/pod.ts";
import { Failure, RefusalError, type Remark, remark } from "../output/words/outcome.ts";
import { type GateOptions, gateAgain } from "./steps/options.ts";

export const MAX_WORKLOADS = 32;

export async function findWorkloads(cluster: Cluster, options: GateOptions): Promise<Workload[]> {
  const { namespace, selector } = options;
  const found = await selectWorkloads(cluster, namespace, selector);
  if (!found) {
    const named = uniqueBy(options.workloads, workloadKey);
    const areThere = await Promise.all(named.map((workload) => isThere(cluster, workload, options)));
    return named.filter((_, index) => areThere[index]);
  }
  if (found.length > MAX_WORKLOADS) {
    throw new Failure(`${found.length} workloads match ${selector}, and one upgrade takes at most ${MAX_WORKLOADS}`);
  }
  if (found.length > 0 || options.ignoreNotFound) return found;
  await requireNamespace(cluster, namespace);
  throw new Failure(`no Deployment, StatefulSet or DaemonSet in namespace ${namespace} matches ${selector}`);
}

/** A gate outlives a workload that the upgrade has deleted. */
async function isThere(
  cluster: Cluster,
  workload: Workload,
  { ignoreNotFound, abort, toWorkload }: GateOptions,
): Promise<boolean> {
  if (await fetchWorkload(cluster, workload)) return true;
  if (await ifAllowed(cluster.quiet().gates.get(workload))) return true;
  if (abort && (await ifAllowed(cluster.quiet().gates.orphans(workload.namespace)))?.length) return true;
  if (!toWorkload && !abort) await refuseNamesake(cluster, workload);
  return !ignoreNotFound && (await requireWorkload(cluster, workload)) !== undefined;
}

/** An Argo Rollout or a Kruise workload of that name must not pass for a first install. */
async function refuseNamesake(cluster: Cluster, workload: Workload): Promise<void> {
  const isNamesake = ({ kind, name }: Workload) =>
    kind === "replicaset" ? workloadNamesFor(name)[0] === workload.name : name === workload.name && kind !== "job";
  const pods = (await ifAllowed(cluster.outlines({ namespace: workload.namespace }))) ?? [];
  const pod = pods.find((it) => isMeantToRun(it) && it.workload && isNamesake(it.workload));
  if (!pod?.workload) return;
  throw new RefusalError(
    `there is no ${nameOf(workload)}, but pod ${pod.name} belongs to ${nameOf(pod.workload)}: a gate follows only the Deployment, StatefulSet or DaemonSet that you name`,
    { purpose: "for any other kind, name the locks; see", command: ["leader", "migrate", "--help"] },
  );
}

/** The labels that name a release. */
const RELEASE_LABELS = ["app.kubernetes.io/instance", "release"];
const HELM_RELEASE = "meta.helm.sh/release-name";

/** The command probably upgrades every workload of its release, and one with no gate can get two leaders. */
export async function ungatedWarning(
  cluster: Cluster,
  gated: WorkloadDetails[],
  others: Workload[],
  asked: GateOptions,
): Promise<Remark | undefined> {
  const [first] = gated;
  const label = RELEASE_LABELS.find(
    (key) => first?.labels?.[key] && gated.every((it) => it.labels?.[key] === first.labels?.[key]),
  );
  const releaseOf = ({ labels, annotations }: WorkloadDetails) => (label ? labels?.[label] : annotations[HELM_RELEASE]);
  if (!first || !releaseOf(first)) return undefined;

  const found = await inLanes(others.slice(0, MAX_WORKLOADS), (it) => workloadIfSeen(cluster.quiet(), it));
  const siblings = found.filter((it) => it !== undefined).filter((it) => releaseOf(it) === releaseOf(first));
  if (siblings.length === 0) return undefined;
  const all = label
    ? { selector: `${label}=${releaseOf(first)}` }
    : { selector: undefined, workloads: [...gated, ...siblings] };
  return remark(
    `${siblings.map(nameOf).join(", ")} of the same release holds a lock too, and has no gate: if its lock changes, it will have two leaders`,
    { purpose: "to cover them all", command: gateAgain(asked)({ ...all, toWorkload: undefined }) },
  );
}
