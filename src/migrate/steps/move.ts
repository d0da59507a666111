/** One lock's way from its source to its target, and the two fences that it takes. */

import { keepAnnotations, mayBeDropped } from "../../lock/deployers.ts";
import { isCreatedByUs, templateOf } from "../../lock/fence.ts";
import type { Library } from "../../lock/library.ts";
import { exists, idOf, type LockId, migrationMarker } from "../../lock/lock.ts";
import type { Displaced, Marker, Role, Rollout } from "../../lock/marker.ts";
import { type Edit, nameOf } from "../../lock/object.ts";
import { reverse } from "../../lock/rollout.ts";
import type { Route } from "../../output/words/commands.ts";
import type { Write } from "../../runtime/steps/effects.ts";
import type { Facts, Locks } from "../../runtime/steps/facts.ts";
import { markerFor, type Upkeep, upkeep } from "../../runtime/steps/fences.ts";
import { forMarker } from "../../safety/leader.ts";
import { currentLeader, type LockHistory, unproved } from "../../safety/ledger.ts";
import { inherit, withDuration } from "../../safety/reading.ts";
import { partnerNote } from "./styles.ts";

export interface MigrationFacts extends Facts {
  /** Whether the admission policy guards every fence that a migration writes. Undefined if we cannot tell. */
  policyInForce?: boolean;
  /** A lock that the new version seems to have taken in place of this route's target. */
  thirdLock?: { route: Route; lock: LockId };
}

/** Every way back is the same move with the two locks swapped. */
export interface Move {
  readonly source: LockId;
  readonly target: LockId;
  /** Undefined when no workload is known. */
  readonly rollout: Rollout | undefined;
  /** For a target that we create, so that a Helm chart which contains it can adopt it. */
  readonly whenCreated?: Edit;
  /** It undoes a migration, so `--undo` must not undo it in turn. */
  readonly isWayBack?: boolean;
}

export function swapMove({ source, target, rollout, isWayBack }: Move): Move {
  return { source: target, target: source, rollout: rollout && reverse(rollout), isWayBack: !isWayBack };
}

/** Deleting a lock stops no leader, so a missing source begins with the one that the target's marker remembers. */
export function withMissingSource(source: LockHistory, target: LockHistory): LockHistory {
  const note = partnerNote(target.lock, source.lock);
  const known = withDuration(source, note?.durationSeconds);
  if (exists(source.lock)) return known;
  // A timed lock may have changed hands since, so it needs silence. A for-life one needs its last owner to end.
  const last = source.lock.timed ? { identity: "" } : note?.holder;
  return last ? inherit(known, last) : known;
}

/** A migration has closed the source, so nobody new leads under it until we finish or go back. */
export function isClosed({ lock, fencedByUs, hasNoNamespace }: LockHistory): boolean {
  return fencedByUs || hasNoNamespace || migrationMarker(lock) !== undefined;
}

export function isUnderWay({ source, target }: Locks): boolean {
  return migrationMarker(source.lock) !== undefined || migrationMarker(target.lock) !== undefined;
}

/**
 * The opposite migration reserved this source, and whoever it displaced may still lead. Such a marker does not say
 * that the target was opened on a proof, so unless someone leads there the target must be reserved like any other.
 */
export function isOnlyReserved(source: LockHistory, { nowMs }: MigrationFacts): boolean {
  return migrationMarker(source.lock)?.role === "reserved" && unproved(source, nowMs).length > 0;
}

/** The commit point is past: the source is closed, and the target is not. */
export function isCommitted({ source, target }: Locks): boolean {
  return migrationMarker(source.lock) !== undefined && migrationMarker(target.lock) === undefined;
}

/** Whether the seal keeps every elector out once we have gone. */
export function sealHolds({ lock, hasNoNamespace }: LockHistory, { policyInForce }: MigrationFacts): boolean {
  return !lock.timed || hasNoNamespace || policyInForce === true || lock.parts.some(({ record }) => record.barred);
}

/** A target that nobody has held is taken to be for the source's library. */
export function targetLibrary({ source, target }: Locks): Library | undefined {
  return target.library ?? (target.durationS === undefined ? source.library : undefined);
}

/** New Pods that crash never finish a rollout, so theirs is barred only where nothing else would hold them back. */
export function keepsReadable(locks: Locks, reserveOnly: boolean, { policyInForce }: MigrationFacts): boolean {
  return targetLibrary(locks)?.crashesOnBar === true && !(reserveOnly && policyInForce === false);
}

export function keepReserved(move: Move, locks: Locks, reserveOnly: boolean, facts: MigrationFacts): Upkeep {
  const { nowMs, serverNowMs } = facts;
  const marker = {
    ...markerOn(locks.target, locks.source, "reserved", move, nowMs),
    library: targetLibrary(locks)?.id,
  };
  const keepReadable = keepsReadable(locks, reserveOnly, facts);
  return upkeep(locks.target, { marker, serverNowMs, whenCreated: move.whenCreated, keepReadable }, nowMs);
}

export function keepSource(
  move: Move,
  locks: Locks,
  role: "fenced" | "sealed",
  { nowMs, serverNowMs }: MigrationFacts,
): Upkeep {
  return upkeep(locks.source, { marker: markerOn(locks.source, locks.target, role, move, nowMs), serverNowMs }, nowMs);
}

/** The upgrade may drop the source from its manifests long before we fence it. A fence carries these annotations too. */
export function keepFromDeletion(source: LockHistory): Write[] {
  const { lock } = source;
  return lock.parts.flatMap(({ object }): Write[] => {
    if (isClosed(source) || !mayBeDropped(object)) return [];
    const news = `marked ${nameOf(object)}, so that the upgrade does not delete it`;
    return [{ kind: "mark", why: "keep", lock, object, marks: { annotations: keepAnnotations(object) }, news }];
  });
}

/** Each marker names the other lock, so that either is enough to go on from. */
function markerOn(history: LockHistory, other: LockHistory, role: Role, move: Move, nowMs: number): Marker {
  const { rollout, isWayBack: wayBack = false } = move;
  const partner = { ...idOf(other.lock), durationSeconds: other.durationS, holder: lastHolder(other) };
  // A new annotation is written in the dialect of the old one.
  const record = templateOf(other.lock.parts[0]);
  const created = isCreatedByUs(history.lock) || undefined;
  return { ...markerFor(history, role, nowMs), partner, rollout, wayBack, created, record };
}

function lastHolder(history: LockHistory): Displaced | undefined {
  const leader = currentLeader(history) ?? history.leaders.findLast(({ identity }) => identity);
  if (!leader || history.lock.timed || leader.since) return leader && forMarker(leader);
  // We have not displaced this owner. If its Pod goes with the lock, that is the election's own failover.
  const owners = leader.pods.filter(({ isNamesake }) => !isNamesake).map((pod) => ({ ...pod, containers: [] }));
  return forMarker({ ...leader, pods: owners });
}
