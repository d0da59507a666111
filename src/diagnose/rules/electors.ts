/** The containers that should compete for a lock, and how they fare. */

import type { LockUser } from "../../holders/rules/attribution.ts";
import { isWrittenBy } from "../../holders/rules/users.ts";
import type { Lock } from "../../lock/lock.ts";
import { sameRef } from "../../lock/object.ts";
import { type Container, isMeantToRun, type Pod, workloadKey } from "../../lock/pod.ts";
import type { LockReport } from "../../lock/report.ts";
import { MINUTE_MS } from "../../lock/time.ts";
import { type Observations, podsOf } from "./observations.ts";

/** The kubelet's longest pause between two restarts is five minutes. */
const RECENT_EXIT_MS = 6 * MINUTE_MS;

export interface Elector {
  pod: Pod;
  container: Container;
}

/** A container that is there now says so in its log. One that has let a lock go has not asked for it again. */
export function isAskedFor({ workload }: LockUser, { lock, state }: LockReport, { inquiries }: Observations): boolean {
  const candidates = inquiries.get(workloadKey(workload))?.candidates ?? [];
  const status = candidates.find(({ report, mention }) => mention && sameRef(report.lock, lock))?.mention?.status;
  return status === "waits" || status === "forbidden" || (status !== undefined && state !== "Free");
}

/** The containers that can compete for the lock: those named like its last writer, or else all. */
export function electorsOf({ workload }: LockUser, lock: Lock, scene: Observations): Elector[] {
  return podsOf(workload, scene)
    .filter(isMeantToRun)
    .flatMap((pod) => {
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

/** By a probe, as the kubelet's Event says, or as an exit by SIGKILL or SIGTERM suggests. */
export function isKilled({ pod, container: { lastExit } }: Elector, { events }: Observations): boolean {
  const told = events.get(workloadKey({ kind: "pod", ...pod })) ?? [];
  const bySignal = (lastExit?.code === 137 || lastExit?.code === 143) && lastExit.reason !== "OOMKilled";
  return bySignal || told.some(({ message }) => /(?:liveness|startup) probe/i.test(message));
}
