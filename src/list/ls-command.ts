import { Command } from "commander";
import { scopeName } from "../command/adviser.ts";
import { clock } from "../command/clock.ts";
import { checkScope, flag, workloadSelectorFlag } from "../command/flags.ts";
import { examples } from "../command/help.ts";
import { adviserFor, openSession } from "../command/session.ts";
import { warnUnseen } from "../command/unseen.ts";
import { LOCK_OR_WORKLOAD, oneOf, parseSubjects } from "../command/values.ts";
import { type StandingGates, standingGates } from "../diagnose/exports.ts";
import { isMissing, requireNode } from "../holders/find.ts";
import { type LockQuery, listLocks } from "../holders/list.ts";
import { holderApp, isLockOf } from "../holders/rules/attribution.ts";
import { reportOnSubjects, type SubjectReports, type Subjects } from "../holders/subjects.ts";
import { selectWorkloads } from "../holders/workloads.ts";
import type { Cluster } from "../kube/cluster.ts";
import { nameOf, sameRef } from "../lock/object.ts";
import type { Workload } from "../lock/pod.ts";
import { isLed, type LockReport } from "../lock/report.ts";
import { STATES, type State } from "../lock/verdict.ts";
import { type Layout, lockJson } from "../output/locks.ts";
import { note, print, printLines, stdoutBroken } from "../output/streams.ts";
import { unplacedWords, watchedLines } from "../output/summary.ts";
import { Columns } from "../output/table.ts";
import { asJson, asYaml } from "../output/text.ts";
import type { Remark } from "../output/words/outcome.ts";
import { changeJson, changePrinter } from "./change-lines.ts";
import { type CustomColumns, cellsOf, parseColumns } from "./custom-columns.ts";
import { applyTemplate, evaluator, parsePath, parseTemplate, sortedBy, type Template } from "./jsonpath.ts";
import { lockTable } from "./lock-table.ts";
import { watchLocks } from "./watch.ts";

export const FORMATS = ["wide", "json", "yaml", "name", "jsonpath=TEMPLATE", "custom-columns=TITLE:PATH,..."] as const;

interface Flags {
  allNamespaces?: boolean;
  selector?: string;
  workloadSelector?: string;
  node?: string;
  state?: State[];
  showAll?: boolean;
  sortBy?: string;
  output?: string | Template | CustomColumns;
  headers: boolean;
  watch?: boolean;
}

/** `selected` are the workloads that `--workload-selector` matched at the start. */
type Filters = Flags & { selected: Workload[] | undefined };

export function lsCommand(): Command {
  const states = (text: string, earlier: State[] = []) => [...earlier, ...text.split(",").map(oneOf(STATES))];
  return new Command("ls")
    .aliases(["list", "get"])
    .description("list locks, with their holders, owners and age")
    .argument("[lock|workload...]", `${LOCK_OR_WORKLOAD}; by default every lock of the namespace`)
    .option("-A, --all-namespaces", "in every namespace")
    .option("-l, --selector <selector>", "only locks with these labels")
    .addOption(workloadSelectorFlag("only the locks of workloads with these labels"))
    .option("--node <name>", "only locks held on this node")
    .addOption(flag("--state <states>", `only locks in these states: ${STATES.join(", ")}`, states))
    .option("--show-all", "also Leases that are not elections, such as heartbeats")
    .addOption(flag("--sort-by <path>", "sort by a field of the JSON, such as .renewTime", parsePath))
    .addOption(flag("-o, --output <format>", FORMATS.join(", "), parseFormat))
    .option("--no-headers", "leave out the table's first line")
    .option("-w, --watch", "then print a line whenever a holder or a state changes")
    .addHelpText(
      "after",
      examples({
        "Every lock in the cluster": "ls -A",
        "The locks of one workload": "ls deploy/orders -n shop",
        "Those of one team's workloads": "ls -A --workload-selector team=shop",
        "What a drain would disturb": "ls -A --node node-2",
        "Locks that keep standbys out": "ls -A --state Stuck,Unknown",
        "Follow failovers": "ls -n shop -w",
      }),
    )
    .action(async (texts: string[], flags: Flags, command: Command) => {
      const given = parseSubjects(texts);
      checkScope(command);
      const { cluster, namespace } = await openSession(command);
      const query = {
        namespace: flags.allNamespaces ? undefined : namespace,
        labelSelector: flags.selector,
        showsAll: flags.showAll,
      };
      const subjects = texts.length > 0 ? given(namespace) : undefined;
      const selecting = selectWorkloads(cluster, query.namespace, flags.workloadSelector);
      const standing = standingGates(
        cluster,
        query.namespace,
        subjects?.workloads.length ? subjects.workloads : undefined,
      );
      if (flags.watch) {
        const [gates, selected] = await Promise.all([standing, selecting]);
        noteGates(gates, command);
        return watch(cluster, query, subjects, { ...flags, selected });
      }
      const listing: Promise<SubjectReports> = subjects
        ? reportOnSubjects(cluster, subjects)
        : listLocks(cluster, query).then((found) => ({ ...found, unplaced: [] }));
      const [all, gates, selected] = await Promise.all([listing, standing, selecting]);
      const reports = all.reports.filter((report) => isWanted(report, { ...flags, selected }));
      warnUnseen(cluster, all.unseen);
      if (reports.length === 0) await explainEmpty(cluster, query, flags);
      noteUnplaced(all, flags);
      await show({ ...all, reports }, flags);
      noteGates(gates, command);
    });
}

function parseFormat(text: string): Flags["output"] {
  const [, kind, rest = ""] = /^(jsonpath|custom-columns)(?:=|$)(.*)/is.exec(text) ?? [];
  if (!kind) return oneOf(FORMATS)(text);
  return kind.toLowerCase() === "jsonpath" ? parseTemplate(rest) : parseColumns(rest);
}

async function explainEmpty(cluster: Cluster, { namespace }: LockQuery, { node }: Flags): Promise<void> {
  if (node) await requireNode(cluster, node);
  const why = namespace && (await isMissing(cluster, "namespace", namespace)) ? ", which does not exist" : "";
  note(`No leader-election locks found in ${scopeName(namespace)}${node ? ` on node ${node}` : ""}${why}.`);
}

function noteGates(gates: StandingGates | undefined, command: Command): void {
  note(...watchedLines(gates?.watched ?? []));
  for (const gate of gates?.problems ?? []) {
    const prefix = `${gate.mayBeNormal ? "note" : "warning"}: ${nameOf(gate.subject)} in ${gate.subject.namespace}: `;
    note(...adviserFor(command).lines(gate, prefix));
  }
}

function noteUnplaced({ reports, unplaced }: SubjectReports, { node, workloadSelector }: Flags): void {
  const loose = workloadSelector ? reports.filter((report) => isLed(report) && !holderApp(report)) : [];
  if (loose.length > 0) note(`note: ${unplacedWords(loose, `its workload matches ${workloadSelector}`)}`);
  const nowhere = node ? reports.filter((report) => isLed(report) && !report.holder?.node) : [];
  if (nowhere.length > 0) note(`note: ${unplacedWords(nowhere, `it runs on ${node}`)}`);
  if (unplaced.length > 0) note(`note: ${unplacedWords(unplaced, "it is a Pod of a workload that you named")}`);
}

async function watch(
  cluster: Cluster,
  query: LockQuery,
  subjects: Subjects | undefined,
  flags: Filters,
): Promise<void> {
  const named = subjects && (await reportOnSubjects(cluster, subjects)).reports.map(({ lock }) => lock);
  const isNamed = (report: LockReport) =>
    !named || named.some((lock) => sameRef(lock, report.lock)) || subjects.workloads.some((it) => isLockOf(it, report));
  const isShown = (report: LockReport | undefined) =>
    report !== undefined && isNamed(report) && isWanted(report, flags);
  const isElsewhere = named?.some(({ namespace }) => namespace !== query.namespace);

  const { output } = flags;
  const custom = await customPrinter(flags);
  const render = changePrinter(String(output), layoutOf(flags), flags.headers);
  const progress = { step: note, waiting() {}, warn: ({ message }: Remark) => note(`warning: ${message}`) };
  const env = { cluster, clock, progress, interrupt: stdoutBroken };
  return watchLocks(env, isElsewhere ? { ...query, namespace: undefined } : query, (changes, unseen) => {
    const wanted = changes.filter(({ report, before }) => isShown(report) || isShown(before));
    warnUnseen(cluster, unseen);
    if (wanted.length === 0) return;
    if (!custom) return print(render(wanted));
    for (const item of wanted.map(changeJson)) custom(item, [item]);
  });
}

function layoutOf({ allNamespaces = false, output, showAll }: Flags): Layout {
  return { namespaces: allNamespaces, wide: output === "wide", types: showAll };
}

function isWanted(report: LockReport, { state, node, selected }: Filters): boolean {
  const isSelected = selected?.some((workload) => isLockOf(workload, report)) ?? true;
  return isSelected && (state?.includes(report.state) ?? true) && (!node || report.holder?.node === node);
}

/** A template is applied to the whole, and columns to each of its items. Undefined for any other format. */
async function customPrinter({ output, headers }: Flags) {
  if (typeof output !== "object") return undefined;
  const evaluate = await evaluator();
  if (Array.isArray(output)) return (whole: unknown) => print(applyTemplate(output, whole, evaluate), "");
  const [columns, pending] = [new Columns(), headers ? [output.titles] : []];
  return (_: unknown, items: unknown[]) => {
    const rows = [...pending.splice(0), ...items.map((item) => cellsOf(output, item, evaluate))];
    if (rows.length > 0) print(columns.layOut(rows));
  };
}

async function show({ reports: unsorted, serverNowMs, unseen }: SubjectReports, flags: Flags): Promise<void> {
  const { output, headers, sortBy } = flags;
  const reports = sortBy ? sortedBy(unsorted, sortBy, lockJson, await evaluator()) : unsorted;
  const list = () => ({ kind: "LockList", items: reports.map(lockJson), unseen });
  const custom = await customPrinter(flags);
  if (custom) custom(list(), list().items);
  else if (output === "json" || output === "yaml") print((output === "json" ? asJson : asYaml)(list()));
  else if (output === "name") printLines(reports.map(({ lock }) => nameOf(lock)));
  else if (reports.length > 0) print(lockTable(reports, serverNowMs, layoutOf(flags), headers));
}
