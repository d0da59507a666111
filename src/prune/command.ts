import { Command } from "commander";
import { scopeName } from "../command/adviser.ts";
import { flag } from "../command/flags.ts";
import { examples } from "../command/help.ts";
import { warnUnseen } from "../command/unseen.ts";
import { parseDurationMs } from "../command/values.ts";
import { perform, type WritingFlags, writingOptions } from "../command/writing.ts";
import { print } from "../output/streams.ts";
import { ending } from "../output/words/outcome.ts";
import { type PruneOptions, previewPrune, prune } from "./run.ts";
import { leftoverJson, leftoverTable } from "./table.ts";

interface Flags extends WritingFlags {
  allNamespaces?: boolean;
  selector?: string;
  olderThan: number;
  includeFree?: boolean;
}

export function pruneCommand(): Command {
  const command = new Command("prune")
    .description("list locks that nobody uses any more, and delete those that hold nothing else")
    .option("-A, --all-namespaces", "in every namespace")
    .option("-l, --selector <selector>", "only locks with these labels")
    .addOption(
      flag("--older-than <duration>", "only locks not renewed for this long; at least a day", parseDurationMs, "7d"),
    )
    .option("--include-free", "also locks that have had no holder for that long")
    .option("-y, --yes", "delete without asking; needed anywhere but on a terminal")
    .addHelpText(
      "after",
      examples({
        "Preview the whole cluster": "prune -A --dry-run",
        "Delete in a pipeline": "prune -n shop --older-than 30d --yes",
      }),
    );
  for (const option of writingOptions("10m", "time to wait between the preview and the deletes", "each delete"))
    command.addOption(option);

  return command.action((flags: Flags) =>
    perform(command, {
      kind: "PruneResult",
      async run(env, current) {
        const namespace = flags.allNamespaces ? undefined : current;
        const options = settings(flags, namespace);
        const { leftovers, unseen, notes } = await previewPrune(env.cluster, options);
        warnUnseen(env.cluster, unseen);
        if (leftovers.length > 0 && !flags.output) print(leftoverTable(leftovers));
        const doomed = leftovers.filter(({ fate }) => fate === "would-delete");
        const result =
          doomed.length > 0
            ? await prune(env, doomed, options)
            : ending("unchanged", `nothing to delete in ${scopeName(namespace)}`);
        return {
          ...result,
          remarks: [...result.remarks, ...notes],
          successions: [],
          extra: { items: leftovers.map(leftoverJson), unseen },
        };
      },
    }),
  );
}

function settings(flags: Flags, namespace: string | undefined): PruneOptions {
  return {
    namespace,
    labelSelector: flags.selector,
    olderThanMs: flags.olderThan,
    includesFree: flags.includeFree ?? false,
    timeoutMs: flags.timeout,
    graceMs: flags.grace,
    dryRun: flags.dryRun ?? "none",
    isAgreed: flags.yes ?? false,
    isPreviewShown: !flags.output,
  };
}
