/** When an upgrade looks again at the policy, and at its Pods' logs. */

import { SECOND_MS } from "../../lock/time.ts";
import type { GatePod } from "../../safety/gate-ledger.ts";
import { leaseMsAt, settledAtMs } from "../../safety/gate-ledger.ts";
import { alive } from "../../safety/gate-pods.ts";
import { samplesOf } from "../../safety/gate-share.ts";
import type { GateAct } from "./acts.ts";
import type { GateFacts } from "./view.ts";

export const LOOK_MS = SECOND_MS;
/** How often we show that we attend to the gate, and see whether it is still in force. */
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
