/** What an upgrade asks the driver to do for one gate. */

import type { Gate, GatedLock, GatedPod } from "../../lock/gate.ts";
import { policyWords } from "../../lock/gate-policy.ts";
import type { Pod } from "../../lock/pod.ts";
import { formatTime } from "../../lock/time.ts";
import type { GatePermit, Permit } from "../../safety/permit.ts";

export const NO_REVISION = "";

/** It has no way to admit a revision, share a lock, set a deadline or lift the gate. */
export interface GateUpdate {
  stage: "setting" | "open" | "closing";
  /** Takes the admission back. */
  revision?: typeof NO_REVISION;
  next: string | undefined;
  /** Each is dropped if it is given. */
  deadline?: undefined;
  formerDeadline?: undefined;
  pods: GatedPod[];
  locks: GatedLock[];
  workloads: Gate["workloads"];
}

export type GateAct =
  | { do: "set"; gate: Gate & { stage: "setting" } }
  | { do: "update"; update: GateUpdate }
  | { do: "let-in"; permit: GatePermit }
  /** Only a gate that is lifted, or that no longer keeps anyone out, is removed. */
  | { do: "remove" | "probe" | "list" | "survey" }
  | { do: "read-log"; pod: Pod }
  /** Opens a lock whose holder has stopped. That only saves time, so the server may refuse it. */
  | { do: "free"; permit: Permit };

/** `after`, with all that follows from its taking the place of `before`. */
export function following(before: Gate, after: Gate, serverNowMs: number): Gate {
  const wasShut = new Set(before.pods.filter(({ shut }) => shut).map(({ uid }) => uid));
  const closes = after.stage === "closing" && (before.stage !== "closing" || before.next !== after.next);
  const tightens = closes || after.pods.some(({ shut, uid }) => shut && !wasShut.has(uid));
  const step = before.step + Number(tightens || !isSame(policyWords(before), policyWords(after)));
  return {
    ...after,
    step,
    tightened: tightens ? step : before.tightened,
    closed: closes ? step : before.closed,
    opened: before.stage === "closing" && after.stage === "open" ? formatTime(serverNowMs) : before.opened,
    formerDeadline: after.formerDeadline ?? (after.deadline === before.deadline ? undefined : before.deadline),
  };
}

export function isNews(gate: Gate, { pods, locks, workloads: _, ...fields }: GateUpdate): boolean {
  return !isWithin<Partial<Gate>>(fields, gate) || !areSame(pods, gate.pods) || !areSame(locks, gate.locks);
}

function areSame<Entry extends object>(a: Entry[], b: Entry[]): boolean {
  return a.length === b.length && a.every((entry, index) => isSame(entry, b[index] as Entry));
}

function isSame<Entry extends object>(one: Entry, other: Entry): boolean {
  return isWithin(one, other) && isWithin(other, one);
}

function isWithin<Entry extends object>(one: Entry, other: Entry): boolean {
  return (Object.keys(one) as (keyof Entry)[]).every((key) => one[key] === other[key]);
}
