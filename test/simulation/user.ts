/** Runs the product's commands, each in a process of its own. */

import { nameOf } from "../../src/lock/object.ts";
import { Failure, type Outcome, type Status } from "../../src/plan/outcome.ts";
import { isTrouble } from "../../src/run/cluster.ts";
import type { Env } from "../../src/run/env.ts";
import { findLock } from "../../src/run/find.ts";
import { type MigrateOptions, migrate } from "../../src/run/migrate/migrate.ts";
import { release } from "../../src/run/release.ts";
import { SimulatedCluster } from "./cluster.ts";
import { Process } from "./process.ts";
import type { Version } from "./scenario.ts";
import type { World } from "./world.ts";

export type Result = Status | "killed" | "error";

type Switches = Partial<Pick<MigrateOptions, "reserveOnly" | "now" | "abort">> & { wraps?: boolean };

export class User {
  private readonly world: World;

  constructor(world: World) {
    this.world = world;
  }

  release({ lock }: Version, flags: { force: boolean; evict: boolean }): Promise<Result> {
    return this.run("release", `${nameOf(lock)} ${flagsText(flags)}`, async (env, runId) =>
      release(env, await findLock(env.cluster, lock), { ...this.settings(runId), ...flags }),
    );
  }

  /** With `wraps`, the wrapped command starts the rollout to `to`. */
  migrate(from: Version, to: Version, switches: Switches): Promise<Result> {
    const { workload, time, random } = this.world;
    const { reserveOnly = false, now = false, abort = false, wraps } = switches;
    const evict = !reserveOnly && [from, to].some(({ lock }) => lock.style === "for-life");
    const upgrade = {
      start: () => time.sleep(random.between(10, 1000)).then(() => void workload.rollTo(to)),
      stop() {},
    };
    const flags = { reserveOnly, now, abort, evict, unseal: false, ignoreNotFound: false };
    const named = from.identity === "opaque" || to.identity === "opaque" || !this.world.isHostile;
    return this.run(
      "migrate",
      `${nameOf(from.lock)} ${nameOf(to.lock)} ${flagsText({ ...switches, evict })}`,
      (env, runId) =>
        migrate(env, [{ source: from.lock, target: to.lock }], {
          ...this.settings(runId),
          ...flags,
          workload: named ? workload.ref : undefined,
          upgrade: wraps ? upgrade : undefined,
        }),
    );
  }

  private settings(runId: string) {
    const { scenario, isHostile, random } = this.world;
    const { leaseMs, retryMs } = scenario.old;
    const timeoutMs = isHostile ? random.pick(3, 8, 12) * leaseMs : 180_000;
    return {
      runId,
      timeoutMs,
      graceMs: 0,
      assumeStopped: false,
      dryRun: "none" as const,
      successorWaitMs: leaseMs + 3 * retryMs,
    };
  }

  private async run(
    verb: string,
    words: string,
    command: (env: Env, runId: string) => Promise<Outcome>,
  ): Promise<Result> {
    const { world } = this;
    const { log } = world.time;
    const process = new Process(world);
    const { id } = process;
    let reason = "";
    const env: Env = {
      cluster: new SimulatedCluster(world, process),
      clock: process,
      interrupt: process.interrupt.signal,
      progress: {
        step: (summary) => log?.(id, summary),
        warn: ({ message }) => log?.(id, `warning: ${message}`),
        waiting(next) {
          if (next !== reason) log?.(id, `waits for ${next}`);
          reason = next;
        },
      },
    };
    log?.(id, `$ ${verb} ${words}`);
    const ended = command(env, id).then(
      ({ status, findings }) => {
        log?.(id, `${status}: ${findings.map(({ message }) => message).join("; ")}`);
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
    return result;
  }
}

function flagsText(flags: Record<string, boolean | undefined>): string {
  return Object.keys(flags)
    .filter((name) => flags[name])
    .join(" ");
}
