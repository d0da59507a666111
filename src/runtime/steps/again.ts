/** The command being run, as advice repeats it. A flag that it dropped, such as `--grace`, could be a guard. */

import { MINUTE_MS, SECOND_MS } from "../../lock/time.ts";
import type { Halt } from "./ends.ts";
import { LONGEST_DEFAULT_TIMEOUT_MS, type RunOptions, type ShownCommand } from "./options.ts";

/** Stands for what advice must not repeat. We refuse it as a value, so that a pasted command cannot run with it. */
export const REDACTED = "REDACTED";

export function commandWords(command: ShownCommand | undefined): string[] {
  return command ? ["--", command.program, ...(command.hasArguments ? [REDACTED] : [])] : [];
}

/** A run that has timed out would only do so again, since each counts its silence afresh. */
export function withTimeToFinish<Asked extends RunOptions>(asked: Asked, halt: Halt): Asked {
  return halt.cause === "timeout"
    ? { ...asked, timeoutMs: Math.max(asked.timeoutMs, LONGEST_DEFAULT_TIMEOUT_MS) }
    : asked;
}

/** The same command with some options changed. */
export type Again<Options> = (changes?: Partial<Options>) => string[];

/** Such as `--reserve-only` for `{ reserveOnly: true }`. */
export function switches(options: Record<string, boolean | undefined>): string[] {
  const names = Object.keys(options).filter((name) => options[name]);
  return names.map((name) => `--${name.replace(/[A-Z]/g, (letter) => `-${letter.toLowerCase()}`)}`);
}

/** The flags that every run takes, and then its upgrade command. */
export function sharedFlags(options: RunOptions): string[] {
  const { assumeStopped, graceMs, timeoutMs, isDefaultTimeout, successorWaitMs, dryRun, yes, output } = options;
  const hasOwnWait = successorWaitMs > 0 && !options.isDefaultSuccessorWait;
  return [
    assumeStopped ? ["--assume-stopped"] : [],
    graceMs > 0 ? ["--grace", duration(graceMs)] : [],
    isDefaultTimeout ? [] : ["--timeout", duration(timeoutMs)],
    successorWaitMs === 0 ? ["--wait=false"] : [],
    hasOwnWait ? ["--successor-timeout", duration(successorWaitMs)] : [],
    dryRun === "none" ? [] : [`--dry-run=${dryRun}`],
    yes ? ["--yes"] : [],
    output ? ["-o", output] : [],
    commandWords(options.command),
  ].flat();
}

function duration(ms: number): string {
  return ms % MINUTE_MS === 0 ? `${ms / MINUTE_MS}m` : `${ms / SECOND_MS}s`;
}
