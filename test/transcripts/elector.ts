/** One process that competes for one lock, as client-go or operator-lib would. It knows whether it really leads. */

import type { ObjectRef } from "../../src/lock/object.ts";
import { keyOf } from "../../src/lock/object.ts";
import { PREFERENCE_KEY } from "../../src/lock/preference.ts";
import { isShutOut } from "./gates.ts";
import { findLock, GUARDED, managerOf, recordOf, type ScriptedLock, writeOwner, writeRecord } from "./locks.ts";
import { identityOf, parsePlace, realName, withRealNames } from "./names.ts";
import type { ScriptedPod } from "./pods.ts";
import type { Traits } from "./traits.ts";
import type { World } from "./world.ts";

export const TWO_LEADERS = "TWO LEADERS";

/** Electors act between the plugin's whole seconds, so that no transcript hangs on the order within one instant. */
const FIRST_RENEWAL_MS = 500;
const FIRST_ATTEMPT_MS = 700;

export class Elector {
  readonly name: string;
  readonly lock: ScriptedLock;
  readonly pod: ScriptedPod | undefined;
  readonly container: string;
  isLeading = false;
  log = "";
  private readonly world: World;
  private readonly identity: string;
  private readonly timings: World["timings"];
  private readonly manager: string;
  private readonly hasOwnDuration: boolean;
  private readonly releasesOnExit: boolean;
  private readonly slowMs: number | undefined;
  /** For how long it works on after it has given up. Any other says in its log that it stands by again. */
  private readonly lingersMs: number | undefined;
  private readonly seen = new Map<string, { record: string; atMs: number }>();
  private renewals = 0;
  /** For how long it has led when the story begins. */
  private readonly heldMs: number;
  private hasExited = false;
  private hasGivenUp = false;

  constructor(world: World, name: string, lock: ScriptedLock, traits: Traits) {
    this.world = world;
    this.name = name;
    this.lock = lock;
    this.pod = traits.has("outside the cluster") ? undefined : world.pods.get(name);
    this.container = traits.word("in container *") ?? "main";
    this.timings = world.timings;
    this.manager = managerOf(traits);
    this.hasOwnDuration = traits.has("by its own duration") || traits.word("using *") !== undefined;
    this.releasesOnExit = traits.has("releasing on exit");
    this.heldMs = traits.spanMs("for *") ?? 0;
    this.slowMs = traits.spanMs("its clock * slow");
    this.lingersMs = traits.spanMs("lingering *");
    const host = this.pod?.hostname ?? realName(parsePlace(name).name);
    const earlier = world.electors.filter((other) => other.name === name);
    const usual = traits.has("under its plain name") ? host : identityOf(host, earlier.length + 1);
    this.identity = withRealNames(traits.word("as *") ?? usual);
    world.electors.push(this);
  }

  /** It takes the lock now, or before the first command has held it for a while. */
  lead(): void {
    this.write(this.world.hasBegun ? 0 : this.timings.retryS * 1000 - FIRST_RENEWAL_MS);
    this.world.time.after(FIRST_RENEWAL_MS, () => this.attempt());
  }

  standBy(): void {
    this.log += `attempting to acquire leader lease ${keyOf(this.lock)}\n`;
    this.world.time.after(FIRST_ATTEMPT_MS, () => this.attempt());
  }

  /** As on SIGTERM: it renews no more, and works on. */
  stopRenewing(): void {
    this.hasGivenUp = true;
  }

  exit(): void {
    if (this.hasExited) return;
    this.hasExited = true;
    if (!this.isLeading) return;
    this.isLeading = false;
    const releases = this.releasesOnExit && this.lock.refs.every((ref) => this.isOurs(ref));
    this.world.tell(`${this.name} stops leading under ${this.lock.text}${releases ? ", and releases it" : ""}`);
    for (const ref of releases ? this.lock.refs : []) {
      writeRecord(this.world, ref, { holder: "", durationS: 1, manager: this.manager });
    }
  }

  private attempt(): void {
    if (this.hasExited || this.hasGivenUp || (this.isLeading && this.lock.forLife)) return;
    if (this.lock.refs.map((ref) => this.mayWrite(ref)).every(Boolean)) this.write();
    this.world.time.after(this.timings.retryS * 1000, () => this.attempt());
  }

  private isOurs(ref: ObjectRef): boolean {
    const record = recordOf(findLock(this.world, ref));
    return record !== "unreadable" && record?.holderIdentity === this.identity;
  }

  private mayWrite(ref: ObjectRef): boolean {
    const { time, hasPolicy } = this.world;
    const wire = findLock(this.world, ref);
    if (!wire && this.world.namespaces.has(ref.namespace)) return false;
    if (isShutOut(this.world, this, ref, !this.lock.forLife && this.isOurs(ref))) return false;
    if (this.lock.forLife) return !wire || wire.metadata.ownerReferences?.[0]?.name === this.pod.place.name;
    const record = recordOf(wire);
    // The worst case for the plugin: a deposed leader is cut off, and does not win an opened lock back.
    if (this.isLeading && !this.isOurs(ref)) return false;
    if (record === "unreadable" || (hasPolicy && wire?.metadata.labels[GUARDED])) return false;
    if (hasPolicy && wire && !this.isOurs(ref) && this.isTurnedAway(wire)) return false;
    if (!record?.holderIdentity || record.holderIdentity === this.identity) return true;

    const text = JSON.stringify(record);
    if (this.seen.get(ref.kind)?.record !== text) this.seen.set(ref.kind, { record: text, atMs: time.nowMs });
    const durationS = this.hasOwnDuration ? this.timings.leaseS : (record.leaseDurationSeconds ?? 0);
    return time.nowMs >= this.seen.get(ref.kind).atMs + durationS * 1000;
  }

  private isTurnedAway({ metadata }): boolean {
    const [, until, rule, ...names] = metadata.annotations?.[PREFERENCE_KEY]?.split(" ") ?? [];
    const mine = [`pod/${this.pod?.uid}`, `host/${this.identity.split("_")[0]}`];
    return this.world.serverNowMs < Date.parse(until) && mine.some((name) => names.includes(name)) === (rule === "not");
  }

  private write(agoMs = 0): void {
    const { world, lock, pod, manager, slowMs } = this;
    const { leaseS, deadlineS, retryS } = this.timings;
    for (const ref of lock.refs) {
      if (lock.forLife) writeOwner(world, ref, { name: pod.place.name, uid: pod.uid });
      else
        writeRecord(world, ref, {
          holder: this.identity,
          durationS: leaseS,
          manager,
          agoMs,
          slowMs,
          heldMs: this.heldMs,
        });
    }
    if (!this.isLeading) this.announce();
    if (lock.forLife) return;
    // A leader that cannot renew tries again after its retry period, and works on until that attempt's deadline.
    const renewal = ++this.renewals;
    world.time.after((retryS + deadlineS) * 1000 - agoMs, () => renewal === this.renewals && this.giveUp());
  }

  private giveUp(): void {
    this.hasGivenUp = true;
    if (this.lingersMs === undefined) {
      const lock = keyOf(this.lock);
      this.log += `failed to renew lease ${lock}\nattempting to acquire leader lease ${lock}\n`;
      this.exit();
    } else this.world.time.after(this.lingersMs, () => this.pod.exit(this.container));
  }

  private announce(): void {
    const rival = this.world.electors.find((other) => other.isLeading && jobOf(other.lock) === jobOf(this.lock));
    this.isLeading = true;
    this.world.tell(`${this.name} leads under ${this.lock.text}${rival ? `: ${TWO_LEADERS}, with ${rival.name}` : ""}`);
  }
}

/** Locks whose names differ only by `old`, `new` and `lock` guard the same work. */
function jobOf({ name }: ScriptedLock): string {
  return name.replace(/\b(old|new|lock)\b|-/g, "");
}
