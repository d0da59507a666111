import { type Cluster, ifAble } from "../kube/cluster.ts";
import { workloadsOf } from "../lock/gate.ts";
import { sameRef } from "../lock/object.ts";
import type { Workload } from "../lock/pod.ts";
import { gateProblem } from "./rules/gates.ts";
import type { Problem } from "./rules/problem.ts";

/** The gates in a namespace or the cluster, or only those on some workloads. Undefined where we cannot see them. */
export async function standingGates(
  cluster: Cluster,
  namespace?: string,
  on?: Workload[],
): Promise<Problem[] | undefined> {
  const gates = await ifAble(cluster.quiet().gates.list(namespace));
  return gates
    ?.filter((it) => !on || "problem" in it || workloadsOf(it.gate).some((a) => on.some((b) => sameRef(a, b))))
    .map((found) => gateProblem(found, cluster.serverNowMs()));
}
