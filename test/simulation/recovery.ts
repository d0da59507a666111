/** What the user does once the faults have stopped, and what must come of it. */

import { nameOf, sameRef } from "../../src/lock/object.ts";
import { isFenceHolder, leaseHalfOf, markerOf, recordOf } from "./records.ts";
import { hasForLifeLock, type Role, type Version } from "./scenario.ts";
import { Violation } from "./timeline.ts";
import { isSuccess, type Result, type User } from "./user.ts";
import type { World } from "./world.ts";

/** The first may still have an intruder or a rollout's last moves to report. */
const ATTEMPTS = 2;
const PATIENCE_MS = 120_000;

/** `before` is how the attempt before it ended. */
type Command = (before?: Result) => Promise<Result>;

export async function expectLeaders({ judge, time, scenario }: World, { roles }: Version): Promise<void> {
  for (const role of roles) {
    const leadsAlone = () => {
      const leaders = judge.leadersOf(role.index);
      return leaders.length === 1 && leaders[0].elector.host.role === role;
    };
    if (!(await time.until(leadsAlone, PATIENCE_MS + 4 * scenario.leaseMs)))
      throw new Violation(`dead end: no sole leader under ${nameOf(role.lock)}`);
  }
}

export class Recovery {
  private readonly world: World;
  private readonly user: User;

  constructor(world: World, user: User) {
    this.world = world;
    this.user = user;
  }

  async release(): Promise<void> {
    const { random, scenario, server } = this.world;
    const { old } = scenario;
    const evict = hasForLifeLock(old);
    // The fence of a timed lock must free itself. Only a for-life lock needs the command again.
    const fenced = () => old.roles.filter(({ lock }) => markerOf(server.get(lock)) !== undefined);
    if (evict ? fenced().length > 0 : random.chance(0.5)) {
      await this.complete(
        "the release",
        () => this.user.release(old, { force: true, evict, all: true }),
        async () => {
          await this.makeStopped(undefined);
          // Any other lock may have a new leader by now, of whom the user's word would be untrue.
          const roles = fenced();
          if (roles.length === 0) return "unchanged";
          return this.user.release({ ...old, roles }, { force: true, assumeStopped: true, all: true });
        },
      );
    }
    await expectLeaders(this.world, old);
  }

  /** `command` is the one that the faults may have cut short. */
  async emptyNode(node: string, command: Command): Promise<void> {
    const { world } = this;
    const { old, deception, leaseMs } = world.scenario;
    const fenced = () => old.roles.filter((role) => this.isFenced(role));
    const isNamed = ({ elector: { host } }) => deception === "no deception" && host.role.identity !== "opaque";
    for (let attempt = 1; attempt === 1 || (attempt <= ATTEMPTS && fenced().length > 0); attempt++) {
      if (fenced().length > 0) world.count("--node went on from a fence");
      // One whose lock a standby has taken holds nothing that could be released.
      const holders = world.judge.leaders.filter(({ excuse }) => excuse !== "failover");
      const there = holders.filter((it) => it.elector.host.replica.machine.name === node && isNamed(it));
      const result = await command();
      if (isSuccess(result) && there.some((leader) => world.judge.leaders.includes(leader)))
        throw new Violation(`false success: a leader is left on ${node}`);
      if (fenced().length > 0) await world.time.sleep(leaseMs);
    }
    const [left] = fenced();
    if (left && this.mayVouch && left.lock.style === "for-life") return this.release();
    if (left) throw new Violation(`dead end: --node leaves ${nameOf(left.lock)} fenced`);
    await expectLeaders(world, old);
  }

  async migrate(from: Version, to: Version): Promise<void> {
    const { user, world } = this;
    const finishAsAdvised = (before?: Result) => before === "unfinished" && this.isMisjudged(from, to);
    // A run that cannot follow the rollout must be told when to hand over.
    await this.complete(
      "the migration",
      (before) => {
        const leavesEarly = finishAsAdvised(before);
        const now = !user.followsRollout || leavesEarly;
        return user.migrate(from, to, { wraps: true, now, sparesTimed: before === "refused", leavesEarly });
      },
      async () => {
        const result = await user.migrate(from, to, { reserveOnly: true });
        if (!isSuccess(result)) return result;
        world.workload.rollTo(to);
        await this.makeStopped(from);
        return user.migrate(from, to, { now: true, assumeStopped: true, leavesEarly: this.isMisjudged(from, to) });
      },
      finishAsAdvised,
    );
    await expectLeaders(this.world, to);
    if (!user.followsRollout) await this.sealAfterRollout(from, to);
    for (const role of from.roles) this.expectClosed(role);
    if (from.roles.length > 1) world.count("several locks migrated");
  }

  async abort(): Promise<void> {
    const { old, next } = this.world.scenario;
    const undo = async (switches: { sparesTimed?: boolean; assumeStopped?: boolean }) => {
      const result = await this.user.migrate(old, next, { ...switches, abort: true });
      if (result !== "refused") return result;
      return this.user.migrate(next, old, { ...switches, now: true, ignoreNotFound: old.roles.length > 1 });
    };
    this.world.workload.rollTo(old);
    await this.complete(
      "the abort",
      (before) => undo({ sparesTimed: before === "refused" }),
      () => this.makeStopped(next).then(() => undo({ assumeStopped: true })),
    );
    await expectLeaders(this.world, old);
  }

  async unseal(from: Version, to: Version): Promise<void> {
    const { server } = this.world;
    await this.untilGone(from);
    await this.complete("the unsealing", (before) =>
      this.user.migrate(from, to, { unseal: true, assumeStopped: before !== undefined && this.isMisjudged(from, to) }),
    );
    const sealed = from.roles.find(({ lock }) => markerOf(server.get(lock)));
    if (sealed) throw new Violation(`${nameOf(sealed.lock)} is still sealed`);
    await expectLeaders(this.world, to);
  }

  /** No proof can come of a for-life owner that is hidden or on a lost machine. */
  private get mayVouch(): boolean {
    const { scenario, hasLostMachine } = this.world;
    return hasForLifeLock(scenario.old) && (scenario.deception === "hidden Pods" || hasLostMachine);
  }

  private isFenced({ lock }: Role): boolean {
    return [lock, leaseHalfOf(lock)].some((ref) => {
      const object = ref && this.world.server.get(ref);
      if (!markerOf(object)) return false;
      return lock.style === "for-life"
        ? object.ownerReferences.length === 0
        : isFenceHolder(recordOf(object).holderIdentity);
    });
  }

  /** The user passes `--assume-stopped`, by way of `vouch`, only where no proof can come. */
  private async complete(
    what: string,
    command: Command,
    vouch?: () => Promise<Result>,
    isWorthAnother = (_: Result) => false,
  ): Promise<void> {
    const { world } = this;
    const { leaseMs } = world.scenario;
    const { mayVouch } = this;
    let result = await command();
    for (let attempt = 1; !isSuccess(result); attempt++) {
      const spare = attempt >= ATTEMPTS && (mayVouch || isWorthAnother(result));
      if (attempt >= ATTEMPTS + Number(spare)) throw new Violation(`dead end: ${what} does not complete`);
      world.count(vouch && mayVouch ? "the user's word in place of proof" : "second attempt after the faults");
      await world.time.sleep(leaseMs);
      result = await (vouch && mayVouch ? vouch() : command(result));
    }
  }

  /**
   * Whether a marker follows a namesake's workload, or takes the wanted revision for an old one. That is only a guess
   * about when to start and to end, and a run that times out on it advises `--now` or `--wait=false`.
   */
  private isMisjudged(from: Version, to: Version): boolean {
    const { server, workload } = this.world;
    const isWrong = [...from.roles, ...to.roles].some((role) => {
      const { rollout, role: fence } = markerOf(server.get(role.lock)) ?? {};
      if (!rollout) return false;
      const wasThisWay = (fence === "reserved") === to.roles.includes(role);
      const isListed = rollout.oldRevisions.some((revision) => revision.endsWith(to.revision));
      return !sameRef(rollout.workload, workload.ref) || isListed === (wasThisWay !== rollout.reversed);
    });
    if (isWrong) this.world.count("a wrong guess about the rollout, and the advised way on");
    return isWrong;
  }

  /** Makes `--assume-stopped` true: stops every Pod of the version that is `leaving`, and every fenced leader. */
  private async makeStopped(leaving: Version | undefined): Promise<void> {
    const { workload, judge, server, time } = this.world;
    const fenced = judge.leaders.filter(({ elector }) => markerOf(server.get(elector.host.role.lock)));
    const doomed = workload.replicas.filter(
      (replica) => replica.version === leaving || fenced.some(({ elector }) => elector.host.replica === replica),
    );
    for (const replica of doomed) replica.terminate();
    await time.until(() => !workload.replicas.some((replica) => doomed.includes(replica)), PATIENCE_MS);
  }

  /** A run that sees no Pods cannot guard the seal until the old ones have gone, so one of them may have broken it. */
  private async sealAfterRollout(from: Version, to: Version): Promise<void> {
    await this.untilGone(from);
    if (from.roles.every((role) => this.openHalf(role) === undefined)) return;
    this.world.count("seal put back after the rollout");
    await this.complete("the sealing", () => this.user.migrate(from, to, { now: true }));
  }

  private async untilGone(version: Version): Promise<void> {
    const { time, workload } = this.world;
    if (!(await time.until(() => !workload.has(version), PATIENCE_MS))) {
      throw new Violation("dead end: the rollout does not end");
    }
  }

  private expectClosed(role: Role): void {
    const open = this.openHalf(role);
    if (open) throw new Violation(`${nameOf(open)} is not sealed`);
  }

  private openHalf({ lock }: Role) {
    const { server } = this.world;
    // Read while its halves name different holders, a pair passes for two locks. The annotated one keeps its electors out.
    const half = leaseHalfOf(lock);
    const isWhole = markerOf(server.get(lock))?.style === lock.style;
    if (half && !isWhole) this.world.count("pair sealed by its annotated half alone");
    return (half && isWhole ? [lock, half] : [lock]).find((ref) => {
      const object = server.get(ref);
      const holder = object && (recordOf(object)?.holderIdentity ?? object.ownerReferences[0]?.name);
      return markerOf(object)?.role !== "sealed" || (holder !== undefined && !isFenceHolder(holder));
    });
  }
}
