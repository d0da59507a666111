/** When a run may take a Pod for absent although its process runs on. */

import type { Author, Opening } from "./judge.ts";
import type { Limit } from "./limits.ts";
import type { Marker } from "./records.ts";
import type { Replica } from "./replica.ts";
import type { Role } from "./scenario.ts";

/** How long past its grace period a Pod must have been gone. */
const MARGIN_MS = 10_000;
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

  excuseFor(replica: Replica, role: Role, { author, atMs }: Opening): Limit | undefined {
    if (!replica.isRemoved) return undefined;
    if (passesForKilled(replica, role, atMs)) return "staleReady";
    if (author.podsSeen.has(replica.uid) || this.remembered.has(replica)) return undefined;
    if (role.lock.style !== "for-life") return undefined;
    if (!this.listed.has(replica)) return "unwatchedDeletion";
    return atMs >= killedByMs(replica) ? "deletedBetweenRuns" : undefined;
  }
}

/** A for-life owner has no silence to give, so the only proof of its end is a kubelet that seems to be there. */
export function passesForKilled(replica: Replica, { lock }: Role, atMs: number): boolean {
  const { machine } = replica;
  const dueMs = killedByMs(replica);
  return lock.style === "for-life" && machine.isLost && atMs >= dueMs && machine.readyUntilMs >= dueMs;
}

function killedByMs({ removedAtMs = Number.POSITIVE_INFINITY, gracePeriodS }: Replica): number {
  return removedAtMs + 1000 * gracePeriodS + MARGIN_MS;
}
