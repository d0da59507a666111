import type { Doubt } from "./doubts.ts";
import { AdmissionFlaws } from "./flaws.ts";
import { Gaps } from "./gaps.ts";
import { Admission } from "./gates/admission.ts";
import { Harm } from "./gates/harm.ts";
import { GateJudge, PlainJudge } from "./gates/judge.ts";
import { drawGateScenario } from "./gates/scenario.ts";
import { Judge } from "./judge.ts";
import { Leaks } from "./leaks.ts";
import { drawMachines, type Machine } from "./machine.ts";
import { createNamesakes, type Namesake } from "./namesake.ts";
import { Random } from "./random.ts";
import type { Replica } from "./replica.ts";
import type { Version } from "./scenario.ts";
import { drawScenario, type Scenario } from "./scenario.ts";
import { Server } from "./server.ts";
import { Timeline } from "./timeline.ts";
import { Workload } from "./workload.ts";

/** How often each fault and each ending came up, which shows what the seeds have covered. */
export type Tally = Map<string, number>;

/** The commands that name locks, `migrate WORKLOAD`, or a seed of the latter without the plugin. */
export type Play = "names" | "gates" | "plain";

/** Everything of one seed but the plugin and its user. */
export class World {
  readonly random: Random;
  readonly scenario: Scenario;
  readonly time: Timeline;
  readonly server: Server;
  readonly judge: Judge;
  readonly gaps: Gaps;
  readonly leaks = new Leaks(this);
  readonly harm = new Harm(this);
  readonly flaws = new AdmissionFlaws(this);
  readonly workload: Workload;
  readonly twin: Workload | undefined;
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

  constructor(seed: number, tally: Tally, play: Play, transcript?: string[]) {
    const hasGates = play !== "names";
    this.tally = tally;
    this.random = new Random(seed);
    this.scenario = hasGates ? drawGateScenario(this.random) : drawScenario(this.random);
    this.time = new Timeline(transcript);
    this.server = new Server(this.time, this.scenario.hasPolicy);
    this.judge = new { names: Judge, gates: GateJudge, plain: PlainJudge }[play](this);
    this.gaps = new Gaps(this);
    this.admission = hasGates ? new Admission(this) : undefined;
    this.workload = new Workload(this);
    this.twin = this.scenario.hasTwin ? new Workload(this, "po") : undefined;
    this.machines = drawMachines(this);
    this.namesakes = createNamesakes(this);
  }

  get workloads(): Workload[] {
    return this.twin ? [this.workload, this.twin] : [this.workload];
  }

  get replicas(): Replica[] {
    return this.twin ? [...this.workload.replicas, ...this.twin.replicas] : this.workload.replicas;
  }

  /** Changes every workload, as one command would. A twin's controller takes its time. */
  rollTo(version: Version): void {
    const { twin, random, time, scenario } = this;
    this.workload.rollTo(version);
    if (!twin) return;
    if (twin.replicas.length > 0)
      random.aside(`twin ${twin.generation}`, () =>
        twin.pauseUntil(time.nowMs + random.between(0, 3 * scenario.leaseMs)),
      );
    twin.rollTo(version);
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

  /** Whether the seed has this doubt, and it strikes `who` now. */
  doubts(doubt: Doubt, probability: number, who: string): boolean {
    return this.scenario.doubt === doubt && this.strikes(probability / this.scenario.hostility, who, doubt);
  }

  /** The end of a fault that begins now: within a lease, or beyond any silence. */
  faultEndMs(): number {
    const { leaseMs } = this.scenario;
    const endMs = this.time.nowMs + this.random.between(200, this.random.pick(leaseMs, leaseMs, 3 * leaseMs));
    this.troubleUntil(endMs);
    this.time.log?.("", `until ${endMs / 1000}`);
    return endMs;
  }

  /** A fault that goes on until `end` runs, after `ms`. */
  troubleFor(ms: number, end: () => void): void {
    this.troubleUntil(this.time.nowMs + ms + 1);
    this.time.after(ms, end);
  }

  troubleUntil(endMs: number): void {
    this.troubledUntilMs = Math.max(this.troubledUntilMs, endMs);
  }
}
