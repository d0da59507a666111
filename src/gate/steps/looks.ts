/** When an upgrade looks again at the policy, the Pods, their logs and the locks. */

import { SECOND_MS } from "../../lock/time.ts";
import { closedAtMs, type GatePod, leaseMsAt, settledAtMs } from "../../safety/gate-ledger.ts";
import { alive } from "../../safety/gate-pods.ts";
import { samplesOf } from "../../safety/gate-share.ts";
import type { GateBlocker } from "../../safety/permit.ts";
import type { GateAct } from "./acts.ts";
import { successorWaitMs } from "./outcomes.ts";
import type { GateState } from "./state.ts";
import type { GateGoal } from "./step.ts";
import type { GateFacts } from "./view.ts";

export const LOOK_MS = SECOND_MS;
/** How often we see whether the gate is still in force. */
export const ATTEND_MS = 3 * SECOND_MS;
const PROBE_MS = 50;
/** Five seconds or more. A policy that is installed takes a gate up at once, and a new one within a second. */
export const MAX_MISSES = 100;
const LOG_MS = 5 * SECOND_MS;

/** Whether a probe has found the gate in force as it is now. */
export function isUpToDate({ gate, view }: GateFacts): boolean {
  return view.inForce.some(({ step }) => step >= gate.step);
}

export function nextProbeAtMs(now: GateFacts): number {
  const { atMs = Number.NEGATIVE_INFINITY, misses = 0 } = now.view.probe ?? {};
  const isAwaited = !Number.isFinite(settledAtMs(now)) || (now.gate.formerDeadline !== undefined && !isUpToDate(now));
  return atMs + (misses < MAX_MISSES && (isAwaited || misses > 0) ? PROBE_MS : ATTEND_MS);
}

/** Each log is read at first, after a lease duration, and for as long as it may tell why its Pod waits. */
export function logsToRead(pods: readonly GatePod[], now: GateFacts, isEager: boolean): GateAct[] {
  const { nowMs } = now.facts;
  const revisions = [...new Set(alive(pods).map(({ revision }) => revision))];
  return revisions
    .flatMap((revision) => samplesOf(revision, pods))
    .filter(({ last, runningSinceMs = nowMs }) => {
      const askedAtMs = now.view.logsAskedAtMs.get(last.uid);
      if (askedAtMs === undefined) return true;
      const ripeAtMs = runningSinceMs + leaseMsAt(now);
      return (askedAtMs < ripeAtMs && ripeAtMs <= nowMs) || ((isEager || !last.ready) && nowMs >= askedAtMs + LOG_MS);
    })
    .map(({ last }) => ({ do: "read-log", pod: last }));
}

export function mustList(blockers: GateBlocker[], now: GateFacts, { isOver }: GateGoal): boolean {
  const { gate, view, facts } = now;
  const settledMs = gate.stage === "closing" ? closedAtMs(now) : settledAtMs(now);
  return (
    blockers.some(({ why }) => why === "unlisted") ||
    (gate.stage !== "open" && facts.nowMs >= settledMs && view.listedAtMs < settledMs) ||
    // A watcher hears of each change to the workload.
    (!now.options.watcher && facts.nowMs - view.listedAtMs >= (isOver === false ? ATTEND_MS : LOOK_MS))
  );
}

export function mustSurvey(
  { pods, phase, runningPods, turnedAtMs }: GateState,
  { isShareDue, awaitsShare }: Record<"isShareDue" | "awaitsShare", boolean>,
  now: GateFacts,
): boolean {
  const { gate, view, facts } = now;
  const { atMs } = view.survey;
  // A watcher hears of a new Lease by itself.
  const hasJustTurned =
    !now.options.watcher && turnedAtMs !== undefined && facts.nowMs < turnedAtMs + successorWaitMs(now);
  const isEager = awaitsShare || phase.at === "hand-over" || (hasJustTurned && gate.stage === "open");
  return (
    // A lock that a Pod has taken before its turn shows a leak only until that Pod is let in.
    (gate.stage === "closing" && atMs < (runningPods?.sinceMs ?? facts.nowMs)) ||
    pods.some(({ shutSinceMs, proof }) => !proof && shutSinceMs !== undefined && atMs < shutSinceMs) ||
    (isEager && facts.nowMs - atMs >= LOOK_MS) ||
    (gate.stage === "open" && !gate.shared && facts.nowMs - atMs >= leaseMsAt(now) / (isShareDue ? 4 : 1))
  );
}
