/** What the user asked of any run that hands leadership over. */

import { DAY_MS, MINUTE_MS, SECOND_MS } from "../../lock/time.ts";
import type { ProofRules } from "../../safety/ledger.ts";

export const DEFAULT_SUCCESSOR_WAIT_MS = 30 * SECOND_MS;
/** How far a timeout that the user did not set may grow, to fit the silence that a lock needs. */
export const LONGEST_DEFAULT_TIMEOUT_MS = 10 * MINUTE_MS;
/** The longest that any flag takes. */
export const MAX_DURATION_MS = 3650 * DAY_MS;
const SHORT_WATCH_MS = 10 * SECOND_MS;

export type DryRun = "none" | "client" | "server";

export interface RunOptions {
  /** Fresh for each run. */
  runId: string;
  timeoutMs: number;
  /** The user did not set the timeout. */
  isDefaultTimeout?: boolean;
  graceMs: number;
  assumeStopped: boolean;
  dryRun: DryRun;
  evict: boolean;
  /** How long to wait for a successor; 0 for not at all. */
  successorWaitMs: number;
  /** The user did not set that. */
  isDefaultSuccessorWait?: boolean;
  /** These only matter to advice, which repeats them. */
  yes?: boolean;
  output?: string;
  command?: ShownCommand;
}

export function proofRules(command: ProofRules["command"], options: RunOptions): ProofRules {
  const { runId, assumeStopped, graceMs, timeoutMs } = options;
  return { command, runId, assumeStopped, graceMs, shortWatchMs: Math.min(SHORT_WATCH_MS, 0.75 * timeoutMs) };
}

/** All that a run may show of the command after `--`. Any of its arguments can be a credential. */
export interface ShownCommand {
  program: string;
  hasArguments: boolean;
}

const LONGEST_DEFAULT_SUCCESSOR_WAIT_MS = 5 * MINUTE_MS;

/** A standby tries again well within a lease duration, and the Java client may wait out a whole one first. */
export function withTimeForStandby<Asked extends RunOptions>(options: Asked, durationS: number): Asked {
  const { successorWaitMs, isDefaultSuccessorWait } = options;
  if (!isDefaultSuccessorWait || successorWaitMs === 0) return options;
  const neededMs = Math.min(Math.ceil(1.5 * durationS) * SECOND_MS, LONGEST_DEFAULT_SUCCESSOR_WAIT_MS);
  return { ...options, successorWaitMs: Math.max(successorWaitMs, neededMs) };
}
