/** Under one lock, the election's own limits apply as ever. Under two, they excuse nothing. */

import type { Gate } from "../../../src/lock/gate.ts";
import { mayRead } from "../access.ts";
import type { Elector } from "../elector.ts";
import { passesForKilled } from "../forced-deletions.ts";
import { Judge, type Leader } from "../judge.ts";
import type { Limit } from "../limits.ts";
import type { Process } from "../process.ts";
import type { Replica } from "../replica.ts";
import type { Role } from "../scenario.ts";

export class GateJudge extends Judge {
  /** The user is finishing a rollout without the plugin. */
  isByHand = false;
  /** The runs of `--abort`. */
  readonly aborts = new Set<string>();
  /** When a Pod of an outgoing revision was last ordered. */
  straggledAtMs = Number.NEGATIVE_INFINITY;
  /** Why the last gate was lifted too soon, if it was. */
  private tooSoon: Limit | undefined;
  private readonly unwatched = new Set<Replica>();
  /** By name, the locks that a gate has listed. */
  private readonly found = new Set<string>();

  /** A run has stored a gate over `before`. It cannot know that a Pod went by force if no run has told it so. */
  stored(author: Process, before: Gate | undefined, after: Gate, lookedAtMs: number): void {
    const isAhead = this.world.workloads.some(
      (it) => !it.replicas.some(({ version, isLeaving }) => version === it.wanted && !isLeaving),
    );
    const hasWaited = this.world.time.nowMs >= author.startedAtMs + 30_000;
    const isAborted = this.aborts.has(author.id) && isAhead && hasWaited;
    const why = isAborted ? "afterAbort" : lookedAtMs <= this.straggledAtMs ? "lateRollout" : undefined;
    // A gate that is not in force yet cannot make up for that.
    if (after.stage !== "setting") this.tooSoon = after.stage === "lifted" ? why : undefined;
    for (const { name } of before?.locks ?? []) this.found.add(name);
    for (const replica of this.world.replicas) {
      const isRemembered = before?.pods.some(({ uid, vanished }) => uid === replica.uid && vanished);
      if (replica.isRemoved && !author.podsSeen.has(replica.uid) && !isRemembered) this.unwatched.add(replica);
    }
  }

  /** A gate that no policy enforces keeps nobody out. The run that finds it so must not report success. */
  removed({ stage }: Gate, author: Process): void {
    if (!this.world.flaws.hasVanished || (stage !== "open" && stage !== "closing") || !author.hasMissedPolicy) return;
    this.tooSoon = "unenforced";
  }

  protected override checkOverlap(newcomer: Leader, other: Leader): void {
    if (!this.isByHand) super.checkOverlap(newcomer, other);
  }

  protected override excuseFor(newcomer: Leader, other: Leader): Limit | undefined {
    if (this.tooSoon) return this.tooSoon;
    const roles = [newcomer, other].map(({ elector }) => elector.host.role);
    if (roles.some(({ alsoDoes }) => alsoDoes) && roles.some((role) => role.index > 0 && this.isHidden(role)))
      return "hiddenMerge";
    if (other.lock === newcomer.lock) return super.excuseFor(newcomer, other);
    return this.excuseOfDeleted(other.elector) ?? this.excuseOfDeleted(newcomer.elector);
  }

  private isHidden({ identity, lock }: Role): boolean {
    return (identity === "opaque" || !mayRead(this.world.scenario, lock.namespace)) && !this.found.has(lock.name);
  }

  private excuseOfDeleted({ host: { replica, role } }: Elector): Limit | undefined {
    if (role.lock.style === "for-life" && this.unwatched.has(replica)) return "unwatchedDeletion";
    if (this.isHidden(role) && this.unwatched.has(replica)) return "hiddenDeletion";
    return passesForKilled(replica, role, this.world.time.nowMs) ? "staleReady" : undefined;
  }
}

/** Without the plugin, two leaders are to be expected. */
export class PlainJudge extends Judge {
  protected override checkOverlap(): void {}
}
