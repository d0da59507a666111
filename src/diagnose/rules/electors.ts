/** The containers that should compete for a lock, and how they fare. */

import type { LockUser } from "../../holders/rules/attribution.ts";
import type { Elector } from "../../holders/rules/leftover.ts";
import { sameRef } from "../../lock/object.ts";
import { workloadKey } from "../../lock/pod.ts";
import type { LockReport } from "../../lock/report.ts";
import type { Observations } from "./observations.ts";

/** A container that is there now says so in its log. One that has let a lock go has not asked for it again. */
export function isAskedFor({ workload }: LockUser, { lock, state }: LockReport, { inquiries }: Observations): boolean {
  const candidates = inquiries.get(workloadKey(workload))?.candidates ?? [];
  const status = candidates.find(({ report, mention }) => mention && sameRef(report.lock, lock))?.mention?.status;
  return status === "waits" || status === "forbidden" || (status !== undefined && state !== "Free");
}

/** By a probe, as the kubelet's Event says, or as an exit by SIGKILL or SIGTERM suggests. */
export function isKilled({ pod, container: { lastExit } }: Elector, { events }: Observations): boolean {
  const told = events.get(workloadKey({ kind: "pod", ...pod })) ?? [];
  const bySignal = (lastExit?.code === 137 || lastExit?.code === 143) && lastExit.reason !== "OOMKilled";
  return bySignal || told.some(({ message }) => /(?:liveness|startup) probe/i.test(message));
}
