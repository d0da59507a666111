/** What could come next on a command line, in the form that kubectl asks its plugins for. */

import type { Command } from "commander";
import { clock } from "../command/clock.ts";
import { openSession } from "../command/session.ts";
import { withFullKind } from "../command/values.ts";
import { CHECK_FORMATS } from "../diagnose/check-command.ts";
import { snapshotLocks } from "../holders/list.ts";
import { WORKLOAD_KINDS } from "../kube/cluster.ts";
import { loadKubeconfig } from "../kube/connection/kubeconfig.ts";
import { FORMATS } from "../list/ls-command.ts";
import { nameOf } from "../lock/object.ts";
import { STATES } from "../lock/verdict.ts";
import { HOOKS } from "../manifests/job.ts";
import { PURPOSES } from "../manifests/rbac.ts";
import { TARGET_STYLES } from "../migrate/command.ts";
import { printLines } from "../output/streams.ts";
import { asCommanderReads, Position } from "./command-line.ts";

/** A shell that hangs is worse than one that offers nothing. */
const PATIENCE_MS = 5000;
/** kubectl's last line: whether the shell should offer files. */
const [FILES, NO_FILES] = [":0", ":4"];

type Source = (program: Command) => readonly string[] | Promise<string[]>;

const locks: Source = async (program) => {
  const { cluster, namespace } = await openSession(program);
  return (await snapshotLocks(cluster, { namespace })).locks.map(nameOf);
};
const workloads: Source = async (program) => {
  const { cluster, namespace } = await openSession(program);
  const lists = await Promise.all(WORKLOAD_KINDS.map((kind) => cluster.list(kind, { namespace })));
  return lists.flatMap(({ items }) => items.map(nameOf));
};
const pods: Source = async (program) => {
  const { cluster, namespace } = await openSession(program);
  return (await cluster.outlines({ namespace })).map(({ name }) => `pod/${name}`);
};
const namesOf =
  (kind: "namespace" | "node"): Source =>
  async (program) =>
    (await (await openSession(program)).cluster.list(kind, {})).items.map(({ name }) => name);
const inKubeconfig =
  (section: "contexts" | "clusters" | "users"): Source =>
  (program) => [...loadKubeconfig(program.opts<{ kubeconfig?: string }>().kubeconfig)[section].keys()];

const FLAG_VALUES: Record<string, Source> = {
  "--namespace": namesOf("namespace"),
  "--to-namespace": namesOf("namespace"),
  "--node": namesOf("node"),
  "--to": pods,
  "--context": inKubeconfig("contexts"),
  "--cluster": inKubeconfig("clusters"),
  "--user": inKubeconfig("users"),
  "--workload": workloads,
  "--to-workload": workloads,
  "--to-style": () => TARGET_STYLES,
  "--state": () => STATES,
  "--kinds": () => ["configmaps", "endpoints"],
  "--hooks": () => HOOKS,
  "--dry-run": () => ["client", "server", "none"],
  "--wait": () => ["true", "false"],
};

/** `words` end with the one being typed, which may be empty. */
export async function complete(program: Command, words: string[]): Promise<void> {
  const { sources, typed, wantsFile } = place(program, words);
  const results = await Promise.all(
    sources.map((source) => {
      const found = Promise.resolve(program).then(source);
      return Promise.race([found.catch(() => []), clock.sleep(PATIENCE_MS).then(() => [])]);
    }),
  );
  const bare = (name: string) => name.slice(name.indexOf("/") + 1);
  // The shell keeps only what begins as the word was typed.
  const full = withFullKind(typed);
  const asTyped = (name: string) => (name.startsWith(full) ? typed + name.slice(full.length) : bare(name));
  const offers = results
    .flat()
    .map(asTyped)
    .filter((name) => name.startsWith(typed));
  printLines([...new Set(offers), wantsFile ? FILES : NO_FILES]);
}

function place(program: Command, words: string[]): { sources: Source[]; typed: string; wantsFile?: boolean } {
  const before = words.slice(0, -1);
  const last = words.at(-1) ?? "";
  if (before.includes("--")) return { sources: [], typed: last, wantsFile: true };

  const position = new Position(program);
  for (const word of before) position.pass(word);
  const { command, options, awaited } = position;
  program.parseOptions(asCommanderReads(awaited ? before.slice(0, -1) : before, program));

  const { option, value } = awaited ? { option: awaited, value: last } : position.flagIn(last);
  if (option && value !== undefined) {
    const formats = () => ({ ls: FORMATS, check: CHECK_FORMATS })[command.name()] ?? ["json"];
    const source = option.long === "--output" ? formats : FLAG_VALUES[option.long ?? ""];
    return { sources: source ? [source] : [], typed: value, wantsFile: option.flags.endsWith("<file>") };
  }
  if (last.startsWith("-")) return { sources: [() => options.flatMap(({ long }) => long ?? [])], typed: last };
  return { sources: operands(command, last), typed: last };
}

function operands({ commands, registeredArguments: [argument] }: Command, typed: string): Source[] {
  const name = argument?.name() ?? "";
  return [
    () => argument?.argChoices ?? commands.map((command) => command.name()),
    ...(name === "purpose" ? [() => PURPOSES] : []),
    ...(name.includes("lock") ? [locks] : []),
    ...(name.includes("workload") ? [workloads] : []),
    ...(name.includes("pod") && withFullKind(typed).startsWith("pod/") ? [pods] : []),
  ];
}
