import { migrateSilenceMs } from "../../lock/proof.ts";
import { outline } from "../../plan/migrate/account.ts";
import { unattendedWarning } from "../../plan/migrate/exposure.ts";
import { Leg, type LegEnd } from "../../plan/migrate/leg.ts";
import { type LegOptions, type Move, swapMove } from "../../plan/migrate/move.ts";
import { Preflight } from "../../plan/migrate/preflight.ts";
import { isUnderWay, type MigrateFlags, Request } from "../../plan/migrate/request.ts";
import { type Ending, ending, Failure, finding, type Outcome } from "../../plan/outcome.ts";
import { Driver, type Gate, Halt } from "../driver.ts";
import type { Env, UpgradeCommand } from "../env.ts";
import { recordOutcome } from "../events.ts";
import { proofRules, type RunOptions } from "../options.ts";
import { lackOfRights } from "../rights.ts";
import { check } from "./checks.ts";
import { Journey } from "./journey.ts";
import { type References, resolveLocks } from "./locks.ts";
import { prepareMoves } from "./moves.ts";

export interface MigrateOptions extends MigrateFlags, RunOptions {
  ignoreNotFound: boolean;
  upgrade?: UpgradeCommand;
}

export async function migrate(env: Env, references: References[], options: MigrateOptions): Promise<Outcome> {
  const driver = new Driver(env, options.timeoutMs, options.upgrade);
  try {
    const { pairs, skipped } = await resolveLocks(env, references, options.ignoreNotFound);
    const rules = proofRules(options, { silenceMs: migrateSilenceMs, acceptsFit: false });
    const moves = await prepareMoves(env, driver.observer, pairs, { ...options, rules });
    const idle = options.abort ? moves.filter((move) => !isUnderWay(move)) : [];
    if (idle.length > 0 && idle.length === moves.length)
      skipped.push(finding("no migration is under way: nothing to abort"));

    const underWay = moves.filter((move) => !idle.includes(move));
    const outcome = await carryOut(env, driver, underWay, options);
    return { ...outcome, findings: [...outcome.findings, ...skipped] };
  } finally {
    driver.close();
  }
}

async function carryOut(env: Env, driver: Driver, named: Move[], options: MigrateOptions): Promise<Outcome> {
  const request = new Request(named, options);
  const { abort } = options;
  const moves = abort ? named.map(swapMove) : named;
  const leg = await preflight(env, driver, moves, { ...options, now: options.now || abort, goesBack: abort }, request);
  if (!(leg instanceof Leg)) return { ...leg, successions: [] };

  const plan = outline(leg, driver.view);
  if (options.dryRun !== "none") {
    if (options.dryRun === "server") await driver.rehearse(leg.next(driver.view));
    return { ...ending("dry-run", "dry run: nothing was changed"), successions: [], plan };
  }

  const journey = new Journey(env, driver, leg, request);
  const result = await journey.travel(consent(env, driver, options.reserveOnly ? undefined : plan));
  const { view } = driver;
  const warning = unattendedWarning(journey.leg.moves, view.policyInForce);
  if (warning) env.progress.warn(warning);
  if (driver.hasWritten) {
    const locks = leg.journals.filter(({ claimed, openedAtMs }) => claimed || openedAtMs !== undefined);
    await recordOutcome(
      env.cluster,
      locks.map(({ lock }) => lock),
      result,
    );
  }
  return { ...result, successions: journey.leg.handovers.map(({ succeeding }) => succeeding.report(view)) };
}

/** The first leg, or everything that stands in its way. */
async function preflight(env: Env, driver: Driver, moves: Move[], options: LegOptions, request: Request) {
  const tooLate = request.tooLateToAbort();
  if (tooLate) return { status: "refused", findings: [tooLate] } satisfies Ending;

  const checks = await check(env.cluster, moves, options, driver.observer.sight);
  const clearance = await driver.drive(new Preflight(moves, options, request.again));
  if (clearance instanceof Halt) return clearance.ending(finding("nothing was written"));
  for (const warning of [...checks.warnings, request.unsealWarning()]) if (warning) env.progress.warn(warning);

  const lacks = checks.missing.length > 0 ? [finding(lackOfRights(checks.missing).message)] : [];
  const findings = [...lacks, ...checks.refusals, ...clearance.refusals];
  if (findings.length > 0) return { status: lacks.length > 0 ? "failed" : "refused", findings } satisfies Ending;
  return new Leg(moves, options, clearance.liveTargets);
}

/** Asks once, before the first effect: later the terminal may be the upgrade command's, and every second counts. */
function consent({ progress }: Env, driver: Driver, plan: string[] | undefined): Gate<LegEnd> {
  let isAsked = false;
  return async ({ kind }) => {
    if (isAsked || !plan || !progress.confirm || kind === "wait" || kind === "probe") return "go";
    isAsked = true;
    if (await driver.confirm(plan)) return "again";
    throw new Failure("cancelled: nothing was written");
  };
}
