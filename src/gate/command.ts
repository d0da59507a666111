/** The form of `migrate` that takes workloads, and no lock names. */

import type { Command, Option } from "commander";
import { checkScope, flag } from "../command/flags.ts";
import { isWorkloadName, parseDurationMs, parseWorkload } from "../command/values.ts";
import { handoverSettings } from "../command/writing.ts";
import { sameRef } from "../lock/object.ts";
import { formatSpan } from "../lock/time.ts";
import { Failure } from "../output/words/outcome.ts";
import type { EnvWithProgress, UpgradeCommand } from "../runtime/env.ts";
import type { ShownCommand } from "../runtime/steps/options.ts";
import { gateOutcome } from "./ending.ts";
import { runGates } from "./run.ts";
import { DEFAULT_LAPSE_MS, type GateOptions, SHORTEST_LAPSE_MS } from "./steps/options.ts";
import { MAX_WORKLOADS } from "./workloads.ts";

/** Each says something of a lock. */
const ONLY_FOR_LOCKS = ["now", "unseal", "toNamespace", "toStyle", "workload", "allowUnguarded"];

type Flags = Partial<
  Pick<GateOptions, "selector" | "toWorkload" | "reserveOnly" | "abort" | "ignoreNotFound" | "sameLocks">
> & { lapse?: number };

export function lapseOption(): Option {
  const parse = (text: string) => {
    const ms = text.trim().toLowerCase() === "never" ? Number.POSITIVE_INFINITY : parseDurationMs(text);
    if (ms < SHORTEST_LAPSE_MS) throw new Failure(`it must be at least ${formatSpan(SHORTEST_LAPSE_MS)}, or never`);
    return ms;
  };
  const description = 'how long a gate that holds nobody back outlives a killed run, or "never" (default: 5m)';
  return flag("--lapse <duration>", description, parse).conflicts(["undo", "reserveOnly", "abort", "sameLocks"]);
}

export function namesWorkloads(command: Command): boolean {
  return command.opts<Flags>().selector !== undefined || command.args.some(isWorkloadName);
}

/** Checks the workloads and the flags of a parsed command line. */
export function parseWorkloads(command: Command) {
  const { args } = command;
  const { selector, toWorkload } = command.opts<Flags>();
  const misplaced = command.options.find((option) =>
    ONLY_FOR_LOCKS.some((name) => option.attributeName() === name && command.getOptionValue(name) !== undefined),
  );
  if (misplaced) throw new Failure(`${misplaced.long} needs the locks by name, as SOURCE TARGET`);
  checkScope(command);
  if (selector?.trim() === "") throw new Failure("the selector is empty, and would match every workload");
  if (!args.every(isWorkloadName))
    throw new Failure("give either workloads or locks; --to-workload names a replacement");
  if (args.length > MAX_WORKLOADS) throw new Failure(`one upgrade takes at most ${MAX_WORKLOADS} workloads`);
  const workloads = args.map(parseWorkload);
  if (toWorkload && workloads.length !== 1)
    throw new Failure("--to-workload replaces one workload, which you must name");
  if (toWorkload && workloads.some((it) => sameRef({ ...it, namespace: "" }, { ...toWorkload, namespace: "" }))) {
    throw new Failure("--to-workload names the workload that it would replace");
  }
  return workloads;
}

export function gateRequest(command: Command, wrapped: ShownCommand | undefined) {
  const workloads = parseWorkloads(command);
  const { selector, toWorkload, ...flags } = command.opts<Flags>();
  const {
    reserveOnly = false,
    abort = false,
    ignoreNotFound = false,
    sameLocks = false,
    lapse = DEFAULT_LAPSE_MS,
  } = flags;
  return (namespace: string): GateOptions => ({
    ...handoverSettings(command),
    ...{ selector, toWorkload, reserveOnly, abort, ignoreNotFound, sameLocks },
    lapseMs: lapse,
    namespace,
    workloads: workloads.map((workload) => ({ ...workload, namespace })),
    command: wrapped,
  });
}

export async function runGateCommand(env: EnvWithProgress, asked: GateOptions, command?: UpgradeCommand) {
  const result = await runGates(env, asked, command);
  return gateOutcome(result, asked);
}
