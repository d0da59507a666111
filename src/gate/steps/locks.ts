/** The locks of an upgrade: which are the workload's, which to open, and what became of each. */

import { DEFAULT_DURATION_S } from "../../lock/fence.ts";
import type { GatedLock } from "../../lock/gate.ts";
import { type Holder, isCertain, podOf } from "../../lock/holder.ts";
import { durationOf, idOf, type LockId } from "../../lock/lock.ts";
import { sameRef } from "../../lock/object.ts";
import { isMeantToRun, type Pod, workloadKey } from "../../lock/pod.ts";
import type { LockReport } from "../../lock/report.ts";
import { SECOND_MS } from "../../lock/time.ts";
import type { LeaderChange } from "../../output/words/outcome.ts";
import type { Facts } from "../../runtime/steps/facts.ts";
import { currentLeader } from "../../safety/ledger.ts";
import { isPermit, mayOpen } from "../../safety/permit.ts";
import type { GateAct } from "./acts.ts";
import type { GateFacts, LockSurvey } from "./view.ts";

/** A usual standby looks at its lock within this time. */
const RETRY_MS = 5 * SECOND_MS;

/** Adds what a survey has found, and each longer duration. With `isFirst` these are the old version's locks. */
export function noteLocks(known: GatedLock[], survey: LockSurvey, facts: Facts, isFirst = false): GatedLock[] {
  const added = [...survey.traced, ...survey.unplaced]
    .filter(({ lock }) => !known.some((it) => sameRef(it, lock)))
    .map((report) => ({
      ...idOf(report.lock),
      durationSeconds: durationOf(report.lock),
      holder: isFirst ? (report.holder?.identity ?? "") : undefined,
      traced: survey.traced.includes(report),
    }));
  return [...known, ...added].map((lock) => {
    const { durationS = 0 } = facts.history(lock);
    return durationS > (lock.durationSeconds ?? 0) ? { ...lock, durationSeconds: durationS } : lock;
  });
}

/**
 * Only a lock that the admitted `pods` use keeps others apart from them. With several, a new version may have merged
 * them. And one that adds a Lease to an annotation would get only one half.
 */
export function lockToShare({ traced: [only, ...others], unplaced }: LockSurvey, pods: Pod[]): LockId | undefined {
  if (!only || others.length > 0 || unplaced.length > 0 || !isHeldByOneOf(pods, only)) return undefined;
  return ["lease", "for-life"].includes(only.lock.style) ? idOf(only.lock) : undefined;
}

/** A lock that an earlier revision left may still name a Pod of this one, if names recur. */
function isHeldByOneOf(pods: Pod[], { lock, state, holder }: LockReport): boolean {
  const pod = pods.find(({ uid }) => uid === podOf(holder)?.uid);
  if (!pod || !holder || state !== "Held" || !isMeantToRun(pod) || !isCertain(holder)) return false;
  const [{ writtenAtMs = Number.NEGATIVE_INFINITY }] = lock.parts;
  return !lock.timed || pod.hasGeneratedName || pod.createdMs < writtenAtMs;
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

/** What we have seen of one lock's leaders. This is for the report, and lets nobody in. */
export interface Terms {
  readonly first?: Holder;
  readonly record: string;
  readonly holder: string;
  readonly readAtMs: number;
  /** A holder wrote it no earlier than this. */
  readonly writtenAfterMs?: number;
  /** When we first saw a lock that came later, by the time that its holder says it took it. */
  readonly takenAtMs?: number;
  readonly ledUntilMs: number;
  readonly leaderlessMs: number;
}

export type AllTerms = ReadonlyMap<string, Terms>;

export function noteTerms(before: AllTerms, { locks, view, facts }: GateFacts): AllTerms {
  const { nowMs, serverNowMs } = facts;
  const termsOf = (gated: GatedLock): Terms => {
    const { lock, readAtMs = nowMs, ledUntilMs } = facts.history(gated);
    const [{ holder, record }] = lock.parts;
    const seen = { record: record.fingerprint, holder, readAtMs, ledUntilMs };
    const terms = before.get(workloadKey(gated));
    if (!terms && gated.holder === undefined) {
      const takenAtMs = nowMs - Math.max(0, serverNowMs - (record.acquireMs ?? serverNowMs));
      return { ...seen, takenAtMs, writtenAfterMs: reportOn(gated, view.survey) && nowMs, leaderlessMs: 0 };
    }
    if (!terms) {
      const { holder: found } = reportOn(gated, view.survey) ?? {};
      const first = found?.identity === gated.holder ? found : undefined;
      return {
        ...seen,
        first: first ?? (gated.holder ? facts.pods.holder(lock, gated.holder) : undefined),
        leaderlessMs: 0,
      };
    }
    if (!holder || seen.record === terms.record) return { ...terms, ...seen };
    const gapMs = holder === terms.holder ? 0 : nowMs - terms.ledUntilMs;
    return { ...terms, ...seen, writtenAfterMs: terms.readAtMs, leaderlessMs: terms.leaderlessMs + gapMs };
  };
  return new Map(locks.map((lock) => [workloadKey(lock), termsOf(lock)]));
}

function reportOn(lock: LockId, { traced, unplaced }: LockSurvey): LockReport | undefined {
  return [...traced, ...unplaced].find((report) => sameRef(report.lock, lock));
}

/** The gap is summed over its changes of leader. That of a new lock counts from those that were left behind. */
export interface LockOutcome extends LeaderChange {
  lock: LockId;
  change: "kept" | "new" | "left-behind";
  /** We could trace no holder of it to a Pod of the workload. */
  isUntraced: boolean;
}

/** `sinceMs` is when the last other revision was out. Where none was ever in, it is undefined. */
export function outcomesOf(
  all: AllTerms,
  sinceMs: number | undefined,
  { locks, view, facts }: GateFacts,
): LockOutcome[] {
  const outcomes = locks.flatMap((gated) => {
    const terms = all.get(workloadKey(gated));
    if (!terms) return [];
    const { lock } = facts.history(gated);
    const { holder, writtenAfterMs = Number.NEGATIVE_INFINITY } = terms;
    const found = reportOn(gated, view.survey);
    const isLed = holder !== "" && (sinceMs === undefined || (lock.timed ? writtenAfterMs >= sinceMs : isOwnerHere()));
    function isOwnerHere() {
      return podOf(found?.holder)?.terminating === false && found?.holder?.identity === holder;
    }
    const isUntraced = !gated.traced && !view.survey.traced.some((report) => report === found);
    // Its holder has outlived the old Pods, so it is somebody else's.
    if (isUntraced && isLed && holder === gated.holder) return [];
    if (gated.holder === undefined && !isLed) return [];
    const successor = found?.holder?.identity === holder ? found.holder : facts.pods.holder(lock, holder);
    const change = gated.holder === undefined ? "new" : isLed ? "kept" : "left-behind";
    const outcome = {
      lock: idOf(gated),
      change,
      isUntraced,
      previous: terms.first,
      successor: isLed ? successor : undefined,
    } as const;
    return { outcome, terms };
  });
  const left = outcomes.filter(({ outcome }) => outcome.change === "left-behind").map(({ terms }) => terms);
  const leaderlessMsOf = ({ change }: Pick<LockOutcome, "change">, { leaderlessMs, takenAtMs = 0 }: Terms) => {
    if (change !== "new") return change === "kept" ? leaderlessMs : undefined;
    if (left.length === 0 || sinceMs === undefined) return undefined;
    const before = left.map((it) => it.leaderlessMs + Math.max(takenAtMs, sinceMs) - Math.min(it.ledUntilMs, sinceMs));
    return leaderlessMs + Math.max(...before);
  };
  const hadGone = ({ first }: Terms) => first?.pod.kind === "absent" || first?.pod.kind === "fits";
  return outcomes.map(({ outcome, terms }) => ({
    ...outcome,
    leaderlessMs: leaderlessMsOf(outcome, terms),
    wasLeaderless: (outcome.change === "new" ? left : [terms]).some(hadGone),
  }));
}

/** Whether the new Pods have had their chance at every lock, and lead under as many as the old ones did. */
export function haveTakenOver(outcomes: LockOutcome[], sinceMs: number, { facts }: GateFacts): boolean {
  const count = (change: LockOutcome["change"]) => outcomes.filter((outcome) => outcome.change === change).length;
  const mayYetBeTaken = ({ lock, change }: LockOutcome) => {
    const { lock: now, silentMs, durationS = DEFAULT_DURATION_S } = facts.history(lock);
    return change === "left-behind" && now.parts[0].holder !== "" && silentMs < durationS * SECOND_MS + RETRY_MS;
  };
  return facts.nowMs >= sinceMs + RETRY_MS && count("new") >= count("left-behind") && !outcomes.some(mayYetBeTaken);
}
