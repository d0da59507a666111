import { Command } from "commander";
import { nameOf } from "../lock/object.ts";
import { STATES, type State } from "../lock/verdict.ts";
import type { LockReport } from "../plan/report.ts";
import { lockHeader, lockJson, lockRow } from "../render/locks.ts";
import { note, print, printLines } from "../render/streams.ts";
import { Columns } from "../render/table.ts";
import { asJson, asYaml } from "../render/text.ts";
import { type Inventory, listLocks } from "../run/list.ts";
import { flag } from "./flags.ts";
import { openSession } from "./session.ts";
import { oneOf } from "./values.ts";

const FORMATS = ["wide", "json", "yaml", "name"] as const;

interface Flags {
  allNamespaces?: boolean;
  selector?: string;
  node?: string;
  state?: State[];
  output?: (typeof FORMATS)[number];
  headers: boolean;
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
    .action(async (flags: Flags, command: Command) => {
      const session = await openSession(command);
      const namespace = flags.allNamespaces ? undefined : session.namespace;
      const inventory = await listLocks(session.cluster, { namespace, labelSelector: flags.selector });
      const reports = inventory.reports.filter((report) => isWanted(report, flags));
      if (inventory.unseen.length > 0) note(`warning: you are not allowed to see ${inventory.unseen.join(", ")}`);
      if (reports.length === 0) {
        note(`No leader-election locks found in ${namespace ? `${namespace} namespace` : "any namespace"}.`);
      }
      show({ ...inventory, reports }, flags);
    });
}

function isWanted({ state, holder }: LockReport, flags: Flags): boolean {
  return (flags.state?.includes(state) ?? true) && (!flags.node || holder?.node === flags.node);
}

function show({ reports, serverNowMs, unseen }: Inventory, { output, allNamespaces, headers }: Flags): void {
  if (output === "json" || output === "yaml") {
    print((output === "json" ? asJson : asYaml)({ kind: "LockList", items: reports.map(lockJson), unseen }));
  } else if (output === "name") {
    printLines(reports.map(({ lock }) => nameOf(lock)));
  } else if (reports.length > 0) {
    const layout = { namespaces: allNamespaces ?? false, wide: output === "wide" };
    const rows = reports.map((report) => lockRow(report, serverNowMs, layout));
    print(new Columns().layOut(headers ? [lockHeader(layout), ...rows] : rows));
  }
}
