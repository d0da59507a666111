/** Knows who really leads, and what each write of the plugin really did. */

import { ELECTION_ANNOTATION } from "../../src/lock/formats/annotation.ts";
import { type LockObject, nameOf } from "../../src/lock/object.ts";
import type { Elector } from "./elector.ts";
import { recordOf } from "./records.ts";
import { Violation } from "./timeline.ts";
import type { World } from "./world.ts";

const MARKER = "kubectl-leader/fence";
const OURS = [MARKER, ELECTION_ANNOTATION, "kubectl-leader/guarded"];

/** What the judge asks of the run that made a write. */
export interface Author {
  /** Whether it has been alive, running and connected for the last `ms`. */
  wasWellFor(ms: number): boolean;
}

interface Leader {
  elector: Elector;
  lock: string;
  /** The version at which it came in through a fence that, as documented, does not hold. */
  brokeInAt: number | undefined;
  /** Past its renew deadline, and held up in its release. */
  isLingering: boolean;
  /** Another elector has wiped its record, and it has not renewed since. */
  isWiped: boolean;
}

export class Judge {
  leaders: Leader[] = [];
  private readonly world: World;
  private readonly fencedBy = new Map<string, Author>();
  /** Locks whose unattended fence has fallen, and has not been put back. */
  private readonly fallen = new Set<string>();
  /** For each lock that the plugin opened, the version of every object that it had read by then. */
  private readonly openedKnowing = new Map<string, Map<string, number>>();
  private readonly transitions = new Map<string, number>();
  private readonly enteredFallenAt = new Map<Elector, number>();

  constructor(world: World) {
    this.world = world;
  }

  leads(elector: Elector): void {
    const lock = nameOf(elector.host.version.lock);
    const leader = { elector, lock, brokeInAt: this.enteredFallenAt.get(elector), isLingering: false, isWiped: false };
    this.world.time.log?.(elector.host.name, `LEADS under ${lock}`);
    // A leader that outlasts its own lease overlaps with its successor in any failover, with or without us.
    this.leaders = this.leaders.filter((other) => !(other.isLingering && other.lock === lock));
    for (const other of this.leaders.filter(({ isWiped }) => !isWiped)) {
      if (!this.isStatedLimit(leader, other)) {
        throw new Violation(
          `two leaders: ${elector.host.name} under ${lock}, and ${other.elector.host.name} under ${other.lock}`,
        );
      }
      this.world.count("overlap after an unattended fence fell, without the policy");
    }
    this.leaders.push(leader);
    elector.host.onLeading();
  }

  lingers(elector: Elector): void {
    for (const leader of this.leaders) leader.isLingering ||= leader.elector === elector;
  }

  stops(elector: Elector): void {
    if (!this.leaders.some((leader) => leader.elector === elector)) return;
    this.world.time.log?.(elector.host.name, "STOPS leading");
    this.leaders = this.leaders.filter((leader) => leader.elector !== elector);
  }

  /** An elector has written `holder` over `before`. */
  overwrites(elector: Elector, before: LockObject, holder: string): void {
    const { server, scenario } = this.world;
    const lock = nameOf(before);
    const previous = recordOf(before)?.holderIdentity;
    if (previous?.startsWith("kubectl-leader/") && !before.annotations[MARKER].includes('"releasing"')) {
      const isAttended = this.fencedBy.get(lock)?.wasWellFor(elector.host.version.leaseMs + 1000);
      if (!isAttended && !scenario.hasPolicy) this.fallen.add(lock);
      this.world.count(holder ? "break-in" : "late wipe");
    } else if (holder === "") {
      // The library's own fault: a late wipe of a successor's record lets a third in beside that one.
      for (const leader of this.leaders) leader.isWiped ||= leader.lock === lock && leader.elector !== elector;
    }
    if (!this.fallen.has(lock)) this.enteredFallenAt.delete(elector);
    else if (holder !== previous || !this.enteredFallenAt.has(elector))
      this.enteredFallenAt.set(elector, server.version);
    const leader = this.leaders.find((known) => known.elector === elector);
    if (leader && holder) leader.isWiped = false;
    if (leader && this.fallen.has(lock)) leader.brokeInAt = this.enteredFallenAt.get(elector);
  }

  /** The plugin has changed an object. `knowing` has the versions that it had read when it sent the change. */
  written(
    author: Author,
    before: LockObject | undefined,
    after: LockObject | undefined,
    knowing: Map<string, number>,
  ): void {
    const object = (after ?? before) as LockObject;
    const name = nameOf(object);
    this.fallen.delete(name);
    if (after?.annotations[MARKER]) this.fencedBy.set(name, author);
    else this.openedKnowing.set(name, knowing);

    if (!after && (object.kind !== "configmap" || object.holdsData || ELECTION_ANNOTATION in object.annotations)) {
      throw new Violation(`${name} was deleted`);
    }
    if (!before || !after) return;
    if (foreignPart(before) !== foreignPart(after)) throw new Violation(`foreign fields of ${name} were changed`);
    const least = recordOf(before)?.leaderTransitions ?? this.transitions.get(name) ?? 0;
    const count = recordOf(after)?.leaderTransitions ?? least;
    if (count < least) throw new Violation(`the transitions of ${name} fell from ${least} to ${count}`);
    this.transitions.set(name, count);
  }

  /** An intruder is ours to wait for only if we had seen it by the time that we opened the other's lock. */
  private isStatedLimit(newcomer: Leader, other: Leader): boolean {
    if (newcomer.brokeInAt !== undefined) return true;
    return (
      other.brokeInAt !== undefined && (this.openedKnowing.get(newcomer.lock)?.get(other.lock) ?? 0) < other.brokeInAt
    );
  }
}

function foreignPart({ labels, annotations, holdsData }: LockObject): string {
  let text = String(holdsData);
  for (const fields of [labels, annotations])
    for (const key in fields) if (!OURS.includes(key)) text += ` ${key}=${fields[key]}`;
  return text;
}
