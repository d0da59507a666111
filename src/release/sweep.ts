/** The locks of some workloads or of a Node, from one listing. */

import { requireNamespace } from "../holders/find.ts";
import { listLocks } from "../holders/list.ts";
import { ELSEWHERE, isLockOf, unplacedNear } from "../holders/rules/attribution.ts";
import { couldBeHolder } from "../holders/rules/inference.ts";
import { isLeftBy } from "../holders/rules/leftover.ts";
import type { Subjects } from "../holders/subjects.ts";
import { locksAround, requireWorkload } from "../holders/workloads.ts";
import { type Cluster, ifAllowed } from "../kube/cluster.ts";
import { fitsWorkload, hostnamesOf, hostOf } from "../lock/identity.ts";
import { holderOf, type Lock } from "../lock/lock.ts";
import type { Displaced } from "../lock/marker.ts";
import { OBJECT_KINDS, pluralOf, type Subject, sameRef } from "../lock/object.ts";
import { hasFinalPhase, type Workload } from "../lock/pod.ts";
import { isLed, type LockReport } from "../lock/report.ts";
import type { Doubts } from "./result.ts";

/** Without any of these we could miss a lock, or whose it is. */
const HIDE_LOCKS = [...OBJECT_KINDS.map(pluralOf), "pods"];

export interface ReleaseRequest extends Subjects {
  /** With `--node` alone: in every namespace. */
  isEverywhere?: boolean;
}

export interface Sweep {
  chosen: LockReport[];
  /** Their workloads have moved on to other locks. */
  leftovers: LockReport[];
  /** Somebody leads under these, and we cannot tell whether the user meant them. */
  untraced: LockReport[];
  doubts: Doubts;
  /** All that were listed. */
  reports: LockReport[];
}

export async function sweep(cluster: Cluster, request: ReleaseRequest, node: string | undefined): Promise<Sweep> {
  const { namespace, locks, workloads, isEverywhere } = request;
  const doubtless = { hidden: [], untraced: [] };
  if (workloads.length === 0 && locks.length > 0)
    return { chosen: [], leftovers: [], untraced: [], doubts: doubtless, reports: [] };
  const [inventory] = await Promise.all([
    workloads.length > 0
      ? locksAround(cluster, namespace, workloads)
      : listLocks(cluster, { namespace: isEverywhere ? undefined : namespace }),
    ...workloads.map((workload) => requireWorkload(cluster, workload)),
  ]);
  const { reports, finder, unseen } = inventory;
  const meant = reports.filter(
    (report) =>
      (workloads.length === 0 || workloads.some((workload) => isOf(workload, report))) && (!node || isOn(node, report)),
  );
  const expired = meant.filter(({ state, holder }) => state === "Expired" && holder);
  const pods = expired.length > 0 ? ((await ifAllowed(cluster.list("pod", { namespace })))?.items ?? []) : [];
  const leftovers = expired.filter((report) =>
    workloads.some((it) => isLockOf(it, report) && isLeftBy(it, report, inventory, pods)),
  );
  const chosen = meant.filter((report) => !leftovers.includes(report));
  if (chosen.length === 0 && !isEverywhere) await requireNamespace(cluster, namespace);
  const unplaced =
    workloads.length > 0
      ? workloads.flatMap((workload) => unplacedNear(workload, reports, finder.index))
      : reports.filter(isNowhere);
  const untraced = [...new Set(unplaced)];
  const doubts: Doubts = node
    ? await doubtsAbout(cluster, node, untraced)
    : { hidden: [], untraced: chosen.length === 0 ? untraced : [] };
  // A workload that holds no lock here may hold one elsewhere.
  const mayHideLock = (what: string) => HIDE_LOCKS.includes(what) || (what === ELSEWHERE && chosen.length === 0);
  return {
    chosen,
    leftovers,
    untraced,
    reports,
    doubts: { ...doubts, hidden: [...unseen.filter(mayHideLock), ...doubts.hidden] },
  };
}

/** Somebody leads under it, and we cannot say on which Node. */
export function isNowhere(report: LockReport): boolean {
  return isLed(report) && !report.holder?.node;
}

/** Those of the `untraced` holders that a Pod on the Node could be. */
export async function doubtsAbout(cluster: Cluster, node: string, untraced: LockReport[]): Promise<Doubts> {
  const nameless = untraced.filter(({ holder }) => holder?.pod.kind === "unseen");
  const listing = nameless.length > 0 ? await ifAllowed(cluster.list("pod", { node })) : { items: [] };
  if (!listing) return { hidden: ["pods in other namespaces"], untraced: [] };
  const pods = listing.items.filter((pod) => !hasFinalPhase(pod));
  const mayBeThere = ({ lock }: LockReport) => pods.some((pod) => couldBeHolder(lock, holderOf(lock), pod));
  return { hidden: [], untraced: nameless.filter(mayBeThere) };
}

/** Under the fence of an interrupted release only the marker says who led, and the same command must go on from it. */
export function deposedFrom({ marker }: Lock): Displaced[] {
  return marker?.role === "releasing" ? marker.displaced : [];
}

/** What the release that left its fence here had chosen the lock for. */
export function fencedFor({ parts }: Lock): Subject[] {
  return parts.flatMap(({ fenced, marker }) => (fenced && marker?.chosenFor) || []);
}

export function nodeSubject(name: string): Subject {
  return { kind: "node", namespace: "", name };
}

function isOf(workload: Workload, report: LockReport): boolean {
  const { lock, holder, state } = report;
  if (fencedFor(lock).some((it) => sameRef(it, workload))) return true;
  if (holder) return state !== "Abandoned" && isLockOf(workload, report);
  return deposedFrom(lock).some(({ identity, pods = [{ namespace: lock.namespace, name: hostOf(identity) ?? "" }] }) =>
    pods.some(({ namespace, name }) => namespace === workload.namespace && fitsWorkload(name, workload)),
  );
}

/** Under an expired lock nobody leads, on that Node or any other. */
export function isOn(node: string, { lock, holder, state }: LockReport): boolean {
  if (fencedFor(lock).some((it) => sameRef(it, nodeSubject(node)))) return true;
  if (holder) return holder.node === node && state !== "Expired" && state !== "Abandoned";
  return deposedFrom(lock).some(
    ({ identity, pods }) =>
      pods?.some((pod) => pod.node === node) ?? hostnamesOf(node).includes(hostOf(identity) ?? ""),
  );
}
