/**
 * Which time with no leader was the gate's doing. Two plays of a seed drift apart, so their totals alone cannot tell.
 *
 * A spell is the gate's from the moment that it denies a Pod which is meant to run, until that job has a leader.
 */

import { type Gate, isShared } from "../../../src/lock/gate.ts";
import { nameOf, type ObjectRef, sameName } from "../../../src/lock/object.ts";
import type { Process } from "../process.ts";
import type { Replica } from "../replica.ts";
import { hasForLifeLock, jobsOf, type Role } from "../scenario.ts";
import type { World } from "../world.ts";

/** For a run to notice, write the gate and see that in force, twice over. */
const REACTION_MS = 8000;

/** The cases of `docs/limits.md` in which a gate may keep a job without a leader. */
const LEFT = {
  handover: "a handover",
  unattended: "no run attends, and the lock is not shared",
  unknown: "no run attends, and the gate does not know the Pod",
  forLife: "a for-life leader gives no silence",
  slowAdmission: "admission is slower than assumed",
  untraced: "no handover, as a lock is hidden or untraced",
  twin: "it waits for a workload that may share the lock",
} as const;

interface Spell {
  sinceMs: number;
  spentMs: number;
  allowedMs: number;
  what: string;
  limit?: keyof typeof LEFT;
}

export class Harm {
  worst: string | undefined;
  private readonly spells = new Map<number, Spell>();
  private readonly spent = new Map<Spell["limit"], number>();
  private run: Process | undefined;
  private readonly world: World;

  constructor(world: World) {
    this.world = world;
  }

  /** What most of the gate's spells came of. Undefined if they were shorter than a lease, all together. */
  get cause(): string | undefined {
    const [limit, ms = 0] = [...this.spent].toSorted((a, b) => b[1] - a[1])[0] ?? [];
    return ms > this.world.scenario.leaseMs ? (limit ? LEFT[limit] : "a run waits for its proof") : undefined;
  }

  /** That process has written a gate. */
  noteRun(process: Process): void {
    this.run = process;
  }

  noteLeader(role: Role): void {
    for (const job of jobsOf(role)) this.spells.delete(job);
  }

  noteDenial(replica: Replica, ref: ObjectRef, gate: Gate | undefined): void {
    const { time, scenario, gaps } = this.world;
    const role = replica.version.roles.find(({ lock }) => sameName(lock, ref));
    if (!gate || !role || replica.isLeaving) return;
    gaps.count();

    // A standby tries again within 2.2 retry periods.
    const waitMs = REACTION_MS + 2.2 * scenario.retryMs;
    const allowedMs = waitMs + (isShared(gate, ref) ? 0 : 2 * scenario.leaseMs + this.silenceMs());
    const what = `${replica.name} was kept from ${isShared(gate, ref) ? "the shared " : ""}${nameOf(ref)}`;
    for (const job of jobsOf(role)) {
      const before = this.spells.get(job);
      const limit = before?.limit === "handover" ? before.limit : this.limitFor(replica, ref, gate);
      if (limit && limit !== before?.limit) this.world.count(`held back: ${LEFT[limit]}`);
      const sinceMs = before?.sinceMs ?? time.nowMs;
      const spentMs = limit ? 0 : (before?.spentMs ?? 0);
      this.spells.set(job, { sinceMs, spentMs, allowedMs: Math.max(allowedMs, before?.allowedMs ?? 0), what, limit });
    }
  }

  /** That job has had no leader since `fromMs`. */
  noteGap(job: number, fromMs: number): void {
    const { time } = this.world;
    const spell = this.spells.get(job);
    if (spell) this.spent.set(spell.limit, (this.spent.get(spell.limit) ?? 0) + time.nowMs - fromMs);
    if (!spell || spell.limit || !this.world.replicas.some((replica) => this.competes(replica, job))) return;
    // A run that is held up is no run.
    if (this.run && !this.run.isOver && !this.run.wasWellFor(REACTION_MS)) spell.spentMs = 0;
    else spell.spentMs += Math.min(time.nowMs - fromMs, 2.2 * this.world.scenario.retryMs + 200);
    if (spell.spentMs > spell.allowedMs)
      this.worst ??= `${spell.what} from ${spell.sinceMs / 1000} s to ${time.nowMs / 1000} s`;
  }

  private competes({ isLeaving, reachesServer, containers }: Replica, job: number): boolean {
    return (
      !isLeaving &&
      reachesServer &&
      containers.some(({ role, isServing }) => isServing && role && jobsOf(role).includes(job))
    );
  }

  /** A run that sees no lock goes by the usual lease. */
  private silenceMs(): number {
    const { leaseMs, isTeam, lockNamespace } = this.world.scenario;
    return 2 * (isTeam && lockNamespace !== this.world.workload.ref.namespace ? 15_000 : leaseMs);
  }

  private limitFor(replica: Replica, ref: ObjectRef, gate: Gate): Spell["limit"] {
    const { scenario, replicas } = this.world;
    const { old, next } = scenario;
    const isShut = ({ uid }: Replica) => gate.pods.some((pod) => pod.uid === uid && pod.shut);
    if (replicas.some((it) => !it.isLeaving && isShut(it))) return "handover";
    if (scenario.doubt === "admission is slow") return "slowAdmission";

    const isAttended = gate.run === this.run?.id && this.run.wasWellFor(REACTION_MS);
    const isWanted = [gate.stage === "closing" ? gate.next : gate.revision].some((it) =>
      it?.endsWith(replica.version.revision),
    );
    const isKnown = scenario.workload === "deployment" || gate.pods.some(({ uid }) => uid === replica.uid);
    if (isShared(gate, ref) || (isWanted && gate.stage !== "closing")) {
      return isAttended || (isKnown && isWanted) ? undefined : "unknown";
    }
    if (!isAttended) return "unattended";
    if (hasForLifeLock(old) || hasForLifeLock(next)) return "forLife";
    if (scenario.hasTwin) return "twin";
    const isUntraced = gate.locks.length === 0 || gate.locks.some(({ traced }) => !traced);
    return isUntraced ? "untraced" : undefined;
  }
}
