/** What silence and Pods can prove. `hasStopped` puts them together. */

import type { Lock } from "../lock/lock.ts";
import {
  allContainers,
  containerKey,
  DEFAULT_GRACE_S,
  hasTerminated,
  type Pod,
  type PodHistory,
  runningContainers,
} from "../lock/pod.ts";
import { SECOND_MS } from "../lock/time.ts";
import type { CertainPod } from "./certainty.ts";
import type { PodEvidence } from "./evidence.ts";

export type ProofKind = "silence" | "termination" | "absence" | "assumed";

/** Time for a kubelet to learn of a deletion and kill what still runs. */
const KILL_MS = 10 * SECOND_MS;
/** The server refuses a Pod's token this long after the Pod has gone. */
export const TOKEN_CACHE_MS = 10 * SECOND_MS;
/** A kubelet renews its Lease every 10 s. */
const LATE_HEARTBEAT_MS = 25 * SECOND_MS;

/** A release of an unfenced lock: one second more than a standby would wait. */
export function watchedSilenceMs(durationS: number): number {
  return (durationS + 1) * SECOND_MS;
}

/** A release under a fence. A leader works on for its retry period and its renew deadline, each less than the lease. */
export function fencedSilenceMs(durationS: number, retryMs = Number.POSITIVE_INFINITY): number {
  return watchedSilenceMs(durationS) + Math.min(retryMs, durationS * SECOND_MS);
}

/** A migration, and any silence that we did not watch. It covers every timing that client-go accepts. */
export function fullSilenceMs(durationS: number): number {
  return 2 * durationS * SECOND_MS;
}

/** For how long an unfenced lock has been silent, where the server's time of the last write and the record's agree. */
export function storedSilenceMs({ parts }: Lock, serverNowMs: number): number {
  const ages = parts.map(({ fenced, writtenAtMs, record: { renewMs } }) =>
    // The server rounds its time down to a second.
    fenced || writtenAtMs === undefined || renewMs === undefined
      ? 0
      : serverNowMs - Math.max(writtenAtMs + SECOND_MS, renewMs),
  );
  return Math.min(...ages);
}

/** What a proof by Pods goes by. */
export interface Question {
  /** The lock has silence to fall back on. */
  timed: boolean;
  /** Server time after which a container that starts cannot be the holder. */
  sinceMs: number | undefined;
}

/** The holder is in one of `pods`, so every one of them must have stopped. */
export function proveByPods(pods: readonly CertainPod[], question: Question, seen: PodEvidence): ProofKind | undefined {
  const proofs = pods.map((pod) => proveByPod(pod, question, seen));
  if (proofs.includes(undefined)) return undefined;
  return proofs.includes("absence") ? "absence" : proofs[0];
}

/** Notes what a later status, or a later run, would no longer show. */
export function followPod(tracked: CertainPod, seen: PodEvidence): CertainPod {
  const history = seen.pods.history(tracked);
  if (!history) return tracked;
  const pod = lastStatus(tracked, history, seen);
  const lost = tracked.lost || (pod && isLost(pod)) || undefined;
  if (pod && pod.uid === history.current?.uid) {
    return { ...tracked, lost, goneSinceMs: undefined, runsOn: runsOn(tracked, pod, seen) || undefined };
  }
  const vanished = tracked.vanished || (pod && !endedBeforeItWent({ ...tracked, lost }, pod)) || undefined;
  const goneSinceMs = vanished === tracked.vanished ? (tracked.goneSinceMs ?? seen.nowMs) : seen.nowMs;
  return { ...tracked, lost, vanished, goneSinceMs, runsOn: undefined };
}

/** In a Pod that stays, the container that has exited is taken for the elector's. In one that leaves, they all exit. */
function runsOn({ containers: before }: CertainPod, pod: Pod, { pods }: PodEvidence): boolean {
  const still = runningContainers(pod).filter((container) => before.includes(containerKey(container)));
  const isRunning = still.length > 0 && (pod.terminating || still.length === before.length);
  return isRunning && pods.isNodeReady(pod.node) !== false && !pods.competesAgain(pod);
}

/** A program may work on after its elector has given up, for as long as its Pod would get to stop. */
export function lingerMs(pods: readonly CertainPod[]): number {
  const graces = pods.map(({ graceSeconds = DEFAULT_GRACE_S }) => graceSeconds * SECOND_MS);
  return pods.every((pod) => pod.runsOn) ? Math.max(0, ...graces) : 0;
}

function proveByPod(before: CertainPod, { timed, sinceMs }: Question, seen: PodEvidence): ProofKind | undefined {
  const history = seen.pods.history(before);
  if (!history) return undefined;
  const tracked = followPod(before, seen);
  const pod = lastStatus(tracked, history, seen);
  if (pod && pod.uid === history.current?.uid) {
    return hasTerminated(pod) || hasRestarted(tracked, pod, sinceMs) ? "termination" : undefined;
  }
  if (pod && !tracked.vanished) return "termination";
  return isAbsent(tracked, timed, seen) ? "absence" : undefined;
}

/**
 * PodGC cannot always be told from the kubelet, but it leaves the containers as they were, and acts only on a lost
 * Node. There, exits that are older than the holder's last write may hide a restart that was never reported.
 */
function lastStatus(tracked: CertainPod, { current, departed }: PodHistory, seen: PodEvidence): Pod | undefined {
  const pod = [current, ...departed].find((each) => each !== undefined && each.uid === tracked.uid);
  const mayBeStale = pod?.phase === "Failed" && pod.reason === undefined && tracked.containers.length === 0;
  return mayBeStale && seen.pods.isNodeReady(pod.node) === false ? { ...pod, isFailedByGC: true } : pod;
}

function isLost(pod: Pod): boolean {
  return pod.isFailedByGC || allContainers(pod).some((container) => container.isLost);
}

/**
 * Before 1.27 a deleted Pod can go without reaching a final phase. If we never saw a container run, its exit may be
 * that of a crash, with the restart still to be reported.
 */
function endedBeforeItWent({ containers: before, lost }: CertainPod, pod: Pod): boolean {
  const allExited = pod.containers.length > 0 && pod.containers.every(({ state }) => state === "terminated");
  return hasTerminated(pod) || (before.length > 0 && allExited && !lost && runningContainers(pod).length === 0);
}

/** Every container that ran at the last write has exited, in a Pod that goes on. One sidecar's restart is not enough. */
function hasRestarted({ containers: before, lost }: CertainPod, pod: Pod, sinceMs: number | undefined): boolean {
  if (lost || sinceMs === undefined || pod.containers.length === 0) return false;
  const running = runningContainers(pod);
  // A first run has replaced no other, whatever its node's clock says.
  if (running.some(({ restarts }) => restarts === 0)) return false;
  // Status lags, so a container that we had not seen may have been the holder, unless it started later. Both times
  // are rounded down, and ours may trail the server's by another second.
  const areAllNew = running.every(
    (container) => !before.includes(containerKey(container)) && (container.startedMs ?? 0) > sinceMs + SECOND_MS,
  );
  return areAllNew && before.length + running.length > 0;
}

/** A forced deletion removes the Pod and leaves the process. A Node that is cut off stays Ready for a while. */
function isAbsent(tracked: CertainPod, timed: boolean, seen: PodEvidence): boolean {
  const { vanished, containers, node } = tracked;
  const killedByMs = killedBy(tracked, seen);
  const isKilled = (seen.pods.lastHeardMs(node) ?? Number.NEGATIVE_INFINITY) >= killedByMs;
  if (timed) return isKilled && !vanished;
  if (isKilled || vanished) return isKilled;
  // Nobody saw it go, and a for-life lock has no silence to fall back on.
  return containers.length === 0 || (seen.serverNowMs >= killedByMs && seen.pods.isNodeReady(node) !== false);
}

/** The server time by which a kubelet that is in touch has killed what ran in a Pod that has gone. */
function killedBy(tracked: CertainPod, { nowMs, serverNowMs }: PodEvidence): number {
  const { killedMs, goneSinceMs = nowMs, graceSeconds = DEFAULT_GRACE_S } = tracked;
  return (killedMs ?? serverNowMs - (nowMs - goneSinceMs)) + graceSeconds * SECOND_MS + KILL_MS;
}

/** Whether it will be proved absent in a moment, if its Node goes on being heard from. */
export function isAbsenceDue({ node, vanished, goneSinceMs }: CertainPod, seen: PodEvidence): boolean {
  const heardMs = seen.pods.lastHeardMs(node) ?? Number.NEGATIVE_INFINITY;
  return goneSinceMs !== undefined && !vanished && seen.serverNowMs - heardMs < LATE_HEARTBEAT_MS;
}
