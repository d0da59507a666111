import { Command } from "commander";
import type { Adviser } from "../command/adviser.ts";
import { jsonFlag } from "../command/flags.ts";
import { examples } from "../command/help.ts";
import { adviserFor, openSession } from "../command/session.ts";
import { warnUnseen } from "../command/unseen.ts";
import { LOCK_OR_WORKLOAD, parseLockOrWorkload } from "../command/values.ts";
import { findLocks } from "../holders/find.ts";
import type { Cluster } from "../kube/cluster.ts";
import { note, print, printLines } from "../output/streams.ts";
import { asJson } from "../output/text.ts";
import { describeLocks, describeNamespace, describeWorkload } from "./describe.ts";
import { descriptionJson, descriptionLines } from "./description-text.ts";
import { nextLines, overviewJson, overviewTable } from "./overview-text.ts";

export function describeCommand(): Command {
  return new Command("describe")
    .description("explain who leads or why nobody does, and what to do next")
    .argument("[lock|workload]", `${LOCK_OR_WORKLOAD}; by default each workload of the namespace, in one line`)
    .addOption(jsonFlag())
    .addHelpText(
      "after",
      examples({
        "What is wrong in this namespace": "describe -n shop",
        "What is wrong with this lock": "describe lease/orders -n shop",
        "Which locks does this workload hold, or why none": "describe deploy/orders",
      }),
    )
    .action(async (text: string | undefined, { output }: { output?: "json" }, command: Command) => {
      const given = text === undefined ? undefined : parseLockOrWorkload(text);
      const { cluster, namespace } = await openSession(command);
      if (!given) return showNamespace(cluster, namespace, output, adviserFor(command));
      const description = await ("workload" in given
        ? describeWorkload(cluster, { ...given.workload, namespace })
        : describeLocks(cluster, await findLocks(cluster, { ...given.lock, namespace })));
      warnUnseen(cluster, description.unseen);
      if (output) print(asJson(descriptionJson(description, adviserFor(command))));
      else printLines(descriptionLines(description, adviserFor(command)));
    });
}

async function showNamespace(cluster: Cluster, namespace: string, output: "json" | undefined, adviser: Adviser) {
  const overview = await describeNamespace(cluster, namespace);
  warnUnseen(cluster, overview.unseen);
  if (output) return print(asJson(overviewJson(overview, adviser)));
  if (overview.participants.length === 0)
    return note(`No workload in ${namespace} takes part in an election that we can see.`);
  print(overviewTable(overview));
  printLines(nextLines(overview, adviser));
}
