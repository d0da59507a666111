import { assembleLocks, styleOf } from "../lock/assemble.ts";
import { locateHolder } from "../lock/holder.ts";
import { holderOf, type Lock } from "../lock/lock.ts";
import { type LockObject, OBJECT_KINDS, type ObjectKind } from "../lock/object.ts";
import { judge } from "../lock/verdict.ts";
import type { LockReport } from "../plan/report.ts";
import { pluralOf } from "../plan/rights.ts";
import { type Cluster, isTrouble, type Listing, type Prefetch, type Query } from "./cluster.ts";
import { isWorthProving, withProof } from "./stopped.ts";
import { FEW, survey } from "./surroundings.ts";

export interface Snapshot {
  listings: Map<ObjectKind, Listing<LockObject>>;
  locks: Lock[];
  /** The earliest listing's time, so that a slow one does not make the others' locks look expired. */
  serverNowMs: number;
  unseen: string[];
}

export interface Inventory {
  reports: LockReport[];
  serverNowMs: number;
  /** The resources that we were not allowed to read. */
  unseen: string[];
}

/** The locks of every kind that we may list. Being allowed none is an error. */
export async function snapshotLocks(cluster: Cluster, query: Query): Promise<Snapshot> {
  const listings = new Map<ObjectKind, Listing<LockObject>>();
  const refusals = new Map<ObjectKind, Error>();
  const list = async (kind: ObjectKind) => {
    try {
      listings.set(kind, await cluster.list(kind, query, (object) => styleOf(object) !== undefined));
    } catch (error) {
      if (!isTrouble(error, "forbidden")) throw error;
      refusals.set(kind, error);
    }
  };
  await Promise.all(OBJECT_KINDS.map(list));
  if (listings.size === 0) throw refusals.get("lease");
  const all = [...listings.values()];
  return {
    listings,
    locks: assembleLocks(all.flatMap(({ items }) => items)),
    serverNowMs: Math.min(...all.map(({ serverTimeMs }) => serverTimeMs)),
    unseen: OBJECT_KINDS.filter((kind) => refusals.has(kind)).map(pluralOf),
  };
}

/** Locates each lock's holder, and judges the lock as of `serverNowMs`. */
export async function reportOn(
  cluster: Cluster,
  locks: Lock[],
  serverNowMs: number,
  prefetch?: Prefetch,
): Promise<Inventory> {
  const held = locks.map((lock) => ({ lock, identity: holderOf(lock) }));
  const around = await survey(
    cluster,
    held.filter(({ identity }) => identity),
    prefetch && { ...prefetch, serverNowMs },
  );
  const located = held.map(({ lock, identity }) => ({
    lock,
    holder: identity ? locateHolder(lock, identity, around) : undefined,
  }));
  const queue = located.filter(({ lock, holder }) => holder && isWorthProving(lock, holder, serverNowMs)).values();
  const prove = async () => {
    for (const entry of queue) entry.holder &&= await withProof(cluster, entry.lock, entry.holder, around);
  };
  await Promise.all(Array.from({ length: FEW }, prove));
  const reports = located.map(({ lock, holder }) => ({ lock, holder, ...judge(lock, holder, serverNowMs) }));
  return { reports, serverNowMs, unseen: [...around.unseen].sort() };
}

/** Asks for the Pods and Nodes together with the locks, so that a healthy cluster takes one round trip. */
export async function listLocks(cluster: Cluster, query: Query): Promise<Inventory> {
  const enough = new AbortController();
  const snapshot = snapshotLocks(cluster, query);
  const prefetch = cluster.prefetch?.(query.namespace, enough.signal);
  const { locks, serverNowMs, unseen } = await snapshot.catch((error) => {
    enough.abort();
    throw error;
  });
  const holders = locks.filter(holderOf).length;
  if (holders <= FEW) enough.abort();
  const inventory = await reportOn(cluster, locks, serverNowMs, holders > 0 ? await prefetch : undefined);
  return { ...inventory, unseen: [...unseen, ...inventory.unseen] };
}
