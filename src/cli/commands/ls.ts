import { Command } from "commander";
import { nameOf } from "../../lock/object.ts";
import { STATES, type State } from "../../lock/verdict.ts";
import type { Finding } from "../../plan/outcome.ts";
import type { LockReport } from "../../plan/report.ts";
import { changePrinter } from "../../render/changes.ts";
import { scopeName } from "../../render/findings.ts";
import { type Layout, lockHeader, lockJson, lockRow } from "../../render/locks.ts";
import { note, print, printLines, stdoutBroken } from "../../render/streams.ts";
import { Columns } from "../../render/table.ts";
import { asJson, asYaml } from "../../render/text.ts";
import type { Cluster, Query } from "../../run/cluster.ts";
import { type Inventory, listLocks } from "../../run/list.ts";
import { watchLocks } from "../../run/watch/watch.ts";
import { clock } from "../clock.ts";
import { flag } from "../flags.ts";
import { examples } from "../help.ts";
import { openSession } from "../session.ts";
import { warnUnseen } from "../unseen.ts";
import { oneOf } from "../values.ts";

export const FORMATS = ["wide", "json", "yaml", "name"] as const;

interface Flags {
  allNamespaces?: boolean;
  selector?: string;
  node?: string;
  state?: State[];
  output?: (typeof FORMATS)[number];
  headers: boolean;
  watch?: boolean;
}

export function lsCommand(): Command {
  const states = (text: string, earlier: State[] = []) => [...earlier, ...text.split(",").map(oneOf(STATES))];
  return new Command("ls")
    .aliases(["list", "get"])
    .description("list leader-election locks with their holders, owners and age")
    .option("-A, --all-namespaces", "in every namespace")
    .option("-l, --selector <selector>", "only locks with these labels")
    .option("--node <name>", "only locks held on this node")
    .addOption(flag("--state <states>", `only locks in these states: ${STATES.join(", ")}`, states))
    .addOption(flag("-o, --output <format>", FORMATS.join(", "), oneOf(FORMATS)))
    .option("--no-headers", "leave out the table's first line")
    .option("-w, --watch", "then print a line whenever a holder or a state changes")
    .addHelpText(
      "after",
      examples({
        "Every lock in the cluster": "ls -A",
        "What a drain would disturb": "ls -A --node node-2",
        "Locks that keep standbys out": "ls -A --state Stuck,Unknown",
        "Follow failovers": "ls -n shop -w",
      }),
    )
    .action(async (flags: Flags, command: Command) => {
      const { cluster, namespace } = await openSession(command);
      const query = { namespace: flags.allNamespaces ? undefined : namespace, labelSelector: flags.selector };
      if (flags.watch) return watch(cluster, query, flags);
      const inventory = await listLocks(cluster, query);
      const reports = inventory.reports.filter((report) => isWanted(report, flags));
      warnUnseen(cluster, inventory.unseen);
      if (reports.length === 0) note(`No leader-election locks found in ${scopeName(query.namespace)}.`);
      show({ ...inventory, reports }, flags);
    });
}

function watch(cluster: Cluster, query: Query, flags: Flags): Promise<void> {
  const progress = { step: note, waiting() {}, warn: ({ message }: Finding) => note(`warning: ${message}`) };
  const render = changePrinter(flags.output, layoutOf(flags), flags.headers);
  return watchLocks({ cluster, clock, progress, interrupt: stdoutBroken }, query, (changes, unseen) => {
    const wanted = changes.filter(
      ({ report, before }) => isWanted(report, flags) || (before && isWanted(before, flags)),
    );
    warnUnseen(cluster, unseen);
    if (wanted.length > 0) print(render(wanted));
  });
}

function layoutOf({ allNamespaces = false, output }: Flags): Layout {
  return { namespaces: allNamespaces, wide: output === "wide" };
}

function isWanted({ state, holder }: LockReport, flags: Flags): boolean {
  return (flags.state?.includes(state) ?? true) && (!flags.node || holder?.node === flags.node);
}

function show({ reports, serverNowMs, unseen }: Inventory, flags: Flags): void {
  const { output, headers } = flags;
  if (output === "json" || output === "yaml") {
    print((output === "json" ? asJson : asYaml)({ kind: "LockList", items: reports.map(lockJson), unseen }));
  } else if (output === "name") {
    printLines(reports.map(({ lock }) => nameOf(lock)));
  } else if (reports.length > 0) {
    const layout = layoutOf(flags);
    const rows = reports.map((report) => lockRow(report, serverNowMs, layout));
    print(new Columns().layOut(headers ? [lockHeader(layout), ...rows] : rows));
  }
}
