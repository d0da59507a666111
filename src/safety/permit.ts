/**
 * Whether a lock may be opened. `mayOpen` is the only source of a `Permit`, and `openChange`, which takes one, is the
 * only way to build a write that lets electors in.
 *
 * A permit carries the version of the object that it was decided on, and the write is conditional on that. In a
 * migration both locks carry this run's id by then. Whoever wants to open the source must first fence the target,
 * which changes its version and so defeats our write.
 */

import { GUARDED_LABEL, isOpenedByDeletion, templateOf } from "../lock/fence.ts";
import { type LockId, migrationMarker, type Part } from "../lock/lock.ts";
import { MARKER_ANNOTATION, type Role } from "../lock/marker.ts";
import type { Change, LockObject, Rehearsal } from "../lock/object.ts";
import { isFenced, type LockHistory, ownWritesTo, type PossibleLeader, unproved } from "./ledger.ts";

export type OpenRequest =
  | { to: "release"; lock: LockHistory }
  /** `lock` is the target of a migration from `source`. */
  | { to: "hand-over"; lock: LockHistory; source: LockHistory }
  | { to: "unseal"; lock: LockHistory };

export type Blocker =
  /** Someone may still lead under `lock`. */
  | { why: "unproved"; lock: LockId; leader: PossibleLeader }
  /** `lock` does not carry the fence that this opening needs. */
  | { why: "unfenced"; lock: LockId }
  /** A release must not undo a migration, or a marker that we cannot read. */
  | { why: "not-ours"; lock: LockId }
  | { why: "open-already"; lock: LockId };

declare const GRANTED: unique symbol;

/** Leave to open one object of a lock. A pair takes two, and its annotated half goes last, as the commit point. */
export interface Permit {
  readonly [GRANTED]: true;
  readonly to: OpenRequest["to"];
  readonly lock: LockId;
  readonly part: Part & { object: LockObject };
}

export function mayOpen(request: OpenRequest, nowMs: number): Permit | Blocker[] {
  const { to, lock: history } = request;
  const { lock } = history;
  const involved = request.to === "hand-over" ? [request.source, history] : [history];
  const blockers: Blocker[] = [
    ...involved.flatMap((each) =>
      unproved(each, nowMs).map((leader) => ({ why: "unproved", lock: each.lock, leader }) as const),
    ),
    ...involved.filter(({ lock }) => lock.parts.some((part) => part.markerProblem)).map(blocked("not-ours")),
    ...fenceBlockers(request),
  ];
  const part = lock.parts.findLast((half) => half.object && !ownWritesTo(history, half).opened);
  if (!part) blockers.push({ why: "open-already", lock });
  return blockers.length > 0 ? blockers : ({ to, lock, part } as unknown as Permit);
}

export function isPermit(answer: Permit | Blocker[]): answer is Permit {
  return !Array.isArray(answer);
}

function fenceBlockers(request: OpenRequest): Blocker[] {
  const { lock } = request;
  const unless = (holds: boolean, why: "unfenced" | "not-ours", history = lock) =>
    holds ? [] : [blocked(why)(history)];
  switch (request.to) {
    case "release":
      // A for-life owner can lead again until the fence stands, so no proof from before that counts.
      return [
        ...unless(!migrationMarker(lock.lock), "not-ours"),
        ...unless(lock.lock.timed || isFenced(lock), "unfenced"),
      ];
    case "hand-over": {
      const { source } = request;
      const isSealed = source.hasNoNamespace || source.lock.parts.every((part) => isOurs(source, part, "sealed"));
      const isReserved = isClosedUpTo(lock, (part) => isOurs(lock, part, "reserved"));
      return [...unless(isSealed, "unfenced", source), ...unless(isReserved, "unfenced")];
    }
    case "unseal":
      return unless(isClosedUpTo(lock, isSeal), "unfenced");
  }
}

/** By any run. */
export function isSealed({ lock, hasNoNamespace }: LockHistory): boolean {
  return hasNoNamespace || lock.parts.every(isSeal);
}

function isSeal({ fenced, marker }: Part): boolean {
  return fenced && marker?.role === "sealed";
}

function isOurs({ rules }: LockHistory, { fenced, marker }: Part, role: Role): boolean {
  return fenced && marker?.id === rules.runId && marker.role === role;
}

/** Between the two writes that open a pair, its Lease is open already. */
function isClosedUpTo(history: LockHistory, isClosed: (part: Part) => boolean): boolean {
  const [first, ...rest] = history.lock.parts;
  return isClosed(first) && rest.every((part) => isClosed(part) || ownWritesTo(history, part).opened);
}

function blocked(why: "unfenced" | "not-ours") {
  return ({ lock }: LockHistory): Blocker => ({ why, lock });
}

/** Lets the electors in, and removes all trace of a fence in the same write. */
export function openChange({ part }: Permit, serverNowMs: number): Change {
  return opening(part, serverNowMs);
}

/** The same write for the server to check. It needs no permit, because it is never sent but as a dry run. */
export function openRehearsal(part: Permit["part"], serverNowMs: number): Rehearsal {
  return { ...opening(part, serverNowMs), isRehearsal: true };
}

function opening(part: Permit["part"], serverNowMs: number): Change {
  const { ref, object, format } = part;
  const { resourceVersion, uid } = object;
  if (isOpenedByDeletion(part)) return { verb: "delete", ref, resourceVersion, uid };

  // Null only where the lock has shown the need: C# and kube-leader-election never take a lock without a holder, and
  // the API server's coordinated election crashes on one.
  const holder = part.library?.needsNullHolder && object.spec.strategy === undefined ? null : "";
  const values = { holder, durationS: 1, acquireMs: serverNowMs, renewMs: serverNowMs, template: templateOf(part) };
  const record = format.write?.(object, values);
  const annotations = { ...record?.annotations, [MARKER_ANNOTATION]: null };
  return { verb: "patch", ref, resourceVersion, edit: { ...record, labels: { [GUARDED_LABEL]: null }, annotations } };
}
