/** What became of each lock in an upgrade. This is for the report, and lets nobody in. */

import { DEFAULT_DURATION_S } from "../../lock/fence.ts";
import type { GatedLock } from "../../lock/gate.ts";
import { type Holder, podOf } from "../../lock/holder.ts";
import { idOf, type LockId, lastEntryOwning } from "../../lock/lock.ts";
import { FIELD_MANAGER, sameRef } from "../../lock/object.ts";
import { workloadKey } from "../../lock/pod.ts";
import type { LockReport } from "../../lock/report.ts";
import { SECOND_MS } from "../../lock/time.ts";
import type { LeaderChange } from "../../output/words/outcome.ts";
import { withTimeForStandby } from "../../runtime/steps/options.ts";
import { type LockSurvey, leaseMsAt } from "../../safety/gate-ledger.ts";
import type { GateFacts } from "./view.ts";

/** A usual standby looks at its lock within this time. */
const RETRY_MS = 5 * SECOND_MS;

/** What we have seen of one lock's leaders. */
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
  /** The program that last renewed it. */
  readonly manager?: string;
  /** Someone else emptied it under this holder, and whether another then took it. */
  readonly emptiedUnder?: string;
  readonly wasTakenEarly?: boolean;
}

export type AllTerms = ReadonlyMap<string, Terms>;

export function noteTerms(before: AllTerms, { locks, view, facts }: GateFacts): AllTerms {
  const { nowMs, serverNowMs } = facts;
  const termsOf = (gated: GatedLock): Terms => {
    const { lock, leaders, readAtMs = nowMs, ledUntilMs } = facts.history(gated);
    const [{ holder, record, manager, object }] = lock.parts;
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
        manager,
        first: first ?? (gated.holder ? facts.pods.holder(lock, gated.holder) : undefined),
        leaderlessMs: 0,
      };
    }
    if (seen.record === terms.record) return { ...terms, ...seen };
    if (!holder) {
      const emptier = lastEntryOwning(object, ["f:spec", "f:holderIdentity"])?.manager;
      const isByAnother = object ? ![undefined, terms.manager, FIELD_MANAGER].includes(emptier) : lock.timed;
      const wasLed = terms.manager && leaders.some(({ identity, proof }) => identity === terms.holder && !proof);
      return { ...terms, ...seen, emptiedUnder: isByAnother && wasLed ? terms.holder : terms.emptiedUnder };
    }
    const isEarly =
      (terms.emptiedUnder ?? holder) !== holder && nowMs - terms.ledUntilMs < (record.durationS ?? 0) * SECOND_MS;
    const taken = { manager, emptiedUnder: undefined, wasTakenEarly: terms.wasTakenEarly || isEarly };
    const gapMs = holder === terms.holder ? 0 : nowMs - terms.ledUntilMs;
    return { ...terms, ...seen, ...taken, writtenAfterMs: terms.readAtMs, leaderlessMs: terms.leaderlessMs + gapMs };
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
    const wasLeftBefore = gated.revision === undefined && locks.some(({ holder, revision }) => holder && revision);
    if ((gated.holder === undefined || wasLeftBefore) && !isLed) return [];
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

/** A sign that two led at once, which no gate could prevent. */
export interface Overlap {
  lock: LockId;
  /** `emptied`: someone freed it under its leader. `early`: an old Pod took it, beside the lock that it replaces. */
  why: "emptied" | "early";
}

export function overlapsOf(
  terms: AllTerms,
  earlyLocks: LockId[],
  outcomes: LockOutcome[],
  { locks }: GateFacts,
): Overlap[] {
  const isRenamed = outcomes.some(({ change }) => change === "left-behind");
  const emptied = locks.filter((lock) => lock.traced && terms.get(workloadKey(lock))?.wasTakenEarly);
  const early = outcomes
    .filter(
      ({ lock, change, isUntraced }) => change === "new" && !isUntraced && earlyLocks.some((it) => sameRef(it, lock)),
    )
    .map(({ lock }) => lock);
  return [
    ...emptied.map((lock) => ({ lock, why: "emptied" as const })),
    ...(isRenamed ? early : []).map((lock) => ({ lock, why: "early" as const })),
  ];
}

/** It covers the slowest retry that the lease allows. */
export function successorWaitMs(now: GateFacts): number {
  return withTimeForStandby(now.options, leaseMsAt(now) / SECOND_MS).successorWaitMs;
}
