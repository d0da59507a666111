/**
 * Writes that admission should have turned down, and the overlaps that came of them. No run can prevent those. But one
 * that was shown such a write must not report success.
 */

import { nameOf } from "../../src/lock/object.ts";
import type { Elector } from "./elector.ts";
import type { Process } from "./process.ts";
import type { Replica } from "./replica.ts";
import { Violation } from "./timeline.ts";
import type { World } from "./world.ts";

/** What a run is shown in its last moments may come too late for its verdict. */
const DECISION_MS = 1000;

interface Leak {
  elector: Elector;
  /** Of the lock, after the write. */
  version: string;
  atMs: number;
  /** When a gate next let anyone in, or its writer stopped leading. After that a read may no longer tell of it. */
  endedAtMs?: number;
}

interface Overlap {
  /** The last one of this leader before the overlap. */
  leak: Leak;
  atMs: number;
}

export class Leaks {
  private readonly leaks: Leak[] = [];
  /** Of each elector that has not stopped leading since. */
  private readonly latest = new Map<Elector, Leak>();
  /** A for-life owner leads again at each restart, with no further write. */
  private readonly owned = new Map<Replica, Leak>();
  private readonly overlaps: Overlap[] = [];
  private readonly world: World;

  constructor(world: World) {
    this.world = world;
  }

  /** The server's last write was one of `elector`, and should not have passed. */
  note(elector: Elector): void {
    const { world } = this;
    const { time, server, scenario } = world;
    const leak = { elector, version: String(server.version), atMs: time.nowMs };
    time.log?.(elector.host.replica.name, "LEAK: admission should have denied that write");
    if (this.leaks.length === 0) world.count(`doubt met: ${scenario.doubt}`);
    this.leaks.push(leak);
    this.latest.set(elector, leak);
    if (elector.host.role.lock.style === "for-life") this.owned.set(elector.host.replica, leak);
    world.troubleUntil(time.nowMs + 2 * scenario.leaseMs);
  }

  noteOpening(): void {
    this.end(this.leaks);
  }

  private end(leaks: Leak[]): void {
    const { admission, time } = this.world;
    for (const leak of leaks) {
      // A run may still be reading the locks of an earlier gate.
      const isFound = admission?.stored?.gate.locks.some(({ name }) => name === leak.elector.host.role.lock.name);
      leak.endedAtMs ??= isFound ? time.nowMs : leak.atMs;
    }
  }

  forget(elector: Elector): void {
    this.latest.delete(elector);
    if (this.world.admission) this.end(this.leaks.filter((leak) => leak.elector === elector));
  }

  /** Whether one of two leaders owes its term to a leak. If so, their overlap is remembered. */
  explain(...electors: Elector[]): boolean {
    const leaks = electors.flatMap((elector) => this.latest.get(elector) ?? this.owned.get(elector.host.replica) ?? []);
    this.overlaps.push(...leaks.map((leak) => ({ leak, atMs: this.world.time.nowMs })));
    return leaks.length > 0;
  }

  /** `run` has reported success. */
  succeeded(run: Process): void {
    const { world } = this;
    for (const { leak, atMs } of this.overlaps.filter(({ atMs }) => atMs >= run.startedAtMs)) {
      const seen = this.leaks.find(
        (it) => it.elector === leak.elector && it.atMs >= leak.atMs && this.couldTell(run, it),
      );
      if (!seen) continue;
      const { replica, role } = seen.elector.host;
      const write = `${replica.name} write ${nameOf(role.lock)} v${seen.version}`;
      world.time.fail(
        new Violation(`false success: ${run.id} saw ${write}, and two led at ${(atMs / 1000).toFixed(3)} s`),
      );
      return;
    }
  }

  /** A write tells of a leak only if its holder names a Pod. At a gate that name must not recur, as a StatefulSet's does. */
  private couldTell(run: Process, { elector, version, atMs, endedAtMs }: Leak): boolean {
    const { scenario, time, admission } = this.world;
    if (admission && (scenario.workload !== "deployment" || atMs < run.gateSetAtMs)) return false;
    const namesPod = elector.host.role.identity !== "opaque" && !scenario.hostNetwork;
    const shownAtMs = run.versionsShown.get(version) ?? Number.POSITIVE_INFINITY;
    return namesPod && atMs >= run.startedAtMs && shownAtMs + DECISION_MS <= (endedAtMs ?? time.nowMs);
  }
}
