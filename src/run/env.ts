import type { Finding } from "../plan/outcome.ts";
import type { Cluster } from "./cluster.ts";

export interface Clock {
  /** Monotonic. */
  nowMs(): number;
  /** Resolves early, and without an error, when `signal` aborts. */
  sleep(ms: number, signal?: AbortSignal): Promise<void>;
}

export interface Progress {
  /** Something was done. */
  step(summary: string): void;
  /** What we wait for now, and when that wait ends at the latest. */
  waiting(reason: string, endsAtMs: number): void;
  warn(warning: Finding): void;
  /** Asks before disruptive steps. Missing where the flags are the consent. */
  confirm?: (steps: string[]) => Promise<boolean>;
}

/** The world outside a run. */
export interface Env {
  cluster: Cluster;
  clock: Clock;
  progress: Progress;
  /** Aborted when the user interrupts the command. */
  interrupt: AbortSignal;
}

/** The command that `migrate` wraps. */
export interface UpgradeCommand {
  /** Resolves when it has ended, to how it failed if it did. */
  start(): Promise<string | undefined>;
  /** Asks it to end, and sees to it that it does. */
  stop(): void;
}
