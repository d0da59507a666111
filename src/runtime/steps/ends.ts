/** The ways in which any run can end without finishing, and their words. */

import { type Ending, ending, type Remark } from "../../output/words/outcome.ts";
import type { Wait } from "./effects.ts";

/** Before the first write. `objection` is the server's, to an eviction that it was asked about. */
export type EarlyEnd = { how: "dry-run"; plan: string[]; objection?: string } | { how: "cancelled" };

export type Halt =
  | { cause: "timeout"; waitingFor?: Wait; error?: string }
  | { cause: "interrupt" }
  /** `thrown` is a fault of our own. */
  | { cause: "error"; error: string; thrown?: unknown };

export type Halted = { how: "halted"; halt: Halt };

/** `unchanged` says so of the run's own subject, such as "lease/op is unchanged". */
export function earlyEnding(end: EarlyEnd, unchanged?: string): Ending {
  if (end.how === "cancelled") return ending("failed", `cancelled: ${unchanged ?? "nothing was written"}`);
  if (end.objection) return ending("refused", end.objection);
  return ending("dry-run", `dry run: ${unchanged ?? "nothing was changed"}`);
}

/** The remark says how things stand, and how to go on. */
export function haltEnding(halt: Halt, { message, advice }: Remark): Ending {
  return ending(halt.cause === "error" ? "failed" : "unfinished", `${haltWords(halt)}: ${message}`, ...advice);
}

function haltWords(halt: Halt): string {
  if (halt.cause !== "timeout") return halt.cause === "error" ? halt.error : "interrupted";
  if (halt.error) return `timed out: ${halt.error}`;
  return halt.waitingFor ? `timed out waiting for ${halt.waitingFor.reason}` : "timed out";
}
