import { SECOND_MS } from "../lock/time.ts";
import type { ProofRules } from "../plan/journal/journal.ts";

const SHORT_WATCH_MS = 10 * SECOND_MS;

export type DryRun = "none" | "client" | "server";

/** What `release` and `migrate` both take. */
export interface RunOptions {
  /** Fresh for each run. */
  runId: string;
  timeoutMs: number;
  graceMs: number;
  assumeStopped: boolean;
  dryRun: DryRun;
}

export function proofRules(options: RunOptions, own: Pick<ProofRules, "silenceMs" | "acceptsFit">): ProofRules {
  const { runId, assumeStopped, graceMs, timeoutMs } = options;
  return { ...own, runId, assumeStopped, graceMs, shortWatchMs: Math.min(SHORT_WATCH_MS, 0.75 * timeoutMs) };
}
