/** The lock objects of a scope, kept up to date by watches. */

import type { LockQuery, Snapshot } from "../holders/list.ts";
import type { ClusterError, Listing, Query } from "../kube/cluster.ts";
import type { Env } from "../kube/env.ts";
import { assembleLocks, listedStyle } from "../lock/assemble.ts";
import type { Lock } from "../lock/lock.ts";
import { keyOf, type LockObject, type ObjectKind, refOf } from "../lock/object.ts";
import { NODE_LEASE_NAMESPACE } from "../lock/purpose.ts";
import { follow } from "../runtime/follow.ts";
import { Wakeup } from "../runtime/wakeup.ts";

export class Mirror {
  readonly wakeup = new Wakeup();
  /** The names of the Pods that have changed. Its reader empties it. */
  readonly changedPods = new Set<string>();
  /** For each watch that is broken, why and since when. */
  readonly troubles = new Map<ObjectKind, { error: ClusterError; sinceMs: number }>();
  private readonly env: Env;
  private readonly query: LockQuery;
  /** Those of each watch. */
  private readonly objects: Map<string, LockObject>[] = [];
  private readonly styleOf = (object: LockObject) => listedStyle(object, this.query.showsAll);

  constructor(env: Env, query: LockQuery) {
    this.env = env;
    this.query = query;
  }

  get locks(): Lock[] {
    return assembleLocks(
      this.objects.flatMap((some) => [...some.values()]),
      this.styleOf,
    );
  }

  start({ listings, locks }: Snapshot): void {
    const { query } = this;
    for (const [kind, { items, resourceVersion }] of listings) this.followKind(kind, items, query, resourceVersion);
    // A watch of the whole cluster leaves out the nodes' namespace, so the few elections there get one each.
    const strays = locks.filter(({ namespace }) => namespace === NODE_LEASE_NAMESPACE && !query.namespace);
    const objects = strays.flatMap(({ parts }) =>
      parts.flatMap(({ object }) => (object?.kind === "lease" ? object : [])),
    );
    if (query.showsAll && !query.namespace)
      this.followKind("lease", objects, { ...query, namespace: NODE_LEASE_NAMESPACE });
    else for (const object of objects) this.followKind("lease", [object], { ...query, ...refOf(object) });
    const onList = ({ items }: { items: { name: string }[] }) => {
      for (const { name } of items) this.changedPods.add(name);
    };
    const onEvent = ({ item }: { item: { name: string } }) => this.changedPods.add(item.name);
    void follow(this.env, "pod", { namespace: query.namespace }, { signal: this.env.interrupt, onList, onEvent });
  }

  private followKind(kind: ObjectKind, first: LockObject[], query: Query, from?: string): void {
    const objects = new Map(first.map((item) => [keyOf(item), item]));
    this.objects.push(objects);
    const onList = ({ items }: Listing<LockObject>) => {
      const before = new Map(objects);
      objects.clear();
      // A listing has no ConfigMap's data, so that stays as we knew it until the next event.
      for (const item of items.filter(this.styleOf))
        objects.set(keyOf(item), { ...item, data: before.get(keyOf(item))?.data });
      this.troubles.delete(kind);
      this.wakeup.wake();
    };
    void follow(
      this.env,
      kind,
      { ...query, from },
      {
        signal: this.env.interrupt,
        onList,
        onEvent: ({ deleted, item }) => {
          if (deleted || !this.styleOf(item)) objects.delete(keyOf(item));
          else objects.set(keyOf(item), item);
          this.wakeup.wake();
        },
        onTrouble: (error) => {
          this.troubles.set(kind, { error, sinceMs: this.troubles.get(kind)?.sinceMs ?? this.env.clock.nowMs() });
        },
      },
    );
  }
}
