import { Admission } from "./gates/admission.ts";
import { GateJudge } from "./gates/judge.ts";
import { drawGateScenario } from "./gates/scenario.ts";
import { Judge } from "./judge.ts";
import { drawMachines, type Machine } from "./machine.ts";
import { createNamesakes, type Namesake } from "./namesake.ts";
import { Random } from "./random.ts";
import { drawScenario, type Scenario } from "./scenario.ts";
import { Server } from "./server.ts";
import { Timeline } from "./timeline.ts";
import { Workload } from "./workload.ts";

/** How often each fault and each ending came up, which shows what the seeds have covered. */
export type Tally = Map<string, number>;

/** Everything of one seed but the plugin and its user. */
export class World {
  readonly random: Random;
  readonly scenario: Scenario;
  readonly time: Timeline;
  readonly server: Server;
  readonly judge: Judge;
  readonly workload: Workload;
  readonly machines: Machine[];
  readonly namesakes: Namesake[];
  /** Only in the seeds of `--gates`. */
  readonly admission: Admission | undefined;
  isHostile = false;
  hasLostMachine = false;
  /** When the last fault that has begun will be over. */
  troubledUntilMs = 0;
  serial = 1;
  private readonly tally: Tally;

  constructor(seed: number, tally: Tally, hasGates: boolean, transcript?: string[]) {
    this.tally = tally;
    this.random = new Random(seed);
    this.scenario = hasGates ? drawGateScenario(this.random) : drawScenario(this.random);
    this.time = new Timeline(transcript);
    this.server = new Server(this.time, this.scenario.hasPolicy);
    this.judge = hasGates ? new GateJudge(this) : new Judge(this);
    this.admission = hasGates ? new Admission(this) : undefined;
    this.workload = new Workload(this);
    this.machines = drawMachines(this);
    this.namesakes = createNamesakes(this);
  }

  count(what: string): void {
    this.tally.set(what, (this.tally.get(what) ?? 0) + 1);
  }

  /** Whether `fault` strikes `who` now. */
  strikes(probability: number, who: string, fault: string): boolean {
    if (!this.isHostile || !this.random.chance(probability * this.scenario.hostility)) return false;
    this.time.log?.(who, `FAULT: ${fault}`);
    this.count(`fault: ${fault}`);
    return true;
  }

  /** The end of a fault that begins now: within a lease, or beyond any silence. */
  faultEndMs(): number {
    const { leaseMs } = this.scenario;
    const endMs = this.time.nowMs + this.random.between(200, this.random.pick(leaseMs, leaseMs, 3 * leaseMs));
    this.troubledUntilMs = Math.max(this.troubledUntilMs, endMs);
    this.time.log?.("", `until ${endMs / 1000}`);
    return endMs;
  }

  /** A fault that goes on until `end` runs, after `ms`. */
  troubleFor(ms: number, end: () => void): void {
    this.troubledUntilMs = Math.max(this.troubledUntilMs, this.time.nowMs + ms + 1);
    this.time.after(ms, end);
  }
}
