import { type Cluster, ifAllowed, isTrouble, type Listing, type Prefetch, type Query } from "../kube/cluster.ts";
import { assembleLocks, listedStyle } from "../lock/assemble.ts";
import { locateHolder } from "../lock/holder.ts";
import { holderOf, type Lock } from "../lock/lock.ts";
import { type LockObject, OBJECT_KINDS, type ObjectKind, pluralOf } from "../lock/object.ts";
import { NODE_LEASE_NAMESPACE } from "../lock/purpose.ts";
import type { LockReport } from "../lock/report.ts";
import { STYLES } from "../lock/style.ts";
import { judge } from "../lock/verdict.ts";
import { FEW, survey } from "./host-search.ts";
import { inferHolders } from "./infer.ts";
import { inLanes } from "./lanes.ts";
import { PodFinder } from "./pod-finder.ts";
import { isWorthProving, withProof } from "./stopped.ts";

export interface LockQuery extends Query {
  /** Also the Leases that are no elections. */
  showsAll?: boolean;
}

export interface Snapshot {
  /** Across the cluster, that of Leases leaves out the nodes' namespace. */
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
  /** Has the Pods that were looked at on the way. */
  finder: PodFinder;
}

/** The locks of every kind that we may list. Being allowed none is an error. */
export async function snapshotLocks(cluster: Cluster, query: LockQuery): Promise<Snapshot> {
  const styleFor = (object: LockObject) => listedStyle(object, query.showsAll);
  const listings = new Map<ObjectKind, Listing<LockObject>>();
  const refusals = new Map<ObjectKind, Error>();
  const list = async (kind: ObjectKind) => {
    try {
      const listing = await cluster.list(kind, query, (object) => styleFor(object) !== undefined);
      listings.set(kind, { ...listing, items: await withData(cluster, listing.items) });
    } catch (error) {
      if (!isTrouble(error, "forbidden")) throw error;
      refusals.set(kind, error);
    }
  };
  const [strays] = await Promise.all([leasesAmongHeartbeats(cluster, query), ...OBJECT_KINDS.map(list)]);
  if (listings.size === 0) throw refusals.get("lease");
  const all = [...listings.values()];
  return {
    listings,
    locks: assembleLocks([...all.flatMap(({ items }) => items), ...strays], styleFor),
    serverNowMs: Math.min(...all.map(({ serverTimeMs }) => serverTimeMs)),
    unseen: OBJECT_KINDS.filter((kind) => refusals.has(kind)).map(pluralOf),
  };
}

/** The nodes' heartbeats outnumber all other Leases, so we read only their names, and then the few that are no such. */
async function leasesAmongHeartbeats(cluster: Cluster, query: LockQuery): Promise<LockObject[]> {
  if (query.namespace) return [];
  const inThere = { namespace: NODE_LEASE_NAMESPACE, labelSelector: query.labelSelector };
  try {
    const names = query.showsAll ? undefined : await cluster.strayLeases(inThere);
    const queries = names && names.length <= FEW ? names.map((name) => ({ ...inThere, name })) : [inThere];
    return (await Promise.all(queries.map((each) => cluster.list("lease", each)))).flatMap(({ items }) => items);
  } catch (error) {
    // The listing of all other Leases meets the same refusal, and reports it.
    if (isTrouble(error, "forbidden", "rejected")) return [];
    throw error;
  }
}

/** A listing has no ConfigMap's data, and some styles keep their holders there. */
async function withData(cluster: Cluster, objects: LockObject[]): Promise<LockObject[]> {
  const lacking = objects.filter((it) => it.holdsData && STYLES[listedStyle(it) ?? "lease"].format.split);
  const read = await inLanes(lacking, (object) => ifAllowed(cluster.get(object.kind, object)));
  const whole = read.filter((object) => object !== undefined);
  return lacking.length === 0 ? objects : [...objects.filter((object) => !lacking.includes(object)), ...whole];
}

/** Locates each lock's holder, and judges the lock as of `serverNowMs`. */
export async function reportOn(
  cluster: Cluster,
  locks: Lock[],
  serverNowMs: number,
  prefetch?: Prefetch,
  finder = new PodFinder(cluster, prefetch),
): Promise<Inventory> {
  const held = locks.map((lock) => ({ lock, identity: holderOf(lock) }));
  const around = await survey(
    cluster,
    held.filter(({ identity }) => identity),
    { prefetch: prefetch && { ...prefetch, serverNowMs }, isThorough: true },
  );
  const located = held.map(({ lock, identity }) => ({
    lock,
    holder: identity ? locateHolder(lock, identity, around) : undefined,
  }));
  const stopped = located.filter(({ lock, holder }) => holder && isWorthProving(lock, holder, serverNowMs));
  await inLanes(stopped, async (entry) => {
    entry.holder &&= await withProof(cluster, entry.lock, entry.holder, around);
  });
  await inferHolders(located, around, finder, serverNowMs);
  const reports = located.map(({ lock, holder }) => ({ lock, holder, ...judge(lock, holder, serverNowMs) }));
  return { reports, serverNowMs, unseen: [...new Set([...around.unseen, ...finder.unseen])].sort(), finder };
}

/** Asks for the Pods and Nodes together with the locks, so that a healthy cluster takes one round trip. */
export async function listLocks(cluster: Cluster, query: LockQuery): Promise<Inventory & { snapshot: Snapshot }> {
  const enough = new AbortController();
  const listing = snapshotLocks(cluster, query);
  const prefetch = cluster.prefetch?.(query.namespace, enough.signal);
  const snapshot = await listing.catch((error) => {
    enough.abort();
    throw error;
  });
  const { locks, serverNowMs, unseen } = snapshot;
  const holders = locks.filter(holderOf).length;
  if (holders <= FEW) enough.abort();
  const inventory = await reportOn(cluster, locks, serverNowMs, holders > 0 ? await prefetch : undefined);
  return { ...inventory, unseen: [...unseen, ...inventory.unseen], snapshot };
}
