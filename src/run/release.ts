import type { Lock } from "../lock/lock.ts";
import { nameOf } from "../lock/object.ts";
import { releaseSilenceMs } from "../lock/proof.ts";
import type { Journal } from "../plan/journal/journal.ts";
import { type Ending, ending, type Outcome } from "../plan/outcome.ts";
import { outline, standing } from "../plan/release/account.ts";
import { Release, type ReleaseOptions } from "../plan/release/release.ts";
import { rightsToWrite, rightToEvict } from "../plan/rights.ts";
import type { Step, View } from "../plan/step.ts";
import { Driver, type Gate, Halt } from "./driver.ts";
import type { Env } from "./env.ts";
import { recordOutcome } from "./events.ts";
import { proofRules, type RunOptions } from "./options.ts";
import { lackOfRights, missingRights } from "./rights.ts";

export async function release(env: Env, lock: Lock, options: ReleaseOptions & RunOptions): Promise<Outcome> {
  const driver = new Driver(env, options.timeoutMs);
  try {
    const journal = driver.observer.track(lock, proofRules(options, { silenceMs: releaseSilenceMs, acceptsFit: true }));
    const run = new ReleaseRun(env, driver, journal, options);
    const outcome = await run.finish();
    if (driver.hasWritten)
      await recordOutcome(env.cluster, [journal.lock.parts[0].object ? journal.lock : lock], outcome);
    return outcome;
  } finally {
    driver.close();
  }
}

class ReleaseRun {
  private readonly env: Env;
  private readonly driver: Driver;
  private readonly journal: Journal;
  private readonly options: ReleaseOptions & RunOptions;
  private readonly planner: Release;
  private isCleared = false;
  private plan: string[] | undefined;

  constructor(env: Env, driver: Driver, journal: Journal, options: ReleaseOptions & RunOptions) {
    this.env = env;
    this.driver = driver;
    this.journal = journal;
    this.options = options;
    this.planner = new Release(journal, options);
  }

  async finish(): Promise<Outcome> {
    const { driver, planner } = this;
    const end = await driver.drive(planner, this.gate);
    const { view } = driver;
    const result = end instanceof Halt ? end.ending(standing(this.journal, view, planner.again)) : end;
    // A refusal promises that nothing was written.
    const status = result.status === "refused" && driver.hasWritten ? "unfinished" : result.status;
    return { ...result, status, successions: [planner.succession(view)], plan: this.plan };
  }

  /** Stands before the first effect. Up to there a dry run and a real one are the same. */
  private readonly gate: Gate<Ending> = async (step, view) => {
    const { journal, options } = this;
    const name = nameOf(journal.lock);
    const isLongWait = step.kind === "wait" && journal.silentMs >= journal.rules.shortWatchMs;
    const isDue = step.kind !== "wait" || (options.dryRun !== "none" && isLongWait);
    if (this.isCleared || !isDue) return "go";

    const rights = [...rightsToWrite(journal.lock, true), ...(step.kind === "evict" ? [rightToEvict(step.pod)] : [])];
    const missing = await missingRights(this.env.cluster, rights);
    if (missing.length > 0) throw lackOfRights(missing);

    const plan = outline(journal, options, step, view);
    if (options.dryRun !== "none") {
      const objection = options.dryRun === "server" ? await this.driver.rehearse(step) : undefined;
      this.plan = plan;
      return { end: objection ? ending("refused", objection) : ending("dry-run", `dry run: ${name} is unchanged`) };
    }
    this.isCleared = true;
    if (!this.isDisruptive(step, view) || !this.env.progress.confirm) return "go";
    return (await this.driver.confirm(plan)) ? "again" : { end: ending("failed", `cancelled: ${name} is unchanged`) };
  };

  private isDisruptive(step: Step, { nowMs }: View): boolean {
    const { journal } = this;
    const isAssumed = journal.suspects.some(({ proof }) => proof?.kind === "assumed");
    return step.kind === "evict" || isAssumed || journal.unproved(nowMs).some(({ proof, wrote }) => !proof && wrote);
  }
}
