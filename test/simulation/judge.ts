/** Knows who really leads, whatever the cluster reports, and whose doing an overlap is. */

import { type LockObject, nameOf } from "../../src/lock/object.ts";
import type { Pod } from "../../src/lock/pod.ts";
import { Edits } from "./edits.ts";
import type { Elector } from "./elector.ts";
import { ForcedDeletions } from "./forced-deletions.ts";
import { LIMITS, type Limit } from "./limits.ts";
import { isFenceHolder, MARKER, type Marker, markerOf, recordOf } from "./records.ts";
import { jobsOf } from "./scenario.ts";
import { Violation } from "./timeline.ts";
import type { World } from "./world.ts";

/** What the judge asks of the run that made a write. */
export interface Author {
  /** The UID of each Pod that it has been shown, and when a watch told it of that Pod's deletion. */
  podsSeen: Map<string, number | undefined>;
  /** Whether it has been alive, running and connected for the last `ms`. */
  wasWellFor(ms: number): boolean;
}

export interface Sending {
  author: Author;
  atMs: number;
  /** The version of each object that the run had read by then. */
  knowing: Map<string, number>;
}

/** A write that lets electors in, and the marker that it removes. */
export interface Opening extends Sending {
  marker: Marker | undefined;
}

export interface Leader {
  elector: Elector;
  lock: string;
  /** The version at which it came in through a fence that, as documented, does not hold. */
  brokeInAt: number | undefined;
  /** Past its renew deadline, and held up in its release. */
  isLingering: boolean;
  /** Why the plugin is not to blame if another leads beside it. Its next renewal ends that. */
  excuse: Limit | undefined;
}

/** Who last wrote a lock's record. */
interface LastWrite {
  by: "elector" | "plugin" | "deletion";
  /** Of the last write by an elector. */
  renewedAtMs: number;
}

export class Judge {
  leaders: Leader[] = [];
  /** How often a process has begun or ceased to lead. */
  changes = 0;
  /** The UID of each lock object that some run has been shown. */
  readonly everRead = new Set<string>();
  protected readonly world: World;
  private readonly edits = new Edits();
  private readonly forcedDeletions = new ForcedDeletions();
  private readonly lastWrites = new Map<string, LastWrite>();
  private readonly fencedBy = new Map<string, Author>();
  /** Locks whose unattended fence has fallen, and has not been put back. */
  private readonly fallen = new Set<string>();
  /** For each lock that the plugin opened, the version of every object that it had read by then. */
  private readonly openedKnowing = new Map<string, Map<string, number>>();
  private readonly enteredFallenAt = new Map<Elector, number>();

  constructor(world: World) {
    this.world = world;
  }

  leads(elector: Elector): void {
    const { replica, role } = elector.host;
    const lock = nameOf(role.lock);
    const brokeInAt = this.enteredFallenAt.get(elector);
    const leader = { elector, lock, brokeInAt, isLingering: false, excuse: undefined };
    this.world.time.log?.(replica.name, `LEADS under ${lock}`);
    for (const other of jobsOf(role).flatMap((job) => this.leadersOf(job))) this.checkOverlap(leader, other);
    this.change([...this.leaders, leader]);
    elector.host.onLeading();
  }

  leadersOf(roleIndex: number): Leader[] {
    return this.leaders.filter(({ elector }) => jobsOf(elector.host.role).includes(roleIndex));
  }

  lingers(elector: Elector): void {
    for (const leader of this.leaders) leader.isLingering ||= leader.elector === elector;
  }

  stops(elector: Elector): void {
    this.world.leaks.forget(elector);
    if (!this.leaders.some((leader) => leader.elector === elector)) return;
    this.world.time.log?.(elector.host.replica.name, `STOPS leading under ${nameOf(elector.host.role.lock)}`);
    this.change(this.leaders.filter((leader) => leader.elector !== elector));
  }

  /** An elector has written `holder` over `before`, or created the lock. */
  overwrites(elector: Elector, before: LockObject | undefined, holder: string): void {
    const { server, time } = this.world;
    const lock = nameOf(elector.host.role.lock);
    const previous = before && recordOf(before)?.holderIdentity;
    const lastBy = this.lastWrites.get(lock)?.by;
    this.lastWrites.set(lock, { by: "elector", renewedAtMs: time.nowMs });
    const leader = this.leaders.find((known) => known.elector === elector);
    // A bar follows a proof, so only a leader that a limit has hidden from the proof may still be there to wipe it.
    const wipesBar = before && markerOf(before) && !recordOf(before) && leader?.excuse;
    if (before && (isFenceHolder(previous) || wipesBar)) this.breaksFence(elector, before, holder);
    else if (holder && holder !== previous && lastBy !== "plugin") {
      const limit = lastBy === "deletion" ? "deleted" : previous ? "failover" : "wipe";
      for (const other of this.under(lock)) other.excuse ??= limit;
    }

    if (!this.fallen.has(lock)) this.enteredFallenAt.delete(elector);
    else if (holder !== previous || !this.enteredFallenAt.has(elector))
      this.enteredFallenAt.set(elector, server.version);
    if (leader && holder) leader.excuse = undefined;
    if (leader && this.fallen.has(lock)) leader.brokeInAt = this.enteredFallenAt.get(elector);
  }

  /** The garbage collector or the upgrade has deleted a lock. */
  deleted(object: LockObject): void {
    this.lastWrites.set(nameOf(object), { by: "deletion", renewedAtMs: this.world.time.nowMs });
    if (this.everRead.has(object.uid) || recordOf(object)) return;
    for (const owner of this.under(nameOf(object))) owner.excuse ??= "unseenOwner";
  }

  /** The plugin has changed an object. */
  written(sending: Sending, before: LockObject | undefined, after: LockObject | undefined): void {
    const object = (after ?? before) as LockObject;
    const name = nameOf(object);
    if (before) this.edits.check(before, after);
    else this.edits.made.add(this.world.server.get(object)?.uid ?? "");
    if (!before && this.lastWrites.get(name)?.by === "deletion" && recordOf(object)) {
      this.world.count("missing timed source fenced");
    }
    this.fallen.delete(name);
    if (after?.annotations[MARKER]) this.fenced(sending, after);
    else this.openedKnowing.set(name, sending.knowing);

    // Taking a lapsed marker off a lock that an elector has taken since lets nobody in.
    const holder = after && recordOf(after)?.holderIdentity;
    if (holder && !isFenceHolder(holder)) return;
    if (before && !after?.annotations[MARKER]) this.opened({ ...sending, marker: markerOf(before) }, before);
    this.lastWrites.set(name, { by: "plugin", renewedAtMs: this.lastWrites.get(name)?.renewedAtMs ?? 0 });
  }

  /** The plugin has stored or removed a preference, which must let nobody in. */
  preferred(before: LockObject, after: LockObject | undefined): void {
    this.edits.check(before, after);
    const [was, is] = [before, after].map((object) => object && JSON.stringify([recordOf(object), markerOf(object)]));
    if (was !== is) throw new Violation(`a preference changed the record of ${nameOf(before)}`);
  }

  /** The plugin has evicted a Pod that is not the program's. */
  evictedStranger({ namespace, name }: Pod): void {
    const { deception, lockNamespace } = this.world.scenario;
    if (deception !== "narrow rights" || namespace !== lockNamespace) {
      throw new Violation(`wrong eviction: ${namespace}/${name} is not the program's`);
    }
    this.allow("onlyCandidate");
  }

  protected checkOverlap(newcomer: Leader, other: Leader): void {
    const excuse = this.excuseFor(newcomer, other);
    const limit = excuse ?? (this.world.leaks.explain(newcomer.elector, other.elector) ? "leak" : undefined);
    const words = ({ elector, lock }: Leader) => `${elector.host.replica.name} under ${lock}`;
    if (!limit) throw new Violation(`two leaders: ${words(newcomer)}, and ${words(other)}`);
    this.allow(limit);
  }

  protected excuseFor(newcomer: Leader, other: Leader): Limit | undefined {
    return other.excuse ?? (this.cameThroughFallenFence(newcomer, other) ? "fallenFence" : undefined);
  }

  private change(leaders: Leader[]): void {
    this.world.gaps.count();
    this.leaders = leaders;
    this.changes++;
  }

  private allow(limit: Limit): void {
    this.world.time.log?.("judge", `allows it: ${LIMITS[limit]}`);
    this.world.count(`limit: ${LIMITS[limit]}`);
  }

  private under(lock: string): Leader[] {
    return this.leaders.filter((leader) => leader.lock === lock);
  }

  private breaksFence({ host }: Elector, fence: LockObject, holder: string): void {
    const { scenario } = this.world;
    const lock = nameOf(fence);
    const isAttended = this.fencedBy.get(lock)?.wasWellFor(scenario.leaseMs + 1000);
    if (markerOf(fence)?.role !== "releasing") {
      if (!isAttended && !scenario.hasPolicy) this.fallen.add(lock);
      this.world.count(holder ? "break-in" : "late wipe");
    } else if (holder) {
      for (const other of this.under(lock)) {
        if (other.isLingering) other.excuse ??= "stalledRelease";
        else if (!isAttended && host.role.expiry.endsWith("own")) other.excuse ??= "lapsedFence";
      }
    }
  }

  private fenced({ author, atMs }: Sending, fence: LockObject): void {
    this.fencedBy.set(nameOf(fence), author);
    const marker = this.leaders.length > 0 && markerOf(fence);
    if (!marker) return;
    for (const { elector } of this.leaders)
      this.forcedDeletions.noteFence(elector.identity, elector.host.replica, marker, author, atMs);
  }

  private opened(opening: Opening, before: LockObject): void {
    const { scenario, time } = this.world;
    const lock = nameOf(before);
    const silentMs = time.nowMs - (this.lastWrites.get(lock)?.renewedAtMs ?? 0);
    const holder = recordOf(before)?.holderIdentity;
    const wasUnfenced = holder !== undefined && !isFenceHolder(holder);
    for (const leader of this.under(lock)) {
      if (wasUnfenced && silentMs >= scenario.leaseMs) leader.excuse ??= "plainRelease";
      if (leader.isLingering && opening.marker?.role === "releasing") leader.excuse ??= "stalledRelease";
    }
    const opened = [...scenario.old.roles, ...scenario.next.roles].find((role) => nameOf(role.lock) === lock);
    for (const leader of opened ? this.leadersOf(opened.index) : []) {
      const { replica, role } = leader.elector.host;
      leader.excuse ??= this.forcedDeletions.excuseFor(replica, role, opening);
    }
  }

  /** An intruder is ours to wait for only if we had seen it by the time that we opened the other's lock. */
  private cameThroughFallenFence(newcomer: Leader, other: Leader): boolean {
    if (newcomer.brokeInAt !== undefined) return true;
    return (
      other.brokeInAt !== undefined && (this.openedKnowing.get(newcomer.lock)?.get(other.lock) ?? 0) < other.brokeInAt
    );
  }
}
