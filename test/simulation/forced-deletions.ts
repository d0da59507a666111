/** When a run may take a Pod for absent although its process runs on. */

import type { Author, Opening } from "./judge.ts";
import type { Marker } from "./records.ts";
import type { Replica } from "./replica.ts";
import type { Role } from "./scenario.ts";

/** How old a Killing Event must be, and how long past its grace period a displaced Pod must have been gone. */
const MARGIN_MS = 10_000;
/** The times of Events are whole seconds. */
const ROUNDING_MS = 1000;
/** A write that was sent this long after a Pod vanished was decided after it. */
const DECISION_MS = 1000;

export class ForcedDeletions {
  /** Pods that a run saw, and listed as displaced. */
  private readonly listed = new Set<Replica>();
  /** Those that the run had seen vanish by then, which the marker must remember. */
  private readonly remembered = new Set<Replica>();

  noteFence(identity: string, replica: Replica, marker: Marker, author: Author, sentMs: number): void {
    const isListed = marker.displaced.some(
      (it) => it.identity === identity && it.pods?.some(({ uid }) => uid === replica.uid),
    );
    if (!isListed || !author.podsSeen.has(replica.uid)) return;
    this.listed.add(replica);
    const vanishedAtMs = author.podsSeen.get(replica.uid);
    if (vanishedAtMs !== undefined && vanishedAtMs + DECISION_MS < sentMs) this.remembered.add(replica);
  }

  excuses(replica: Replica, { lock }: Role, { author, marker, atMs }: Opening): boolean {
    const { removedAtMs, killingAtMs, uid, name, gracePeriodS } = replica;
    if (removedAtMs === undefined || author.podsSeen.has(uid) || this.remembered.has(replica)) return false;
    if (this.listed.has(replica)) return atMs >= removedAtMs + 1000 * gracePeriodS + MARGIN_MS;
    const wasAnnounced = killingAtMs !== undefined && atMs >= killingAtMs + MARGIN_MS - ROUNDING_MS;
    const isInMarker =
      marker?.rollout?.oldPods.includes(name) || marker?.partner?.holder?.pods?.some((pod) => pod.name === name);
    return lock.style === "for-life" || wasAnnounced || isInMarker || author.namesWorkload;
  }
}
