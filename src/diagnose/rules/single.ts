/** The problems that a lock's own verdict shows. */

import { durationOf, migrationMarker } from "../../lock/lock.ts";
import type { LockReport } from "../../lock/report.ts";
import { type Problem, type ProblemCode, problem } from "./problem.ts";
import { remedyFor } from "./remedy.ts";

/** Every rollout leaves a dead holder's lease to run out. Up to this duration, that is an ordinary failover. */
export const ORDINARY_LEASE_S = 60;

export function lockProblem(report: LockReport): Problem | undefined {
  const { lock, holder, state, reason, isOverdue } = report;
  if (migrationMarker(lock)) return undefined;
  const found = (code: ProblemCode) => problem(code, lock, `${state}: ${reason}`, ...remedyFor(report));
  const lingers = recordOf(report);
  const mayBeNormal = lock.timed && !isOverdue && (durationOf(lock) ?? 0) <= ORDINARY_LEASE_S;

  if (state === "Stuck") return { ...found("stuck"), mayBeNormal, lingers };
  if (state === "Fenced" && !lock.timed) return { ...found("stuck"), lingers };
  if (state !== "Unknown") return undefined;
  if (lock.parts.some((part) => part.markerProblem ?? part.record.unreadable)) return found("unreadable");
  if (holder?.nodeReady === false) return { ...found("holder-unreachable"), mayBeNormal };
  return !holder && !lock.timed ? { ...found("no-owner"), isGuess: true } : undefined;
}

export function recordOf({ lock }: LockReport): string {
  return lock.parts.map(({ record }) => record.fingerprint).join();
}
