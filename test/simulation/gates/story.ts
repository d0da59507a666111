/** One upgrade behind a gate: under faults, and then to its end once they have stopped. */

import { stands } from "../../../src/lock/gate.ts";
import { mayRead } from "../access.ts";
import { expectLeaders } from "../recovery.ts";
import { hasForLifeLock, type Version } from "../scenario.ts";
import { underFaults } from "../story.ts";
import { Violation } from "../timeline.ts";
import { isSuccess, type Result } from "../user.ts";
import type { Order } from "../workload.ts";
import type { World } from "../world.ts";
import { AFTERMATH_MS, leaveAlone } from "./aftermath.ts";
import type { GateJudge } from "./judge.ts";
import { GateUser } from "./user.ts";

const ATTEMPTS = 2;

/** How the upgrade went under faults, and in the time after it. */
export interface Played {
  orders: Order[];
  /** When the last run ended or was killed. */
  endedAtMs: number;
  isGateLeft: boolean;
  /** The time with no leader. */
  gapMs: number;
  /** The longest spell of it that the gate caused and that no limit covers, if that was longer than promised. */
  harm: string | undefined;
  cause: string | undefined;
}

/** The old version comes to lead. Up to here a seed is the same with the plugin and without it. */
export async function startOld(world: World): Promise<void> {
  const { time, random, gaps } = world;
  const { old, leaseMs, retryMs } = world.scenario;
  world.rollTo(old);
  // Where a sidecar is late, the upgrade begins before that has taken its lock.
  const isYoung = old.roles.some(({ delayMs }) => delayMs);
  await expectLeaders(world, isYoung ? { ...old, roles: old.roles.slice(0, 1) } : old);
  await time.sleep(random.between(0, isYoung ? 200 : Math.max(2000, retryMs)));
  if (!isYoung && random.chance(0.8)) await time.sleep(leaseMs + retryMs);
  gaps.reset();
}

export class GateStory {
  played: Played | undefined;
  private readonly world: World;
  private readonly user: GateUser;

  constructor(world: World) {
    this.world = world;
    this.user = new GateUser(world);
  }

  async tell(): Promise<void> {
    const { world, user } = this;
    const { time, random, workload, admission } = world;
    const { goal, old, next, leaseMs, hasRival } = world.scenario;
    await startOld(world);
    let endedAtMs = 0;
    await underFaults(world, async () => {
      const rival = async () => {
        await time.sleep(random.between(0, random.pick(100, leaseMs, 3 * leaseMs)));
        await user.upgrade(random.pick({ to: next }, { to: old }, { abort: true }, { reserveOnly: true }));
      };
      await Promise.all([this.upgrade(), hasRival && rival()]);
      endedAtMs = time.nowMs;
    });
    await leaveAlone(world, endedAtMs + AFTERMATH_MS);
    const orders = workload.orders.slice(1);
    this.played = {
      orders,
      endedAtMs,
      isGateLeft: admission?.stored !== undefined,
      gapMs: world.gaps.worstMs(),
      harm: world.harm.worst,
      cause: world.harm.cause,
    };
    time.log?.("", "THE USER IS BACK");

    const wanted = goal === "migrate" ? next : goal === "roll back" ? old : workload.wanted;
    const isBroken = wanted.roles.some(({ competes }) => !competes);
    // `--abort` ends no rollout that has stalled. operator-lib stalls one by exiting when it is denied.
    const aborts = goal === "abort" && !wanted.readyOnlyAsLeader && !hasForLifeLock(wanted);
    const to = isBroken ? old : wanted;
    await this.finishByHand(to);
    // What is done already needs no second run.
    if (admission?.stored || workload.wanted !== to) await this.complete(aborts ? { abort: true } : { to });
    if (admission?.stored) throw new Violation("dead end: the gate is still there");
    await expectLeaders(world, to);
  }

  /** A rollout that has stalled with no gate is as without the plugin, which sets none over two revisions. */
  private async finishByHand(to: Version): Promise<void> {
    const { world } = this;
    const { admission, server, time, workload, scenario } = world;
    const versions = () => new Set(world.replicas.map(({ version }) => version));
    const isGated = world.workloads.every(({ ref }) => {
      const { gate } = admission?.of(ref).stored ?? {};
      return gate && stands(gate, server.dateMs);
    });
    if (isGated || versions().size < 2) return;
    world.count("a rollout with no gate finished by hand");
    (world.judge as GateJudge).isByHand = true;
    if (to !== workload.wanted && !workload.wanted.roles[0].competes) world.rollTo(to);
    for (const replica of world.replicas) if (replica.version !== workload.wanted) replica.terminate();
    await time.until(() => versions().size < 2, 300_000);
    await time.sleep(3 * scenario.leaseMs);
    (world.judge as GateJudge).isByHand = false;
  }

  private async upgrade(): Promise<void> {
    const { user, world } = this;
    const { way, goal, old, next } = world.scenario;
    const line = (to: Version) => () => (way === "wrapped" ? user.upgrade({ to }) : this.hooks(to));
    if (goal !== "abort") await this.persist(line(next));
    else if (!isSuccess(await line(next)())) await user.upgrade({ abort: true });
    if (goal === "roll back") await this.persist(line(old));
  }

  private async hooks(to: Version): Promise<Result> {
    const { user, world } = this;
    const reserving = user.upgrade({ reserveOnly: true });
    const runId = user.reservedBy;
    const result = await reserving;
    if (result !== "reserved") return result;
    await world.time.sleep(world.random.between(0, 2000));
    user.rollTo(runId, to);
    await world.time.sleep(world.random.between(0, world.random.pick(1000, 3 * world.scenario.leaseMs)));
    return world.admission?.stored ? user.upgrade({}) : "unfinished";
  }

  private async persist(command: () => Promise<Result>): Promise<void> {
    const { time, random, scenario } = this.world;
    if (isSuccess(await command())) return;
    await time.sleep(random.between(0, random.pick(500, 500, 2 * scenario.leaseMs)));
    await command();
  }

  /** There is no handover past a lock that nobody can trace, or to a Pod that is not seen to run. The user steps in. */
  private stopUntraceable(to: Version): void {
    const { scenario, time } = this.world;
    const { old, next, hostNetwork } = scenario;
    const isHidden = !mayRead(scenario, scenario.lockNamespace);
    const isUntraceable =
      hostNetwork ||
      isHidden ||
      scenario.deception === "unknown container state" ||
      [...old.roles, ...next.roles].some(({ identity }) => identity === "opaque");
    if (!isUntraceable || !(to.readyOnlyAsLeader || hasForLifeLock(to))) return;
    time.after(60_000, () => {
      for (const replica of this.world.replicas) if (replica.version !== to) replica.terminate();
    });
  }

  /** Nothing proves that a Pod on a lost machine has stopped if it may lead for life, or has no token to lose. */
  private async complete(switches: { abort?: boolean; to?: Version }): Promise<void> {
    const { world, user } = this;
    const { old, next, hasToken } = world.scenario;
    const isForLife = hasForLifeLock(old) || hasForLifeLock(next);
    // A team cannot read the heartbeat that shows a deleted Pod killed.
    const vouches = (world.hasLostMachine && (!hasToken || isForLife)) || (world.scenario.isTeam && isForLife);
    if (vouches) world.count("the user's word in place of proof");
    if (switches.to) this.stopUntraceable(switches.to);
    for (let attempt = 1; attempt <= ATTEMPTS; attempt++) {
      if (attempt > 1) world.count("second attempt after the faults");
      // A Pod that has restarted is not handed over to, unless the user insists.
      const flags = { ...switches, ...(vouches && { assumeStopped: true }), ...(attempt > 1 && { evict: true }) };
      if (isSuccess(await user.upgrade(flags))) return;
      await world.time.sleep(3 * world.scenario.leaseMs);
      if (switches.to) await this.finishByHand(switches.to);
    }
    throw new Violation("dead end: the upgrade does not complete");
  }
}
