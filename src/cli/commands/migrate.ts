import { Command, Option } from "commander";
import { STYLE_NAMES, STYLES, type Style } from "../../lock/style.ts";
import type { MigrateOptions } from "../../plan/options.ts";
import { Failure, type Outcome } from "../../plan/outcome.ts";
import type { MigrateAsked } from "../../render/words/again.ts";
import { migrationOutcome } from "../../render/words/migration.ts";
import { reporterFor } from "../../render/words/progress.ts";
import { REDACTED } from "../../render/words/secrets.ts";
import type { EnvWithProgress, UpgradeCommand } from "../../run/env.ts";
import { recordOutcome } from "../../run/events.ts";
import type { References } from "../../run/migrate/locks.ts";
import { migrate } from "../../run/migrate/migrate.ts";
import { flag } from "../flags.ts";
import { examples } from "../help.ts";
import { WrappedCommand } from "../upgrade.ts";
import { oneOf, parseLock, parseNamespace, parseWorkload } from "../values.ts";
import { type HandoverFlags, handoverOptions, handoverSettings, perform, writingOptions } from "../writing.ts";

const MAX_MOVES = 16;
export const TARGET_STYLES = STYLE_NAMES.filter((style) => STYLES[style].format.write);

export interface MoveFlags extends Partial<Pick<MigrateOptions, "evict" | "workload" | "toWorkload" | "toStyle">> {
  toNamespace?: string;
}

type Switch = "reserveOnly" | "now" | "abort" | "unseal" | "ignoreNotFound";
type Flags = HandoverFlags & { undo?: boolean } & MoveFlags & Partial<Pick<MigrateOptions, Switch>>;

/** `upgradeArgv` is what came after `--`. */
export function migrateCommand(upgradeArgv: string[] | undefined): Command {
  const command = new Command("migrate")
    .description("move a lock to a new name, kind or namespace during an upgrade")
    .usage(
      "SOURCE TARGET [options] [-- COMMAND...]\n       kubectl leader migrate SOURCE=TARGET... [options] [-- COMMAND...]\n       kubectl leader migrate WORKLOAD --undo [options] [-- COMMAND...]",
    )
    .argument("[locks...]", "the old version's lock and the new version's; COMMAND is the upgrade to run")
    .addOption(new Option("--reserve-only", "stop once the target is reserved").conflicts(["now", "abort", "unseal"]))
    .addOption(new Option("--now", "hand over without waiting for a rollout").conflicts("abort"))
    .option("--abort", "undo an unfinished migration")
    .addOption(
      new Option("--undo", "roll back every lock that WORKLOAD's last migration moved").conflicts([
        "abort",
        "unseal",
        "toNamespace",
        "toStyle",
      ]),
    )
    .option("--assume-stopped", "take your word that the old leader has stopped; the only unsafe flag")
    .option("--unseal", "lift the seal once no Pod that would use the source remains")
    .option("--ignore-not-found", "succeed if there is no source, as on a first install")
    .option("-y, --yes", "do not ask on a terminal")
    .addHelpText(
      "after",
      examples({
        "Move a lock in a Helm upgrade": "migrate cm/op-lock lease/op -- helm upgrade op ./chart",
        "Roll that back": "migrate deploy/op --undo -- helm rollback op",
        "Reserve before an upgrade; run it again without the flag afterwards": "migrate old new --reserve-only",
        "Move two locks in one rollout": "migrate attacher=attacher-v2 resizer=resizer-v2",
      }),
    );
  for (const option of [...moveOptions(), ...handoverOptions(), ...writingOptions("10m")]) command.addOption(option);

  return command.action(() => {
    const request = migrateRequest(command, upgradeArgv);
    return perform(command, {
      kind: "MigrationResult",
      sharesTerminal: upgradeArgv !== undefined,
      async run(env, namespace) {
        const { references, asked } = request(namespace);
        const upgrade = upgradeArgv && new WrappedCommand(upgradeArgv, env.interrupt, !asked.output);
        return runMigration(env, references, asked, upgrade).finally(() => upgrade?.ended);
      },
    });
  });
}

/** Checks a parsed command line, and gives what it asks for in a namespace. */
export function migrateRequest(command: Command, upgradeArgv: string[] | undefined) {
  const flags = command.opts<Flags>();
  const undone = flags.undo ? parseUndone(command.args) : undefined;
  const moves = undone ? [] : parseMoves(command.args, flags.toStyle);
  if (upgradeArgv && !upgradeArgv[0]) throw new Failure("name the upgrade command after --");
  if (upgradeArgv?.some((word) => word.includes(REDACTED))) {
    throw new Failure(`put the real value in place of ${REDACTED} in the upgrade command`);
  }
  return (namespace: string): { references: References[]; asked: MigrateAsked } => ({
    references: moves.map(({ source, target }) => ({
      source: { ...source, namespace },
      target: { ...target, namespace: flags.toNamespace ?? namespace, style: flags.toStyle },
    })),
    asked: { ...migrateSettings(command, upgradeArgv), undo: undone && { ...undone, namespace } },
  });
}

function parseUndone([word, ...rest]: string[]) {
  if (word === undefined || rest.length > 0) throw new Failure("--undo takes one workload, such as deployment/op");
  return parseWorkload(word);
}

export async function runMigration(
  env: EnvWithProgress,
  references: References[],
  asked: MigrateAsked,
  upgrade?: UpgradeCommand,
): Promise<Outcome> {
  const result = await migrate({ ...env, reporter: reporterFor(env.progress, asked) }, references, asked, upgrade);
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
    new Option("--evict", "evict the old leader's Pod; a live for-life leader needs this"),
  ];
}

export function parseMoves(words: string[], toStyle?: Style) {
  const pairs = words.some((word) => word.includes("=")) ? words.map((word) => word.split("=")) : [words];
  if (pairs.length > MAX_MOVES) throw new Failure(`one migration moves at most ${MAX_MOVES} locks`);
  return pairs.map(([source, target, ...rest]) => {
    if (source !== undefined && target !== undefined && rest.length === 0) {
      return { source: parseLock(source), target: parseTarget(target, toStyle) };
    }
    throw new Failure("name one source and its target as SOURCE TARGET, or several as SOURCE=TARGET SOURCE=TARGET");
  });
}

function parseTarget(text: string, style: Style | undefined) {
  const target = parseLock(text);
  if (!style || STYLES[style].on.includes(target.kind ?? "lease")) return target;
  throw new Failure(`--to-style ${style} needs a target like ${STYLES[style].on[0]}/${target.name}`);
}

function migrateSettings(command: Command, upgradeArgv: string[] | undefined): MigrateAsked {
  const flags = command.opts<Flags>();
  const { reserveOnly = false, now = false, abort = false, unseal = false, ignoreNotFound = false } = flags;
  const { workload, toWorkload, toStyle } = flags;
  const switches = { reserveOnly, now, abort, unseal, ignoreNotFound };
  return { ...handoverSettings(command), ...switches, workload, toWorkload, toStyle, command: upgradeArgv };
}
