/**
 * Whether a holder has stopped. Every command asks here.
 *
 * Not guaranteed: silence says that a well-behaved elector has given up. One that is frozen, or that ignores the
 * loss of its lock, is stopped only by its termination. And a Pod deleted by force, while we were not looking,
 * passes for absent although its process may run on.
 */

import type { Displaced } from "./marker.ts";
import { containerKey, hasEnded, type Pod, runningContainers } from "./pod.ts";
import { parseTime, SECOND_MS } from "./time.ts";

export type Proof = "silence" | "termination" | "absence";

/** How long a record must be still before a name that merely fits a workload counts as a Pod that has gone. */
export const FIT_SILENCE_MS = 10 * SECOND_MS;

/** One second more than a standby would wait. */
export function releaseSilenceMs(durationS: number): number {
  return (durationS + 1) * SECOND_MS;
}

/** Twice the lease: with release-on-cancel and a stalled connection, a leader outlasts one. */
export function migrateSilenceMs(durationS: number): number {
  return 2 * durationS * SECOND_MS;
}

/** Every Pod that we have seen under one name. */
export interface PodHistory {
  current: Pod | undefined;
  /** Those that we saw go, each with its last status. */
  departed: Pod[];
}

export interface Evidence {
  timed: boolean;
  /** Measured on our own clock while we watched. Stored times never count. */
  silence?: { observedMs: number; neededMs: number };
  /** Of the Pod that the holder is known to be. Undefined where we cannot see it. */
  pods: PodHistory | undefined;
}

export function proveStopped(holder: Displaced, { timed, silence, pods }: Evidence): Proof | undefined {
  if (timed && silence && silence.observedMs >= silence.neededMs) return "silence";
  if (!holder.pod || !pods) return undefined;

  const { current, departed } = pods;
  const sawItEnd = departed.length > 0 && departed.every(endedBeforeItWent);
  // A forced deletion removes the Pod and leaves the process. A for-life lock would go with the Pod regardless.
  if (timed && departed.length > 0 && !sawItEnd) return undefined;
  const gone = sawItEnd ? "termination" : "absence";

  if (!current) return gone;
  if (hasEnded(current)) return "termination";

  const sinceMs = parseTime(holder.since);
  if (sinceMs === undefined) return undefined;
  if (current.uid !== holder.pod.uid) return isLaterNamesake(current, sinceMs) ? gone : undefined;

  // One sidecar's restart proves nothing. And status lags: a container that it reports late may have been the holder.
  const before = holder.pod.containers ?? [];
  const allReplaced = runningContainers(current).every(
    (container) => !before.includes(containerKey(container)) && isAfter(container.startedMs, sinceMs),
  );
  return before.length > 0 && current.containers.length > 0 && allReplaced ? "termination" : undefined;
}

/** Before 1.27 a deleted Pod can go without reaching a final phase. */
function endedBeforeItWent(pod: Pod): boolean {
  const allTerminated = pod.containers.length > 0 && pod.containers.every(({ state }) => state === "terminated");
  return hasEnded(pod) || (allTerminated && runningContainers(pod).length === 0);
}

/** A StatefulSet reuses names. The new Pod is not the holder if nothing in it can have run at `sinceMs`. */
function isLaterNamesake(pod: Pod, sinceMs: number): boolean {
  if (isAfter(pod.createdMs, sinceMs) || (pod.node === undefined && pod.phase === "Pending")) return true;
  const running = runningContainers(pod);
  return running.length > 0 && running.every((container) => isAfter(container.startedMs, sinceMs));
}

/** Both times are rounded down, and ours may trail the server's by another second. */
function isAfter(ms: number | undefined, sinceMs: number): boolean {
  return ms !== undefined && ms > sinceMs + SECOND_MS;
}
