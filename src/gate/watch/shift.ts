/** One run of the gate's machine for a watched workload. It steps while something is going on, and rests in between. */

import { ifAble } from "../../kube/cluster.ts";
import { attendMsOf, stands } from "../../lock/gate.ts";
import { workloadKey } from "../../lock/pod.ts";
import { MINUTE_MS, SECOND_MS } from "../../lock/time.ts";
import type { Machine } from "../../runtime/driver.ts";
import type { Halted } from "../../runtime/steps/ends.ts";
import type { Facts } from "../../runtime/steps/facts.ts";
import { type Dependencies, type GateKeeper, observeGates } from "../keeper.ts";
import { beginGateRun, type GateRun, type GateRunEnd, type IndexedAct, stepGates, withPeers } from "../steps/gates.ts";
import { type GateState, UNCLAIMED } from "../steps/state.ts";
import type { GateFacts } from "../steps/view.ts";
import { isChanged } from "../steps/wanted.ts";
import type { Neighbourhood } from "./neighbourhood.ts";
import { type Failover, noteReigns, type Reigns } from "./steps/history.ts";
import { mayShareLocks } from "./steps/obstacles.ts";
import { attendance, mustProbe, type Pace, paceOf, tidied, untilAttendMs } from "./steps/pace.ts";

/** All that a run remembers goes with it, so nothing grows for longer than this. */
const LONGEST_SHIFT_MS = 360 * MINUTE_MS;
const LONGEST_PAUSE_MS = 15 * SECOND_MS;
const RECONSIDER_MS = SECOND_MS;

/** What must be read again. */
export type Look = "workload" | "survey";

export interface Duties {
  /** It may have some from before it began, and takes each out as it reads. */
  due: Set<Look>;
  /** Its gate is to go once it is idle. */
  isRetiring(): boolean;
  /** The gate is in force, or there is to be none. */
  onSet(): void;
  onFailover(failover: Failover): void;
  /** Whether a run with no gate should make way for one that has. */
  shouldEnd(): Promise<boolean>;
}

type ShiftEnd = GateRunEnd | Halted | { how: "relieved" } | { how: "calm"; pace: Pace };

export class Shift {
  private readonly dependencies: Dependencies;
  private readonly keeper: GateKeeper;
  private readonly place: Neighbourhood;
  private readonly duties: Duties;
  private readonly endsAtMs: number;
  private run: GateRun;
  private reigns: Reigns = new Map();
  private stirredAtMs: number;
  private reconsideredAtMs: number;

  constructor(dependencies: Dependencies, keeper: GateKeeper, place: Neighbourhood, duties: Duties) {
    this.dependencies = dependencies;
    this.keeper = keeper;
    this.place = place;
    this.duties = duties;
    this.run = beginGateRun(dependencies.options, [keeper.view]);
    this.stirredAtMs = dependencies.env.clock.nowMs();
    this.reconsideredAtMs = this.stirredAtMs;
    this.endsAtMs = this.stirredAtMs + LONGEST_SHIFT_MS;
    observeGates(dependencies.driver, [keeper], () => this.stir());
  }

  get state(): GateState {
    return this.run.gates[0] ?? UNCLAIMED;
  }

  /** Something has happened that concerns it. */
  stir(): void {
    this.reconsideredAtMs = Number.NEGATIVE_INFINITY;
    this.stirredAtMs = this.dependencies.env.clock.nowMs();
    this.dependencies.driver.observer.wake();
  }

  /** Resolves to the error that ended it, if one did. */
  async work(): Promise<string | undefined> {
    const { driver, env } = this.dependencies;
    try {
      for (;;) {
        const { state, end } = await driver.drive(this.machine());
        this.run = state;
        if (end.how === "halted") return end.halt.cause === "interrupt" ? undefined : end.halt.error;
        if (end.how !== "calm") return undefined;
        if (end.pace.is === "spent" || (end.pace.is === "asleep" && env.clock.nowMs() >= this.endsAtMs)) {
          await this.keeper.survey();
          await this.keeper.perform(tidied(this.state, this.ledger(driver.facts)));
          return undefined;
        }
        driver.observer.isResting = true;
        const goesOn = await this.rest(end.pace);
        driver.observer.isResting = false;
        if (!goesOn) return undefined;
      }
    } finally {
      this.place.gates.delete(workloadKey(this.keeper.view.workloads[0]));
    }
  }

  private ledger(facts: Facts, { gate, locks } = this.state): GateFacts {
    const { view } = this.keeper;
    const current = view.stored?.gate ?? gate;
    if (!current) throw new Error("this run has no gate yet");
    return { gate: current, locks, view, facts, options: this.dependencies.options };
  }

  private machine(): Machine<GateRun, ShiftEnd, IndexedAct> {
    const { keeper } = this;
    const { due } = this.duties;
    const look = async (what: Look, read: () => Promise<void>) => {
      if (!due.delete(what)) return;
      await read().catch((error) => {
        due.add(what);
        throw error;
      });
    };
    return {
      first: this.run,
      longestPauseMs: LONGEST_PAUSE_MS,
      async refresh(maxAgeMs) {
        await look("workload", () => keeper.rereadWorkloads());
        await look("survey", () => keeper.survey());
        await keeper.refresh(maxAgeMs);
      },
      step: (run, facts) => this.step(run, facts),
      perform: ({ act }) => keeper.perform(act),
      review: async () => ((await this.isRelieved()) ? { end: { how: "relieved" } } : "go"),
    };
  }

  private step(before: GateRun, facts: Facts) {
    const own = this.keeper.currentView;
    const key = workloadKey(own.workloads[0]);
    const peers = [...this.place.gates].flatMap(([other, peer]) =>
      other !== key && mayShareLocks(own, peer.view) ? peer : [],
    );
    const changing = peers.filter(({ isChanging }) => isChanging);
    const step = stepGates(
      { ...before, isRetiring: this.duties.isRetiring() },
      [
        withPeers(
          own,
          peers.map(({ view }) => view),
        ),
      ],
      facts,
      changing,
    );
    const [state] = step.state.gates;
    if (!state?.gate || step.end) return step;

    const now = this.ledger(facts, state);
    if (state.setAtMs !== undefined) this.duties.onSet();
    const isChanging = !own.hasNoGate && isChanged(state, now);
    this.place.gates.set(key, { view: own, turn: step.state.turns?.[0], isChanging });
    const { reigns, failovers } = noteReigns(this.reigns, now);
    this.reigns = reigns;
    for (const failover of failovers) this.duties.onFailover(failover);

    const isBusy = this.duties.due.size > 0 || step.effects.some(({ kind }) => kind === "own");
    const pace = isBusy ? undefined : paceOf(state, now, facts.nowMs - this.stirredAtMs);
    return pace && pace.is !== "awake" ? { ...step, end: { how: "calm", pace } as const } : step;
  }

  private async isRelieved(): Promise<boolean> {
    const nowMs = this.dependencies.env.clock.nowMs();
    if (!this.keeper.view.hasNoGate || nowMs < this.reconsideredAtMs + RECONSIDER_MS) return false;
    this.reconsideredAtMs = nowMs;
    return this.duties.shouldEnd();
  }

  /** Whether this run goes on. Any trouble ends the rest, and the machine then deals with it. */
  private async rest(pace: Pace): Promise<boolean> {
    const { driver, env, options } = this.dependencies;
    const { keeper } = this;
    const { hasNoGate } = keeper.view;
    while (env.clock.nowMs() < this.endsAtMs || pace.is === "napping") {
      const attendMs = hasNoGate ? attendMsOf(options) : untilAttendMs(this.ledger(driver.facts));
      const wasWoken = await driver.observer.wait(pace.is === "napping" ? pace.ms : attendMs);
      if (await ifAble(this.isRelieved())) return false;
      if (wasWoken || pace.is === "napping" || keeper.view.stored?.gate.ownsPolicy) break;
      if (!hasNoGate && !(await ifAble(this.attend()))) break;
    }
    return true;
  }

  /** Whether all went as usual. */
  private async attend(): Promise<boolean> {
    const { keeper } = this;
    const ledger = () => this.ledger(this.dependencies.driver.facts);
    const { stored } = keeper.view;
    if (!stored || !stands(stored.gate, ledger().facts.serverNowMs)) return false;
    if (mustProbe(ledger())) await keeper.perform({ do: "probe" });
    if (keeper.view.probe?.misses) return false;
    await keeper.perform(attendance(this.state, ledger()));
    return keeper.view.stored !== stored;
  }
}
