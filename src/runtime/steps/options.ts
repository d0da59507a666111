/** What the user asked of a release or a migration. */

import type { Workload } from "../../lock/pod.ts";
import type { Style } from "../../lock/style.ts";
import { DAY_MS, MINUTE_MS, SECOND_MS } from "../../lock/time.ts";

export const DEFAULT_SUCCESSOR_WAIT_MS = 30 * SECOND_MS;
const LONGEST_DEFAULT_SUCCESSOR_WAIT_MS = 5 * MINUTE_MS;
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
}

export interface ReleaseOptions extends RunOptions {
  force: boolean;
  /** The name of the Pod that should lead. */
  to?: string;
  /** The Node that leadership should leave. */
  node?: string;
}

/** The flags that describe the upgrade. */
export interface UpgradeFlags {
  workload?: Omit<Workload, "namespace">;
  toWorkload?: Omit<Workload, "namespace">;
  toStyle?: Style;
}

export interface MigrateOptions extends RunOptions, UpgradeFlags {
  reserveOnly: boolean;
  now: boolean;
  abort: boolean;
  unseal: boolean;
  ignoreNotFound: boolean;
  /** It may exit while a fence stands that only the admission policy would make every elector respect. */
  allowUnguarded?: boolean;
  /** The moves take this workload's last migration back. */
  undo?: Workload;
}

/** A standby tries again well within a lease duration, and the Java client may wait out a whole one first. */
export function withTimeForStandby<Options extends RunOptions>(options: Options, durationS: number): Options {
  const { successorWaitMs, isDefaultSuccessorWait } = options;
  if (!isDefaultSuccessorWait || successorWaitMs === 0) return options;
  const neededMs = Math.min(Math.ceil(1.5 * durationS) * SECOND_MS, LONGEST_DEFAULT_SUCCESSOR_WAIT_MS);
  return { ...options, successorWaitMs: Math.max(successorWaitMs, neededMs) };
}

/** The options that decide what counts as proof. */
export interface ProofRules extends Pick<RunOptions, "runId" | "assumeStopped" | "graceMs"> {
  command: "release" | "migrate";
  /** How long to look for a renewal before we refuse, or take the user's word. */
  shortWatchMs: number;
}

export function proofRules(command: ProofRules["command"], options: RunOptions): ProofRules {
  const { runId, assumeStopped, graceMs, timeoutMs } = options;
  return { command, runId, assumeStopped, graceMs, shortWatchMs: Math.min(SHORT_WATCH_MS, 0.75 * timeoutMs) };
}
