import type { Cluster } from "../kube/cluster.ts";
import type { Finding } from "../output/words/outcome.ts";
import type { Notice, PlannedStep, WaitReason } from "./steps/progress.ts";

export interface Clock {
  /** Monotonic. */
  nowMs(): number;
  /** Resolves early, and without an error, when `signal` aborts. */
  sleep(ms: number, signal?: AbortSignal): Promise<void>;
}

/** The world outside a command. */
export interface Env {
  cluster: Cluster;
  clock: Clock;
  /** Aborted when the user interrupts the command. */
  interrupt: AbortSignal;
}

/** Takes what a command has to say on its way, in words. */
export interface Progress {
  /** Something was done. */
  step(summary: string): void;
  /** What we wait for now, and when that wait ends at the latest. */
  waiting(reason: string, endsAtMs: number): void;
  warn(warning: Finding): void;
  /** Asks before disruptive steps. Missing where the flags are the consent. */
  confirm?: (steps: string[]) => Promise<boolean>;
}

export interface EnvWithProgress extends Env {
  progress: Progress;
}

/** The same for a release or a migration, which leave the words to `render/`. */
export interface Reporter {
  report(notice: Notice): void;
  waiting(reason: WaitReason, endsAtMs: number): void;
  confirm?: (plan: PlannedStep[]) => Promise<boolean>;
}

export interface EnvWithReporter extends Env {
  reporter: Reporter;
}

/** The command that `migrate` wraps. */
export interface UpgradeCommand {
  readonly argv?: string[];
  /** Resolves when it has ended, to how it failed if it did. */
  start(): Promise<string | undefined>;
  /** Asks it to end, and sees to it that it does. */
  stop(): void;
}
