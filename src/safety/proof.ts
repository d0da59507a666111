/**
 * The three proofs that a holder has stopped: silence, termination and absence. Every command asks here.
 *
 * Not guaranteed: silence says that a well-behaved elector has given up. One that is frozen, or that ignores the
 * loss of its lock, is stopped only by its termination. docs/limits.md lists everything else that is assumed.
 */

import type { Lock } from "../lock/lock.ts";
import {
  allContainers,
  containerKey,
  DEFAULT_GRACE_S,
  hasEnded,
  type Pod,
  type PodHistory,
  runningContainers,
} from "../lock/pod.ts";
import { SECOND_MS } from "../lock/time.ts";
import type { CertainPod } from "./certainty.ts";

export type Proof = "silence" | "termination" | "absence";

/** Time for a kubelet to learn of a deletion and kill what still runs. */
const KILL_MS = 10 * SECOND_MS;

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

/** The kubelet's word that nothing in the Pod runs, or will. */
export function hasStopped(pod: Pod): boolean {
  // The kubelet gives a reason when it ends a Pod early. Otherwise a waiting container is a status that went stale.
  const isStale = pod.reason === undefined && pod.containers.some(({ state }) => state === "waiting");
  return hasEnded(pod) && !pod.isFailedByGC && !isStale && runningContainers(pod).length === 0;
}

export interface PodEvidence {
  timed: boolean;
  /** Server time after which a container that starts cannot be the holder. */
  sinceMs: number | undefined;
  nowMs: number;
  serverNowMs: number;
  /** Undefined where we cannot see. */
  history(pod: CertainPod): PodHistory | undefined;
  isNodeReady(name: string | undefined): boolean | undefined;
}

export type PodSight = Pick<PodEvidence, "history" | "isNodeReady" | "nowMs">;

/** The holder is in one of `pods`, so every one of them must have stopped. */
export function proveByPods(pods: readonly CertainPod[], evidence: PodEvidence): Proof | undefined {
  const proofs = pods.map((pod) => proveByPod(pod, evidence));
  if (proofs.includes(undefined)) return undefined;
  return proofs.includes("absence") ? "absence" : proofs[0];
}

/** Notes what a later status, or a later run, would no longer show. */
export function followPod(tracked: CertainPod, sight: PodSight): CertainPod {
  const { nowMs } = sight;
  const history = sight.history(tracked);
  if (!history) return tracked;
  const pod = lastStatus(tracked, history, sight);
  const lost = tracked.lost || (pod && isLost(pod)) || undefined;
  if (pod && pod.uid === history.current?.uid) return { ...tracked, lost, goneSinceMs: undefined };
  const vanished = tracked.vanished || (pod && !endedBeforeItWent({ ...tracked, lost }, pod)) || undefined;
  const goneSinceMs = vanished === tracked.vanished ? (tracked.goneSinceMs ?? nowMs) : nowMs;
  return { ...tracked, lost, vanished, goneSinceMs };
}

function proveByPod(before: CertainPod, evidence: PodEvidence): Proof | undefined {
  const history = evidence.history(before);
  if (!history) return undefined;
  const tracked = followPod(before, evidence);
  const pod = lastStatus(tracked, history, evidence);
  if (pod && pod.uid === history.current?.uid) {
    return hasStopped(pod) || hasRestarted(tracked, pod, evidence.sinceMs) ? "termination" : undefined;
  }
  if (pod && !tracked.vanished) return "termination";
  return isAbsent(tracked, evidence) ? "absence" : undefined;
}

/**
 * PodGC cannot always be told from the kubelet, but it leaves the containers as they were, and acts only on a lost
 * Node. There, exits that are older than the holder's last write may hide a restart that was never reported.
 */
function lastStatus(tracked: CertainPod, { current, departed }: PodHistory, sight: PodSight): Pod | undefined {
  const pod = [current, ...departed].find((each) => each !== undefined && each.uid === tracked.uid);
  const mayBeStale = pod?.phase === "Failed" && pod.reason === undefined && tracked.containers.length === 0;
  return mayBeStale && sight.isNodeReady(pod.node) === false ? { ...pod, isFailedByGC: true } : pod;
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
  return hasStopped(pod) || (before.length > 0 && allExited && !lost && runningContainers(pod).length === 0);
}

/** Every container that ran at the last write has exited, in a Pod that goes on. One sidecar's restart is not enough. */
function hasRestarted({ containers: before, lost }: CertainPod, pod: Pod, sinceMs: number | undefined): boolean {
  if (lost || sinceMs === undefined || pod.containers.length === 0) return false;
  const running = runningContainers(pod);
  // Status lags, so a container that we had not seen may have been the holder, unless it started later. Both times
  // are rounded down, and ours may trail the server's by another second.
  const areAllNew = running.every(
    (container) => !before.includes(containerKey(container)) && (container.startedMs ?? 0) > sinceMs + SECOND_MS,
  );
  return areAllNew && before.length + running.length > 0;
}

/** A forced deletion removes the Pod and leaves the process, until its kubelet hears of it. */
function isAbsent(tracked: CertainPod, { timed, nowMs, serverNowMs, isNodeReady }: PodEvidence): boolean {
  const { vanished, containers, node, killedMs, goneSinceMs = nowMs, graceSeconds = DEFAULT_GRACE_S } = tracked;
  const isKilledByNow = nowMs - goneSinceMs >= graceSeconds * SECOND_MS + KILL_MS;
  // A timed lock has silence to fall back on. A for-life one has only the kubelet.
  if (vanished) return !timed && isKilledByNow && isNodeReady(node) === true;
  // An earlier run saw it running, and nobody saw how it went.
  if (containers.length > 0) return isKilledByNow && isNodeReady(node) !== false;
  return killedMs === undefined || serverNowMs - killedMs >= KILL_MS;
}
