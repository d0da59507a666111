import { Command, Option } from "commander";
import { flag } from "../command/flags.ts";
import { examples } from "../command/help.ts";
import { oneOf, parseLock, parseNamespace, parseWorkload } from "../command/values.ts";
import { type HandoverFlags, handoverOptions, handoverSettings, perform, writingOptions } from "../command/writing.ts";
import {
  gateRequest,
  isWatch,
  lapseOption,
  namesWorkloads,
  runGateCommand,
  runWatch,
  watchOptions,
} from "../gate/exports.ts";
import { STYLE_NAMES, STYLES, type Style } from "../lock/style.ts";
import { Failure, type Outcome } from "../output/words/outcome.ts";
import type { EnvWithProgress, UpgradeCommand } from "../runtime/env.ts";
import { recordOutcome } from "../runtime/events.ts";
import { REDACTED } from "../runtime/steps/again.ts";
import type { ShownCommand } from "../runtime/steps/options.ts";
import { migrationOutcome } from "./ending.ts";
import { handDownCluster } from "./hand-down.ts";
import type { References } from "./locks.ts";
import { migrate } from "./run.ts";
import type { MigrateOptions } from "./steps/options.ts";
import { WrappedCommand } from "./wrapped-command.ts";

const USAGES = [
  "WORKLOAD... [options] [-- COMMAND...]",
  "-l SELECTOR [options] [-- COMMAND...]",
  "--watch [WORKLOAD...] [options]",
  "SOURCE TARGET [options] [-- COMMAND...]",
  "SOURCE=TARGET... [options] [-- COMMAND...]",
  "WORKLOAD --undo [options] [-- COMMAND...]",
];
const MAX_MOVES = 16;
export const TARGET_STYLES = STYLE_NAMES.filter((style) => STYLES[style].format.write);

export interface MoveFlags
  extends Partial<Pick<MigrateOptions, "evict" | "workload" | "toWorkload" | "toStyle" | "allowUnguarded">> {
  toNamespace?: string;
}

type Switch = "reserveOnly" | "now" | "abort" | "unseal" | "ignoreNotFound";
type Flags = HandoverFlags & { undo?: boolean; sameLocks?: boolean; lapse?: number } & MoveFlags &
  Partial<Pick<MigrateOptions, Switch>>;

/** `upgradeArgv` is what came after `--`. */
export function migrateCommand(upgradeArgv: string[] | undefined): Command {
  const command = new Command("migrate")
    .summary("upgrade a workload without two leaders")
    .description(
      "Upgrade a workload without two leaders, whether or not its locks change. COMMAND is the upgrade.\n\n" +
        "With a WORKLOAD, a temporary admission rule, the gate, keeps the new Pods from leading until the old ones have stopped.\n\n" +
        "With two locks, TARGET is kept closed (reserved) until the leader under SOURCE has stopped. " +
        "SOURCE then stays closed (sealed), so that no old Pod can lead again.",
    )
    .usage(USAGES.join("\n       kubectl leader migrate "))
    .argument("[workload|lock...]", "the workloads; or the old version's lock, then the new version's")
    .addHelpText(
      "after",
      examples({
        "Any upgrade, and any rollback": "migrate deploy/op -n shop -- helm upgrade op ./chart -n shop",
        "Every workload of a release": "migrate -l app.kubernetes.io/instance=op -- helm upgrade op ./chart",
        "Every rollout and eviction of a namespace, unattended": "migrate --watch -n shop",
        "Move a lock by name, and seal the old one": "migrate cm/op-lock lease/op -- helm upgrade op ./chart",
        "Roll that back": "migrate deploy/op --undo -- helm rollback op",
        "Reserve before an upgrade; run it again without the flag afterwards": "migrate old new --reserve-only",
        "Move two locks in one rollout": "migrate attacher=attacher-v2 resizer=resizer-v2",
      }),
    );
  for (const [title, options] of Object.entries(optionGroups()))
    for (const option of options) command.addOption(option.helpGroup(title));

  return command.action(() => {
    if (isWatch(command, upgradeArgv)) return runWatch(command);
    const request = migrateRequest(command, upgradeArgv);
    return perform(command, {
      kind: "MigrationResult",
      sharesTerminal: upgradeArgv !== undefined,
      async run(env, namespace) {
        const handDown = upgradeArgv && handDownCluster(command.optsWithGlobals());
        const upgrade =
          handDown && new WrappedCommand(upgradeArgv, handDown, env.interrupt, !command.opts<Flags>().output);
        return request(env, namespace, upgrade).finally(() => upgrade?.close());
      },
    });
  });
}

/** The usual form comes first. */
function optionGroups(): Record<string, Option[]> {
  const [shared, byName] = [moveOptions().filter(isShared), moveOptions().filter((it) => !isShared(it))];
  return {
    "Options:": [
      new Option("-l, --selector <selector>", "the workloads with these labels").conflicts("undo"),
      new Option("--abort", "remove a gate, or undo an unfinished migration"),
      new Option("-y, --yes", "do not ask on a terminal"),
      ...writingOptions("10m"),
    ],
    "For an unusual upgrade:": [
      new Option("--reserve-only", "only set the gate or reserve the target; run it again after the upgrade").conflicts(
        ["now", "abort", "unseal"],
      ),
      new Option("--ignore-not-found", "succeed if there is no such workload or source, as on a first install"),
      new Option("--same-locks", "you know that no lock changes: set no gate, and only shorten the failover").conflicts(
        ["undo", "reserveOnly", "abort"],
      ),
      lapseOption(),
      ...shared,
      ...handoverOptions(),
      new Option("--assume-stopped", "UNSAFE: do not wait for proof that the old leader has stopped"),
    ],
    "To watch:": watchOptions(),
    "With locks by name:": [
      new Option("--now", "hand over without waiting for a rollout").conflicts("abort"),
      new Option("--undo", "roll back every lock that WORKLOAD's last migration moved").conflicts([
        "abort",
        "unseal",
        "toNamespace",
        "toStyle",
      ]),
      new Option("--unseal", "open the source again, once no Pod that would use it is left"),
      ...byName,
    ],
  };
}

function isShared(option: Option): boolean {
  return ["to-workload", "evict"].includes(option.name());
}

type Request = (env: EnvWithProgress, namespace: string, upgrade?: UpgradeCommand) => Promise<Outcome>;

/** Checks a parsed command line, and gives the run that it asks for. Without `id` that has a random one. */
export function migrateRequest(command: Command, upgradeArgv: string[] | undefined, id?: { runId: string }): Request {
  const flags = command.opts<Flags>();
  if (upgradeArgv && !upgradeArgv[0]) throw new Failure("name the upgrade command after --");
  if (upgradeArgv?.some((word) => word.includes(REDACTED))) {
    throw new Failure(`put the real arguments in place of ${REDACTED} in the upgrade command`);
  }
  const [program, ...args] = upgradeArgv ?? [];
  const wrapped = program ? { program, hasArguments: args.length > 0 } : undefined;
  if (!flags.undo && namesWorkloads(command)) {
    const asked = gateRequest(command, wrapped);
    return (env, namespace, upgrade) => runGateCommand(env, { ...asked(namespace), ...id }, upgrade);
  }
  const misplaced = flags.sameLocks ? "--same-locks" : flags.lapse && "--lapse";
  if (misplaced) throw new Failure(`${misplaced} takes a workload, such as deployment/op`);
  const undone = flags.undo ? parseUndone(command.args) : undefined;
  const moves = undone ? [] : parseMoves(command.args, flags.toStyle);
  return (env, namespace, upgrade) => {
    const references = moves.map(({ source, target }) => ({
      source: { ...source, namespace },
      target: { ...target, namespace: flags.toNamespace ?? namespace, style: flags.toStyle },
    }));
    const asked = { ...migrateSettings(command, wrapped), ...id, undo: undone && { ...undone, namespace } };
    return runMigration(env, references, asked, upgrade);
  };
}

function parseUndone([word, ...rest]: string[]) {
  if (word === undefined || rest.length > 0) throw new Failure("--undo takes one workload, such as deployment/op");
  return parseWorkload(word);
}

async function runMigration(
  env: EnvWithProgress,
  references: References[],
  asked: MigrateOptions,
  upgrade?: UpgradeCommand,
): Promise<Outcome> {
  const result = await migrate(env, references, asked, upgrade);
  const outcome = migrationOutcome(result, asked);
  await recordOutcome(env.cluster, result.written, outcome);
  return outcome;
}

/** The flags that a Job passes on. */
export function moveOptions(): Option[] {
  return [
    flag("--to-namespace <name>", "the target's namespace, if it is not the source's", parseNamespace),
    flag(
      "--to-style <style>",
      `the style of a new target, if not the source's: ${TARGET_STYLES.join(", ")}`,
      oneOf(TARGET_STYLES),
    ),
    flag("--workload <kind/name>", "the workload to follow, if not the holder's", parseWorkload),
    flag("--to-workload <kind/name>", "the workload that replaces it in the upgrade", parseWorkload),
    new Option("--evict", "evict the old leader's Pod; needed for a for-life lock, which a Pod holds until it ends"),
    new Option(
      "--allow-unguarded",
      "UNSAFE: without the admission policy, exit although some libraries would take a closed Lease",
    ),
  ];
}

export function parseMoves(words: string[], toStyle?: Style) {
  const pairs = words.some((word) => word.includes("=")) ? words.map((word) => word.split("=")) : [words];
  if (pairs.length > MAX_MOVES) throw new Failure(`one migration moves at most ${MAX_MOVES} locks`);
  return pairs.map(([source, target, ...rest]) => {
    if (source !== undefined && target !== undefined && rest.length === 0) {
      return { source: parseLock(source), target: parseTarget(target, toStyle) };
    }
    throw new Failure(
      "name a workload such as deployment/op, one source and its target as SOURCE TARGET, or several as SOURCE=TARGET SOURCE=TARGET",
    );
  });
}

function parseTarget(text: string, style: Style | undefined) {
  const target = parseLock(text);
  if (!style || STYLES[style].on.includes(target.kind ?? "lease")) return target;
  throw new Failure(`--to-style ${style} needs a target like ${STYLES[style].on[0]}/${target.name}`);
}

function migrateSettings(command: Command, wrapped: ShownCommand | undefined): MigrateOptions {
  const flags = command.opts<Flags>();
  const { reserveOnly = false, now = false, abort = false, unseal = false, ignoreNotFound = false } = flags;
  const { workload, toWorkload, toStyle, allowUnguarded } = flags;
  const switches = { reserveOnly, now, abort, unseal, ignoreNotFound, allowUnguarded };
  return { ...handoverSettings(command), ...switches, workload, toWorkload, toStyle, command: wrapped };
}
