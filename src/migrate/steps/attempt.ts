/** The directions that a migration can take, and how each differs from the first. */

import type { HandoverOptions } from "./handover.ts";
import type { MigrateOptions } from "./options.ts";

/** What the user hears as a migration takes each direction. It starts `forward`, or else with `abort`. */
export const TURNS = {
  forward: "the workload has moved on to the new version again: going forward",
  back: "no successor came: going back",
  late: "a successor came after all",
  "forward-again": "nobody is left to lead under the old lock: going forward again",
  "back-again": "somebody took the old lock after all: going back again",
  returned: "the workload has returned to the old version: going back",
  "target-gone": "the target's namespace is being deleted: going back",
};

/** One pass over every move, in one direction. */
export type Attempt = keyof typeof TURNS | "abort";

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
