/** What the user does in one seed: work under faults, then finish the job once they have stopped. */

import { doubtLeader } from "./doubt-faults.ts";
import { doubtsAdmission } from "./doubts.ts";
import { harass } from "./harass.ts";
import { blankObject, leaseHalfOf, markerOf, withRecord } from "./records.ts";
import { expectLeaders, Recovery } from "./recovery.ts";
import { hasForLifeLock, type Version } from "./scenario.ts";
import { isSuccess, type Result, User } from "./user.ts";
import type { World } from "./world.ts";

const HOSTILE_ATTEMPTS = 3;

export async function underFaults(world: World, work: () => Promise<void>): Promise<void> {
  world.isHostile = true;
  harass(world);
  doubtLeader(world, "start", world.scenario.goal === "release" ? 8 : 2);
  await work();
  world.isHostile = false;
  // One fault can lead to another, as when a Pod is deleted by force on a machine that is cut off.
  do await world.time.sleep(Math.max(2000, world.troubledUntilMs - world.time.nowMs));
  while (world.time.nowMs < world.troubledUntilMs);
  world.time.log?.("", "THE FAULTS HAVE STOPPED");
}

export class Story {
  private readonly world: World;
  private readonly user: User;
  private readonly recovery: Recovery;
  private readonly rivals: Promise<unknown>[] = [];

  constructor(world: World) {
    this.world = world;
    this.user = new User(world);
    this.recovery = new Recovery(world, this.user);
  }

  async tell(): Promise<void> {
    const { world, recovery } = this;
    const { goal, old, next, retryMs } = world.scenario;
    if (world.scenario.hasStaleTarget) this.leaveStaleTarget();
    world.workload.rollTo(old);
    await expectLeaders(world, old);
    this.addForeignFields();
    await world.time.sleep(world.random.between(0, Math.max(2000, retryMs)));
    if (world.scenario.isByNode) return this.emptyNode();
    if (goal === "release") {
      await this.underFaults(() => this.release());
      return recovery.release();
    }
    const [from, to] = goal === "roll back" ? [next, old] : [old, next];
    if (goal === "roll back") await recovery.migrate(old, next);
    await this.underFaults(() => this.upgrade(from, to));
    if (goal === "abort") return recovery.abort();
    await recovery.migrate(from, to);
    if (this.user.followsRollout && world.random.chance(0.2)) await recovery.unseal(from, to);
  }

  private async release(): Promise<void> {
    const { random, scenario, time } = this.world;
    const { old } = scenario;
    const evictChance = hasForLifeLock(old) ? 0.8 : scenario.namesakesIn ? 0.5 : 0.25;
    const [all, chooses] = [random.chance(0.5), scenario.hasPolicy && random.chance(0.5)];
    const attempt = () =>
      this.user.release(old, { force: random.chance(0.7), evict: random.chance(evictChance), all, chooses });
    // People release a lock after something has happened to its holder, as well as before.
    await time.sleep(random.pick(0, random.between(0, 2 * scenario.leaseMs)));
    this.rival(attempt);
    await this.persist(attempt);
  }

  /** Every run is the same command, the one after the faults too. */
  private async emptyNode(): Promise<void> {
    const { random, scenario, judge } = this.world;
    const { machine } = random.pick(...judge.leaders).elector.host.replica;
    const switches = { node: machine.name, force: true, evict: hasForLifeLock(scenario.old) || random.chance(0.5) };
    const command = () => this.user.release(scenario.old, switches);
    await this.underFaults(async () => {
      this.rival(command);
      await (random.chance(0.3) ? command() : this.persist(command));
    });
    await this.recovery.emptyNode(machine.name, command);
  }

  private async upgrade(from: Version, to: Version): Promise<void> {
    const { user } = this;
    const { scenario, random, workload, time } = this.world;
    const { way, goal } = scenario;
    const evict = random.chance(0.15);
    const abort = () => user.migrate(from, to, { abort: true });
    const handOver = () => user.migrate(from, to, { wraps: way === "wrapped", now: way === "now", evict });
    this.rival(
      random.pick(
        handOver,
        abort,
        () => user.migrate(from, to, { now: true }),
        () => user.migrate(to, from, { now: true }),
        () => user.release(from, { force: true }),
      ),
    );
    if (way !== "wrapped") {
      if ((await this.persist(() => user.migrate(from, to, { reserveOnly: true }))) !== "reserved") return;
      time.after(random.between(0, 2000), () => workload.rollTo(to));
      await time.sleep(random.between(0, 3000));
      if (scenario.deletesSource) await this.deleteSource(from, to);
    }
    if (goal !== "abort") return void (await this.persist(handOver));
    if (way === "wrapped" || random.chance(0.7)) await handOver();
    await this.persist(abort);
  }

  /** An elector would create it again at once, so the old Pods have gone by then, or are cut off. */
  private async deleteSource(from: Version, to: Version): Promise<void> {
    const { world } = this;
    const { server, workload, random, time, judge } = world;
    const { lock } = from.roles[0];
    if (lock.style === "for-life") return;
    if (random.chance(0.5)) await time.until(() => !workload.has(from), 15_000);
    // To delete a fence is to open the lock by hand, which nothing can make safe.
    if (markerOf(server.get(lock)) || markerOf(server.get(to.roles[0].lock))?.role !== "reserved") return;
    for (const { version, machine } of workload.replicas) {
      if (version === from) machine.cutUntil(world.faultEndMs());
    }
    for (const ref of [lock, leaseHalfOf(lock)]) {
      const object = ref && server.get(ref);
      if (!object) continue;
      server.remove(object, "upgrade");
      judge.deleted(object);
    }
  }

  private underFaults(work: () => Promise<void>): Promise<void> {
    return underFaults(this.world, async () => {
      await work();
      await Promise.all(this.rivals);
    });
  }

  /** A second run beside the user's. */
  private rival(command: () => Promise<Result>): void {
    const { scenario, time, random } = this.world;
    if (!scenario.hasRival) return;
    this.rivals.push(
      time.sleep(random.between(0, random.pick(100, scenario.leaseMs, 3 * scenario.leaseMs))).then(command),
    );
  }

  private async persist(command: () => Promise<Result>): Promise<Result> {
    const { time, random, scenario } = this.world;
    for (let attempt = 1; ; attempt++) {
      const result = await command();
      if (isSuccess(result) || result === "went-back" || attempt === HOSTILE_ATTEMPTS) return result;
      const longestMs = random.pick(500, 500, 2 * scenario.leaseMs);
      const unattendedMs = doubtsAdmission(scenario.doubt) ? 2 * scenario.leaseMs : 0;
      await time.sleep(unattendedMs + random.between(0, longestMs));
    }
  }

  private leaveStaleTarget(): void {
    const { server, scenario } = this.world;
    const [{ lock }] = scenario.next.roles;
    if (lock.style !== lock.kind || lock.name === scenario.old.roles[0].lock.name) return;
    const now = new Date(server.dateMs).toISOString();
    const times = { leaseDurationSeconds: scenario.leaseMs / 1000, acquireTime: now, renewTime: now };
    server.put(withRecord(blankObject(lock), { holderIdentity: "earlier", leaderTransitions: 0, ...times }), "earlier");
  }

  private addForeignFields(): void {
    const { server, scenario } = this.world;
    for (const { lock } of scenario.old.roles) {
      const object = server.get(lock);
      if (!object || lock.style === "for-life") continue;
      const annotations = { ...object.annotations, owner: "team" };
      server.put({ ...object, labels: { app: "op" }, annotations, holdsData: lock.kind !== "lease" });
    }
  }
}
