/** The problems that a lock's own verdict shows. */

import { podOf } from "../../lock/holder.ts";
import { migrationMarker } from "../../lock/lock.ts";
import { sameName, sameRef } from "../../lock/object.ts";
import { runningForMs } from "../../lock/pod.ts";
import { renewalAgeMs } from "../../lock/verdict.ts";
import type { LockReport } from "../report.ts";
import { type Problem, type ProblemCode, problem } from "./problem.ts";
import { remedyFor, stillRuns } from "./remedy.ts";
import { holderWorkload, type Scene } from "./scene.ts";

/** Every rollout leaves a dead holder's lease to run out. Up to this duration, that is an ordinary failover. */
const ORDINARY_LEASE_S = 60;

export function lockProblem(report: LockReport, scene: Scene): Problem | undefined {
  const { lock, holder, state, reason } = report;
  if (migrationMarker(lock)) return undefined;
  const found = (code: ProblemCode) => problem(code, lock, `${state}: ${reason}`, ...remedyFor(report));
  const lingers = recordOf(report);
  const isEarly = lock.timed && lock.parts.every(({ record }) => (record.durationS ?? 0) <= ORDINARY_LEASE_S);

  if (state === "Stuck") return { ...found("stuck"), isEarly, lingers };
  if (state === "Fenced" && !lock.timed) return { ...found("stuck"), lingers };
  if (state === "Expired" && stillRuns(report) && !isLeftover(report, scene)) {
    return { ...found("expired-holder-runs"), lingers };
  }
  if (state !== "Unknown") return undefined;
  if (lock.parts.some((part) => part.markerProblem ?? part.record.unreadable)) return found("unreadable");
  if (holder?.nodeReady === false) return { ...found("holder-unreachable"), isEarly };
  return !holder && !lock.timed ? { ...found("no-owner"), isGuess: true } : undefined;
}

export function recordOf({ lock }: LockReport): string {
  return lock.parts.map(({ record }) => record.fingerprint).join();
}

/** The Pod has moved on to another lock: to the Lease of a former pair, or in a later process under the same name. */
export function isLeftover(report: LockReport, { reports, serverNowMs }: Scene): boolean {
  const pod = podOf(report.holder);
  const isLaterProcess = pod && runningForMs(pod, serverNowMs) < (renewalAgeMs(report.lock, serverNowMs) ?? 0);
  const workload = isLaterProcess ? holderWorkload(report) : undefined;
  return reports.some((other) => {
    if (other.state !== "Held") return false;
    const theirs = holderWorkload(other);
    return sameName(other.lock, report.lock) || (workload && theirs && sameRef(workload, theirs));
  });
}
