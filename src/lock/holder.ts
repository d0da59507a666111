/**
 * Our best guess at a holder's Pod. It informs people and times a rollout. No proof and no eviction takes a `Holder`,
 * so a rule that is added here cannot weaken either: what is certain is decided in `certainty.ts`.
 */

import { hostOf } from "./identity.ts";
import type { Lock } from "./lock.ts";
import type { Named } from "./object.ts";
import type { Node, Pod, Workload } from "./pod.ts";

/** What we could not see has a case of its own, so that it cannot pass for "gone". */
export type HolderPod =
  | { kind: "found"; pod: Pod }
  /** It was a Pod, by an owner reference or because we saw it, and no Pod has that name now. */
  | { kind: "absent"; place: Named; workload?: Workload }
  /** No Pod has that name, and it is one that an existing workload would give. */
  | { kind: "fits"; place: Named; workload: Workload }
  | { kind: "unseen"; why: "forbidden" | "ambiguous" | "not-a-pod" };

export interface Holder {
  identity: string;
  pod: HolderPod;
  node: string | undefined;
  /** Undefined where we did not see the Node. */
  nodeReady: boolean | undefined;
  /** Its Pod is certain, and proved stopped. */
  isStopped?: boolean;
  /** Nothing else that we can see would have this identity. */
  isCertain?: boolean;
  /** What points to its Pod, where the identity is not simply that Pod's name. */
  clue?: string;
}

/** What the cluster showed us about some host names. */
export interface HostLookup {
  podsNamed(name: string): Pod[];
  /** Whether the search for Pods covered `namespace`; without one, the whole cluster. */
  searched(namespace?: string): boolean;
  /** The Nodes that could have this hostname. */
  nodesNamed(host: string): Node[];
  /** The workloads that would give a Pod this name. */
  workloadsFitting(host: string): Workload[];
}

/** The name to look for among Pods and Nodes. A for-life holder is a Pod's name as it stands. */
export function hostToFind(lock: Lock, identity: string): string | undefined {
  return lock.timed ? hostOf(identity) : identity;
}

export function locateHolder(lock: Lock, identity: string, around: HostLookup): Holder {
  const host = hostToFind(lock, identity);
  if (host === undefined) return holderAt(identity, { kind: "unseen", why: "not-a-pod" });

  const namesake = lock.timed ? around.nodesNamed(host)[0] : undefined;
  const pod = besideNode(locatePod(lock, host, around), namesake);
  const node = pod.kind === "found" ? nodeOf(pod.pod, around) : namesake;
  const holder = holderAt(identity, pod);
  return { ...holder, node: holder.node ?? node?.name, nodeReady: node?.ready };
}

export function nodeOf({ node }: Pod, around: Pick<HostLookup, "nodesNamed">): Node | undefined {
  return node === undefined ? undefined : around.nodesNamed(node).find(({ name }) => name === node);
}

/** Under hostNetwork a holder has its Node's name, so a Pod or a workload of that name may be a coincidence. */
function besideNode(pod: HolderPod, namesake: Node | undefined): HolderPod {
  if (namesake && pod.kind === "fits") return { kind: "unseen", why: "not-a-pod" };
  return namesake && pod.kind === "found" && !pod.pod.hasGeneratedName ? { kind: "unseen", why: "ambiguous" } : pod;
}

export function holderAt(identity: string, pod: HolderPod): Holder {
  return { identity, pod, node: pod.kind === "found" ? pod.pod.node : undefined, nodeReady: undefined };
}

function locatePod({ namespace, timed }: Lock, name: string, around: HostLookup): HolderPod {
  const namesakes = around.podsNamed(name);
  const local = namesakes.find((pod) => pod.namespace === namespace);
  if (local) return { kind: "found", pod: local };
  if (!around.searched(namespace)) return { kind: "unseen", why: "forbidden" };

  const fitting = around.workloadsFitting(name);
  const localFit = fitting.find((workload) => workload.namespace === namespace);
  if (!timed) return { kind: "absent", place: { namespace, name }, workload: localFit };
  const [remote] = namesakes;
  // Two tenants can each run a `db-0`. The other tenant's must not be taken, or evicted, for this one's.
  if (remote)
    return namesakes.length > 1 || localFit ? { kind: "unseen", why: "ambiguous" } : { kind: "found", pod: remote };

  const workload = localFit ?? (around.searched() && fitting.length === 1 ? fitting[0] : undefined);
  if (workload) return { kind: "fits", place: { namespace: workload.namespace, name }, workload };
  return { kind: "unseen", why: around.searched() ? "not-a-pod" : "forbidden" };
}

export function podOf(holder: Holder | undefined): Pod | undefined {
  return holder?.pod.kind === "found" ? holder.pod.pod : undefined;
}

/** Where the holder's Pod is, or would be. */
export function placeOf({ pod }: Holder): Named | undefined {
  if (pod.kind === "unseen") return undefined;
  return pod.kind === "found" ? { namespace: pod.pod.namespace, name: pod.pod.name } : pod.place;
}

export function workloadOf({ pod }: Holder): Workload | undefined {
  if (pod.kind === "found") return pod.pod.workload;
  return pod.kind === "unseen" ? undefined : pod.workload;
}

/** The holder, as a sentence would name it. */
export function describeHolder(holder: Holder): string {
  const place = placeOf(holder);
  return place ? `pod ${place.name}` : holder.identity;
}

export function isCertain(holder: Holder): boolean {
  return holder.isCertain ?? podOf(holder)?.hasGeneratedName ?? false;
}
