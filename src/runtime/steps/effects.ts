/** What a release or a migration asks the driver to do. Real runs, dry runs and the simulation share these. */

import type { GateAct } from "../../gate/steps/acts.ts";
import { keepAnnotations } from "../../lock/deployers.ts";
import { type Fence, fenceChange } from "../../lock/fence.ts";
import type { LockId, Part } from "../../lock/lock.ts";
import { MARKER_ANNOTATION } from "../../lock/marker.ts";
import type { Change, LockObject } from "../../lock/object.ts";
import { hasPreference, type TimedPreference, withPreference } from "../../lock/preference.ts";
import type { EvictablePod } from "../../safety/eviction.ts";
import { openChange, type Permit } from "../../safety/permit.ts";
import type { Notice, WaitReason } from "./progress.ts";

/** None carries a `Change` of its own, so a lock cannot be opened except through a permit. */
export type Write =
  /** A refresh is of a fence that stands already, and an update adds to its list. */
  | { kind: "fence"; lock: LockId; part: Part; fence: Fence; why: "new" | "breach" | "update" | "refresh" }
  | { kind: "open"; permit: Permit; preference?: TimedPreference }
  /** Stores or removes a preference, and leaves the record alone. */
  | { kind: "prefer"; lock: LockId; object: LockObject; preference: TimedPreference | undefined }
  /** Removes our marker from a lock that an elector has taken. */
  | { kind: "unmark"; lock: LockId; object: LockObject }
  /** Tells the tool that deploys the object not to delete it. */
  | { kind: "keep"; lock: LockId; object: LockObject };

export interface Wait {
  kind: "wait";
  reason: WaitReason;
  /** When to step again, if nothing happens sooner. */
  untilMs: number;
  /** When the wait will be over at the latest, where that is sooner than the timeout. */
  endsAtMs?: number;
}

export type Effect =
  | Write
  | Wait
  | { kind: "evict"; pod: EvictablePod }
  /** `index` is that of the gate, among those of the run. */
  | { kind: "gate"; index: number; act: GateAct }
  | { kind: "start-upgrade" }
  | { kind: "stop-upgrade" }
  /** Move the deadline to no earlier than this. */
  | { kind: "extend"; untilMs: number }
  | { kind: "report"; notice: Notice };

/** The writes among `effects` are each to another object. With `end`, the run is over once they are done. */
export interface Step<State, End> {
  state: State;
  effects: Effect[];
  end?: End;
}

/** Why a run ended before its work was done. */
export type Halt =
  | { cause: "timeout"; waitingFor?: WaitReason; error?: string }
  | { cause: "interrupt" }
  /** `thrown` is a fault of our own. */
  | { cause: "error"; error: string; thrown?: unknown };

export function isWrite(effect: Effect): effect is Write {
  return ["fence", "open", "unmark", "prefer", "keep"].includes(effect.kind);
}

export function waitFor(reason: WaitReason, endsAtMs?: number): Wait {
  const isBounded = endsAtMs !== undefined && Number.isFinite(endsAtMs);
  return {
    kind: "wait",
    reason,
    untilMs: endsAtMs ?? Number.POSITIVE_INFINITY,
    endsAtMs: isBounded ? endsAtMs : undefined,
  };
}

export function lockOf(write: Write): LockId {
  return write.kind === "open" ? write.permit.lock : write.lock;
}

/** Undefined for a write that is no news. */
export function noticeOf(write: Write, { verb, ref }: Change): Notice | undefined {
  if (write.kind === "open") {
    return {
      kind: "opened",
      ref,
      how: write.permit.to === "unseal" ? "unsealed" : verb === "delete" ? "deleted" : "opened",
    };
  }
  if (write.kind === "keep") return { kind: "kept", ref };
  if (write.kind !== "fence" || write.why === "refresh" || write.why === "update") return undefined;
  return { kind: "fenced", ref, role: write.fence.marker.role, afterBreach: write.why === "breach" };
}

export function changeOf(write: Write, serverNowMs: number): Change {
  if (write.kind === "fence") return fenceChange(write.part, write.fence);
  if (write.kind === "open") {
    const { permit, preference } = write;
    const change = openChange(permit, serverNowMs);
    const staysAsIs = change.verb === "delete" || !(preference || hasPreference(permit.part.object));
    return staysAsIs ? change : { ...change, edit: withPreference(change.edit, preference) };
  }
  const { kind, namespace, name, resourceVersion } = write.object;
  const annotations = write.kind === "keep" ? keepAnnotations(write.object) : { [MARKER_ANNOTATION]: null };
  const edit = write.kind === "prefer" ? withPreference({}, write.preference) : { annotations };
  return { verb: "patch", ref: { kind, namespace, name }, resourceVersion, edit };
}
