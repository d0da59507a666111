/** From a name that the user typed to a lock. */

import { distance } from "fastest-levenshtein";
import { type Cluster, isTrouble } from "../kube/cluster.ts";
import { askUntil, type Env } from "../kube/env.ts";
import { assembleLocks, mayBeChangingHands } from "../lock/assemble.ts";
import { type Lock, type LockId, objectRefsOf, readLock } from "../lock/lock.ts";
import { type LockObject, type Named, nameOf, OBJECT_KINDS, type ObjectKind } from "../lock/object.ts";
import { isSignOfLife, purposeOfLease } from "../lock/purpose.ts";
import { Failure, RefusalError } from "../output/words/outcome.ts";
import { snapshotLocks } from "./list.ts";

const MAX_SUGGESTIONS = 3;
/** Halves that still differ after this long are two locks. */
const SETTLING = { withinMs: 4000, everyMs: 400 };

/** A bare name has no kind. */
export interface Reference extends Named {
  kind: ObjectKind | undefined;
}

export interface Lookup {
  /** A bare name can fit several. */
  locks: Lock[];
  /** What has that name, lock or not. */
  objects: LockObject[];
  isUnsettled: boolean;
}

export async function fetchLock(cluster: Cluster, id: LockId): Promise<Lock> {
  return readLock(id, await Promise.all(objectRefsOf(id).map((ref) => cluster.get(ref.kind, ref))));
}

/** Either half of a pair names the pair. */
export async function lookUp(cluster: Cluster, reference: Reference): Promise<Lookup> {
  const { kind: wanted, name } = reference;
  const results = await Promise.allSettled(OBJECT_KINDS.map((kind) => cluster.get(kind, reference)));
  const all = results.flatMap((result) => (result.status === "fulfilled" && result.value ? [result.value] : []));
  const objects = all.filter(({ kind }) => kind === (wanted ?? kind));
  const locks = assembleLocks(all).filter(({ parts }) => parts.some(({ ref }) => ref.kind === (wanted ?? ref.kind)));

  for (const [index, result] of results.entries()) {
    const isNeeded = OBJECT_KINDS[index] === (wanted ?? "lease") && locks.length === 0;
    if (result.status === "rejected" && (isNeeded || !isTrouble(result.reason, "forbidden"))) throw result.reason;
  }
  const purpose = objects.map(purposeOfLease).find(isSignOfLife);
  if (purpose && locks.length === 0) {
    throw new RefusalError(`lease/${name} is ${purpose.title}, not a leader-election lock`);
  }
  return { locks, objects, isUnsettled: mayBeChangingHands(all, cluster.serverNowMs()) };
}

/** For a run that will write, and keeps the style that it finds first. */
export function lookUpSettled(env: Env, reference: Reference): Promise<Lookup> {
  const isSettled = ({ isUnsettled }: Lookup) => !isUnsettled;
  return askUntil(env, SETTLING, () => lookUp(env.cluster, reference), isSettled);
}

export function onlyLock({ locks }: Lookup): Lock | undefined {
  const names = [...new Set(locks.map(nameOf))];
  if (names.length > 1) throw new Failure(`${locks[0]?.name} fits ${names.join(" and ")}: say which`);
  return locks[0];
}

/** One object, which can hold an election for each of several roles. */
export async function findLocks(cluster: Cluster, reference: Reference): Promise<[Lock, ...Lock[]]> {
  const lookup = await lookUp(cluster, reference);
  return [await requireLock(cluster, reference, lookup), ...lookup.locks.slice(1)];
}

export async function findSettledLock(env: Env, reference: Reference): Promise<Lock> {
  return requireLock(env.cluster, reference, await lookUpSettled(env, reference));
}

async function requireLock(cluster: Cluster, reference: Reference, lookup: Lookup): Promise<Lock> {
  const lock = onlyLock(lookup);
  if (!lock) throw await notFound(cluster, reference, lookup);
  return lock;
}

export async function notFound(cluster: Cluster, reference: Reference, { objects: [object] }: Lookup) {
  const { kind, namespace, name } = reference;
  const what = object
    ? `${nameOf(object)} in namespace ${namespace} is not a leader-election lock`
    : `no lock ${kind ? nameOf({ kind, name }) : `named ${name}`} in namespace ${namespace}`;
  const others = await snapshotLocks(cluster, { namespace }).catch(() => undefined);
  if (!object && !others?.locks.length) await requireNamespace(cluster, namespace);
  const near = nearest(name, others?.locks ?? []).map(nameOf);
  if (near.length > 0) return new Failure(`${what}; did you mean ${near.join(" or ")}?`);
  return new Failure(what, { purpose: "to list the locks of every namespace", command: ["leader", "ls", "-A"] });
}

function nearest(name: string, locks: Lock[]): Lock[] {
  return locks
    .map((lock) => ({ lock, edits: distance(name, lock.name) }))
    .filter(({ lock, edits }) => edits <= Math.max(2, name.length / 4) || lock.name.includes(name))
    .sort((a, b) => a.edits - b.edits)
    .slice(0, MAX_SUGGESTIONS)
    .map(({ lock }) => lock);
}

/** An empty answer about a misspelt name must not pass for good news. False too where we may not ask. */
export async function isMissing(cluster: Cluster, kind: "namespace" | "node", name: string): Promise<boolean> {
  return (
    (await cluster
      .quiet()
      .get(kind, { namespace: "", name })
      .catch(() => true)) === undefined
  );
}

export async function requireNamespace(cluster: Cluster, namespace: string): Promise<void> {
  if (!(await isMissing(cluster, "namespace", namespace))) return;
  throw new Failure(`there is no namespace ${namespace}`, { purpose: "to list them", command: ["get", "namespaces"] });
}

/** A script that asks before a drain must not take a misspelt Node for one that holds nothing. */
export async function requireNode(cluster: Cluster, node: string): Promise<void> {
  if (!(await isMissing(cluster, "node", node))) return;
  throw new Failure(`there is no node ${node}`, { purpose: "to list them", command: ["get", "nodes"] });
}
