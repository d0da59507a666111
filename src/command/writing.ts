/** What the commands that write have in common: flags, progress, signals and the result. */

import { randomUUID } from "node:crypto";
import type { Command, Option } from "commander";
import { formatSpan } from "../lock/time.ts";
import { note, print, printLines } from "../output/streams.ts";
import { asJson } from "../output/text.ts";
import { Failure, type Outcome, RefusalError, remark } from "../output/words/outcome.ts";
import type { EnvWithProgress } from "../runtime/env.ts";
import { DEFAULT_SUCCESSOR_WAIT_MS, type DryRun, type RunOptions } from "../runtime/steps/options.ts";
import { clock } from "./clock.ts";
import { EXIT, EXIT_OF } from "./exit-codes.ts";
import { flag, jsonFlag, timeLimit } from "./flags.ts";
import { interruption } from "./interrupt.ts";
import { outcomeJson, outcomeLines, outcomeTable } from "./outcome.ts";
import { TerminalProgress } from "./progress.ts";
import { adviserFor, openSession } from "./session.ts";
import { deniedRights } from "./unseen.ts";
import { oneOf, parseBoolean, parseDurationMs } from "./values.ts";

export interface WritingFlags {
  dryRun?: DryRun;
  timeout: number;
  grace: number;
  yes?: boolean;
  output?: "json";
}

export interface HandoverFlags extends WritingFlags {
  assumeStopped?: boolean;
  evict?: boolean;
  wait: boolean;
  successorTimeout: number;
}

export function writingOptions(
  timeout: string,
  grace = "extra time for a leader that is slow to stop",
  checked = "the first write",
): Option[] {
  const modes = oneOf(["none", "client", "server"]);
  return [
    flag("--dry-run [mode]", `write nothing; with "server", the server checks ${checked}`, modes).preset("client"),
    timeLimit("--timeout <duration>", "give up after this long", timeout),
    flag("--grace <duration>", grace, parseDurationMs, "0s"),
    jsonFlag(),
  ];
}

export function handoverOptions(): Option[] {
  return [
    flag("--wait [boolean]", "wait for a new leader once the lock is open", parseBoolean, "true").preset("true"),
    timeLimit(
      "--successor-timeout <duration>",
      "how long to wait for a new leader; longer under a long lease",
      formatSpan(DEFAULT_SUCCESSOR_WAIT_MS),
    ),
  ];
}

export function handoverSettings(command: Command): RunOptions {
  const flags = command.opts<HandoverFlags>();
  return {
    yes: flags.yes,
    output: flags.output,
    evict: flags.evict ?? false,
    isDefaultTimeout: command.getOptionValueSource("timeout") === "default",
    runId: randomUUID(),
    timeoutMs: flags.timeout,
    graceMs: flags.grace,
    assumeStopped: flags.assumeStopped ?? false,
    dryRun: flags.dryRun ?? "none",
    successorWaitMs: flags.wait ? flags.successorTimeout : 0,
    isDefaultSuccessorWait: command.getOptionValueSource("successorTimeout") === "default",
  };
}

export interface Job {
  /** The `kind` of its JSON result. */
  kind: string;
  sharesTerminal?: boolean;
  /** `extra` joins the JSON result. */
  run(env: EnvWithProgress, namespace: string): Promise<Outcome & { extra?: object }>;
}

/** Runs `job`, and reports however it ends: a pipeline gets a JSON result for a failure too. */
export async function perform(command: Command, job: Job): Promise<void> {
  const { yes, output } = command.opts<WritingFlags>();
  const adviser = adviserFor(command);
  const interrupt = interruption();
  const progress = await TerminalProgress.open({
    clock,
    adviser,
    interrupt,
    maySpin: !job.sharesTerminal,
    mayAsk: !yes,
  });
  const { extra, ...outcome }: Awaited<ReturnType<Job["run"]>> = await openSession(command, interrupt)
    .then(async ({ cluster, namespace }) => {
      const result = await job.run({ cluster, clock, progress, interrupt }, namespace);
      const denied = deniedRights(cluster);
      if (denied) progress.warn(denied);
      return result;
    })
    .catch(outcomeOf);
  progress.close();

  const exitCode = EXIT_OF[outcome.status];
  const table = output ? undefined : outcomeTable(outcome);
  if (table) print(table);
  if (exitCode !== EXIT.done) note(...outcomeLines(outcome, adviser, "error: "));
  if (output)
    print(asJson({ kind: job.kind, exitCode, ...outcomeJson(outcome, progress.warnings, adviser), ...extra }));
  else if (exitCode === EXIT.done) printLines(outcomeLines(outcome, adviser, ""));
  process.exitCode = exitCode;
}

export function outcomeOf(error: unknown): Outcome {
  const message = error instanceof Error ? error.message : String(error);
  return {
    status: error instanceof RefusalError ? "refused" : "failed",
    remarks: [remark(message, ...(error instanceof Failure ? error.advice : []))],
    successions: [],
  };
}
