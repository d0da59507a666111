/** When a watcher's machine may stop stepping, and what keeps its gate meanwhile. None of this lets a Pod in. */

import { attendMsOf, quietMsOf } from "../../../lock/gate.ts";
import { parseTime, SECOND_MS } from "../../../lock/time.ts";
import { type GatePod, leaseMsAt } from "../../../safety/gate-ledger.ts";
import { couldCompete, hasEndedForGood, isProved } from "../../../safety/gate-pods.ts";
import { isPermit, mayOpen } from "../../../safety/permit.ts";
import type { GateAct } from "../../steps/acts.ts";
import { stampedWorkloads } from "../../steps/gate.ts";
import { firstLocks } from "../../steps/locks.ts";
import { isUpToDate } from "../../steps/looks.ts";
import type { GateState } from "../../steps/state.ts";
import { deadlineFrom } from "../../steps/upkeep.ts";
import type { GateFacts } from "../../steps/view.ts";
import { hasOneRevision, isChanged, isStill, unsharedLocks } from "../../steps/wanted.ts";

const SHORTEST_NAP_MS = 3 * SECOND_MS;
const LONGEST_NAP_MS = 30 * SECOND_MS;

export type Pace =
  | { is: "awake" }
  /** Time alone may change something, so we look again after this long, or at the next event. */
  | { is: "napping"; ms: number }
  /** Only an event can. */
  | { is: "asleep" }
  /** The same, and what this run knows of earlier Pods and locks is of no more use. */
  | { is: "spent" };

/** `calmMs` is the time since anything happened to the workload. */
export function paceOf(state: GateState, now: GateFacts, calmMs: number): Pace {
  const { gate, view } = now;
  const { pods } = state;
  const leaseMs = leaseMsAt(now);
  const mayWronglyLapse = gate.formerDeadline !== undefined && gate.deadline === undefined;
  const isInForce = state.setAtMs !== undefined && !view.probe?.misses && !mayWronglyLapse;
  if (state.phase.at !== "follow" || gate.stage !== "open" || !isInForce) return { is: "awake" };
  // Silence counts only while we read a lock often.
  const isUnled = unsharedLocks(now).some(({ ageMs, lock }) => ageMs >= leaseMs || !lock.parts[0].holder);
  if (!hasOneRevision(pods) && (isUnled || !isStill(state, now))) return { is: "awake" };

  const backByMs = now.facts.serverNowMs + 1.5 * attendMsOf(now.options);
  if ([gate.deadline, gate.formerDeadline].some((it) => (parseTime(it) ?? backByMs) < backByMs))
    return { is: "napping", ms: SHORTEST_NAP_MS };

  const hasPast = isChanged(state, now) || pods.some(({ isPresent }) => !isPresent);
  const mayYetShare = !view.hasNoGate && !gate.shared && calmMs < 4 * leaseMs;
  const isQuiet = hasOneRevision(pods) && pods.every((pod) => pod.isStaying || isOver(pod, now));
  if (isQuiet && !mayYetShare && !(hasPast && calmMs < 2 * leaseMs)) {
    return { is: hasPast && view.details.every((it) => (it?.rollout ?? "done") === "done") ? "spent" : "asleep" };
  }
  const ms = Math.min(Math.max(calmMs / 4, SHORTEST_NAP_MS), LONGEST_NAP_MS, attendMsOf(now.options));
  return { is: "napping", ms };
}

function isOver(pod: GatePod, now: GateFacts): boolean {
  return isProved(pod, now) && (hasEndedForGood(pod) || !couldCompete(pod, now.facts));
}

/** Leaves the gate as if it had just been set, but never out of force. Every Pod that it drops is over. */
export function tidied({ pods }: GateState, now: GateFacts): GateAct {
  const { gate, view } = now;
  const over = new Set(pods.filter((pod) => isOver(pod, now)).map(({ tracked }) => tracked.uid));
  const update = {
    stage: "open",
    next: undefined,
    pods: gate.pods.filter(({ uid }) => !over.has(uid)),
    locks: firstLocks(view.survey, gate.revision),
    workloads: stampedWorkloads(view),
  } as const;
  return { do: "update", update };
}

export function untilAttendMs({ gate, facts, options }: GateFacts): number {
  return Math.max(0, attendMsOf(options) - quietMsOf(gate, facts.serverNowMs));
}

/** A hundred gates at rest may cost three requests a second, so a probe confirms only every second move of the deadline. */
export function mustProbe({ gate, view, facts, options }: GateFacts): boolean {
  const movedMs = (parseTime(gate.deadline) ?? 0) - (parseTime(gate.formerDeadline) ?? Number.POSITIVE_INFINITY);
  const unprobedMs = facts.nowMs - (view.probe?.atMs ?? Number.NEGATIVE_INFINITY);
  return Math.max(movedMs, unprobedMs) > 1.5 * attendMsOf(options);
}

/** The write that shows that we attend, and moves the deadline of a gate that is idle. */
export function attendance({ pods }: GateState, now: GateFacts): GateAct {
  const { facts, options } = now;
  const gate = isUpToDate(now) ? { ...now.gate, formerDeadline: undefined } : now.gate;
  const deadline = deadlineFrom(facts, options.lapseMs);
  const barrier = { ledger: { ...now, gate }, pods, to: "withdraw", isCommandRunning: false, deadline } as const;
  const lapse = deadline ? mayOpen(barrier, facts.nowMs) : [];
  if (isPermit(lapse)) return { do: "let-in", permit: lapse };
  const { locks, workloads } = gate;
  const update = { stage: "open", next: undefined, deadline: undefined, pods: gate.pods, locks, workloads } as const;
  return { do: "update", update };
}
