/** From a workload or a namespace to its details and its locks, which may be in any namespace. */

import { type Cluster, FORBIDDEN, fetchWorkload, ifAllowed, WORKLOAD_KINDS } from "../kube/cluster.ts";
import { hostToFind } from "../lock/holder.ts";
import { fitsWorkload, looksLikePodName } from "../lock/identity.ts";
import { holderOf, type Lock } from "../lock/lock.ts";
import { nameOf } from "../lock/object.ts";
import type { Pod, Workload, WorkloadDetails } from "../lock/pod.ts";
import { namespacesOf } from "../lock/rollout.ts";
import { Failure } from "../output/words/outcome.ts";
import { requireNamespace } from "./find.ts";
import { type Inventory, reportOn, snapshotLocks } from "./list.ts";
import { PodFinder } from "./pod-finder.ts";
import { ELSEWHERE } from "./rules/attribution.ts";
import { addressIn } from "./rules/inference.ts";
import type { PodIndex } from "./rules/pod-index.ts";
import { namedApps, phrasesOf } from "./rules/users.ts";

/** Undefined where we may not read it. That there is no such workload is an error. */
export async function requireWorkload(cluster: Cluster, workload: Workload): Promise<WorkloadDetails | undefined> {
  const details = await fetchWorkload(cluster, workload);
  if (details) return details === FORBIDDEN ? undefined : details;
  await requireNamespace(cluster, workload.namespace);
  throw new Failure(`no ${nameOf(workload)} in namespace ${workload.namespace}`);
}

/** Those with these labels, in a namespace or the cluster. Undefined if there is no selector. */
export async function selectWorkloads(
  cluster: Cluster,
  namespace: string | undefined,
  labelSelector: string | undefined,
): Promise<Workload[] | undefined> {
  if (labelSelector === undefined) return undefined;
  const listings = await Promise.all(WORKLOAD_KINDS.map((kind) => cluster.list(kind, { namespace, labelSelector })));
  return listings.flatMap(({ items }) => items.map(({ kind, namespace, name }) => ({ kind, namespace, name })));
}

/** The locks of a namespace, and those elsewhere that its Pods, or `workloads`, may hold or may have held. */
export async function locksAround(
  cluster: Cluster,
  namespace: string,
  workloads: Workload[] = [],
  pods?: Pod[],
): Promise<Inventory> {
  const finder = new PodFinder(cluster, { namespace, pods, nodes: undefined });
  const [everywhere, seesPods] = await Promise.all([ifAllowed(snapshotLocks(cluster, {})), finder.load({ namespace })]);
  const isWhole = everywhere !== undefined && everywhere.unseen.length === 0;
  const near = isWhole ? everywhere : await snapshotLocks(cluster, { namespace });
  const { index } = finder;
  const known = [...workloads, ...index.apps];
  const locks = [
    ...near.locks.filter((lock) => lock.namespace === namespace),
    ...(everywhere?.locks ?? []).filter(
      (lock) => lock.namespace !== namespace && mayBeOf(namespace, lock, index, known),
    ),
  ];
  const prefetch = seesPods ? { namespace, pods: index.pods, nodes: undefined } : undefined;
  const inventory = await reportOn(cluster, locks, near.serverNowMs, prefetch, finder);
  const unseen = [...near.unseen, ...(isWhole ? [] : [ELSEWHERE]), ...inventory.unseen];
  return { ...inventory, unseen };
}

/** A cheap sieve, which lets through more than the holders that are then traced to the namespace. */
function mayBeOf(namespace: string, lock: Lock, index: PodIndex, workloads: Workload[]): boolean {
  const { rollout, displaced = [] } = lock.marker ?? {};
  if (displaced.some(({ pods }) => pods?.some((pod) => pod.namespace === namespace))) return true;
  if (rollout && namespacesOf(rollout).includes(namespace)) return true;
  const identity = holderOf(lock);
  if (!identity || !lock.timed) return false;
  const host = hostToFind(lock, identity) ?? "";
  return (
    phrasesOf(identity).some((name) => index.named(name).length > 0) ||
    index.at(addressIn(identity) ?? "").length > 0 ||
    (looksLikePodName(host) && workloads.some((workload) => fitsWorkload(host, workload))) ||
    namedApps(lock, index).length > 0
  );
}
