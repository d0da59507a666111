/** The problems that a lock's own verdict shows. */

import { podOf } from "../../lock/holder.ts";
import { durationOf, migrationMarker, purposeOfLock } from "../../lock/lock.ts";
import { nameOf } from "../../lock/object.ts";
import { workloadKey } from "../../lock/pod.ts";
import type { LockReport } from "../../lock/report.ts";
import { formatSpan, SECOND_MS } from "../../lock/time.ts";
import { renewalAgeMs } from "../../lock/verdict.ts";
import { podCommand } from "../../output/words/commands.ts";
import type { Observations } from "./observations.ts";
import { type Problem, type ProblemCode, problem } from "./problem.ts";
import { usualRetryMs } from "./readiness.ts";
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

/** A standby looks once in each retry period, with a jitter of 120%. */
export function lateHolder({ lock, state, holder }: LockReport, { serverNowMs }: Observations): Problem | undefined {
  const [ageMs = 0, durationMs] = [renewalAgeMs(lock, serverNowMs), (durationOf(lock) ?? 0) * SECOND_MS];
  const pod = podOf(holder);
  const isLong = durationMs > ORDINARY_LEASE_S * SECOND_MS;
  if (state !== "Held" || !isLong || purposeOfLock(lock) || ageMs <= durationMs / 2) return undefined;
  const [leftMs, retryMs] = [Math.max(0, durationMs - ageMs), 2.2 * usualRetryMs(durationMs)];
  const message =
    `its holder is late: it last renewed ${formatSpan(ageMs)} ago, of a lease of ${formatSpan(durationMs)}. If it has ` +
    `stopped, a standby takes over in ${formatSpan(leftMs)} to ${formatSpan(leftMs + 2 * retryMs)}`;
  const logs = pod
    ? [{ purpose: "to see why", command: podCommand("logs", pod, "--all-containers", "--tail=100") }]
    : [];
  return { ...problem("late-holder", lock, message, ...logs), mayBeNormal: true };
}

/** An Endpoints that is a lock may also route to its leader. */
export function staleAddress(report: LockReport, { routes }: Observations): Problem | undefined {
  const { lock, holder } = report;
  const [addresses = [], pod] = [routes.get(workloadKey(lock)), podOf(holder)];
  if (!pod?.address || addresses.length !== 1 || addresses.includes(pod.address) || holder?.clue) return undefined;
  const message = `it routes to ${addresses}, but its holder, pod ${pod.name}, has the address ${pod.address}`;
  const edit = { purpose: "to put that address in", command: ["edit", nameOf(lock), "-n", lock.namespace] };
  return { ...problem("stale-address", lock, message, edit), lingers: `${addresses}` };
}

export function recordOf({ lock }: LockReport): string {
  return lock.parts.map(({ record }) => record.fingerprint).join();
}
