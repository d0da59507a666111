import { Judge } from "./judge.ts";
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
  isHostile = false;
  /** When the last fault that has begun will be over. */
  troubledUntilMs = 0;
  serial = 1;
  private readonly tally: Tally;

  constructor(seed: number, tally: Tally, transcript?: string[]) {
    this.tally = tally;
    this.random = new Random(seed);
    this.scenario = drawScenario(this.random);
    this.time = new Timeline(transcript);
    this.server = new Server(this.time, this.scenario.hasPolicy);
    this.judge = new Judge(this);
    this.workload = new Workload(this);
  }

  count(what: string): void {
    this.tally.set(what, (this.tally.get(what) ?? 0) + 1);
  }

  /** Whether `fault` strikes `who` now. */
  strikes(probability: number, who: string, fault: string): boolean {
    if (!this.isHostile || !this.random.chance(probability * this.scenario.hostility)) return false;
    this.time.log?.(who, `FAULT: ${fault}`);
    this.count(fault);
    return true;
  }

  /** The end of a fault that begins now: within a lease, or beyond any silence. */
  faultEndMs(): number {
    const { leaseMs } = this.scenario.old;
    const endMs = this.time.nowMs + this.random.between(200, this.random.pick(leaseMs, leaseMs, 3 * leaseMs));
    this.troubledUntilMs = Math.max(this.troubledUntilMs, endMs);
    this.time.log?.("", `until ${endMs / 1000}`);
    return endMs;
  }

  /** Troubles the program's Pods for as long as the world is hostile. */
  harass(): void {
    const { random, workload, judge, time } = this;
    const leading = workload.replicas.find(({ elector }) => elector && elector === judge.leaders[0]?.elector);
    const victim = (random.chance(0.6) && leading) || random.pick(...workload.replicas);
    if (victim && this.strikes(0.1, victim.name, "partition of a node")) victim.cutUntilMs = this.faultEndMs();
    if (victim && this.strikes(0.05, victim.name, "crash")) victim.elector?.exit();
    if (victim && this.strikes(0.04, victim.name, "deletion of a Pod")) victim.terminate();
    if (this.isHostile) time.after(random.between(100, this.scenario.old.leaseMs), () => this.harass());
  }
}
