/** What the user does in one seed: work under faults, then finish the job once they have stopped. */

import { nameOf } from "../../src/lock/object.ts";
import { leaseHalfOf, recordOf } from "./records.ts";
import type { Version } from "./scenario.ts";
import { Violation } from "./timeline.ts";
import { type Result, User } from "./user.ts";
import type { World } from "./world.ts";

const SUCCESSES: Result[] = ["released", "reserved", "migrated", "aborted", "unchanged"];
const HOSTILE_ATTEMPTS = 3;
/** The first may still have an intruder or a rollout's last moves to report. */
const CALM_ATTEMPTS = 2;

export class Story {
  private readonly world: World;
  private readonly user: User;
  private readonly rivals: Promise<unknown>[] = [];

  constructor(world: World) {
    this.world = world;
    this.user = new User(world);
  }

  async tell(): Promise<void> {
    const { world } = this;
    const { goal, old, next } = world.scenario;
    world.workload.rollTo(old);
    await this.expectLeader(old);
    this.addForeignFields();
    await world.time.sleep(world.random.between(0, 2000));
    if (goal === "release") return this.release();
    if (goal === "roll back") {
      await this.complete("the migration", () => this.user.migrate(old, next, { wraps: true }));
      await this.underFaults(() => this.upgrade(next, old));
      return this.finishMigration(next, old);
    }
    await this.underFaults(() => this.upgrade(old, next));
    return goal === "abort" ? this.finishAbort() : this.finishMigration(old, next);
  }

  private async release(): Promise<void> {
    const { random, scenario, server, time } = this.world;
    const { old } = scenario;
    const isForLife = old.lock.style === "for-life";
    const attempt = () =>
      this.user.release(old, { force: random.chance(0.8), evict: random.chance(isForLife ? 0.8 : 0.25) });
    await this.underFaults(async () => {
      this.rival(attempt);
      await this.persist(attempt);
    });
    // The fence of a timed lock must free itself. Only a for-life lock needs the command again.
    const isFenced = () => server.get(old.lock)?.annotations["kubectl-leader/fence"] !== undefined;
    if (isForLife ? isFenced() : random.chance(0.5)) {
      await time.until(() => server.get(old.lock) !== undefined, 10_000);
      await this.complete("the release", () => this.user.release(old, { force: true, evict: isForLife }));
    }
    await this.expectLeader(old);
  }

  private async upgrade(from: Version, to: Version): Promise<void> {
    const { user } = this;
    const { scenario, random, workload, time } = this.world;
    const { way, goal } = scenario;
    const abort = () => user.migrate(from, to, { abort: true });
    const handOver = () => user.migrate(from, to, { wraps: way === "wrapped", now: way === "now" });
    this.rival(
      random.pick(
        handOver,
        abort,
        () => user.migrate(from, to, { now: true }),
        () => user.migrate(to, from, { now: true }),
        () => user.release(from, { force: true, evict: false }),
      ),
    );
    if (way !== "wrapped") {
      if ((await this.persist(() => user.migrate(from, to, { reserveOnly: true }))) !== "reserved") return;
      time.after(random.between(0, 2000), () => workload.rollTo(to));
      await time.sleep(random.between(0, 3000));
    }
    if (goal !== "abort") return void (await this.persist(handOver));
    if (way === "wrapped" || random.chance(0.7)) await handOver();
    await this.persist(abort);
  }

  private async finishMigration(from: Version, to: Version): Promise<void> {
    await this.complete("the migration", () => this.user.migrate(from, to, { wraps: true }));
    await this.expectLeader(to);
    this.expectClosed(from);
  }

  private async finishAbort(): Promise<void> {
    const { old, next } = this.world.scenario;
    this.world.workload.rollTo(old);
    await this.complete("the abort", async () => {
      const result = await this.user.migrate(old, next, { abort: true });
      return result === "refused" ? this.user.migrate(next, old, { now: true }) : result;
    });
    await this.expectLeader(old);
  }

  private async underFaults(work: () => Promise<void>): Promise<void> {
    const { world } = this;
    world.isHostile = true;
    world.harass();
    await work();
    await Promise.all(this.rivals);
    world.isHostile = false;
    await world.time.sleep(Math.max(2000, world.troubledUntilMs - world.time.nowMs));
    world.time.log?.("", "THE FAULTS HAVE STOPPED");
  }

  /** A second run beside the user's. */
  private rival(command: () => Promise<Result>): void {
    const { scenario, time, random } = this.world;
    if (!scenario.hasRival) return;
    this.rivals.push(
      time.sleep(random.between(0, random.pick(100, scenario.old.leaseMs, 3 * scenario.old.leaseMs))).then(command),
    );
  }

  private async persist(command: () => Promise<Result>): Promise<Result> {
    const { time, random, scenario } = this.world;
    for (let attempt = 1; ; attempt++) {
      const result = await command();
      if (SUCCESSES.includes(result) || result === "went-back" || attempt === HOSTILE_ATTEMPTS) return result;
      await time.sleep(random.between(0, random.pick(500, 500, 2 * scenario.old.leaseMs)));
    }
  }

  private async complete(what: string, command: () => Promise<Result>): Promise<void> {
    for (let attempt = 1; !SUCCESSES.includes(await command()); attempt++) {
      if (attempt === CALM_ATTEMPTS) throw new Violation(`dead end: ${what} does not complete`);
      this.world.count("second attempt after the faults");
      await this.world.time.sleep(this.world.scenario.old.leaseMs);
    }
  }

  private async expectLeader(version: Version): Promise<void> {
    const { judge, time } = this.world;
    const leadsAlone = () => judge.leaders.length === 1 && judge.leaders[0].elector.host.version === version;
    if (!(await time.until(leadsAlone, 120_000)))
      throw new Violation(`dead end: no sole leader under ${nameOf(version.lock)}`);
  }

  private expectClosed({ lock }: Version): void {
    // Read while its halves name different holders, a pair passes for two locks. The annotated one keeps its electors out.
    const half = leaseHalfOf(lock);
    const marker = JSON.parse(this.world.server.get(lock)?.annotations["kubectl-leader/fence"] ?? "{}");
    const isWhole = marker.style === lock.style;
    if (half && !isWhole) this.world.count("pair sealed by its annotated half alone");
    for (const ref of half && isWhole ? [lock, half] : [lock]) {
      const object = this.world.server.get(ref);
      const holder = object && (recordOf(object)?.holderIdentity ?? object.ownerReferences[0]?.name);
      const isSealed = object?.annotations["kubectl-leader/fence"]?.includes('"sealed"');
      if (!isSealed || holder?.startsWith("kubectl-leader/") === false)
        throw new Violation(`${nameOf(ref)} is not sealed`);
    }
  }

  private addForeignFields(): void {
    const { server, scenario } = this.world;
    const { lock } = scenario.old;
    const object = server.get(lock);
    if (!object || lock.style === "for-life") return;
    const annotations = { ...object.annotations, owner: "team" };
    server.put({ ...object, labels: { app: "op" }, annotations, holdsData: lock.kind !== "lease" });
  }
}
