/** Drives a migration's legs: forward, back if no successor comes, and forward again if nobody is left behind. */

import { SECOND_MS } from "../../lock/time.ts";
import { endingOf, hasOldPods, standing, wentBack } from "../../plan/migrate/endings.ts";
import { Leg, type LegEnd } from "../../plan/migrate/leg.ts";
import { type LegOptions, type Move, swapMove } from "../../plan/migrate/move.ts";
import type { Request } from "../../plan/migrate/request.ts";
import { type Ending, ending, finding } from "../../plan/outcome.ts";
import { type Driver, type Gate, Halt } from "../driver.ts";
import type { Env } from "../env.ts";

/** What a turn takes besides its waits. */
const TURN_MARGIN_MS = 15 * SECOND_MS;

export class Journey {
  /** The leg whose handovers say who leads in the end. */
  leg: Leg;
  private readonly first: Leg;
  private readonly env: Env;
  private readonly driver: Driver;
  private readonly request: Request;

  constructor(env: Env, driver: Driver, first: Leg, request: Request) {
    this.env = env;
    this.driver = driver;
    this.first = first;
    this.leg = first;
    this.request = request;
  }

  async travel(gate: Gate<LegEnd>): Promise<Ending> {
    const end = await this.driver.drive(this.first, gate);
    return end === "no-successor" && !this.first.options.goesBack ? this.goBack() : this.conclude(end);
  }

  private async goBack(): Promise<Ending> {
    const { first, driver, env, request } = this;
    const [forward, backward] = [first.moves, first.moves.map(swapMove)];
    env.progress.step("no successor came: going back");
    const upgrade = driver.dismissUpgrade();
    let end = await this.turn(backward, { givesWay: true });
    if (end === "gave-way") {
      env.progress.step("a successor came after all");
      const late = this.conclude(await this.turn(forward, { ...first.options, now: true }));
      if (upgrade.state !== "running") return late;
      return { status: "failed", findings: [finding("we had stopped the upgrade command by then"), ...late.findings] };
    }

    if (end === "no-successor" && !forward.some((move) => hasOldPods(move, driver.view))) {
      env.progress.step("nobody is left to lead under the old lock: going forward again");
      end = await this.turn(forward, { givesWay: true, successorWaitMs: 0 });
      if (end === "finished") {
        const { message, advice } = standing(forward, request);
        return ending("unfinished", `nobody competes for either lock: ${message}`, ...advice);
      }
      if (end === "gave-way") end = await this.turn(backward, {});
    }
    const isBack = end === "finished" || end === "no-successor";
    return isBack ? wentBack(first, this.leg, request, driver.view) : this.conclude(end);
  }

  /** Stopping halfway would leave nobody leading, so a turn gets the time that it needs. */
  private turn(moves: Move[], options: Partial<LegOptions>): Promise<LegEnd | Halt> {
    const { driver, env, first } = this;
    const { successorWaitMs } = first.options;
    const silenceMs = Math.max(...first.journals.map(({ silenceNeededMs, rules }) => silenceNeededMs + rules.graceMs));
    driver.deadlineMs = Math.max(driver.deadlineMs, env.clock.nowMs() + silenceMs + successorWaitMs + TURN_MARGIN_MS);
    const back = { reserveOnly: false, now: true, evict: false, unseal: false, goesBack: true, successorWaitMs };
    this.leg = new Leg(moves, { ...back, ...options });
    return driver.drive(this.leg);
  }

  private conclude(end: LegEnd | Halt): Ending {
    const { leg, request } = this;
    const { view } = this.driver;
    if (!(end instanceof Halt)) return endingOf(end, leg, request, view);
    const isAsGoodAsDone = end.cause === "timeout" && leg.needsNoGuard(view);
    return isAsGoodAsDone ? endingOf("finished", leg, request, view) : end.ending(standing(leg.moves, request));
  }
}
