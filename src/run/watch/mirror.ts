/** The lock objects of a scope, kept up to date by watches. */

import { assembleLocks, styleOf } from "../../lock/assemble.ts";
import type { Lock } from "../../lock/lock.ts";
import { keyOf, type LockObject, type ObjectKind } from "../../lock/object.ts";
import type { ClusterError, Listing, Query } from "../cluster.ts";
import type { Env } from "../env.ts";
import { follow } from "../observe/follow.ts";
import { Wakeup } from "../observe/wakeup.ts";

export class Mirror {
  readonly wakeup = new Wakeup();
  /** The names of the Pods that have changed. Its reader empties it. */
  readonly changedPods = new Set<string>();
  /** For each watch that is broken, why and since when. */
  readonly troubles = new Map<ObjectKind, { error: ClusterError; sinceMs: number }>();
  private readonly env: Env;
  private readonly objects = new Map<ObjectKind, Map<string, LockObject>>();

  constructor(env: Env) {
    this.env = env;
  }

  get locks(): Lock[] {
    return assembleLocks([...this.objects.values()].flatMap((some) => [...some.values()]));
  }

  start(listings: Map<ObjectKind, Listing<LockObject>>, query: Query): void {
    for (const [kind, listing] of listings) this.followKind(kind, listing, query);
    const onList = ({ items }: { items: { name: string }[] }) => {
      for (const { name } of items) this.changedPods.add(name);
    };
    const onEvent = ({ item }: { item: { name: string } }) => this.changedPods.add(item.name);
    void follow(this.env, "pod", { namespace: query.namespace }, { signal: this.env.interrupt, onList, onEvent });
  }

  private followKind(kind: ObjectKind, first: Listing<LockObject>, query: Query): void {
    const onList = ({ items }: Listing<LockObject>) => {
      this.objects.set(kind, new Map(items.filter(styleOf).map((item) => [keyOf(item), item])));
      this.troubles.delete(kind);
      this.wakeup.wake();
    };
    onList(first);
    void follow(
      this.env,
      kind,
      { ...query, from: first.resourceVersion },
      {
        signal: this.env.interrupt,
        onList,
        onEvent: ({ deleted, item }) => {
          if (deleted || !styleOf(item)) this.objects.get(kind)?.delete(keyOf(item));
          else this.objects.get(kind)?.set(keyOf(item), item);
          this.wakeup.wake();
        },
        onTrouble: (error) => {
          this.troubles.set(kind, { error, sinceMs: this.troubles.get(kind)?.sinceMs ?? this.env.clock.nowMs() });
        },
      },
    );
  }
}
