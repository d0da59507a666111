/** Serves many narrow watches from one wide one, as the API server's own cache does. */

import {
  type Cluster,
  ClusterError,
  isTrouble,
  type Listed,
  type Query,
  type Watch,
  type WatchEvent,
  type WatchedKind,
} from "../kube/cluster.ts";
import type { Env } from "../kube/env.ts";
import { NODE_LEASE_NAMESPACE } from "../lock/purpose.ts";
import { betweenWatches } from "./follow.ts";

/** They cover the moment between someone's list and their watch. */
const MAX_RECENT = 200;

type Item = Listed["lease" | "pod"];
type Listener = { hear(event: WatchEvent<Item>): void; fail(error: unknown): void };

class SharedWatch {
  private readonly env: Env;
  private readonly kind: "lease" | "pod";
  private readonly namespace: string | undefined;
  private readonly listeners = new Set<Listener>();
  private recent: WatchEvent<Item>[] = [];
  /** We have every event after this version. Undefined while the wide watch is down. */
  private from: number | undefined;

  constructor(env: Env, kind: "lease" | "pod", namespace: string | undefined) {
    this.env = env;
    this.kind = kind;
    this.namespace = namespace;
  }

  covers(kind: WatchedKind, { namespace, labelSelector }: Query): boolean {
    const isWithin = namespace === (this.namespace ?? namespace) && namespace !== NODE_LEASE_NAMESPACE;
    return kind === this.kind && isWithin && !labelSelector;
  }

  watch({ namespace, name }: Query, { resourceVersion, onEvent, signal }: Watch<Item>): Promise<string> {
    const after = Number(resourceVersion);
    if (this.from === undefined) void this.run(resourceVersion);
    else if (after < this.from) return Promise.reject(new ClusterError("expired", "the list is too old to watch from"));

    const hear = (event: WatchEvent<Item>) => {
      const { item } = event;
      const isWanted = item.name === (name ?? item.name) && item.namespace === (namespace ?? item.namespace);
      if (isWanted && !(Number(item.resourceVersion) <= after)) onEvent(event);
    };
    this.recent.forEach(hear);
    return new Promise((resolve, reject) => {
      const leave = () => {
        this.listeners.delete(listener);
        signal.removeEventListener("abort", leave);
        resolve(resourceVersion);
      };
      const fail = (error: unknown) => {
        reject(error);
        leave();
      };
      const listener = { hear, fail };
      this.listeners.add(listener);
      signal.addEventListener("abort", leave);
    });
  }

  /** It rides out an outage by itself. Only if events are lost do the listeners hear of it, and list again. */
  private async run(first: string): Promise<void> {
    const { cluster, clock, interrupt: signal } = this.env;
    const backoff = betweenWatches(clock);
    let resourceVersion = first;
    this.from = Number(first);
    const onEvent = (event: WatchEvent<Item>) => {
      resourceVersion = event.item.resourceVersion;
      if (this.recent.push(event) > MAX_RECENT) this.from = Number(this.recent.shift()?.item.resourceVersion);
      for (const listener of this.listeners) listener.hear(event);
    };
    while (!signal.aborted) {
      const startedMs = clock.nowMs();
      try {
        const watch = { resourceVersion, onEvent, signal };
        resourceVersion = await cluster.watch(this.kind, { namespace: this.namespace }, watch);
      } catch (error) {
        if (!isTrouble(error, "unavailable")) return this.end(error);
      }
      await backoff.after(startedMs, signal);
    }
  }

  private end(error: unknown): void {
    this.from = undefined;
    this.recent = [];
    for (const listener of [...this.listeners]) listener.fail(error);
  }
}

/** The same cluster, with one watch of Leases and one of Pods for all of `namespace`, or for every namespace. */
export function sharingWatches(env: Env, namespace: string | undefined): Cluster {
  const { cluster } = env;
  const shared = [new SharedWatch(env, "lease", namespace), new SharedWatch(env, "pod", namespace)];
  return {
    ...cluster,
    watch: (kind, query, watch) =>
      shared.find((it) => it.covers(kind, query))?.watch(query, watch as Watch<Item>) ??
      cluster.watch(kind, query, watch),
  };
}
