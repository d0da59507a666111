/** From a typed command to the plugin's core, and from its progress and outcome to words. No other file knows these. */

import { asCommanderReads } from "../../src/cli/command-line.ts";
import { Adviser } from "../../src/command/adviser.ts";
import { EXIT_OF } from "../../src/command/exit-codes.ts";
import { outcomeJson, outcomeTable } from "../../src/command/outcome.ts";
import { deniedRights } from "../../src/command/unseen.ts";
import { outcomeOf } from "../../src/command/writing.ts";
import { migrateCommand, migrateRequest } from "../../src/migrate/command.ts";
import type { Outcome } from "../../src/output/words/outcome.ts";
import { releaseCommand, releaseRequest } from "../../src/release/command.ts";
import type { Progress } from "../../src/runtime/env.ts";
import { checkPasted } from "../advice/pasted.ts";
import { ScriptedCluster } from "./cluster.ts";
import { NAMESPACE, withRealNames } from "./names.ts";
import type { Run } from "./run.ts";

const adviser = new Adviser();

/** `line` is what follows `kubectl leader`. Resolves to the lines that tell how it ended. */
export async function runCommand(run: Run, line: string): Promise<string[]> {
  const [[verb, ...args], wrapped] = withRealNames(line)
    .split(" -- ")
    .map((part) => part.split(" "));
  const command = verb === "release" ? releaseCommand() : migrateCommand(wrapped);
  command.option("-n, --namespace <name>", "", NAMESPACE).exitOverride();
  command.action(() => {}).parse(asCommanderReads(args, command), { from: "user" });
  const flags = command.opts();
  const { namespace } = flags;

  const progress = progressOf(run, !flags.yes);
  const env = { cluster: new ScriptedCluster(run), clock: run, progress, interrupt: run.interrupt.signal };
  const perform = async () => {
    if (verb === "release") return releaseRequest(command, { runId: run.id })(env, namespace);
    const upgrade = wrapped && { start: () => run.startUpgrade(), stop: () => run.stopUpgrade() };
    return migrateRequest(command, wrapped, { runId: run.id })(env, namespace, upgrade);
  };
  const outcome = await perform().then((result) => {
    const denied = deniedRights(env.cluster);
    if (denied) progress.warn(denied);
    return result;
  }, outcomeOf);
  return outcomeWords(outcome);
}

function progressOf(run: Run, mayAsk: boolean): Progress {
  return {
    step: (summary) => run.tell(`"${summary}"`),
    waiting: (reason, endsAtMs) => run.tellWait(reason, endsAtMs),
    warn(warning) {
      const { message, advice } = adviser.json(warning);
      run.tell(`warns: ${message}`, ...adviceWords(advice));
    },
    confirm: mayAsk && run.world.answer ? (steps) => run.ask(steps) : undefined,
  };
}

/** By way of the JSON result, whose fields scripts depend on. */
function outcomeWords(outcome: Outcome): string[] {
  const { outcome: status, message, advice, plan, handovers } = outcomeJson(outcome, [], adviser);
  const proofs = handovers.flatMap(({ proof }) => proof ?? []);
  return [
    `exits ${EXIT_OF[status]}, ${status}${proofs.length > 0 ? ` (proof: ${proofs.join(", ")})` : ""}`,
    ...(outcomeTable(outcome)?.split("\n") ?? []),
    message,
    ...adviceWords(advice),
    ...(plan ?? []).map((step) => `would ${step}`),
  ];
}

function adviceWords(advice: ReturnType<Adviser["adviceJson"]>): string[] {
  for (const { argv } of advice) if (argv?.[1] === "leader") checkPasted(argv.slice(2));
  return advice.map(({ purpose, command }) => (command ? `${purpose}:  ${command}` : purpose));
}
