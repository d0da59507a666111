import type { LockId } from "../lock/lock.ts";
import { Driver, type Machine } from "../runtime/driver.ts";
import type { EnvWithReporter, UpgradeCommand } from "../runtime/env.ts";
import { rehearseAll } from "../runtime/rehearse.ts";
import { type Effect, isWrite } from "../runtime/steps/effects.ts";
import { type Facts, locksOf } from "../runtime/steps/facts.ts";
import { type MigrateOptions, withTimeForStandby } from "../runtime/steps/options.ts";
import type { PlannedStep, Warning } from "../runtime/steps/progress.ts";
import { keptByFinalizer } from "../runtime/steps/refusals.ts";
import { openTrials } from "../runtime/steps/rehearsal.ts";
import {
  type EarlyEnd,
  handoverReports,
  type MigrationResult,
  moveReport,
  type Refused,
} from "../runtime/steps/results.ts";
import { watchChanges } from "./changes.ts";
import { check, rehearseMigration } from "./checks.ts";
import { findUndo, type References, resolveLocks } from "./locks.ts";
import { prepareMoves } from "./moves.ts";
import { findPolicy, installPolicy, type PolicyState } from "./policy.ts";
import { optionsOf } from "./steps/attempt.ts";
import {
  beginMigration,
  halted,
  historiesOf,
  type Migration,
  type MigrationEnd,
  stepMigration,
} from "./steps/migration.ts";
import { isClosed, isCommitted, isUnderWay, type Move, swapMove } from "./steps/move.ts";
import { outline } from "./steps/outline.ts";
import { preflight } from "./steps/preflight.ts";
import { unattendedWarning, unsealWarning } from "./steps/warnings.ts";
import { watchForThirdLock } from "./third-lock.ts";

type MigrationMachine = Machine<Migration, MigrationEnd | EarlyEnd | Refused>;

export async function migrate(
  env: EnvWithReporter,
  references: References[],
  options: MigrateOptions,
  command?: UpgradeCommand,
): Promise<MigrationResult> {
  const driver = new Driver(env, options.timeoutMs, options.timeoutMs, command);
  try {
    const { undo, ignoreNotFound } = options;
    const named = undo ? await findUndo(env, undo, ignoreNotFound) : references;
    const { pairs, skipped } = await resolveLocks(env, named, ignoreNotFound);
    if (named.length === 0) skipped.push({ why: "nothing-to-undo" });
    const all = await prepareMoves(env, driver, pairs, options);
    const moves = all.filter((move) => !options.abort || isUnderWay(locksOf(move, driver.facts)));
    if (moves.length === 0 && all.length > 0) skipped.push({ why: "nothing-to-abort" });

    const locks = historiesOf({ handovers: moves }, driver.facts);
    const policy = await findPolicy(
      env.cluster,
      locks.map(({ lock }) => lock),
    );
    driver.policyInForce = policy === "unknown" ? undefined : policy !== "missing";
    const asked = withTimeForStandby(options, Math.max(0, ...locks.map(({ durationS = 0 }) => durationS)));

    const first = await clear(env, driver, moves, asked);
    const blind = moves.find(({ rollout }) => !rollout);
    if (command && blind && "asked" in first && !options.now && !options.abort && !options.reserveOnly) {
      warn(env, { about: "no-workload", lock: blind.source });
      driver.changes = await watchChanges(env.cluster, driver.observer.pods, blind.source.namespace);
      driver.observer.concerns = () => true;
    }
    const { state, end } =
      "how" in first ? { state: undefined, end: first } : await carryOut(env, driver, first, policy);
    const { facts, written } = driver;
    return {
      end,
      named: (state?.moves ?? moves).map((move) => moveReport(move, facts)),
      attempt: state?.attempt,
      handovers: state ? handoverReports(state, facts) : [],
      stoppedUpgrade: state?.stoppedUpgrade,
      successorWaitMs: asked.successorWaitMs,
      upgrade: facts.upgrade,
      thirdLock: facts.thirdLock,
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
  const first = beginMigration(named, asked, liveTargets, driver.facts);
  const objections = asked.dryRun === "client" ? [] : await rehearseMigration(env.cluster, first, driver.facts);
  return objections.length > 0 ? { how: "refused", refusals: objections } : first;
}

async function carryOut(
  env: EnvWithReporter,
  driver: Driver,
  first: Migration,
  policy: PolicyState,
): Promise<{ state?: Migration; end: MigrationResult["end"] }> {
  const { dryRun, reserveOnly } = first.asked;
  // Lifting a seal leaves no fence to guard.
  const installs = policy === "installable" && first.handovers.some((it) => it.opensTarget || !first.asked.unseal);
  const plan = [...(installs ? [{ do: "install-policy" } as const] : []), ...outline(first, driver.facts)];
  if (dryRun === "server") await driver.rehearse(stepMigration(first, driver.facts).effects);
  if (dryRun !== "none") return { end: { how: "dry-run", plan } };

  const mustAsk = !reserveOnly && env.reporter.confirm !== undefined;
  if (installs) {
    if (mustAsk && !(await driver.confirm(plan))) return { end: { how: "cancelled" } };
    await installPolicy(
      env,
      historiesOf(first, driver.facts).map(({ lock }) => lock),
    );
    env.reporter.report({ kind: "policy-installed" });
  }
  const asking = mustAsk && !installs ? consent(driver, plan) : undefined;
  const rehearsing = rehearseCreated(env, first, driver.facts);
  const review: MigrationMachine["review"] = async (effects, facts) =>
    (await rehearsing(facts)) ?? (await asking?.(effects, facts)) ?? "go";
  const machine: MigrationMachine = { first, step: stepMigration, review };
  if (first.attempt === "forward" && !reserveOnly) void watchForThirdLock(env, driver, first.moves);
  const { state, end } = await driver.drive(machine);
  if (end.how === "cancelled" || end.how === "refused") return { end };
  const { facts } = driver;
  warn(env, unattendedWarning(historiesOf(state, facts), facts.policyInForce));
  return { state, end: end.how === "halted" ? halted(state, end.halt, facts) : end };
}

/** The opening of a target that we create can be rehearsed only once it is reserved. Nobody is deposed by then. */
function rehearseCreated({ cluster }: EnvWithReporter, { handovers }: Migration, atStart: Facts) {
  const isThere = (lock: LockId, facts: Facts) => facts.history(lock).lock.parts.every(({ object }) => object);
  let created = handovers.filter(
    (it) => it.opensTarget && !isThere(it.target, atStart) && !isClosed(atStart.history(it.source)),
  );
  return async (facts: Facts): Promise<{ end: Refused } | "again" | undefined> => {
    if (created.length === 0 || !created.every(({ target }) => isThere(target, facts))) return undefined;
    const targets = created.map(({ target }) => facts.history(target));
    const objections = await rehearseAll(
      cluster,
      targets.flatMap((target) => openTrials(target, facts.serverNowMs)),
    );
    const refusals = [...objections, ...targets.flatMap((target) => keptByFinalizer(target) ?? [])];
    created = [];
    return refusals.length > 0 ? { end: { how: "refused", refusals } } : "again";
  };
}

/** Asks once, before the first change: later the terminal may be the upgrade command's, and every second counts. */
function consent(driver: Driver, plan: PlannedStep[]): MigrationMachine["review"] {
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
