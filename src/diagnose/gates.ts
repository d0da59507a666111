import { type Cluster, ifAble } from "../kube/cluster.ts";
import { gateNameOf, workloadsOf } from "../lock/gate.ts";
import { sameRef } from "../lock/object.ts";
import type { Workload } from "../lock/pod.ts";
import { blindServerProblem, gateProblem, orphanProblem } from "./rules/gates.ts";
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

/** The same, with what their policies can do to others. Whoever may not list policies is told nothing of those. */
export async function gateProblems(
  cluster: Cluster,
  namespace?: string,
  on?: Workload[],
): Promise<Problem[] | undefined> {
  const { gates } = cluster.quiet();
  const [standing, orphans = [], servers = []] = await Promise.all([
    standingGates(cluster, namespace, on),
    ifAble(gates.orphans(namespace)),
    namespace ? [] : ifAble(gates.isInstalled().then((isInstalled) => (isInstalled ? gates.extensionServers() : []))),
  ]);
  const theirs = orphans.filter(({ name }) => !on || on.some((workload) => gateNameOf(workload) === name));
  const blind = servers.filter(({ mayListAccounts }) => !mayListAccounts);
  return standing && [...standing, ...theirs.map(orphanProblem), ...blind.map(blindServerProblem)];
}
