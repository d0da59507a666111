import { FORBIDDEN, type Listing, unlessForbidden } from "../kube/cluster.ts";
import type { Env } from "../kube/env.ts";
import { keyOf, type Named } from "../lock/object.ts";
import type { Pod, PodHistory } from "../lock/pod.ts";
import { follow } from "./follow.ts";
import { PodFeed } from "./pod-feed.ts";

const MAX_ASKED = 2000;

interface Scope {
  namespace: string;
  /** Undefined for the whole namespace. */
  name?: string;
}

/** Follows Pods with watches, because one can be Failed for only a few milliseconds before it is gone. */
export class PodTracker {
  /** Each hears of every change to a Pod. */
  readonly listeners = new Set<(pod: Pod) => void>();
  private readonly env: Env;
  private readonly signal: AbortSignal;
  /** Undefined for a scope that we may not read. */
  private readonly feeds = new Map<string, { scope: Scope; feed: PodFeed | undefined }>();
  /** For each Pod that we have asked for, whether the GET was forbidden. A proxy may leave such a Pod out of lists. */
  private readonly isHidden = new Map<string, boolean>();
  private polling: Promise<void> | undefined;

  constructor(env: Env, signal: AbortSignal) {
    this.env = env;
    this.signal = signal;
  }

  /** Undefined where we cannot see. */
  history({ namespace, name }: Named): PodHistory | undefined {
    const history = this.feedFor({ namespace, name })?.history(name);
    return isBlank(history) && this.isHidden.get(keyOf({ namespace, name })) ? undefined : history;
  }

  podsIn(namespaces: string[]): Pod[] {
    return namespaces.flatMap((namespace) => this.feedFor({ namespace })?.current ?? []);
  }

  /** Whether we may see that namespace's Pods. */
  async followNamespace(namespace: string): Promise<boolean> {
    return (await this.open({ namespace })) !== undefined;
  }

  /** `seen` had that name a moment ago, and must not go unnoticed. */
  async follow({ namespace, name }: Named, seen?: Pod): Promise<void> {
    const feed = await this.open({ namespace, name }, seen);
    if (seen) feed?.notice(seen);
    const isUnasked = !this.isHidden.has(keyOf({ namespace, name }));
    if (feed && isUnasked && isBlank(feed.history(name))) await this.read({ namespace, name });
  }

  /** Every Pod that we have seen in a scope that we follow. With `isFresh`, as of a direct read: a watch can lag. */
  async seenIn({ namespace, name }: Scope, isFresh: boolean): Promise<Pod[]> {
    const feed = this.feedFor({ namespace, name });
    if (!feed) return [];
    const read = isFresh ? await this.read({ namespace, name }) : [];
    const watched = feed.all.filter((pod) => pod.name === (name ?? pod.name));
    return [...new Map([...watched, ...read].map((pod) => [pod.uid, pod])).values()];
  }

  /** Every Pod that the watch of a namespace has shown, each with its last status. */
  everSeenIn(namespace: string): Pod[] {
    return this.feedFor({ namespace })?.all ?? [];
  }

  /** Adds the Pods that the watch of a namespace has yet to show, and returns all that are there. */
  async relist(namespace: string, labelSelector?: string): Promise<Pod[]> {
    const { items } = await this.env.cluster.list("pod", { namespace, labelSelector });
    for (const pod of items) this.feedFor({ namespace })?.notice(pod);
    return items;
  }

  /** Whether the server itself agrees with what we believe of `place`. Only a GET shows that a Pod is absent. */
  async isConfirmed({ namespace, name }: Named, asAbsent: boolean): Promise<boolean> {
    const believed = this.history({ namespace, name })?.current;
    const [pod] = await this.read({ namespace, name });
    const mayBeHidden = asAbsent && !pod && this.isHidden.get(keyOf({ namespace, name }));
    return !mayBeHidden && pod?.resourceVersion === believed?.resourceVersion;
  }

  /** Brings the scopes that we may not watch up to date. */
  poll(): Promise<void> {
    // Two lists at once could be answered in either order.
    this.polling ??= this.pollEach().finally(() => {
      this.polling = undefined;
    });
    return this.polling;
  }

  private async pollEach(): Promise<void> {
    for (const { scope, feed } of this.feeds.values()) {
      const listing = feed?.isPolled ? await this.list(scope) : undefined;
      if (listing) feed?.replace(listing.items);
    }
  }

  private feedFor({ namespace, name }: Scope): PodFeed | undefined {
    return this.feeds.get(scopeKey({ namespace, name }))?.feed ?? this.feeds.get(scopeKey({ namespace }))?.feed;
  }

  private async open(scope: Scope, seen?: Pod): Promise<PodFeed | undefined> {
    const isKnown = () => this.feedFor(scope) !== undefined || this.feeds.has(scopeKey(scope));
    const listing = isKnown() ? undefined : await this.list(scope);
    // Two locks can have one holder, and the other's lookup may have got there first.
    if (isKnown()) return this.feedFor(scope);
    const feed = listing && new PodFeed();
    this.feeds.set(scopeKey(scope), { scope, feed });
    if (!feed) return undefined;
    if (seen) feed.notice(seen);
    feed.replace(listing.items);
    feed.isPolled = listing.resourceVersion === "";
    if (!feed.isPolled) void this.watch(scope, feed, listing.resourceVersion);
    return feed;
  }

  private async read({ namespace, name }: Scope): Promise<Pod[]> {
    const { cluster } = this.env;
    const got = name === undefined ? FORBIDDEN : await unlessForbidden(cluster.get("pod", { namespace, name }));
    if (this.isHidden.size >= MAX_ASKED) this.forgetAsked();
    if (name !== undefined) this.isHidden.set(keyOf({ namespace, name }), got === FORBIDDEN);
    const pods = got === FORBIDDEN ? ((await this.list({ namespace, name }))?.items ?? []) : got ? [got] : [];
    for (const pod of pods) this.feedFor({ namespace, name })?.notice(pod);
    return pods;
  }

  /** The Pods that we could see are asked for again, if need be. */
  private forgetAsked(): void {
    for (const [key, isHidden] of this.isHidden) if (!isHidden) this.isHidden.delete(key);
  }

  private async list({ namespace, name }: Scope): Promise<Omit<Listing<Pod>, "serverTimeMs"> | undefined> {
    const { cluster } = this.env;
    const listing = await unlessForbidden(cluster.list("pod", { namespace, name }));
    if (listing !== FORBIDDEN) return listing;
    const pod = name === undefined ? FORBIDDEN : await unlessForbidden(cluster.get("pod", { namespace, name }));
    return pod === FORBIDDEN ? undefined : { items: pod ? [pod] : [], resourceVersion: "" };
  }

  private readonly announce = (pod: Pod): void => {
    for (const listener of this.listeners) listener(pod);
  };

  private watch(scope: Scope, feed: PodFeed, from: string): Promise<void> {
    return follow(
      this.env,
      "pod",
      { ...scope, from },
      {
        signal: this.signal,
        onList: ({ items }) => feed.replace(items).forEach(this.announce),
        onEvent: (event) => {
          feed.apply(event);
          this.announce(event.item);
        },
        onTrouble: ({ trouble }) => {
          feed.isPolled = trouble === "forbidden";
        },
      },
    );
  }
}

function isBlank(history: PodHistory | undefined): boolean {
  return !history?.current && !history?.departed.length;
}

function scopeKey({ namespace, name = "" }: Scope): string {
  return keyOf({ namespace, name });
}
