/** From the names or the selector that the user typed to the workloads of an upgrade. */

import { requireNamespace } from "../holders/find.ts";
import { requireWorkload } from "../holders/workloads.ts";
import { type Cluster, fetchWorkload, ifAllowed, WORKLOAD_KINDS } from "../kube/cluster.ts";
import { uniqueBy } from "../lock/groups.ts";
import { type Workload, workloadKey } from "../lock/pod.ts";
import { Failure } from "../output/words/outcome.ts";
import type { GateOptions } from "./steps/options.ts";

export const MAX_WORKLOADS = 32;

export async function findWorkloads(cluster: Cluster, options: GateOptions): Promise<Workload[]> {
  const { namespace, selector } = options;
  if (selector === undefined) {
    const named = uniqueBy(options.workloads, workloadKey);
    const areThere = await Promise.all(named.map((workload) => isThere(cluster, workload, options)));
    return named.filter((_, index) => areThere[index]);
  }
  const listings = await Promise.all(
    WORKLOAD_KINDS.map((kind) => cluster.list(kind, { namespace, labelSelector: selector })),
  );
  const found = listings.flatMap(({ items }) => items.map(({ kind, name }) => ({ kind, namespace, name })));
  if (found.length > MAX_WORKLOADS) {
    throw new Failure(`${found.length} workloads match ${selector}, and one upgrade takes at most ${MAX_WORKLOADS}`);
  }
  if (found.length > 0 || options.ignoreNotFound) return found;
  await requireNamespace(cluster, namespace);
  throw new Failure(`no Deployment, StatefulSet or DaemonSet in namespace ${namespace} matches ${selector}`);
}

/** A gate outlives a workload that the upgrade has deleted. */
async function isThere(cluster: Cluster, workload: Workload, { ignoreNotFound }: GateOptions): Promise<boolean> {
  if (await fetchWorkload(cluster, workload)) return true;
  if (await ifAllowed(cluster.quiet().gates.get(workload))) return true;
  return !ignoreNotFound && (await requireWorkload(cluster, workload)) !== undefined;
}
