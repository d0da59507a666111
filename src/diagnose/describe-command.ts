import { Command } from "commander";
import type { Adviser } from "../command/adviser.ts";
import { checkScope, jsonFlag, workloadSelectorFlag } from "../command/flags.ts";
import { examples } from "../command/help.ts";
import { adviserFor, openSession } from "../command/session.ts";
import { warnUnseen } from "../command/unseen.ts";
import { LOCK_OR_WORKLOAD, parseDescribed } from "../command/values.ts";
import { findLocks } from "../holders/find.ts";
import type { Cluster } from "../kube/cluster.ts";
import { note, print, printLines } from "../output/streams.ts";
import { asJson } from "../output/text.ts";
import { describeLocks, describePod, describeScope, describeWorkload } from "./describe.ts";
import { descriptionJson, descriptionLines } from "./description-text.ts";
import type { Scope } from "./examine.ts";
import { nextLines, overviewJson, overviewTable } from "./overview-text.ts";

interface Flags {
  allNamespaces?: boolean;
  workloadSelector?: string;
  output?: "json";
}

export function describeCommand(): Command {
  return new Command("describe")
    .description("explain who leads or why nobody does, and what to do next")
    .argument("[lock|workload|pod]", `${LOCK_OR_WORKLOAD}, or pod/NAME; by default each workload, in one line`)
    .option("-A, --all-namespaces", "the workloads of every namespace")
    .addOption(workloadSelectorFlag("only the workloads with these labels"))
    .addOption(jsonFlag())
    .addHelpText(
      "after",
      examples({
        "What is wrong in this namespace": "describe -n shop",
        "Which operators would fail over badly": "describe -A",
        "What is wrong with this lock": "describe lease/orders -n shop",
        "Which locks does this workload hold, or why none": "describe deploy/orders",
      }),
    )
    .action(async (text: string | undefined, flags: Flags, command: Command) => {
      const { allNamespaces, workloadSelector: selector, output } = flags;
      const given = text === undefined ? undefined : parseDescribed(text);
      checkScope(command);
      const { cluster, namespace } = await openSession(command);
      const scope = { namespace: allNamespaces ? undefined : namespace, selector };
      if (!given) return showOverview(cluster, scope, output, adviserFor(command));
      const description = await ("pod" in given
        ? describePod(cluster, { namespace, name: given.pod })
        : "workload" in given
          ? describeWorkload(cluster, { ...given.workload, namespace })
          : describeLocks(cluster, await findLocks(cluster, { ...given.lock, namespace })));
      warnUnseen(cluster, description.unseen);
      if (output) print(asJson(descriptionJson(description, adviserFor(command))));
      else printLines(descriptionLines(description, adviserFor(command)));
    });
}

async function showOverview(cluster: Cluster, scope: Scope, output: "json" | undefined, adviser: Adviser) {
  const overview = await describeScope(cluster, scope);
  warnUnseen(cluster, overview.unseen);
  if (output) return print(asJson(overviewJson(overview, adviser)));
  if (overview.participants.length === 0)
    return note(`No workload in ${scope.namespace ?? "the cluster"} takes part in an election that we can see.`);
  print(overviewTable(overview));
  printLines(nextLines(overview, adviser));
}
