/** What one read of a lock adds to its history: silence, or someone who may be leading. */

import { DEFAULT_DURATION_S } from "../lock/fence.ts";
import { isPerProcess } from "../lock/identity.ts";
import { exists, type Lock, type Part } from "../lock/lock.ts";
import type { Displaced } from "../lock/marker.ts";
import { SECOND_MS } from "../lock/time.ts";
import { renewalAgeMs } from "../lock/verdict.ts";
import { renewalOf } from "./certainty.ts";
import { fromMarker } from "./leader.ts";
import { isFenced, type LockHistory, ownWritesTo, type PossibleLeader } from "./ledger.ts";
import { afterRead, NO_WRITES } from "./own-writes.ts";
import { storedSilenceMs } from "./proof.ts";

/** Between two reads further apart than this we were paused or cut off, and observed nothing. */
const MAX_GAP_MS = 5 * SECOND_MS;
/** No elector renews this often in one lease. A shorter gap is the renewal that follows an acquisition at once. */
const MOST_RENEWALS_PER_LEASE = 30;

export interface Reading {
  lock: Lock;
  startedMs: number;
  endedMs: number;
  serverNowMs: number;
}

export function afterReading(before: LockHistory, reading: Reading): LockHistory {
  const { lock, serverNowMs, startedMs, endedMs } = reading;
  const parts = lock.parts.map((part, index) => {
    const last = before.readAtMs === undefined ? undefined : before.lock.parts[index];
    const own = before.ownWrites[index] ?? NO_WRITES;
    return { part, last, ...(last ? afterRead(own, last, part) : { own, isForeign: true }) };
  });
  const [{ holder, library }] = lock.parts;
  let history = noteOpening({
    ...before,
    lock,
    library: library ?? (holder ? undefined : before.library),
    ownWrites: parts.map(({ own }) => own),
  });
  const justOpened = history.opening !== undefined && before.opening === undefined;

  if (before.readAtMs === undefined) history = before.lock.parts.reduce(noteDeleted, history);
  for (const { part, last, isForeign } of parts) {
    if (isForeign) history = inheritFrom(history, part);
    if (part.holder && (isForeign || justOpened)) history = noteHolder(history, part, last);
    else if (isForeign) history = noteEmptyRecord(history, part, last, endedMs);
  }
  const hasChanged = parts.some(({ part, last }) => part.record.fingerprint !== last?.record.fingerprint);
  const isForeign = parts.some((part) => part.isForeign);
  const isUnderOurFence = !isForeign && lock.parts.some((part) => part.fenced);
  history = {
    ...noteOwnerRemoved(dropSucceeded(history)),
    // Stryker disable next-line OptionalChaining: a part that is fenced has a marker.
    fencedByUs: history.fencedByUs || lock.parts.some((it) => it.fenced && it.marker?.id === history.rules.runId),
    hasNoNamespace: before.hasNoNamespace && !exists(lock),
    changedAfterMs: (hasChanged ? before.readAtMs : undefined) ?? before.changedAfterMs,
    readAtMs: startedMs,
    storedSilentMs: isUnderOurFence ? before.storedSilentMs : storedSilenceMs(lock, serverNowMs),
    ageMs: renewalAgeMs(lock, serverNowMs) ?? Number.POSITIVE_INFINITY,
  };
  return isForeign ? restartSilence(history, endedMs) : countSilence(history, startedMs);
}

/** Adds someone whom a marker lists, unless we know them already. */
export function inherit(history: LockHistory, displaced: Displaced): LockHistory {
  const isKnown = history.leaders.some(({ identity }) => identity === displaced.identity);
  return isKnown ? history : { ...history, leaders: [...history.leaders, fromMarker(displaced, history.lock)] };
}

export function withDuration(history: LockHistory, durationS: number | undefined): LockHistory {
  return durationS ? { ...history, durationS: Math.max(durationS, history.durationS ?? 0) } : history;
}

/** Opening a lock clears its list of possible leaders. */
function noteOpening(history: LockHistory): LockHistory {
  const { lock, ownWrites, opening, leaders } = history;
  const isOpen =
    ownWrites.some(({ opened }) => opened) &&
    lock.parts.every((part) => ownWritesTo(history, part).opened || !part.object);
  if (!isOpen) return { ...history, opening: undefined };
  if (opening) return history;
  const deposed = leaders.filter(({ proof }) => proof);
  return { ...history, opening: { deposed, isUntouched: true }, leaders: [], fencedByUs: false };
}

/** A fence over a fence inherits its list. The other run may have seen a write that came between two reads of ours. */
function inheritFrom(history: LockHistory, { marker, fenced }: Part): LockHistory {
  if (!marker || marker.id === history.rules.runId) return history;
  const { displaced, durationSeconds } = marker;
  const leaders = history.leaders.map((leader) => {
    const listed = fenced && displaced.find(({ identity }) => identity === leader.identity);
    return listed ? { ...fromMarker(listed, history.lock), wrote: leader.wrote } : leader;
  });
  const lacksDuration = history.lacksDuration || (!durationSeconds && displaced.some(({ identity }) => identity));
  return displaced.reduce(inherit, withDuration({ ...history, leaders, lacksDuration }, durationSeconds));
}

/** `found` is from the lookup of the lock's name. If it has been deleted since, no read will show who led under it. */
function noteDeleted(history: LockHistory, found: Part, index: number): LockHistory {
  // Stryker disable next-line OptionalChaining: every read of one lock has the same parts.
  if (!found.object || history.lock.parts[index]?.object) return history;
  const inherited = inheritFrom(history, found);
  const known = found.holder ? noteHolder(inherited, found, undefined) : inherited;
  return history.lock.timed ? inherit(known, { identity: "" }) : known;
}

function noteHolder(history: LockHistory, part: Part, last: Part | undefined): LockHistory {
  const { holder, record, object } = part;
  const noted = withWriter(history, holder, last !== undefined, (leader) => {
    if (!history.lock.timed) {
      // Stryker disable next-line OptionalChaining: a part that has a holder has an object.
      const owner = object?.ownerReferences[0];
      return { since: undefined, lookup: { after: "owner", uid: owner?.uid } };
    }
    const hadStopped = leader.proof?.kind === "termination" || leader.proof?.kind === "absence";
    const intervalMs = renewalIntervalMs(last, part);
    return {
      lookup: { after: "renewal", renewal: renewalOf(part, last !== undefined) },
      retryMs: intervalMs === undefined ? leader.retryMs : Math.max(intervalMs, leader.retryMs ?? 0),
      // The process that was proved stopped is writing. Under another kind of identity it may be a later process.
      outlivedPod: leader.outlivedPod || (hadStopped && isPerProcess(holder)),
      seenRunning: leader.seenRunning && !hadStopped,
    };
  });
  return {
    ...withDuration(noted, record.durationS),
    lacksDuration: history.lacksDuration || !record.durationS,
    intruders: history.fencedByUs ? [...history.intruders, holder] : history.intruders,
  };
}

/** A process that restarts under the same identity renews at once, so only one process's intervals tell its period. */
function renewalIntervalMs(last: Part | undefined, { holder, record }: Part): number | undefined {
  const { acquireMs, renewMs = Number.NaN } = last?.holder === holder && isPerProcess(holder) ? last.record : record;
  if (renewMs === acquireMs) return undefined;
  const intervalMs = (record.renewMs ?? renewMs) - renewMs;
  return intervalMs * MOST_RENEWALS_PER_LEASE >= (record.durationS ?? 1) * SECOND_MS ? intervalMs : undefined;
}

/** A record that names nobody may have an author who still works, and whom we do not know yet. */
function noteEmptyRecord(history: LockHistory, part: Part, last: Part | undefined, nowMs: number): LockHistory {
  const { fenced, format, marker, record, object } = part;
  const unknownIf = (hasAuthor: boolean, known = history) =>
    // Stryker disable next-line ArrowFunction: spreading undefined adds nothing either.
    hasAuthor ? withWriter(known, "", last !== undefined, () => ({})) : known;
  // Ours, but someone has changed its times. A for-life fence has none: it is our own create, arriving late.
  // Stryker disable next-line OptionalChaining: a part that is fenced has a marker.
  if (fenced) return unknownIf(format.timed && marker?.id === history.rules.runId);
  if (!format.timed) return unknownIf(object !== undefined);
  if (record.unreadable || part.writtenByUs) return unknownIf(record.unreadable !== undefined);
  if (!last) return unknownIf(record.renewMs !== undefined || record.acquireMs !== undefined);

  // Whoever takes a lock raises its count, and nobody can take one that changed a moment ago. So if neither
  // happened, this is a release or a late wipe by someone whom we have seen, and who has broken the silence.
  const recentMs = ((history.durationS ?? DEFAULT_DURATION_S) * SECOND_MS * 2) / 3;
  const isRecent = nowMs - (history.changedAfterMs ?? Number.NEGATIVE_INFINITY) < recentMs;
  const nobodyTookIt = isRecent && (last.fenced || last.holder !== "");
  if (!object) return unknownIf(!nobodyTookIt);
  const isSameCount = record.transitions !== undefined && record.transitions === last.record.transitions;
  const leaders = history.leaders.map((it) => (it.proof?.kind === "silence" ? { ...it, proof: undefined } : it));
  // Stryker disable next-line OptionalChaining: a part that was fenced or held had an object.
  return unknownIf(!(nobodyTookIt && isSameCount && object.uid === last.object?.uid), { ...history, leaders });
}

/** A write overrules every proof. */
function withWriter(
  history: LockHistory,
  identity: string,
  sawWrite: boolean,
  update: (leader: PossibleLeader) => Partial<PossibleLeader>,
): LockHistory {
  const known = history.leaders.find((leader) => leader.identity === identity);
  const leader = known ?? { identity, pods: [] };
  const writer = { ...leader, ...update(leader), wrote: leader.wrote || sawWrite, proof: undefined };
  const leaders = known ? history.leaders.map((it) => (it === known ? writer : it)) : [...history.leaders, writer];
  return { ...history, leaders };
}

/** With no fence involved, a change of holder is the election's own failover, and as safe as that is. */
function dropSucceeded(history: LockHistory): LockHistory {
  const { lock, fencedByUs, leaders } = history;
  if (fencedByUs || lock.marker || !lock.parts.every((part) => part.holder)) return history;
  return { ...history, leaders: leaders.filter(({ identity }) => lock.parts.some((part) => part.holder === identity)) };
}

/** A for-life owner leads again at each restart, without a write. Only what runs once the lock has no owner counts. */
function noteOwnerRemoved(history: LockHistory): LockHistory {
  const { lock, leaders } = history;
  if (lock.timed || !(isFenced(history) || !lock.parts[0].object)) return history;
  const again = (leader: PossibleLeader): PossibleLeader =>
    leader.pods.length > 0 && leader.since === undefined
      ? { ...leader, proof: undefined, lookup: { after: "owner" } }
      : leader;
  return { ...history, leaders: leaders.map(again) };
}

function restartSilence(history: LockHistory, nowMs: number): LockHistory {
  const restarted = { ...history, silentMs: 0, silenceCountedToMs: nowMs };
  const { opening } = history;
  return opening ? { ...restarted, opening: { ...opening, isUntouched: false } } : { ...restarted, ledUntilMs: nowMs };
}

/** From the end of the read that first showed this record to the start of the latest one. */
function countSilence(history: LockHistory, nowMs: number): LockHistory {
  const gapMs = nowMs - history.silenceCountedToMs;
  // Stryker disable next-line EqualityOperator: a gap of 0 adds nothing to any count.
  if (gapMs < 0) return history;
  const watchedMs = gapMs <= MAX_GAP_MS ? gapMs : 0;
  const isCarriedOn = history.storedSilentMs > 0 && history.lock.parts.some((part) => part.fenced);
  const storedSilentMs = history.storedSilentMs + (isCarriedOn ? watchedMs : 0);
  return { ...history, silentMs: history.silentMs + watchedMs, storedSilentMs, silenceCountedToMs: nowMs };
}
