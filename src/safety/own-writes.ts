/** What this run has sent to one object. A write whose reply was lost is recognised here at the next read. */

import { type Part, readPart } from "../lock/lock.ts";
import { applyChange, type Change } from "../lock/object.ts";

export type Intent = "fence" | "open" | "mark";

export interface OwnWrites {
  readonly fencedAtMs: number;
  /** We have opened the object, and not fenced it since. */
  readonly opened: boolean;
  /** The records that may yet appear. All are conditional on one version, so a new version settles them. */
  readonly inFlight: readonly { fingerprint: string; intent: Intent }[];
}

export const NO_WRITES: OwnWrites = { fencedAtMs: Number.NEGATIVE_INFINITY, opened: false, inFlight: [] };

export function afterSending(own: OwnWrites, part: Part, intent: Intent, change: Change, nowMs: number): OwnWrites {
  const { fingerprint } = readPart(part.ref, part.format, applyChange(part.object, change)).record;
  const fencedAtMs = intent === "fence" ? nowMs : own.fencedAtMs;
  return { ...own, fencedAtMs, inFlight: [...own.inFlight, { fingerprint, intent }] };
}

export function afterReply(own: OwnWrites, intent: Intent): OwnWrites {
  return intent === "open" || intent === "fence" ? { ...own, opened: intent === "open" } : own;
}

/** `isForeign` says whether someone else has written the record between the two reads. */
export function afterRead(own: OwnWrites, before: Part, after: Part): { own: OwnWrites; isForeign: boolean } {
  if (before.object?.resourceVersion === after.object?.resourceVersion) return { own, isForeign: false };
  const isOurs = own.inFlight.some(({ fingerprint }) => fingerprint === after.record.fingerprint);
  const sentOpen = own.inFlight.some(({ intent }) => intent === "open");
  // A successor may have taken the lock already. Then only the loss of the marker shows that we opened it.
  const hasOpened = sentOpen && !after.marker && (isOurs || before.marker !== undefined);
  return {
    own: { ...own, opened: (own.opened || hasOpened) && !after.fenced, inFlight: [] },
    isForeign: !isOurs && before.record.fingerprint !== after.record.fingerprint,
  };
}
