import {
  type ClusterError,
  isTrouble,
  type Listed,
  type Listing,
  type Query,
  type WatchEvent,
  type WatchedKind,
} from "../kube/cluster.ts";
import type { Clock, Env } from "../kube/env.ts";
import { SECOND_MS } from "../lock/time.ts";
import { Backoff } from "./backoff.ts";

export function betweenWatches(clock: Clock): Backoff {
  return new Backoff(clock, 250, 5 * SECOND_MS);
}

export interface Follower<Item> {
  /** The whole state, after a gap in which events may have been missed. */
  onList(listing: Listing<Item>): void;
  onEvent(event: WatchEvent<Item>): void;
  /** The watch broke. It is taken up again, unless it is forbidden. */
  onTrouble?(error: ClusterError): void;
  signal: AbortSignal;
}

/**
 * Keeps `follower` up to date until its signal aborts, through restarts of the server. It starts after the listing
 * with the version `from`, or with a listing of its own.
 */
export async function follow<Kind extends WatchedKind>(
  { cluster, clock }: Pick<Env, "cluster" | "clock">,
  kind: Kind,
  query: Query & { from?: string },
  follower: Follower<Listed[Kind]>,
): Promise<void> {
  const { signal, onEvent } = follower;
  let resourceVersion = query.from;
  const backoff = betweenWatches(clock);
  while (!signal.aborted) {
    const startedMs = clock.nowMs();
    try {
      if (resourceVersion === undefined) {
        const listing = await cluster.list(kind, query);
        if (signal.aborted) return;
        follower.onList(listing);
        resourceVersion = listing.resourceVersion;
      }
      resourceVersion = await cluster.watch(kind, query, { resourceVersion, onEvent, signal });
    } catch (error) {
      if (!isTrouble(error)) throw error;
      if (signal.aborted) return;
      follower.onTrouble?.(error);
      if (error.trouble === "forbidden") return;
      resourceVersion = undefined;
    }
    await backoff.after(startedMs, signal);
  }
}
