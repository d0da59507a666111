/** What it takes for a fence to stand on a lock, and to go on standing. */

import { type Fence, markerText, needsRefresh } from "../../lock/fence.ts";
import type { Part } from "../../lock/lock.ts";
import { MARKER_ANNOTATION, MARKER_VERSION, type Marker, type Role } from "../../lock/marker.ts";
import { nameOf } from "../../lock/object.ts";
import { SECOND_MS } from "../../lock/time.ts";
import { leadersWords } from "../../output/words/names.ts";
import { forMarker } from "../../safety/leader.ts";
import { type LockHistory, ownWritesTo, provedByMs, unproved } from "../../safety/ledger.ts";
import { type Wait, type Write, waitFor } from "./effects.ts";

const REFRESH_MS = SECOND_MS;
const WATCH_STEP_MS = 250;

export interface Upkeep {
  /** The fence stands on every object, and lists everyone that it must. */
  isInPlace: boolean;
  writes: Write[];
  /** When it next needs a refresh. */
  dueAtMs: number;
}

export function markerFor(history: LockHistory, role: Role, nowMs: number): Marker {
  return {
    version: MARKER_VERSION,
    id: history.rules.runId,
    role,
    style: history.lock.style,
    durationSeconds: history.lacksDuration ? undefined : history.durationS,
    displaced: unproved(history, nowMs).map(forMarker),
    library: history.library?.id,
  };
}

export function upkeep(history: LockHistory, fence: Fence, nowMs: number): Upkeep {
  const { lock } = history;
  const { id, role } = fence.marker;
  if (history.hasNoNamespace) return { isInPlace: true, writes: [], dueAtMs: Number.POSITIVE_INFINITY };
  // One object at a time: a pair's electors read the annotated half first, and recreate it if it is missing.
  const lacking = lock.parts.find((part) => !carries(part, fence.marker));
  if (lacking) {
    const wasOurs = lacking.marker?.id === id;
    const isSame = wasOurs && lacking.fenced && lacking.marker?.role === role;
    const why = isSame ? "update" : wasOurs && !lacking.fenced ? "breach" : "new";
    return { isInPlace: false, writes: [{ kind: "fence", lock, part: lacking, fence, why }], dueAtMs: nowMs };
  }
  const due = lock.parts
    .filter(
      (part) => needsRefresh(part, fence) || part.object?.annotations[MARKER_ANNOTATION] !== markerText(part, fence),
    )
    .map((part) => ({ part, atMs: ownWritesTo(history, part).fencedAtMs + REFRESH_MS }));
  return {
    isInPlace: true,
    writes: due
      .filter(({ atMs }) => atMs <= nowMs)
      .map(({ part }) => ({ kind: "fence", lock, part, fence, why: "refresh" })),
    dueAtMs: Math.min(...due.map(({ atMs }) => atMs)),
  };
}

/** A Pod that vanished while it ran goes into the marker at once: the next run could not tell. */
function carries({ fenced, marker }: Part, wanted: Marker): boolean {
  if (!fenced || marker?.id !== wanted.id || marker.role !== wanted.role) return false;
  const key = ({ identity, pods = [] }: Marker["displaced"][number]) =>
    `${identity} ${pods.some((pod) => pod.vanished)}`;
  return wanted.displaced.every((leader) => marker.displaced.map(key).includes(key(leader)));
}

/** The wait until everyone displaced from a lock is proved stopped. */
export function proofWait(history: LockHistory, nowMs: number): Wait {
  const leaders = unproved(history, nowMs).filter(({ proof }) => !proof);
  const reason = leaders.length > 0 ? `proof that ${leadersWords(leaders)} stopped` : "--grace to pass";
  return waitFor("proof", reason, provedByMs(history, nowMs));
}

/** A moment of the short watch for a renewal. */
export function renewalWait({ lock }: LockHistory, nowMs: number): Wait {
  return { ...waitFor("renewal", `a renewal of ${nameOf(lock)}, if one comes`), untilMs: nowMs + WATCH_STEP_MS };
}
