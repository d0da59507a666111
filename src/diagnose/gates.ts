import { type Cluster, ifAble } from "../kube/cluster.ts";
import { gateNameOf, workloadsOf } from "../lock/gate.ts";
import { sameRef } from "../lock/object.ts";
import type { Workload } from "../lock/pod.ts";
import { blindServerProblem, gateProblem, isWatched, orphanProblem } from "./rules/gates.ts";
import type { Problem } from "./rules/problem.ts";

export interface StandingGates {
  problems: Problem[];
  /** The workloads whose gate a watcher attends to. */
  watched: Workload[];
}

/** The gates in a namespace or the cluster, or only those on some workloads. Undefined where we cannot see them. */
export async function standingGates(
  cluster: Cluster,
  namespace?: string,
  on?: Workload[],
): Promise<StandingGates | undefined> {
  const gates = await ifAble(cluster.quiet().gates.list(namespace));
  if (!gates) return undefined;
  const nowMs = cluster.serverNowMs();
  const theirs = gates.filter(
    (it) => !on || "problem" in it || workloadsOf(it.gate).some((a) => on.some((b) => sameRef(a, b))),
  );
  return {
    problems: theirs.flatMap((it) => (isWatched(it, nowMs) ? [] : gateProblem(it, nowMs))),
    watched: theirs.flatMap((it) => ("gate" in it && isWatched(it, nowMs) ? workloadsOf(it.gate)[0] : [])),
  };
}

/** The same, with what their policies can do to others. Whoever may not list policies is told nothing of those. */
export async function gateProblems(
  cluster: Cluster,
  namespace?: string,
  on?: Workload[],
): Promise<StandingGates | undefined> {
  const { gates } = cluster.quiet();
  const [standing, orphans = [], servers = []] = await Promise.all([
    standingGates(cluster, namespace, on),
    ifAble(gates.orphans(namespace)),
    namespace ? [] : ifAble(gates.isInstalled().then((isInstalled) => (isInstalled ? gates.extensionServers() : []))),
  ]);
  const theirs = orphans.filter(({ name }) => !on || on.some((workload) => gateNameOf(workload) === name));
  const blind = servers.filter(({ mayListAccounts }) => !mayListAccounts);
  const others = [...theirs.map(orphanProblem), ...blind.map(blindServerProblem)];
  return standing && { ...standing, problems: [...standing.problems, ...others] };
}
