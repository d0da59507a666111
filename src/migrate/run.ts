import type { LockId } from "../lock/lock.ts";
import { FENCE_POLICY } from "../lock/lock-policy.ts";
import { nameOf } from "../lock/object.ts";
import { type Remark, remark } from "../output/words/outcome.ts";
import { Driver, type Machine } from "../runtime/driver.ts";
import type { EnvWithProgress, UpgradeCommand } from "../runtime/env.ts";
import { rehearseAll } from "../runtime/rehearse.ts";
import { isChange } from "../runtime/steps/effects.ts";
import type { EarlyEnd } from "../runtime/steps/ends.ts";
import { type Facts, locksOf } from "../runtime/steps/facts.ts";
import { withTimeForStandby } from "../runtime/steps/options.ts";
import { keptByFinalizer, type Refused, refusal } from "../runtime/steps/refusals.ts";
import { openTrials } from "../runtime/steps/rehearsal.ts";
import { watchChanges } from "./changes.ts";
import { check, rehearseMigration } from "./checks.ts";
import { findUndo, type References, resolveLocks } from "./locks.ts";
import { prepareMoves } from "./moves.ts";
import { findPolicy, installPolicy, type PolicyState } from "./policy.ts";
import { handoverReports, type MigrationResult, moveReport } from "./result.ts";
import { optionsOf } from "./steps/attempt.ts";
import {
  beginMigration,
  halted,
  historiesOf,
  type Migration,
  type MigrationEnd,
  stepMigration,
} from "./steps/migration.ts";
import { isClosed, isCommitted, isUnderWay, type MigrationFacts, type Move, swapMove } from "./steps/move.ts";
import { type MigrateOptions, rollBack } from "./steps/options.ts";
import { describePlan } from "./steps/plan.ts";
import { preflight } from "./steps/preflight.ts";
import { unattendedWarning, unsealWarning } from "./steps/warnings.ts";
import { watchForThirdLock } from "./third-lock.ts";

type MigrationMachine = Machine<Migration, MigrationEnd | EarlyEnd | Refused<MigrateOptions>>;

export async function migrate(
  env: EnvWithProgress,
  references: References[],
  options: MigrateOptions,
  command?: UpgradeCommand,
): Promise<MigrationResult> {
  const driver = new Driver<MigrationFacts>(env, options.timeoutMs, options.timeoutMs, command);
  try {
    const { undo, ignoreNotFound } = options;
    const named = undo ? await findUndo(env, undo, ignoreNotFound) : references;
    const { pairs, skipped } = await resolveLocks(env, named, ignoreNotFound);
    if (named.length === 0) skipped.push({ why: "nothing-to-undo" });
    const all = await prepareMoves(env, driver, pairs, options);
    const moves = all.filter((move) => !options.abort || isUnderWay(locksOf(move, driver.facts)));
    if (moves.length === 0 && all.length > 0) skipped.push({ why: "nothing-to-abort" });

    const locks = historiesOf({ handovers: moves }, driver.facts);
    const policy = await findPolicy(env, locks);
    driver.own.policyInForce = policy === "unknown" ? undefined : policy !== "missing";
    const asked = withTimeForStandby(options, Math.max(0, ...locks.map(({ durationS = 0 }) => durationS)));

    const first = await clear(env, driver, moves, asked);
    const blind = moves.find(({ rollout }) => !rollout);
    if (command && blind && "asked" in first && !options.now && !options.abort && !options.reserveOnly) {
      const guess = `we follow the one that the upgrade command changes in ${blind.source.namespace}. If it changes none, its success starts the handover`;
      warn(env, remark(`we cannot tell which workload holds ${nameOf(blind.source)}, so ${guess}`));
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
  env: EnvWithProgress,
  driver: Driver<MigrationFacts>,
  named: Move[],
  asked: MigrateOptions,
): Promise<Migration | MigrationResult["end"]> {
  const committed = named.find((move) => asked.abort && isCommitted(locksOf(move, driver.facts)));
  if (committed) {
    const message = `it is too late to abort: ${nameOf(committed.target)} has been opened`;
    return { how: "refused", refusals: [refusal("too-late-to-abort", message, rollBack(named, asked))] };
  }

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
  env: EnvWithProgress,
  driver: Driver<MigrationFacts>,
  first: Migration,
  policy: PolicyState,
): Promise<{ state?: Migration; end: MigrationResult["end"] }> {
  const { dryRun, reserveOnly } = first.asked;
  // Lifting a seal leaves no fence to guard.
  const installs = policy === "installable" && first.handovers.some((it) => it.opensTarget || !first.asked.unseal);
  const install = `install the admission policy ${FENCE_POLICY} for the whole cluster, which keeps closed locks closed`;
  const steps = [...(installs ? [install] : []), ...describePlan(first, driver.facts)];
  const rehearse = () => driver.rehearse(stepMigration(first, driver.facts).effects).then(() => undefined);
  // It asks once, before the first change: later the terminal may be the upgrade command's, and every second counts.
  let isCleared = false;
  const consent = () => {
    isCleared = true;
    return driver.consent({ steps, dryRun, mustAsk: !reserveOnly, rehearse });
  };

  const answer = installs || dryRun !== "none" ? await consent() : "go";
  if (typeof answer === "object") return answer;
  if (installs) await installPolicy(env, historiesOf(first, driver.facts));
  const rehearsing = rehearseCreated(env, first, driver.facts);
  const review: MigrationMachine["review"] = async (effects, facts) =>
    (await rehearsing(facts)) ?? (isCleared || !effects.some(isChange) ? "go" : consent());
  const machine: MigrationMachine = { first, step: stepMigration, review };
  if (first.attempt === "forward" && !reserveOnly) void watchForThirdLock(env, driver, first.moves);
  const { state, end } = await driver.drive(machine);
  if (end.how === "cancelled" || end.how === "refused") return { end };
  const { facts } = driver;
  warn(env, unattendedWarning(historiesOf(state, facts), facts.policyInForce));
  return { state, end: end.how === "halted" ? halted(state, end.halt, facts) : end };
}

/** The opening of a target that we create can be rehearsed only once it is reserved. Nobody is deposed by then. */
function rehearseCreated({ cluster }: EnvWithProgress, { handovers }: Migration, atStart: Facts) {
  const isThere = (lock: LockId, facts: Facts) => facts.history(lock).lock.parts.every(({ object }) => object);
  let created = handovers.filter(
    (it) => it.opensTarget && !isThere(it.target, atStart) && !isClosed(atStart.history(it.source)),
  );
  return async (facts: Facts): Promise<{ end: Refused<MigrateOptions> } | "again" | undefined> => {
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

function warn({ progress }: EnvWithProgress, ...warnings: (Remark | undefined)[]): void {
  for (const warning of warnings) if (warning) progress.warn(warning);
}
