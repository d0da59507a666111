import { createHash } from "node:crypto";
import { Command, type Option } from "commander";
import { flag, timeLimit } from "../command/flags.ts";
import { examples } from "../command/help.ts";
import { openSession } from "../command/session.ts";
import { oneOf, parseLockKind, parseLockOrWorkload, parseName, parseNamespace } from "../command/values.ts";
import { lapseFlag, lapseOption, namesWorkloads, parseWorkloads } from "../gate/exports.ts";
import { gatePolicyManifests } from "../lock/gate-policy.ts";
import { policyManifests } from "../lock/lock-policy.ts";
import { keyOf, OBJECT_KINDS, type ObjectKind } from "../lock/object.ts";
import { MINUTE_MS } from "../lock/time.ts";
import { type MoveFlags, moveOptions, parseMoves, upgradeFlags } from "../migrate/exports.ts";
import { note, print } from "../output/streams.ts";
import { asYaml } from "../output/text.ts";
import { either, present } from "../output/words/grammar.ts";
import { Failure } from "../output/words/outcome.ts";
import { HOOKS, jobManifests, type MigrationJob } from "./job.ts";
import { extensionServerManifests, type Needs, PURPOSES, type Purpose, rbacManifests } from "./rbac.ts";
import { watcherManifests } from "./watcher.ts";

/** A Job's name is a label of its Pods, and ours may gain `-reserve`. */
const MAX_JOB_NAME_LENGTH = 55;

/** Helm gives a hook 5 minutes, and the Job must say how things stand before that. */
const HELM_HOOK_TIMEOUT_MS = 4 * MINUTE_MS;

const POLICY = { "Install the admission policy": "manifests policy | kubectl apply -f -" };
const GATES = {
  "Let two teams upgrade their own workloads": "manifests policy --gates-in shop,billing | kubectl apply -f -",
};
const RBAC = { "Let a CI account migrate in one namespace": "manifests rbac migrate -n shop --service-account ci" };
const ON_CALL = {
  "Let those on call look and release anywhere": "manifests rbac diagnose release -A --evict --group sre",
};
const JOB = { "Helm hooks for every upgrade": "manifests job deploy/op --image IMAGE --hooks helm" };
const WATCHER = {
  "Make every rollout of a namespace safe": "manifests watcher -n shop --image IMAGE | kubectl apply -f -",
};

export function manifestsCommand(): Command {
  return new Command("manifests")
    .description("print the admission policy, a role, a Job or a watcher as YAML")
    .addCommand(policyCommand())
    .addCommand(rbacCommand())
    .addCommand(jobCommand())
    .addCommand(watcherCommand())
    .addHelpText("after", examples({ ...POLICY, ...WATCHER, ...RBAC, ...JOB }));
}

function printAll(objects: object[]): void {
  print(objects.map(asYaml).join("\n---\n"));
}

function namespaceOf(command: Command): string | undefined {
  return command.optsWithGlobals<{ namespace?: string }>().namespace || undefined;
}

function policyCommand(): Command {
  return new Command("policy")
    .description(
      "the admission policy that keeps a migration's locks closed, and lets release choose the next leader (Kubernetes 1.30+)",
    )
    .addOption(
      flag("--gates-in <namespaces>", "also let the teams of these namespaces run `migrate WORKLOAD`", parseNamespaces),
    )
    .option("--extension-servers", "only the role that --gates-in adds for the cluster's extension API servers")
    .addHelpText("after", examples({ ...POLICY, ...GATES }))
    .action(async ({ gatesIn = [], extensionServers }: { gatesIn?: string[]; extensionServers?: boolean }, command) => {
      // The role comes first: a server that meets the policy without it stays unready for a while.
      const role = extensionServers || gatesIn.length > 0 ? await roleForExtensionServers(command) : [];
      printAll(extensionServers ? role : [...role, ...policyManifests(), ...gatePolicyManifests(gatesIn)]);
    });
}

async function roleForExtensionServers(command: Command): Promise<object[]> {
  const need = "An extension API server turns unready under the policy for gates, unless it may list ServiceAccounts.";
  try {
    const accounts = await (await openSession(command)).cluster.gates.extensionServers();
    const names = accounts.map(keyOf).join(", ");
    note(`${need} ${names ? `This gives that right to ${names}.` : "This cluster has none that loads policies."}`);
    return names ? extensionServerManifests(accounts) : [];
  } catch (error) {
    if (command.opts().extensionServers) throw error;
    note(`warning: ${need} We could not look for such servers: ${error instanceof Error ? error.message : error}`);
    return [];
  }
}

function parseNamespaces(text: string, earlier: string[] = []): string[] {
  return [...new Set([...earlier, ...text.split(",").map((name) => parseNamespace(name.trim()))])];
}

interface NeedFlags {
  kinds?: ObjectKind[];
  evict?: boolean;
}

function kindsFlag(): Option {
  const parse = (text: string, earlier: ObjectKind[] = []) => [...earlier, ...text.split(",").map(parseLockKind)];
  return flag("--kinds <kinds>", "also write locks of these kinds: configmaps, endpoints", parse);
}

function needsOf(purposes: Purpose[], { kinds = [], evict = false }: NeedFlags, named: Partial<Needs>): Needs {
  return { purposes, kinds, evicts: evict, locks: [], workloads: [], ...named };
}

interface RbacFlags extends NeedFlags {
  allNamespaces?: boolean;
  serviceAccount?: string;
  group?: string[];
}

function rbacCommand(): Command {
  const groups = (text: string, earlier: string[] = []) => [...earlier, parseGroup(text)];
  return new Command("rbac")
    .description("a role with the least rights for some purposes")
    .argument("[purpose...]", `${PURPOSES.join(", ")} (default read); then any locks or workloads to limit it to`)
    .option("-A, --all-namespaces", "a ClusterRole, which also sees Nodes")
    .addOption(kindsFlag())
    .option("--evict", "also evict Pods")
    .addOption(flag("--service-account <name>", "also bind the role to this account", parseName))
    .addOption(flag("--group <name>", "also bind the role to this group; repeatable", groups))
    .addHelpText("after", examples({ ...RBAC, ...ON_CALL }))
    .action((words: string[], flags: RbacFlags, command: Command) => {
      const namespace = namespaceOf(command);
      const account = flags.serviceAccount ? { name: flags.serviceAccount, namespace } : undefined;
      if (account && flags.allNamespaces && !namespace) throw new Failure("name the account's namespace with -n");
      const needs = parseNeeds(words, flags);
      const name = ["kubectl-leader", ...needs.purposes].join("-");
      printAll(
        rbacManifests({ needs, name, namespace, account, groups: flags.group, isClusterWide: flags.allNamespaces }),
      );
    });
}

function parseNeeds(words: string[], flags: NeedFlags): Needs {
  const asked = words.flatMap((word) => (word.includes("/") ? [] : word.split(",").map(oneOf(PURPOSES))));
  const purposes = PURPOSES.filter((purpose) => (asked.length > 0 ? asked.includes(purpose) : purpose === "read"));
  const names = words.filter((word) => word.includes("/")).map(parseLockOrWorkload);
  const locks = names.flatMap((it) => ("lock" in it ? { ...it.lock, kind: it.lock.kind ?? "lease" } : []));
  const workloads = names.flatMap((it) => ("workload" in it ? it.workload : []));
  const uses: [what: string, isGiven: unknown, by: Purpose[]][] = [
    ["a lock's name", locks.length, ["release", "migrate", "prune"]],
    ["a workload's name", workloads.length, ["gate", "watch"]],
    ["--kinds", flags.kinds, ["release", "migrate", "gate", "watch", "prune"]],
    ["--evict", flags.evict, ["release", "migrate", "gate"]],
  ];
  const [what, , by] = uses.find(([, isGiven, by]) => isGiven && !by.some((it) => purposes.includes(it))) ?? [];
  if (by) throw new Failure(`${what} goes only with the purpose ${either(by)}`);
  return needsOf(purposes, flags, { locks, workloads });
}

function parseGroup(text: string): string {
  if (/^\P{Cc}{1,512}$/u.test(text.trim())) return text.trim();
  throw new Failure("it must be the name of a group, such as oidc:sre");
}

interface JobFlags extends MoveFlags, NeedFlags, Pick<MigrationJob, "image" | "hooks"> {
  name?: string;
  timeout: number;
  selector?: string;
}

function jobCommand(): Command {
  const command = new Command("job")
    .description("a migration as a Job with its account, or as Helm or Argo CD hooks")
    .argument("[workload|lock...]", "the workloads; or SOURCE TARGET, or SOURCE=TARGET for each of several")
    .option("-l, --selector <selector>", "the workloads with these labels")
    .addOption(imageFlag())
    .addOption(flag("--hooks <tool>", `${HOOKS.join(" or ")}; the hooks suit both`, oneOf(HOOKS)))
    .addOption(kindsFlag())
    .addOption(
      flag("--name <name>", "of the Job and its account (default: leader- and what it migrates)", parseJobName),
    )
    .addOption(timeLimit("--timeout <duration>", "how long the Job may wait for the rollout; 4m as a hook", "10m"))
    .addHelpText("after", examples(JOB));
  for (const option of moveOptions()) command.addOption(option);

  return command.action((words: string[], flags: JobFlags) => {
    const { toNamespace, evict, allowUnguarded, selector } = flags;
    const isDefault = command.getOptionValueSource("timeout") === "default";
    const timeout = isDefault && flags.hooks ? HELM_HOOK_TIMEOUT_MS : flags.timeout;
    const namespace = namespaceOf(command);
    if (toNamespace && !namespace) throw new Failure("with --to-namespace, name the source's namespace with -n");
    const isByName = !namesWorkloads(command);
    const needs = isByName
      ? needsToMove(words, flags, namespace)
      : new Map([[namespace, needsOf(["gate"], flags, { workloads: parseWorkloads(command) })]]);
    const settings = present([
      selectorFlag(selector),
      toNamespace && `--to-namespace=${toNamespace}`,
      ...upgradeFlags(flags),
      evict && "--evict",
      allowUnguarded && "--allow-unguarded",
    ]);
    // A Job of its own waits for the rollout, however long that takes to begin.
    const lenient = present([(flags.hooks || isByName) && "--ignore-not-found"]);
    const args = ["migrate", ...words, ...settings, ...lenient, `--timeout=${Math.ceil(timeout / 1000)}s`];
    const { name = jobNameFor(selector ?? words.join(" ")) } = flags;
    printAll(jobManifests({ ...flags, name, namespace, args, needs, timeoutMs: timeout }));
  });
}

interface WatcherFlags extends NeedFlags {
  image: string;
  name: string;
  selector?: string;
  allNamespaces?: boolean;
  lapse?: number;
  logFormat?: "text" | "json";
}

function watcherCommand(): Command {
  return new Command("watcher")
    .description("`migrate --watch` as a Deployment with its account")
    .argument("[workload...]", "the workloads; by default each that holds a lock")
    .option("-l, --selector <selector>", "the workloads with these labels")
    .option("-A, --all-namespaces", "watch every namespace, with a ClusterRole")
    .addOption(imageFlag())
    .addOption(kindsFlag())
    .addOption(flag("--name <name>", "of the Deployment and its account", parseJobName, "kubectl-leader-watcher"))
    .addOption(lapseOption())
    .addOption(flag("--log-format <format>", "text or json", oneOf(["text", "json"])))
    .addHelpText("after", examples(WATCHER))
    .action((words: string[], flags: WatcherFlags, command: Command) => {
      const { allNamespaces, lapse } = flags;
      const namespace = namespaceOf(command);
      if (allNamespaces && !namespace) throw new Failure("name the watcher's own namespace with -n");
      const needs = needsOf(["watch"], flags, { workloads: parseWorkloads(command) });
      const settings = present([
        selectorFlag(flags.selector),
        allNamespaces && "--all-namespaces",
        lapse !== undefined && lapseFlag(lapse),
        flags.logFormat === "json" && "--output=json",
      ]);
      const args = [...words, ...settings];
      printAll(watcherManifests({ ...flags, namespace, isClusterWide: allNamespaces, needs, args }));
    });
}

function imageFlag(): Option {
  return flag("--image <image>", "an image built from the Containerfile", parseImage).makeOptionMandatory();
}

/** Helm would run anything in braces as a template. */
function selectorFlag(selector: string | undefined): string | undefined {
  if (selector?.includes("{{")) throw new Failure("a selector has no braces");
  return selector && `--selector=${selector}`;
}

/** A source without a kind can be of any, unless its target is a Lease by default. */
function needsToMove(words: string[], flags: JobFlags, namespace: string | undefined): MigrationJob["needs"] {
  const moves = parseMoves(words, flags.toStyle);
  const sources = moves.flatMap(({ source: { kind, name }, target }) =>
    (kind ? [kind] : target.kind ? OBJECT_KINDS : (["lease"] as const)).map((each) => ({ kind: each, name })),
  );
  const targets = moves.map(({ target: { kind = "lease", name } }) => ({ kind, name }));
  const { toNamespace = namespace } = flags;
  const needs = (locks: Needs["locks"]) => needsOf(["migrate"], flags, { locks });
  return toNamespace === namespace
    ? new Map([[namespace, needs([...sources, ...targets])]])
    : new Map([
        [namespace, needs(sources)],
        [toNamespace, needs(targets)],
      ]);
}

/** Two charts in one namespace must not get the same. A name that is cut short, or is of several, ends in a hash. */
function jobNameFor(subject: string): string {
  const [, only] = /^[^\s/]+\/([a-z0-9-]+)$/.exec(subject) ?? [];
  const words = (subject.split(/[\s,]/)[0]?.split(/[/=]/).at(-1) ?? "").toLowerCase().match(/[a-z0-9]+/g) ?? [];
  const name = ["leader", ...words].join("-");
  if (only && name.length <= MAX_JOB_NAME_LENGTH) return `leader-${only}`;
  const hash = createHash("sha256").update(subject).digest("hex").slice(0, 6);
  return `${name.slice(0, MAX_JOB_NAME_LENGTH - hash.length - 1).replace(/-$/, "")}-${hash}`;
}

function parseJobName(text: string): string {
  if (text.length > MAX_JOB_NAME_LENGTH) throw new Failure(`it is longer than ${MAX_JOB_NAME_LENGTH} characters`);
  return parseName(text);
}

/** Helm would run anything in braces as a template. */
function parseImage(text: string): string {
  if (/^[\w.:/@[\]-]{1,512}$/.test(text)) return text;
  throw new Failure("an image is named like example.com/kubectl-leader:v1");
}
