/** From what the user named to the locks of one release, each with our guess at its holder. */

import { findSettledLock, lookUpSettled, requireNamespace, requireNode } from "../holders/find.ts";
import { inLanes } from "../holders/lanes.ts";
import { listLocks, reportOn } from "../holders/list.ts";
import { PodFinder } from "../holders/pod-finder.ts";
import { ELSEWHERE, isLockOf, unplacedNear } from "../holders/rules/attribution.ts";
import { couldBeHolder } from "../holders/rules/inference.ts";
import type { Subjects } from "../holders/subjects.ts";
import { locksAround, requireWorkload } from "../holders/workloads.ts";
import { type Cluster, ifAble, ifAllowed } from "../kube/cluster.ts";
import type { Env } from "../kube/env.ts";
import { uniqueBy } from "../lock/groups.ts";
import { type Holder, isCertain, podOf } from "../lock/holder.ts";
import { fitsWorkload, hostnamesOf, hostOf } from "../lock/identity.ts";
import { holderOf, type Lock } from "../lock/lock.ts";
import type { Displaced } from "../lock/marker.ts";
import { OBJECT_KINDS, pluralOf, sameName, sameRef } from "../lock/object.ts";
import { hasFinalPhase, type Pod, type Workload, workloadKey } from "../lock/pod.ts";
import { isLed, type LockReport } from "../lock/report.ts";
import { Failure } from "../output/words/outcome.ts";
import type { Doubts } from "./result.ts";
import type { ReleaseOptions } from "./steps/options.ts";

/** Each has a watch of its own, and its fence a write every second. */
export const MAX_LOCKS = 200;
/** Without any of these we could miss a lock, or whose it is. */
const HIDE_LOCKS = [...OBJECT_KINDS.map(pluralOf), "pods"];

export interface ReleaseRequest extends Subjects {
  /** With `--node` alone: in every namespace. */
  isEverywhere?: boolean;
}

export interface Target {
  lock: Lock;
  holder: Holder | undefined;
  /** The holder's likely Pod, unless that has ended. */
  pod: Pod | undefined;
  /** `guess`: it was chosen by its holder's workload or Node, of which we are not certain. */
  chosenBy: "name" | "holder" | "guess" | "eviction";
}

export interface SelectedLocks {
  targets: Target[];
  /** Somebody leads under these, and we cannot tell whether the user meant them. */
  untraced: LockReport[];
  doubts: Doubts;
  finder: PodFinder;
}

export async function selectLocks(env: Env, request: ReleaseRequest, options: ReleaseOptions): Promise<SelectedLocks> {
  const { cluster } = env;
  const { node, evict, force, to } = options;
  const quiet = cluster.quiet();
  const finder = new PodFinder(quiet);
  const [found, swept] = await Promise.all([
    inLanes(request.locks, (reference) => findSettledLock(env, reference)),
    sweep(cluster, request, node),
  ]);
  const needsHolders = evict || force || to !== undefined || node !== undefined || found.length > 1;
  const traced = needsHolders ? await traceIfAble(quiet, found, cluster.serverNowMs(), finder) : [];
  const named = found.map((lock) => ({ lock, holder: traced.find((report) => report.lock === lock)?.holder }));
  const chosen = uniqueBy(
    [
      ...named
        .filter(({ holder }) => (holder?.node ?? node) === node || !node)
        .map((it) => ({ ...it, chosenBy: "name" as const })),
      ...(await refetch(env, withinLimit(swept.chosen))),
    ],
    ({ lock }) => workloadKey(lock),
  );
  const targets = await inLanes(chosen, async (it) => ({ ...it, pod: await livePodOf(it.holder, finder) }));
  const extras = evict ? await othersHeldBy(env, targets, swept.reports) : [];
  return { targets: withinLimit([...targets, ...extras]), untraced: swept.untraced, doubts: swept.doubts, finder };
}

/** For words and for a preference, both of which can do without. */
export async function traceIfAble(cluster: Cluster, locks: Lock[], serverNowMs: number, finder?: PodFinder) {
  const held = locks.filter(holderOf);
  const inventory = held.length > 0 ? await ifAble(reportOn(cluster, held, serverNowMs, undefined, finder)) : undefined;
  return inventory?.reports ?? [];
}

type Chosen = Omit<Target, "pod">;

/** The locks of the workloads, or else of the Node. `reports` are those of the whole cluster, if we have listed it. */
async function sweep(
  cluster: Cluster,
  { namespace, locks, workloads, isEverywhere }: ReleaseRequest,
  node: string | undefined,
): Promise<{ chosen: Chosen[]; untraced: LockReport[]; doubts: Doubts; reports?: LockReport[] }> {
  if (workloads.length === 0 && locks.length > 0)
    return { chosen: [], untraced: [], doubts: { hidden: [], untraced: [] } };
  const [{ reports, finder, unseen }] = await Promise.all([
    workloads.length > 0
      ? locksAround(cluster, namespace, workloads)
      : listLocks(cluster, { namespace: isEverywhere ? undefined : namespace }),
    ...workloads.map((workload) => requireWorkload(cluster, workload)),
  ]);
  const isMeant = (report: LockReport) =>
    (workloads.length === 0 || workloads.some((workload) => isOf(workload, report))) && (!node || isOn(node, report));
  const chosen = reports.filter(isMeant).map(({ lock, holder }): Chosen => {
    const isSure = holder ? isCertain(holder) : deposedFrom(lock).every(({ pods }) => pods);
    return { lock, holder, chosenBy: isSure ? "holder" : "guess" };
  });
  if (chosen.length === 0 && node) await requireNode(cluster, node);
  if (chosen.length === 0 && !isEverywhere) await requireNamespace(cluster, namespace);
  const untraced =
    workloads.length > 0
      ? workloads.flatMap((workload) => unplacedNear(workload, reports, finder.index))
      : reports.filter((report) => isLed(report) && !report.holder?.node);
  const unplaced = [...new Set(untraced)];
  const doubts = node
    ? await doubtsAbout(cluster, node, unplaced)
    : { hidden: [], untraced: chosen.length === 0 ? unplaced : [] };
  // A workload that holds no lock here may hold one elsewhere.
  const mayHideLock = (what: string) => HIDE_LOCKS.includes(what) || (what === ELSEWHERE && chosen.length === 0);
  doubts.hidden = [...new Set([...unseen.filter(mayHideLock), ...doubts.hidden])];
  return { chosen, untraced: unplaced, doubts, reports: isEverywhere ? reports : undefined };
}

/** Those of the `untraced` holders that a Pod on the Node could be. */
async function doubtsAbout(cluster: Cluster, node: string, untraced: LockReport[]): Promise<Doubts> {
  const nameless = untraced.filter(({ holder }) => holder?.pod.kind === "unseen");
  const listing = nameless.length > 0 ? await ifAllowed(cluster.list("pod", { node })) : { items: [] };
  if (!listing) return { hidden: ["pods in other namespaces"], untraced: [] };
  const pods = listing.items.filter((pod) => !hasFinalPhase(pod));
  const mayBeThere = ({ lock }: LockReport) => pods.some((pod) => couldBeHolder(lock, holderOf(lock), pod));
  return { hidden: [], untraced: nameless.filter(mayBeThere) };
}

/** Under the fence of an interrupted release only the marker says who led, and the same command must go on from it. */
function deposedFrom({ marker }: Lock): Displaced[] {
  return marker?.role === "releasing" ? marker.displaced : [];
}

function isOf(workload: Workload, report: LockReport): boolean {
  const { lock, holder, state } = report;
  if (holder) return state !== "Abandoned" && isLockOf(workload, report);
  return deposedFrom(lock).some(({ identity, pods = [{ namespace: lock.namespace, name: hostOf(identity) ?? "" }] }) =>
    pods.some(({ namespace, name }) => namespace === workload.namespace && fitsWorkload(name, workload)),
  );
}

/** Under an expired lock nobody leads, on that Node or any other. */
function isOn(node: string, { lock, holder, state }: LockReport): boolean {
  if (holder) return holder.node === node && state !== "Expired" && state !== "Abandoned";
  return deposedFrom(lock).some(
    ({ identity, pods }) =>
      pods?.some((pod) => pod.node === node) ?? hostnamesOf(node).includes(hostOf(identity) ?? ""),
  );
}

function withinLimit<Item>(items: Item[]): Item[] {
  if (items.length <= MAX_LOCKS) return items;
  throw new Failure(`that is ${items.length} locks, and one release takes at most ${MAX_LOCKS}: name fewer`);
}

/** A listing can show a pair that is changing hands as two locks. One that has gone since is left out. */
async function refetch(env: Env, chosen: Chosen[]): Promise<Chosen[]> {
  const fresh = await inLanes(chosen, async (each) => {
    const [lock] = (await lookUpSettled(env, each.lock)).locks;
    // As it was listed: whoever has taken it since is not the holder that the user meant.
    return lock ? { ...each, lock: lock.style === each.lock.style ? each.lock : lock } : [];
  });
  return fresh.flat();
}

async function livePodOf(holder: Holder | undefined, finder: PodFinder): Promise<Pod | undefined> {
  const seen = podOf(holder);
  const pod = seen && ((await ifAble(finder.whole(seen))) ?? seen);
  return pod && !hasFinalPhase(pod) ? pod : undefined;
}

/** The other locks that the Pods of `targets` hold, as far as our rights show them. */
async function othersHeldBy(env: Env, targets: Target[], known: LockReport[] | undefined): Promise<Target[]> {
  const pods = targets.flatMap(({ pod }) => (pod && !pod.isStatic ? pod : []));
  const namespaces = known ? [] : [...new Set(pods.map(({ namespace }) => namespace))];
  const around = await inLanes(namespaces, (namespace) => ifAble(locksAround(env.cluster.quiet(), namespace)));
  const reports = known ?? around.flatMap((inventory) => inventory?.reports ?? []);
  const isNew = ({ parts }: Lock) =>
    !targets.some(({ lock }) => lock.parts.some(({ ref }) => parts.some((part) => sameRef(part.ref, ref))));
  const others = reports.flatMap((report): Target[] => {
    const { lock, holder } = report;
    const seen = podOf(holder);
    const pod = seen && pods.find((it) => sameName(it, seen));
    return pod && isLed(report) && isNew(lock) ? [{ lock, holder, pod, chosenBy: "eviction" }] : [];
  });
  return uniqueBy(others, ({ lock }) => workloadKey(lock));
}
