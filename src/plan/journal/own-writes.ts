import { type Part, readPart } from "../../lock/lock.ts";
import { applyChange } from "../../lock/object.ts";
import type { Write } from "../step.ts";

/** What this run has sent to one object. A write whose reply was lost is recognised here at the next read. */
export class OwnWrites {
  fencedAtMs = Number.NEGATIVE_INFINITY;
  /** We have opened the object, and not fenced it since. */
  opened = false;
  /** The records that may yet appear. All are conditional on one version, so a new version settles them. */
  private readonly inFlight = new Set<string>();
  private openInFlight = false;

  sending(part: Part, { change, intent }: Write, nowMs: number): void {
    this.inFlight.add(readPart(part.ref, part.format, applyChange(part.object, change)).record.fingerprint);
    if (intent === "open") this.openInFlight = true;
    if (intent === "fence") this.fencedAtMs = nowMs;
  }

  applied({ intent }: Write): void {
    if (intent !== "unmark") this.opened = intent === "open";
  }

  /** Whether someone else has written the record between the reads `before` and `after`. */
  settle(before: Part, after: Part): boolean {
    if (before.object?.resourceVersion === after.object?.resourceVersion) return false;
    const isOurs = this.inFlight.has(after.record.fingerprint);
    // A successor may have taken the lock already. Then only the loss of the marker shows that we opened it.
    if (this.openInFlight && !after.marker && (isOurs || before.marker)) this.opened = true;
    if (after.fenced) this.opened = false;
    this.inFlight.clear();
    this.openInFlight = false;
    return !isOurs && before.record.fingerprint !== after.record.fingerprint;
  }
}
