/** The locks of an upgrade: which are the workload's, and which to open. */

import { type Gate, type GatedLock, isMutex } from "../../lock/gate.ts";
import { uniqueBy } from "../../lock/groups.ts";
import { durationOf, holderOf, idOf } from "../../lock/lock.ts";
import { sameRef } from "../../lock/object.ts";
import { workloadKey } from "../../lock/pod.ts";
import { isLed, type LockReport } from "../../lock/report.ts";
import type { Facts } from "../../runtime/steps/facts.ts";
import type { LockSurvey } from "../../safety/gate-ledger.ts";
import { currentLeader } from "../../safety/ledger.ts";
import { isPermit, mayOpen } from "../../safety/permit.ts";
import type { GateAct } from "./acts.ts";
import type { GateFacts, GateView } from "./view.ts";

/** Those that a gate is set with. */
export function firstLocks(survey: LockSurvey, revision: string): GatedLock[] {
  return uniqueBy([...survey.traced, ...survey.unplaced], ({ lock }) => workloadKey(lock)).map((report) => ({
    ...entryFor(report, survey, isLed(report) ? revision : undefined),
    holder: report.holder?.identity ?? "",
  }));
}

/** Adds what a survey has found, each longer duration, and which locks the admitted revision has used since its turn. */
export function noteLocks(
  known: GatedLock[],
  gate: Gate,
  turnedAtMs = 0,
  { survey }: GateView,
  facts: Facts,
): GatedLock[] {
  const added = uniqueBy([...survey.traced, ...survey.unplaced], ({ lock }) => workloadKey(lock))
    .filter(({ lock }) => !known.some((it) => sameRef(it, lock)))
    .map((report) => entryFor(report, survey, gate.revision));
  return [...known, ...added]
    .filter((lock) => !isMutex(gate, lock))
    .map((lock) => {
      const { lock: now, durationS = 0, changedAfterMs = Number.NEGATIVE_INFINITY } = facts.history(lock);
      const durationSeconds = Math.max(durationS, lock.durationSeconds ?? 0) || undefined;
      const isInUse = holderOf(now) !== "" && changedAfterMs >= turnedAtMs;
      return { ...lock, durationSeconds, revision: isInUse ? gate.revision : lock.revision };
    });
}

function entryFor(report: LockReport, { traced }: LockSurvey, revision: string | undefined): GatedLock {
  // A leader that lets go writes a duration of one second, which says nothing of the next one's lease.
  const durationSeconds = holderOf(report.lock) === "" ? undefined : durationOf(report.lock);
  return { ...idOf(report.lock), durationSeconds, traced: traced.includes(report), revision };
}

/** A standby would wait out the lease of a holder whose Pod has stopped. */
export function freeing({ locks, view, facts }: GateFacts): GateAct[] {
  return locks.flatMap((lock) => {
    const history = facts.history(lock);
    const proof = currentLeader(history)?.proof?.kind;
    const isDue = history.lock.timed && (proof === "termination" || proof === "absence");
    if (!isDue || history.lock.parts[0].format.offLimits || view.unopenable.has(workloadKey(lock))) return [];
    const permit = mayOpen({ to: "release", lock: history }, facts.nowMs);
    return isPermit(permit) ? { do: "free", permit } : [];
  });
}
