/** Which write comes next, to keep a lock fenced or to open it. */

import { type Fence, fenceChange, markerText, needsRefresh, openChange } from "../lock/fence.ts";
import type { Part } from "../lock/lock.ts";
import { MARKER_ANNOTATION, MARKER_VERSION, type Marker, type Role } from "../lock/marker.ts";
import { nameOf } from "../lock/object.ts";
import { SECOND_MS } from "../lock/time.ts";
import type { Journal } from "./journal/journal.ts";
import { asDisplaced, describeSuspect } from "./journal/suspect.ts";
import { type View, type Wait, type Write, waitFor } from "./step.ts";

const REFRESH_MS = SECOND_MS;
const DONE: Record<Role, string> = { releasing: "fenced", reserved: "reserved", fenced: "fenced", sealed: "sealed" };

export function markerFor(journal: Journal, role: Role, nowMs: number): Marker {
  return {
    version: MARKER_VERSION,
    id: journal.rules.runId,
    role,
    style: journal.lock.style,
    durationSeconds: journal.durationS,
    displaced: journal.unproved(nowMs).map(asDisplaced),
    library: journal.library?.id,
  };
}

export interface Upkeep {
  /** The fence stands on every object, and lists everyone that it must. */
  standing: boolean;
  writes: Write[];
  dueAtMs: number;
}

/** What it takes now for `fence` to stand on the journal's lock, and to go on standing. */
export function upkeep(journal: Journal, fence: Fence, nowMs: number): Upkeep {
  const { marker } = fence;
  const write = (part: Part, summary?: string): Write => ({
    journal,
    intent: "fence",
    change: fenceChange(part, fence),
    summary,
  });
  // One object at a time: a pair's electors read the annotated half first, and recreate it if it is missing.
  const lacking = journal.lock.parts.find((part) => !carries(part, marker));
  if (lacking) {
    const isNews = !lacking.fenced || lacking.marker?.id !== marker.id || lacking.marker.role !== marker.role;
    const again =
      journal.claimed && lacking.marker?.id === marker.id && !lacking.fenced ? " again, after a breach" : "";
    const summary = isNews ? `${DONE[marker.role]} ${nameOf(lacking.ref)}${again}` : undefined;
    return { standing: false, writes: [write(lacking, summary)], dueAtMs: nowMs };
  }
  const dueAtMs = (part: Part) => {
    const wanted = needsRefresh(part, fence) || part.object?.annotations[MARKER_ANNOTATION] !== markerText(part, fence);
    return wanted ? journal.ownWrites(part).fencedAtMs + REFRESH_MS : Number.POSITIVE_INFINITY;
  };
  const dueTimes = journal.lock.parts.map(dueAtMs);
  const due = journal.lock.parts.filter((_, index) => (dueTimes[index] ?? 0) <= nowMs);
  return {
    standing: true,
    writes: due.map((part) => ({ ...write(part), isRefresh: true })),
    dueAtMs: Math.min(...dueTimes),
  };
}

function carries({ fenced, marker }: Part, wanted: Marker): boolean {
  if (!fenced || marker?.id !== wanted.id || marker.role !== wanted.role) return false;
  return wanted.displaced.every(({ identity }) => marker.displaced.some((listed) => listed.identity === identity));
}

/** The next write that opens the lock. The annotated half of a pair goes last, and is the commit point. */
export function openWrite(journal: Journal, serverNowMs: number): Write | undefined {
  const part = journal.lock.parts.findLast((half) => half.object && !journal.ownWrites(half).opened);
  const change = part && openChange(part, serverNowMs);
  if (!change) return undefined;
  const summary = `${change.verb === "delete" ? "deleted" : "opened"} ${nameOf(change.ref)}`;
  return { journal, intent: "open", change, summary };
}

/** Removes the marker of a fence of this run that ran out, once the election has found a leader by itself. */
export function unmarkWrite(journal: Journal): Write | undefined {
  const part = journal.lock.parts.find(({ holder, marker }) => holder && marker?.id === journal.rules.runId);
  if (!part?.object) return undefined;
  const edit = { annotations: { [MARKER_ANNOTATION]: null } };
  const change = { verb: "patch", ref: part.ref, resourceVersion: part.object.resourceVersion, edit } as const;
  return { journal, intent: "unmark", change, summary: undefined };
}

/** The wait until everyone displaced from the journal's lock is proved stopped. */
export function proofWait(journal: Journal, { nowMs }: View): Wait {
  const unproved = journal.unproved(nowMs);
  const pending = unproved.filter(({ proof }) => !proof);
  const reason =
    pending.length > 0 ? `proof that ${pending.map(describeSuspect).join(" and ")} stopped` : "the grace period";
  return waitFor(reason, journal.provedByMs(nowMs));
}
