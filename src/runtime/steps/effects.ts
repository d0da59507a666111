/** What a machine asks the driver to do. Real runs, dry runs and the simulation share these. */

import { type Fence, fenceChange } from "../../lock/fence.ts";
import { ELECTION_ANNOTATION } from "../../lock/formats/annotation.ts";
import type { LockId, Part } from "../../lock/lock.ts";
import type { Role } from "../../lock/marker.ts";
import { type Change, type Edit, type LockObject, nameOf, refOf } from "../../lock/object.ts";
import { hasPreference, type TimedPreference, withPreference } from "../../lock/preference.ts";
import type { EvictablePod } from "../../safety/eviction.ts";
import { openChange, type Permit } from "../../safety/permit.ts";

/** None carries a `Change` of its own, so a lock cannot be opened except through a permit. */
export type Write =
  /** A refresh is of a fence that stands already, and an update adds to its list. */
  | { kind: "fence"; lock: LockId; part: Part; fence: Fence; why: "new" | "breach" | "update" | "refresh" }
  | { kind: "open"; permit: Permit; preference?: TimedPreference }
  /** Sets labels and annotations, and leaves the record alone. `why` is the feature's own name for that. */
  | { kind: "mark"; why: string; lock: LockId; object: LockObject; marks: Marks; news?: string };

type Marks = Pick<Edit, "labels" | "annotations">;

export interface Wait {
  kind: "wait";
  /** A name for this sort of wait. */
  why: string;
  /** The words that follow "waiting for". */
  reason: string;
  /** When to step again, if nothing happens sooner. */
  untilMs: number;
  /** When the wait will be over at the latest, where that is sooner than the timeout. */
  endsAtMs?: number;
}

/** `Own` is what only one feature asks for. Its machine performs that itself. */
export type Effect<Own = never> =
  | Write
  | Wait
  | { kind: "evict"; pod: EvictablePod }
  | { kind: "start-upgrade" }
  | { kind: "stop-upgrade" }
  /** Move the deadline to no earlier than this. */
  | { kind: "extend"; untilMs: number }
  /** A change of state, and what the user hears of it. */
  | { kind: "report"; event: string; news?: string }
  | { kind: "own"; act: Own };

/** The writes among `effects` are each to another object. With `end`, the run is over once they are done. */
export interface Step<State, End, Own = never> {
  state: State;
  effects: Effect<Own>[];
  end?: End;
}

export function isWrite(effect: Effect<unknown>): effect is Write {
  return ["fence", "open", "mark"].includes(effect.kind);
}

/** Whether it changes anything, in the cluster or by the upgrade command. */
export function isChange(effect: Effect): boolean {
  return isWrite(effect) || effect.kind === "evict" || effect.kind === "start-upgrade";
}

export function waitFor(why: string, reason: string, untilMs = Number.POSITIVE_INFINITY): Wait {
  return { kind: "wait", why, reason, untilMs, endsAtMs: Number.isFinite(untilMs) ? untilMs : undefined };
}

export const UPGRADE_WAIT = waitFor("upgrade", "the upgrade command");

export function lockOf(write: Write): LockId {
  return write.kind === "open" ? write.permit.lock : write.lock;
}

const FENCED: Record<Role, [done: string, meaning: string]> = {
  releasing: ["fenced", "nobody can renew or take it now"],
  fenced: ["fenced", "nobody can renew or take it now"],
  reserved: ["reserved", "nobody can take it yet"],
  sealed: ["sealed", "it stays closed"],
};

/** Undefined for a write that is no news. */
export function newsOf(write: Write, { verb, ref }: Change): string | undefined {
  if (write.kind === "mark") return write.news;
  if (write.kind === "open") {
    return `${write.permit.to === "unseal" ? "unsealed" : verb === "delete" ? "deleted" : "opened"} ${nameOf(ref)}`;
  }
  const [done, meaning] = FENCED[write.fence.marker.role];
  if (write.why === "breach") return `${done} ${nameOf(ref)} again: someone had overwritten it`;
  return write.why === "new" ? `${done} ${nameOf(ref)}: ${meaning}` : undefined;
}

export function changeOf(write: Write, serverNowMs: number): Change {
  if (write.kind === "fence") return fenceChange(write.part, write.fence);
  if (write.kind === "open") {
    const { permit, preference } = write;
    const change = openChange(permit, serverNowMs);
    const staysAsIs = change.verb === "delete" || !(preference || hasPreference(permit.part.object));
    return staysAsIs ? change : { ...change, edit: withPreference(change.edit, preference) };
  }
  const { object, marks } = write;
  const { [ELECTION_ANNOTATION]: _record, ...annotations } = marks.annotations ?? {};
  const edit = { labels: marks.labels, annotations };
  return { verb: "patch", ref: refOf(object), resourceVersion: object.resourceVersion, edit };
}
