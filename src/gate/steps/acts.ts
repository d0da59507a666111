/** What an upgrade asks the driver to do for one gate. */

import type { Gate, GatedLock, GatedPod } from "../../lock/gate.ts";
import type { GatePermit, Permit } from "../../safety/permit.ts";

export const NO_REVISION = "";

/** It has no way to name a revision, or to lift the gate. */
export interface GateUpdate {
  stage: "setting" | "open" | "closing";
  /** Takes the admission back. */
  revision?: typeof NO_REVISION;
  pods: GatedPod[];
  locks: GatedLock[];
  workloads: Gate["workloads"];
}

export type GateAct =
  | { do: "set"; gate: Gate & { stage: "setting" } }
  | { do: "update"; update: GateUpdate }
  | { do: "let-in"; permit: GatePermit }
  | { do: "remove" | "probe" | "list" | "survey" }
  /** Opens a lock whose holder has stopped. That only saves time, so the server may refuse it. */
  | { do: "free"; permit: Permit };

/** A write that takes a right away starts a new step. */
export function updated(gate: Gate, update: GateUpdate): Gate {
  const wasShut = new Set(gate.pods.filter(({ shut }) => shut).map(({ uid }) => uid));
  const isTighter =
    (update.stage === "closing" && gate.stage !== "closing") ||
    update.pods.some(({ shut, uid }) => shut && !wasShut.has(uid));
  return { ...gate, ...update, step: gate.step + Number(isTighter) };
}

export function isNews(gate: Gate, { stage, pods, locks }: GateUpdate): boolean {
  return stage !== gate.stage || !areSame(pods, gate.pods) || !areSame(locks, gate.locks);
}

function areSame<Entry extends object>(a: Entry[], b: Entry[]): boolean {
  const isWithin = (one: Entry, other: Entry) =>
    (Object.keys(one) as (keyof Entry)[]).every((key) => one[key] === other[key]);
  const isSame = (one: Entry, other: Entry | undefined) =>
    other !== undefined && isWithin(one, other) && isWithin(other, one);
  return a.length === b.length && a.every((entry, index) => isSame(entry, b[index]));
}
