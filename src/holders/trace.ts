/** Gathers what `traceHolder` needs. A generated name costs no request; one that can recur, a search of the cluster. */

import { type Cluster, ifAllowed, workloadIfSeen } from "../kube/cluster.ts";
import { type Holder, type HostLookup, hostToFind, placeOf, workloadOf } from "../lock/holder.ts";
import { hostnamesOf, isGeneratedName, looksLikePodName } from "../lock/identity.ts";
import type { Lock } from "../lock/lock.ts";
import { keyOf, type Named } from "../lock/object.ts";
import { DEFAULT_GRACE_S, type Node, type Pod, type Workload } from "../lock/pod.ts";
import { type FormerPod, type Search, type Trace, traceHolder } from "../safety/certainty.ts";

/** `remembered` is a Pod of the holder's name that we, or an earlier run, saw. */
export async function trace(
  cluster: Cluster,
  lock: Lock,
  holder: Holder,
  around: HostLookup,
  remembered?: FormerPod,
): Promise<Trace> {
  const host = hostToFind(lock, holder.identity);
  if (!host) return { kind: "unknown" };
  const pods = around.podsNamed(host);
  const place = placeOf(holder) ?? { namespace: lock.namespace, name: host };
  const mayHaveBeenPod = lock.timed && pods.length === 0 && (remembered || looksLikePodName(host));
  const killed = mayHaveBeenPod ? await killedPod(cluster, remembered ?? place, workloadOf(holder)) : undefined;
  const former = killed ? { ...killed, ...remembered } : remembered;
  const near: Search = { pods, former, nodes: around.nodesNamed(host).map(({ name }) => name), isComplete: false };
  const canRecur = lock.timed && [...pods, former].some((pod) => pod && !pod.hasGeneratedName);
  return traceHolder(lock, holder.identity, canRecur ? await widen(cluster, lock, host, near) : near);
}

async function widen(cluster: Cluster, { namespace }: Lock, host: string, near: Search): Promise<Search> {
  const [named, local, nodes] = await Promise.all([
    ifAllowed(cluster.list("pod", { name: host })),
    ifAllowed(cluster.list("pod", { namespace }, (pod) => pod.hostname === host)),
    ifAllowed(cluster.list("node", {})),
  ]);
  const all = [...near.pods, ...(named?.items ?? []), ...(local?.items ?? []).filter((pod) => pod.hostname === host)];
  return {
    pods: [...new Map<string, Pod>(all.map((pod) => [keyOf(pod), pod])).values()],
    former: near.former,
    nodes: nodes ? namesakes(nodes.items, host) : near.nodes,
    isComplete: named !== undefined && local !== undefined && nodes !== undefined,
  };
}

/** The kubelet gives the same reason when it restarts a container, but other words. */
async function killedPod(cluster: Cluster, { namespace, name }: Named, workload?: Workload) {
  const events = (await ifAllowed(cluster.eventsAbout({ namespace, name }))) ?? [];
  const [last] = events
    .filter(({ kind, reporter, reason }) => kind === "pod" && reporter === "kubelet" && reason === "Killing")
    .filter(({ message, createdMs }) => message.startsWith("Stopping container") && createdMs !== undefined)
    .toSorted((a, b) => (b.createdMs ?? 0) - (a.createdMs ?? 0));
  if (!last) return undefined;
  const graceSeconds = await unseenGraceS(cluster, workload);
  const { createdMs: killedMs, node } = last;
  return { namespace, name, hasGeneratedName: isGeneratedName(name), killedMs, node, graceSeconds };
}

/** A Pod's own grace period goes with it, and its workload's may be that of a later revision. */
export async function unseenGraceS(cluster: Cluster, workload: Workload | undefined): Promise<number> {
  const details = workload && (await workloadIfSeen(cluster.quiet(), workload));
  return Math.max(DEFAULT_GRACE_S, details?.graceS ?? 0);
}

function namesakes(nodes: Node[], host: string): string[] {
  return nodes.map(({ name }) => name).filter((name) => hostnamesOf(name).includes(host));
}
