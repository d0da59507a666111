import { type Effect, isWrite } from "../../plan/effects.ts";
import { locksOf } from "../../plan/facts.ts";
import {
  beginMigration,
  halted,
  historiesOf,
  type Migration,
  type MigrationEnd,
  optionsOf,
  stepMigration,
} from "../../plan/migrate/migration.ts";
import { isCommitted, isUnderWay, type Move, swapMove } from "../../plan/migrate/move.ts";
import { outline } from "../../plan/migrate/outline.ts";
import { preflight } from "../../plan/migrate/preflight.ts";
import { unattendedWarning, unsealWarning } from "../../plan/migrate/warnings.ts";
import type { MigrateOptions } from "../../plan/options.ts";
import type { PlannedStep, Warning } from "../../plan/progress.ts";
import { type EarlyEnd, handoverReports, type MigrationResult, moveReport } from "../../plan/results.ts";
import { Driver, type Machine } from "../driver.ts";
import type { EnvWithReporter, UpgradeCommand } from "../env.ts";
import { check } from "./checks.ts";
import { type References, resolveLocks } from "./locks.ts";
import { prepareMoves } from "./moves.ts";

type MigrationMachine = Machine<Migration, MigrationEnd | EarlyEnd>;

export async function migrate(
  env: EnvWithReporter,
  references: References[],
  options: MigrateOptions,
  command?: UpgradeCommand,
): Promise<MigrationResult> {
  const driver = new Driver(env, options.timeoutMs, options.timeoutMs, command);
  try {
    const { pairs, skipped } = await resolveLocks(env, references, options.ignoreNotFound);
    const all = await prepareMoves(env, driver, pairs, options);
    const moves = all.filter((move) => !options.abort || isUnderWay(locksOf(move, driver.facts)));
    if (moves.length === 0 && all.length > 0) skipped.push({ why: "nothing-to-abort" });

    const first = await clear(env, driver, moves, options);
    const { state, end } = "how" in first ? { state: undefined, end: first } : await carryOut(env, driver, first);
    const { facts, written } = driver;
    return {
      end,
      named: (state?.moves ?? moves).map((move) => moveReport(move, facts)),
      attempt: state?.attempt,
      handovers: state ? handoverReports(state, facts) : [],
      stoppedUpgrade: state?.stoppedUpgrade,
      upgrade: facts.upgrade,
      skipped,
      written,
    };
  } finally {
    driver.close();
  }
}

/** The migration's first state, or everything that stands in its way. */
async function clear(
  env: EnvWithReporter,
  driver: Driver,
  named: Move[],
  asked: MigrateOptions,
): Promise<Migration | MigrationResult["end"]> {
  const committed = named.find((move) => asked.abort && isCommitted(locksOf(move, driver.facts)));
  if (committed) return { how: "refused", refusals: [{ why: "too-late-to-abort", lock: committed.target }] };

  const moves = asked.abort ? named.map(swapMove) : named;
  const options = optionsOf({ attempt: asked.abort ? "abort" : "forward", asked });
  const checks = await check(env.cluster, moves, options, driver.facts);
  const { end } = await driver.drive({ first: undefined, step: (_, facts) => preflight(moves, options, facts) });
  if ("how" in end) return end;
  warn(env, ...checks.warnings, unsealWarning(named, asked, driver.facts));

  const refusals = [...checks.refusals, ...end.refusals];
  if (refusals.length > 0) return { how: "refused", refusals };
  const liveTargets = named.filter((_, index) => end.liveTargets.some((move) => move === moves[index]));
  return beginMigration(named, asked, liveTargets, driver.facts);
}

async function carryOut(
  env: EnvWithReporter,
  driver: Driver,
  first: Migration,
): Promise<{ state?: Migration; end: MigrationResult["end"] }> {
  const { dryRun, reserveOnly } = first.asked;
  const plan = outline(first, driver.facts);
  if (dryRun === "server") await driver.rehearse(stepMigration(first, driver.facts).effects);
  if (dryRun !== "none") return { end: { how: "dry-run", plan } };

  const gate = reserveOnly || !env.reporter.confirm ? undefined : consent(driver, plan);
  const machine: MigrationMachine = { first, step: stepMigration, gate };
  const { state, end } = await driver.drive(machine);
  if (end.how === "cancelled") return { end };
  const { facts } = driver;
  warn(env, unattendedWarning(historiesOf(state, facts), facts.policyInForce));
  return { state, end: end.how === "halted" ? halted(state, end.halt, facts) : end };
}

/** Asks once, before the first change: later the terminal may be the upgrade command's, and every second counts. */
function consent(driver: Driver, plan: PlannedStep[]): MigrationMachine["gate"] {
  const isChange = (effect: Effect) => isWrite(effect) || effect.kind === "evict" || effect.kind === "start-upgrade";
  let isAsked = false;
  return async (effects) => {
    if (isAsked || !effects.some(isChange)) return "go";
    isAsked = true;
    return (await driver.confirm(plan)) ? "again" : { end: { how: "cancelled" } };
  };
}

function warn({ reporter }: EnvWithReporter, ...warnings: (Warning | undefined)[]): void {
  for (const warning of warnings) if (warning) reporter.report({ kind: "warning", warning });
}
