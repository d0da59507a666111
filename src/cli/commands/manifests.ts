import { Argument, Command } from "commander";
import { MINUTE_MS } from "../../lock/time.ts";
import { Failure } from "../../plan/outcome.ts";
import { present } from "../../plan/words.ts";
import { HOOKS, jobManifests, type MigrationJob } from "../../render/manifests/job.ts";
import { gatePolicyManifests, policyManifests } from "../../render/manifests/policy.ts";
import { PURPOSES, type Purpose, rbacManifests } from "../../render/manifests/rbac.ts";
import { print } from "../../render/streams.ts";
import { asYaml } from "../../render/text.ts";
import { upgradeFlags } from "../../render/words/again.ts";
import { flag, timeLimit } from "../flags.ts";
import { examples } from "../help.ts";
import { oneOf, parseName, parseNamespace } from "../values.ts";
import { type MoveFlags, moveOptions, parseMoves } from "./migrate.ts";
import { namesWorkloads, parseWorkloads } from "./migrate-workloads.ts";

/** A Job's name is a label of its Pods, and ours may gain `-reserve`. */
const MAX_JOB_NAME_LENGTH = 55;

/** Helm gives a hook 5 minutes, and the Job must say how things stand before that. */
const HELM_HOOK_TIMEOUT_MS = 4 * MINUTE_MS;

const POLICY = { "Install the admission policy": "manifests policy | kubectl apply -f -" };
const GATES = {
  "Let two teams upgrade their own workloads": "manifests policy --gates-in shop,billing | kubectl apply -f -",
};
const RBAC = { "Let a CI account migrate in one namespace": "manifests rbac migrate -n shop --service-account ci" };
const JOB = { "Helm hooks for every upgrade": "manifests job deploy/op --image IMAGE --hooks helm" };

export function manifestsCommand(): Command {
  return new Command("manifests")
    .description("print the admission policy, a role or a Job as YAML")
    .addCommand(policyCommand())
    .addCommand(rbacCommand())
    .addCommand(jobCommand())
    .addHelpText("after", examples({ ...POLICY, ...RBAC, ...JOB }));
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
    .addHelpText("after", examples({ ...POLICY, ...GATES }))
    .action(({ gatesIn = [] }: { gatesIn?: string[] }) =>
      printAll([...policyManifests(), ...gatePolicyManifests(gatesIn)]),
    );
}

function parseNamespaces(text: string, earlier: string[] = []): string[] {
  return [...new Set([...earlier, ...text.split(",").map((name) => parseNamespace(name.trim()))])];
}

function rbacCommand(): Command {
  return new Command("rbac")
    .description("a role with the least rights for one purpose")
    .addArgument(new Argument("[purpose]", PURPOSES.join(", ")).choices(PURPOSES).default("read"))
    .option("-A, --all-namespaces", "a ClusterRole, which also sees Nodes")
    .addOption(flag("--service-account <name>", "also bind the role to this account", parseName))
    .addHelpText("after", examples(RBAC))
    .action((purpose: Purpose, flags: { allNamespaces?: boolean; serviceAccount?: string }, command: Command) => {
      const namespace = namespaceOf(command);
      const account = flags.serviceAccount ? { name: flags.serviceAccount, namespace } : undefined;
      if (account && flags.allNamespaces && !namespace) throw new Failure("name the account's namespace with -n");
      const name = `kubectl-leader-${purpose}`;
      printAll(rbacManifests({ purpose, name, namespace, account, isClusterWide: flags.allNamespaces }));
    });
}

interface JobFlags extends MoveFlags, Pick<MigrationJob, "name" | "image" | "hooks"> {
  timeout: number;
  selector?: string;
}

function jobCommand(): Command {
  const command = new Command("job")
    .description("a migration as a Job with its account, or as Helm or Argo CD hooks")
    .argument("[workload|lock...]", "the workloads; or SOURCE TARGET, or SOURCE=TARGET for each of several")
    .option("-l, --selector <selector>", "the workloads with these labels")
    .addOption(flag("--image <image>", "an image built from the Containerfile", parseImage).makeOptionMandatory())
    .addOption(flag("--hooks <tool>", `${HOOKS.join(" or ")}: one Job reserves, and one hands over`, oneOf(HOOKS)))
    .addOption(flag("--name <name>", "of the Job and its account", parseJobName, "leader-migration"))
    .addOption(timeLimit("--timeout <duration>", "how long the Job may wait for the rollout; 4m as a Helm hook", "10m"))
    .addHelpText("after", examples(JOB));
  for (const option of moveOptions()) command.addOption(option);

  return command.action((words: string[], flags: JobFlags) => {
    const { toNamespace, toStyle, evict, selector } = flags;
    const isDefault = command.getOptionValueSource("timeout") === "default";
    const timeout = isDefault && flags.hooks === "helm" ? HELM_HOOK_TIMEOUT_MS : flags.timeout;
    const namespace = namespaceOf(command);
    if (toNamespace && !namespace) throw new Failure("with --to-namespace, name the source's namespace with -n");
    const purpose = namesWorkloads(command) ? "gate" : "migrate";
    if (purpose === "gate") parseWorkloads(command);
    else parseMoves(words, toStyle);
    if (selector?.includes("{{")) throw new Failure("a selector has no braces");
    const settings = present([
      selector && `--selector=${selector}`,
      toNamespace && `--to-namespace=${toNamespace}`,
      ...upgradeFlags(flags),
      evict && "--evict",
    ]);
    // A Job of its own waits for the rollout, however long that takes to begin.
    const lenient = present([(flags.hooks || purpose === "migrate") && "--ignore-not-found"]);
    const args = ["migrate", ...words, ...settings, ...lenient, `--timeout=${Math.ceil(timeout / 1000)}s`];
    printAll(jobManifests({ ...flags, namespace, toNamespace, args, purpose }));
  });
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
