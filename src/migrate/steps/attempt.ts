/** The directions that a migration can take, and how each differs from the first. */

import type { MigrateOptions } from "../../runtime/steps/options.ts";
import type { HandoverOptions } from "./handover.ts";

/** One pass over every move, in one direction. */
export type Attempt =
  | "forward"
  | "abort"
  /** No successor came. */
  | "back"
  /** One came after all, before we had closed the target again. */
  | "late"
  /** Nobody took the source either, and no old Pod is left: only the new version can lead. */
  | "forward-again"
  /** Somebody took the source after all. */
  | "back-again"
  /** The workload has gone back to the old version. If it goes forward again, so do we. */
  | "returned"
  /** The target's namespace is being deleted. */
  | "target-gone";

export function optionsOf({ attempt, asked }: { attempt: Attempt; asked: MigrateOptions }): HandoverOptions {
  const { reserveOnly, now, evict, unseal, successorWaitMs, allowUnguarded = false } = asked;
  const forward = { reserveOnly, now, evict, unseal, successorWaitMs, allowUnguarded, goesBack: false };
  // The lock that this seals has just been open for a whole wait, and nobody came for it.
  const back = { ...forward, now: true, evict: false, unseal: false, allowUnguarded: true, goesBack: true };
  const byAttempt: Record<Attempt, HandoverOptions> = {
    forward,
    abort: { ...forward, now: true, goesBack: true },
    back,
    late: { ...forward, now: true },
    "forward-again": { ...back, successorWaitMs: 0 },
    "back-again": back,
    returned: { ...back, now: false, evict, allowUnguarded },
    "target-gone": back,
  };
  return byAttempt[attempt];
}

export function finalEnd(attempt: Attempt): "finished" | "went-back" | "nobody-competes" {
  if (attempt === "forward-again") return "nobody-competes";
  return isSwapped(attempt) && attempt !== "abort" ? "went-back" : "finished";
}

export function isSwapped(attempt: Attempt): boolean {
  return attempt !== "forward" && attempt !== "late" && attempt !== "forward-again";
}
