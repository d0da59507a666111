import type { Env } from "../kube/env.ts";
import type { Remark } from "../output/words/outcome.ts";

/** Takes what a command has to say on its way, in words. */
export interface Progress {
  /** Something was done. */
  step(summary: string): void;
  /** What we wait for now, and when that wait ends at the latest. */
  waiting(reason: string, endsAtMs: number): void;
  warn(warning: Remark): void;
  /** Names a change of state, for the simulation to count. */
  trace?(event: string): void;
  /** Asks before disruptive steps. Missing where the flags are the consent. */
  confirm?: (steps: string[]) => Promise<boolean>;
}

export interface EnvWithProgress extends Env {
  progress: Progress;
}

/** The command that `migrate` wraps. */
export interface UpgradeCommand {
  readonly argv?: string[];
  /** Resolves when it has ended, to how it failed if it did. */
  start(): Promise<string | undefined>;
  /** Asks it to end, and sees to it that it does. */
  stop(): void;
}
