import { keyOf, type Named } from "../../lock/object.ts";
import type { Pod } from "../../lock/pod.ts";
import type { PodHistory } from "../../lock/proof.ts";
import { FORBIDDEN, type Listing, unlessForbidden, type WatchEvent } from "../cluster.ts";
import type { Env } from "../env.ts";
import { follow } from "./follow.ts";

/** A busy namespace loses Pods all day. Forgetting one makes it unseen, which proves nothing. */
const MAX_DEPARTED = 500;

interface Scope {
  namespace: string;
  /** Undefined for the whole namespace. */
  name?: string;
}

/** The Pods of one scope, now and as they left. */
class Feed {
  readonly current = new Map<string, Pod>();
  readonly departed: Pod[] = [];
  /** We may read the scope but not watch it. */
  isPolled = false;
  hasForgotten = false;

  replace(pods: Pod[]): void {
    const staying = new Set(pods.map(({ uid }) => uid));
    for (const item of [...this.current.values()]) if (!staying.has(item.uid)) this.apply({ deleted: true, item });
    for (const item of pods) this.apply({ deleted: false, item });
  }

  apply({ deleted, item }: WatchEvent<Pod>): void {
    if (!deleted) {
      this.current.set(item.name, item);
      return;
    }
    this.current.delete(item.name);
    if (this.departed.push(item) <= MAX_DEPARTED) return;
    this.departed.shift();
    this.hasForgotten = true;
  }

  history(name: string): PodHistory | undefined {
    const history = { current: this.current.get(name), departed: this.departed.filter((pod) => pod.name === name) };
    return this.hasForgotten && !history.current && history.departed.length === 0 ? undefined : history;
  }
}

/** Follows Pods with watches, because one can be Failed for only a few milliseconds before it is gone. */
export class PodTracker {
  private readonly env: Env;
  private readonly signal: AbortSignal;
  private readonly onChange: (pod: Pod | undefined) => void;
  /** Undefined for a scope that we may not read. */
  private readonly feeds = new Map<string, { scope: Scope; feed: Feed | undefined }>();

  constructor(env: Env, signal: AbortSignal, onChange: (pod: Pod | undefined) => void) {
    this.env = env;
    this.signal = signal;
    this.onChange = onChange;
  }

  history({ namespace, name }: Named): PodHistory | undefined {
    return this.feedFor({ namespace, name })?.history(name);
  }

  podsIn(namespaces: string[]): Pod[] {
    return namespaces.flatMap((namespace) => [...(this.feedFor({ namespace })?.current.values() ?? [])]);
  }

  /** Whether we may see `scope`. `seen` is a Pod that was in it a moment ago, and must not go unnoticed. */
  async follow(scope: Scope, seen?: Pod): Promise<boolean> {
    if (this.feedFor(scope) || this.feeds.has(scopeKey(scope))) return this.feedFor(scope) !== undefined;
    const listing = await this.read(scope);
    const feed = listing && new Feed();
    this.feeds.set(scopeKey(scope), { scope, feed });
    if (!feed) return false;
    feed.replace(seen ? [seen] : []);
    feed.replace(listing.items);
    feed.isPolled = listing.resourceVersion === "";
    if (!feed.isPolled) void this.watch(scope, feed, listing.resourceVersion);
    return true;
  }

  /** Brings the scopes that we may not watch up to date. */
  async poll(): Promise<void> {
    for (const { scope, feed } of this.feeds.values()) {
      const listing = feed?.isPolled ? await this.read(scope) : undefined;
      if (listing) feed?.replace(listing.items);
    }
  }

  /** Whether the server itself agrees with what the watch last said of `place`. A watch can lag without a sign. */
  async isCurrent(place: Named): Promise<boolean> {
    const believed = this.history(place)?.current;
    const listing = await this.read(place);
    return listing !== undefined && listing.items[0]?.resourceVersion === believed?.resourceVersion;
  }

  private feedFor({ namespace, name }: Scope): Feed | undefined {
    return this.feeds.get(scopeKey({ namespace, name }))?.feed ?? this.feeds.get(scopeKey({ namespace }))?.feed;
  }

  private async read({ namespace, name }: Scope): Promise<Omit<Listing<Pod>, "serverTimeMs"> | undefined> {
    const { cluster } = this.env;
    const listing = await unlessForbidden(cluster.list("pod", { namespace, name }));
    if (listing !== FORBIDDEN) return listing;
    const pod = name === undefined ? FORBIDDEN : await unlessForbidden(cluster.get("pod", { namespace, name }));
    return pod === FORBIDDEN ? undefined : { items: pod ? [pod] : [], resourceVersion: "" };
  }

  private watch(scope: Scope, feed: Feed, from: string): Promise<void> {
    return follow(
      this.env,
      "pod",
      { ...scope, from },
      {
        signal: this.signal,
        onList: ({ items }) => {
          feed.replace(items);
          this.onChange(undefined);
        },
        onEvent: (event) => {
          feed.apply(event);
          this.onChange(event.item);
        },
        onTrouble: ({ trouble }) => {
          feed.isPolled = trouble === "forbidden";
        },
      },
    );
  }
}

function scopeKey({ namespace, name = "" }: Scope): string {
  return keyOf({ namespace, name });
}
