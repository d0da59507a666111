/** Runs the product's commands, each in a process of its own. */

import { isTrouble } from "../../src/kube/cluster.ts";
import type { LockId } from "../../src/lock/lock.ts";
import { nameOf, refOf } from "../../src/lock/object.ts";
import { migrationOutcome } from "../../src/migrate/ending.ts";
import type { MigrationResult } from "../../src/migrate/result.ts";
import { migrate } from "../../src/migrate/run.ts";
import type { MigrateOptions } from "../../src/migrate/steps/options.ts";
import { Failure, type Outcome, type Status } from "../../src/output/words/outcome.ts";
import { releaseOutcome } from "../../src/release/ending.ts";
import type { LockRelease } from "../../src/release/result.ts";
import { release } from "../../src/release/run.ts";
import type { EnvWithProgress, Progress } from "../../src/runtime/env.ts";
import { mayRead } from "./access.ts";
import { SimulatedCluster } from "./cluster.ts";
import { Process } from "./process.ts";
import { markerOf } from "./records.ts";
import { hasForLifeLock, type Version } from "./scenario.ts";
import { showsWorkload } from "./setting.ts";
import type { World } from "./world.ts";

export type Result = Status | "killed" | "error";

const SUCCESSES: Result[] = ["released", "reserved", "migrated", "aborted", "unsealed", "unchanged"];

export function isSuccess(result: Result): boolean {
  return SUCCESSES.includes(result);
}

type Flag = "reserveOnly" | "now" | "abort" | "evict" | "unseal" | "ignoreNotFound" | "assumeStopped";

interface Switches extends Partial<Pick<MigrateOptions, Flag>> {
  /** The wrapped command starts the rollout. */
  wraps?: boolean;
  /** Leaves `--evict` out unless the source is held for life, as after a refusal to evict a doubtful holder. */
  sparesTimed?: boolean;
  /** Passes `--wait=false`. */
  leavesEarly?: boolean;
}

interface ReleaseSwitches extends Pick<Switches, "evict" | "assumeStopped"> {
  force: boolean;
  all?: boolean;
  chooses?: boolean;
  /** In place of the locks. */
  node?: string;
}

export class User {
  private hasLeftWorkloadOut = false;
  protected readonly world: World;

  constructor(world: World) {
    this.world = world;
  }

  /** Whether a run can tell old Pods from new. With a holder that names no Pod, every run must name the workload. */
  get followsRollout(): boolean {
    return showsWorkload(this.world.scenario) && !this.hasLeftWorkloadOut;
  }

  /** Of the version's first lock, or with `all` of each. `chooses` names one of the Pods with `--to`. */
  release({ roles }: Version, { all, chooses, node, ...given }: ReleaseSwitches) {
    const { random, workload } = this.world;
    const flags = { evict: false, assumeStopped: false, ...given };
    const locks = roles.slice(0, node ? 0 : all ? undefined : 1).map(({ lock }) => lock);
    const to = chooses ? random.pick(...workload.replicas)?.name : undefined;
    const { namespace } = roles[0].lock;
    const isEverywhere = node !== undefined && mayRead(this.world.scenario, undefined);
    const scope = { words: locks.map(nameOf), namespace: isEverywhere ? undefined : namespace };
    const words = `${node ? `node ${node}` : scope.words.join(" ")} ${flagsText(flags)}${to ? ` to ${to}` : ""}`;
    return this.run("release", words, async (env, runId) => {
      const asked = { ...this.settings(runId), ...flags, to, node, scope };
      const result = await release(env, { namespace, locks, workloads: [], isEverywhere }, asked);
      for (const { end, isExtra, isChanged, placing } of result.locks) {
        this.countEnd("release", end);
        if (isExtra && isChanged && end.how === "done") this.world.count("another lock of an evicted Pod freed");
        if (placing && end.how === "done") this.world.count(`chosen successor: ${placing.placement}`);
      }
      const moved = result.locks.filter(({ history }) => history.opening).length;
      if (node && moved > 0) this.world.count(`--node opened ${moved > 1 ? "several locks" : "a lock"}`);
      if (this.world.scenario.isStatic && moved > 0) this.world.count("a static Pod's lock opened");
      return releaseOutcome(result, asked);
    });
  }

  migrate(from: Version, to: Version, { wraps, sparesTimed, leavesEarly, ...given }: Switches): Promise<Result> {
    const { workload, time, random } = this.world;
    const needsEviction = hasForLifeLock(from) || (hasForLifeLock(to) && !sparesTimed);
    const flags = {
      ...{ reserveOnly: false, now: false, abort: false, unseal: false, ignoreNotFound: false, assumeStopped: false },
      ...given,
      evict: !given.reserveOnly && (needsEviction || given.evict === true),
    };
    const upgrade = {
      start: async () => {
        await time.sleep(random.between(10, 1000));
        if (this.world.strikes(0.15, "upgrade", "rollback inside the upgrade command")) return this.waver(from, to);
        const fails = this.world.strikes(0.05, "upgrade", "failed upgrade command");
        if (!fails || random.chance(0.5)) workload.rollTo(to);
        return fails ? "exited with 1" : undefined;
      },
      stop() {},
    };
    const moves = from.roles.map(({ lock, index }) => ({ source: lock, target: this.asTarget(to.roles[index].lock) }));
    const named = this.namesWorkload(from, to);
    const routes = moves.map(({ source, target }) => `${nameOf(source)} ${nameOf(target)}`).join(" ");
    const words = `${routes} ${flagsText({ ...flags, wraps, leavesEarly, workload: named })}`;
    return this.run("migrate", words, async (env, runId) => {
      // Without the policy, the judge allows for a fence that falls once its run has ended.
      const allowUnguarded = !this.world.scenario.hasPolicy;
      const asked = { ...this.settings(runId), ...flags, allowUnguarded, workload: named ? workload.ref : undefined };
      if (leavesEarly) asked.successorWaitMs = 0;
      const result = await migrate(env, moves, asked, wraps ? upgrade : undefined);
      this.countEnd("migrate", result.end);
      return migrationOutcome(result, asked);
    });
  }

  /** An upgrade command that rolls back, and may then try again. It can outlive its run, but not the faults. */
  private async waver(from: Version, to: Version): Promise<string | undefined> {
    const { workload, time, random, scenario } = this.world;
    const retries = random.chance(0.5);
    for (const version of retries ? [to, from, to] : [to, from]) {
      if (this.world.isHostile) workload.rollTo(version);
      await time.sleep(random.between(500, 3 * scenario.leaseMs));
    }
    return retries ? undefined : "exited with 1";
  }

  /** The last old Pods may go just as a run turns back to them, which chance alone would hardly bring about. */
  private finishRollout(): void {
    const { workload, scenario, random, isHostile } = this.world;
    if (!isHostile || random.chance(0.5)) return;
    for (const replica of workload.replicas.filter(({ version }) => version === scenario.old)) replica.terminate();
  }

  private countEnd(verb: string, end: MigrationResult["end"] | LockRelease["end"]): void {
    if (end.how === "halted" && "thrown" in end.halt) throw end.halt.thrown;
    this.world.count(`${verb} result: ${end.how}`);
  }

  /** `--to-style` is for a new target. A marker has the style already, if only that of half a pair. */
  private asTarget(lock: LockId) {
    return markerOf(this.world.server.get(lock)) ? refOf(lock) : lock;
  }

  /** `--workload` is the user's word that the holder is one of the Pods that a list shows, so it must be true. */
  private namesWorkload(from: Version, to: Version): boolean {
    const { scenario, workload, isHostile, random } = this.world;
    const namesNoPod =
      scenario.hostNetwork || [...from.roles, ...to.roles].some(({ identity }) => identity === "opaque");
    const hasUnlistedPod = workload.replicas.some(({ isRemoved }) => isRemoved);
    if (hasUnlistedPod && namesNoPod) this.hasLeftWorkloadOut = true;
    return this.followsRollout && !hasUnlistedPod && (namesNoPod || !isHostile || random.chance(0.3));
  }

  protected settings(runId: string) {
    const { scenario, isHostile, random } = this.world;
    const { leaseMs, retryMs } = scenario;
    const timeoutMs = isHostile ? random.pick(3, 8, 12) * leaseMs : Math.max(180_000, 12 * leaseMs);
    return { runId, timeoutMs, graceMs: 0, dryRun: "none" as const, successorWaitMs: leaseMs + 3 * retryMs };
  }

  protected clusterOf(process: Process): SimulatedCluster {
    return new SimulatedCluster(this.world, process);
  }

  /** Counts each phase and turn once for each run. */
  private progress(process: Process): Progress {
    const { id } = process;
    const { log } = this.world.time;
    const reached = new Set<string>();
    let lastReason = "";
    return {
      step: (summary) => log?.(id, summary),
      warn: ({ message }) => log?.(id, `warning: ${message}`),
      waiting(reason) {
        if (reason !== lastReason) log?.(id, `waits for ${reason}`);
        lastReason = reason;
      },
      trace: (event) => {
        if (event === "migrate turn: back") this.finishRollout();
        process.hasTurnedForward ||= event === "migrate turn: forward-again";
        if (["gate news: set", "gate news: resumed"].includes(event)) process.gateSetAtMs = this.world.time.nowMs;
        if (!reached.has(event)) this.world.count(event);
        reached.add(event);
      },
    };
  }

  protected async run(
    verb: string,
    words: string,
    command: (env: EnvWithProgress, runId: string) => Promise<Outcome>,
  ): Promise<Result> {
    const { world } = this;
    const { log } = world.time;
    const process = new Process(world);
    const { id } = process;
    const env: EnvWithProgress = {
      cluster: this.clusterOf(process),
      clock: process,
      interrupt: process.interrupt.signal,
      progress: this.progress(process),
    };
    log?.(id, `$ ${verb} ${words}`);
    const ended = command(env, id).then(
      ({ status, remarks }) => {
        const told = remarks.map(({ message }) => message).join("; ");
        log?.(id, `${status}: ${told}`);
        return status;
      },
      (error) => {
        if (!(error instanceof Failure || isTrouble(error))) throw error;
        log?.(id, `error: ${error.message}`);
        return "error" as const;
      },
    );
    const result = await Promise.race([ended, process.killed]);
    process.isOver = true;
    world.count(`${verb} ended: ${result}`);
    if (isSuccess(result)) world.leaks.succeeded(process);
    return result;
  }
}

function flagsText(flags: Record<string, boolean | undefined>): string {
  return Object.keys(flags)
    .filter((name) => flags[name])
    .join(" ");
}
