/** Whether the workload of a lock that nobody leads still wants it. A guess. */

import { podOf } from "../../lock/holder.ts";
import type { Lock } from "../../lock/lock.ts";
import { sameName, sameRef } from "../../lock/object.ts";
import { type Container, isMeantToRun, isPodOf, type Pod, runningForMs, type Workload } from "../../lock/pod.ts";
import type { LockReport } from "../../lock/report.ts";
import { DAY_MS, MINUTE_MS } from "../../lock/time.ts";
import { renewalAgeMs } from "../../lock/verdict.ts";
import { isLockOf } from "./attribution.ts";
import { isWrittenBy } from "./users.ts";

/** The kubelet's longest pause between two restarts is five minutes. */
const RECENT_EXIT_MS = 6 * MINUTE_MS;

export interface Elector {
  pod: Pod;
  container: Container;
}

/** The containers that can compete for the lock: those named like its last writer, or else all. */
export function electorsOf(pods: Pod[], lock: Lock): Elector[] {
  return pods.filter(isMeantToRun).flatMap((pod) => {
    const writers = pod.containers.filter(({ programs }) => isWrittenBy(lock, programs));
    return (writers.length > 0 ? writers : pod.containers).map((container) => ({ pod, container }));
  });
}

/** It is down after a crash, or up for a moment between several. */
export function isFailing({ state, restarts, lastExit }: Container, serverNowMs: number): boolean {
  if (state !== "running") return restarts > 0 || (lastExit !== undefined && lastExit.code !== 0);
  const { startedMs = 0, finishedMs = 0 } = lastExit ?? {};
  return restarts > 1 && serverNowMs - finishedMs < RECENT_EXIT_MS && finishedMs - startedMs < RECENT_EXIT_MS;
}

export function stillRuns({ holder }: LockReport): boolean {
  const pod = podOf(holder);
  return pod?.phase === "Running" && !pod.terminating;
}

export interface WorkloadState {
  /** The locks that its workload leads under. */
  others: LockReport[];
  pods: Pod[];
  /** A log asks for it. */
  isAskedFor?: boolean;
  serverNowMs: number;
}

/** Its users have moved on: to the Lease of a former pair, or in a later process to another lock. */
export function hasBeenLeft(report: LockReport, { others, pods, isAskedFor, serverNowMs }: WorkloadState): boolean {
  const { lock } = report;
  const pod = podOf(report.holder);
  if (others.some((other) => sameName(other.lock, lock))) return true;
  if (others.length === 0 || isAskedFor) return false;
  const ageMs = renewalAgeMs(lock, serverNowMs) ?? 0;
  if (pod && stillRuns(report) && runningForMs(pod, serverNowMs) >= ageMs) return false;
  const electors = electorsOf(pods, lock);
  const writer = electors.find(({ container }) => isWrittenBy(lock, container.programs));
  const isSidecars = ({ lock: theirs }: LockReport) =>
    writer?.pod.containers.some((it) => it !== writer.container && isWrittenBy(theirs, it.programs));
  // Its program is still there, and all the locks that are held belong to other containers.
  if (others.every(isSidecars)) return false;
  // What fails in another revision than the leader's has never had this lock.
  const isBesideLeader = ({ pod }: Elector) =>
    others.some(({ holder }) => (podOf(holder) ?? pod).revision === pod.revision);
  return ageMs > DAY_MS || !electors.some((it) => isBesideLeader(it) && isFailing(it.container, serverNowMs));
}

/** The same, from all the locks and whole Pods around a workload. */
export function isLeftBy(
  workload: Workload,
  report: LockReport,
  { reports, serverNowMs }: { reports: LockReport[]; serverNowMs: number },
  pods: Pod[],
): boolean {
  const others = reports.filter(
    (it) => it.state === "Held" && isLockOf(workload, it) && !sameRef(it.lock, report.lock),
  );
  return hasBeenLeft(report, { others, pods: pods.filter((pod) => isPodOf(workload, pod)), serverNowMs });
}
