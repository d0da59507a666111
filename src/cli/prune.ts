import { Command } from "commander";
import { nameOf } from "../lock/object.ts";
import { DAY_MS, formatSpan } from "../lock/time.ts";
import { type Ending, ending, finding } from "../plan/outcome.ts";
import type { Leftover } from "../plan/prune.ts";
import { scopeName } from "../render/findings.ts";
import { leftoverJson, leftoverTable } from "../render/leftovers.ts";
import { print } from "../render/streams.ts";
import { counted } from "../render/text.ts";
import type { Env } from "../run/env.ts";
import { previewPrune, prune } from "../run/prune.ts";
import { flag } from "./flags.ts";
import { examples } from "./help.ts";
import { warnUnseen } from "./unseen.ts";
import { parseDurationMs } from "./values.ts";
import { perform, type WritingFlags, writingOptions } from "./writing.ts";

interface Flags extends WritingFlags {
  allNamespaces?: boolean;
  selector?: string;
  olderThan: number;
}

export function pruneCommand(): Command {
  const command = new Command("prune")
    .description("preview abandoned locks, and delete them on confirmation")
    .option("-A, --all-namespaces", "in every namespace")
    .option("-l, --selector <selector>", "only locks with these labels")
    .addOption(
      flag(
        "--older-than <duration>",
        "only locks silent for this long; none is abandoned within a day",
        parseDurationMs,
        "7d",
      ),
    )
    .option("-y, --yes", "delete without asking; needed anywhere but on a terminal")
    .addHelpText(
      "after",
      examples({
        "Preview the whole cluster": "prune -A --dry-run",
        "Delete in a pipeline": "prune -n shop --older-than 30d --yes",
      }),
    );
  for (const option of writingOptions("10m", "time to wait between the preview and the deletes"))
    command.addOption(option);

  return command.action((flags: Flags) =>
    perform(command, {
      kind: "PruneResult",
      async run(env, current) {
        const namespace = flags.allNamespaces ? undefined : current;
        const query = { namespace, labelSelector: flags.selector };
        const { leftovers, unseen } = await previewPrune(env.cluster, query, flags.olderThan);
        warnUnseen(env.cluster, unseen);
        if (leftovers.length > 0 && !flags.output) print(leftoverTable(leftovers));
        const doomed = leftovers.filter(({ fate }) => fate === "would-delete");
        const result =
          doomed.length > 0
            ? await carryOut(env, doomed, flags, namespace)
            : ending("unchanged", `nothing to delete in ${scopeName(namespace)}`);
        return { ...result, successions: [], extra: { items: leftovers.map(leftoverJson), unseen } };
      },
    }),
  );
}

async function carryOut(env: Env, doomed: Leftover[], flags: Flags, namespace: string | undefined): Promise<Ending> {
  const { clock, progress, interrupt } = env;
  const { dryRun = "none", yes, selector, olderThan } = flags;
  const count = counted(doomed.length, "lock");
  const scope = [...(namespace ? ["-n", namespace] : ["-A"]), ...(selector ? ["-l", selector] : [])];
  const command = [
    "leader",
    "prune",
    ...scope,
    `--older-than=${olderThan % DAY_MS === 0 ? `${olderThan / DAY_MS}d` : `${olderThan}ms`}`,
    "--yes",
  ];
  const preview = ending("dry-run", `${count} would be deleted; nothing was changed`, {
    purpose: "to delete",
    command,
  });
  if (dryRun === "client" || (dryRun === "none" && !yes && !progress.confirm)) return preview;

  if (dryRun === "none") {
    const steps = flags.output
      ? doomed.map(({ report: { lock } }) => `delete ${nameOf(lock)} in ${lock.namespace}`)
      : [`delete ${count}`];
    if (!((await progress.confirm?.(steps)) ?? true)) return ending("failed", "cancelled: nothing was deleted");
    if (flags.grace > 0) progress.step(`waiting ${formatSpan(flags.grace)} before deleting`);
    await clock.sleep(Math.min(flags.grace, flags.timeout), interrupt);
  }
  await prune(env, doomed, clock.nowMs() + flags.timeout - flags.grace, dryRun === "server");
  const having = (wanted: Leftover["fate"]) => doomed.filter(({ fate }) => fate === wanted);
  const spared = doomed.flatMap(({ report: { lock }, why }) =>
    why ? finding(`${nameOf(lock)} in ${lock.namespace} was not deleted: ${why}`) : [],
  );
  const total = `deleted ${having("deleted").length} of ${count}`;
  if (having("failed").length > 0) return { status: "failed", findings: [...spared, finding(total)] };
  if (dryRun === "server") return { ...preview, findings: [...spared, ...preview.findings] };
  if (having("would-delete").length > 0)
    return ending("unfinished", `stopped early: ${total}`, { purpose: "to go on", command });
  return { status: "pruned", findings: [...spared, finding(total)] };
}
