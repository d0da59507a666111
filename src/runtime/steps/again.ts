/** The command being run, as advice repeats it. A flag that it dropped, such as `--grace`, could be a guard. */

import type { GateOptions } from "../../gate/steps/view.ts";
import { nameOf } from "../../lock/object.ts";
import type { Workload } from "../../lock/pod.ts";
import { MINUTE_MS, SECOND_MS } from "../../lock/time.ts";
import { migrateCommand, type Route, undoCommand } from "../../output/words/commands.ts";
import { present } from "../../output/words/grammar.ts";
import type { Halt } from "./effects.ts";
import {
  LONGEST_DEFAULT_TIMEOUT_MS,
  type MigrateOptions,
  type ReleaseOptions,
  type RunOptions,
  type UpgradeFlags,
} from "./options.ts";

/** Stands for what advice must not repeat. We refuse it as a value, so that a pasted command cannot run with it. */
export const REDACTED = "REDACTED";

/** All that a run may show of the command after `--`. Any of its arguments can be a credential. */
export interface ShownCommand {
  program: string;
  hasArguments: boolean;
}

export function commandWords(command: ShownCommand | undefined): string[] {
  return command ? ["--", command.program, ...(command.hasArguments ? [REDACTED] : [])] : [];
}

/** What was typed besides the options that a run goes by. */
export interface Typed {
  yes?: boolean;
  output?: string;
  command?: ShownCommand;
}

/** `words` name locks and workloads. With -A there is no namespace. */
export type ReleaseAsked = ReleaseOptions & Typed & { scope: { words: string[]; namespace: string | undefined } };
export type MigrateAsked = MigrateOptions & Typed;

export type UpgradeAsked = GateOptions & Typed & { namespace: string; workloads: Workload[]; selector?: string };

/** The same command with some options changed. */
export type Again = (changes?: Partial<ReleaseAsked & MigrateAsked>) => string[];

export function releaseAgain(asked: ReleaseAsked): Again {
  return (changes) => {
    const options = { ...asked, ...changes };
    const { scope, node, force, evict, to } = options;
    return [
      ...["leader", "release", ...scope.words, ...(node ? ["--node", node] : [])],
      ...(scope.namespace ? ["-n", scope.namespace] : ["-A"]),
      ...[...present([force && "--force", evict && "--evict"]), ...(to ? ["--to", `pod/${to}`] : [])],
      ...sharedFlags(options),
    ];
  };
}

export function migrateAgain(routes: Route[], asked: MigrateAsked): Again {
  return (changes) => {
    const options = { ...asked, ...changes };
    const { reserveOnly, now, abort, evict, unseal, ignoreNotFound, allowUnguarded, command } = options;
    const switches = present([
      reserveOnly && "--reserve-only",
      now && "--now",
      abort && "--abort",
      evict && "--evict",
      unseal && "--unseal",
      allowUnguarded && "--allow-unguarded",
      ignoreNotFound && "--ignore-not-found",
    ]);
    const flags = [...switches, ...upgradeFlags(options), ...sharedFlags(options), ...commandWords(command)];
    return options.undo && !abort && !unseal ? undoCommand(options.undo, ...flags) : migrateCommand(routes, ...flags);
  };
}

export function upgradeAgain(asked: UpgradeAsked, changes?: Partial<UpgradeAsked>): string[] {
  const options = { ...asked, ...changes };
  const { namespace, workloads, selector, reserveOnly, abort, evict, sameLocks, ignoreNotFound, command } = options;
  const switches = present([
    reserveOnly && "--reserve-only",
    abort && "--abort",
    evict && "--evict",
    sameLocks && "--same-locks",
    ignoreNotFound && "--ignore-not-found",
  ]);
  const subjects = selector === undefined ? workloads.map(nameOf) : [`--selector=${selector}`];
  return [
    "leader",
    "migrate",
    ...subjects,
    "-n",
    namespace,
    ...switches,
    ...upgradeFlags(options),
    ...sharedFlags(options),
    ...commandWords(command),
  ];
}

/** A run that has timed out would only do so again, since each counts its silence afresh. */
export function withTimeToFinish<Asked extends RunOptions>(asked: Asked, halt: Halt): Asked {
  return halt.cause === "timeout"
    ? { ...asked, timeoutMs: Math.max(asked.timeoutMs, LONGEST_DEFAULT_TIMEOUT_MS) }
    : asked;
}

/** The flags that describe the upgrade. Advice and Jobs both pass them on. */
export function upgradeFlags({ workload, toWorkload, toStyle }: UpgradeFlags): string[] {
  return present([
    workload && `--workload=${nameOf(workload)}`,
    toWorkload && `--to-workload=${nameOf(toWorkload)}`,
    toStyle && `--to-style=${toStyle}`,
  ]);
}

function sharedFlags(options: RunOptions & Typed): string[] {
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
  ].flat();
}

function duration(ms: number): string {
  return ms % MINUTE_MS === 0 ? `${ms / MINUTE_MS}m` : `${ms / SECOND_MS}s`;
}
