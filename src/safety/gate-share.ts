/**
 * What the Pods of other revisions may take behind an open gate: the admitted revision's only lock, and its mutexes.
 *
 * An election keeps its contenders apart. But of several locks, a new version may have moved a job from one to another,
 * and one that adds a Lease to an annotation would get only one half.
 */

import type { Mention } from "../lock/election-log.ts";
import { type Gate, isMutex } from "../lock/gate.ts";
import { hostOf } from "../lock/identity.ts";
import { createdMsOf, idOf, type Lock, type LockId } from "../lock/lock.ts";
import { keyOf, sameName, sameRef } from "../lock/object.ts";
import type { Pod } from "../lock/pod.ts";
import { parseTime, SECOND_MS } from "../lock/time.ts";
import { type GateLedger, type GatePod, leaseMsAt } from "./gate-ledger.ts";
import { alive } from "./gate-pods.ts";
import { currentLeader, type LockHistory } from "./ledger.ts";

/** How many Pods of one revision we read the logs of. */
const MAX_LOGS = 5;
/** The time of an opening is rounded down, and the opening takes a moment to be in force. */
export const SETTLING_MS = 3 * SECOND_MS;

/** The Pods whose logs speak for a revision. */
export function samplesOf(revision: string, pods: readonly GatePod[]): (GatePod & { last: Pod })[] {
  return alive(pods)
    .filter((pod) => pod.revision === revision)
    .slice(0, MAX_LOGS);
}

/** Each lock that the logs of the admitted revision name. */
export function mentionedBy(pods: readonly GatePod[], { gate, view }: GateLedger): Mention[] {
  return samplesOf(gate.revision, pods).flatMap(({ tracked }) => view.logs.get(tracked.uid)?.main?.mentions ?? []);
}

/** `soon`: there is just one lock, and the evidence may yet come. */
export function lockToShare(pods: readonly GatePod[], ledger: GateLedger): LockId | "soon" | undefined {
  const { gate, view, facts, locks } = ledger;
  const seen = [...view.survey.traced, ...view.survey.unplaced].map(({ lock }) => lock);
  const [only] = seen.filter((lock) => !isMutex(gate, lock));
  const inUse = [...seen, ...locks.filter(({ revision }) => revision === gate.revision)];
  if (!only || !["lease", "for-life"].includes(only.style)) return undefined;
  if (inUse.some((lock) => !sameRef(lock, only) && !isMutex(gate, lock))) return undefined;
  const mentions = mentionedBy(pods, ledger);
  const wanted = mentions.length > 0 ? mentions : (view.peerLocks ?? []);
  if (wanted.some((lock) => !sameName(lock, only))) return undefined;

  const history = facts.history(only);
  const leader = currentLeader(history);
  const admitted = pods.filter(({ revision }) => revision === gate.revision);
  const isInLog = only.timed && leader?.wrote && mentions.some(({ status }) => status === "leads");
  const isUnread = samplesOf(gate.revision, pods).some(({ tracked }) => !view.logs.has(tracked.uid));
  const isTheirs = isInLog || isHeldByOneOf(admitted, history);
  if (isTheirs && !isUnread && hasHadItsTime(only, admitted, ledger)) return idOf(only);
  return isTheirs || isUnread || !leader || mentions.length > 0 ? "soon" : undefined;
}

/** A lock that an earlier revision left may still name a Pod of this one, if names recur. */
function isHeldByOneOf(admitted: GatePod[], history: LockHistory): boolean {
  const [{ writtenAtMs = Number.NEGATIVE_INFINITY }] = history.lock.parts;
  const isDated = (pod: Pod) => !history.lock.timed || pod.hasGeneratedName || pod.createdMs < writtenAtMs;
  // Stryker disable next-line ArrayDeclaration: what has no UID matches no admitted Pod either.
  const certain = currentLeader(history)?.pods ?? [];
  return (
    certain.length > 0 &&
    certain.every(({ uid }) => admitted.some(({ tracked, last }) => tracked.uid === uid && last && isDated(last)))
  );
}

/**
 * By the time of the survey, and of a log that we could read, the revision had been let in and at work for a lease
 * duration: enough to take or ask for any other lock.
 */
function hasHadItsTime(lock: Lock, admitted: GatePod[], ledger: GateLedger): boolean {
  const { gate, view, facts } = ledger;
  const leaseMs = leaseMsAt(ledger);
  const surveyedMs = facts.serverNowMs - (facts.nowMs - view.survey.atMs);
  if (surveyedMs - (parseTime(gate.opened) ?? 0) < leaseMs + SETTLING_MS) return false;

  const { acquireMs = Number.NaN, renewMs = Number.NaN } = lock.parts[0].record;
  const ledMs = lock.timed ? renewMs - acquireMs : surveyedMs - createdMsOf(lock);
  const ripeLogs = samplesOf(gate.revision, admitted).flatMap(({ tracked, runningSinceMs = facts.nowMs }) => {
    const log = view.logs.get(tracked.uid);
    return log?.main ? log.atMs >= runningSinceMs + leaseMs || ledMs - (view.survey.atMs - log.atMs) >= leaseMs : [];
  });
  if (ripeLogs.length > 0 && !ripeLogs.includes(true)) return false;
  // One that was in use before the gate shows the revision at work since. Some libraries store no time of acquisition.
  const wasAtWork = (!gate.opened && gate.locks.some((it) => it.holder && sameRef(it, lock))) || !(ledMs > 0);
  const ranMs = Math.max(...admitted.map(({ runningSinceMs = facts.nowMs }) => view.survey.atMs - runningSinceMs));
  return ledMs >= leaseMs || (wasAtWork && ranMs >= leaseMs);
}

/** Adds the Leases that an admitted Pod last wrote in an init container. */
export function mutexesAt(pods: readonly GatePod[], { gate, view, facts }: GateLedger): Gate["mutexes"] {
  const admitted = alive(pods).filter(({ revision }) => revision === gate.revision);
  const found = view.survey.leases.filter((lock) => {
    const [{ holder, record, writtenAtMs = Number.NEGATIVE_INFINITY }] = lock.parts;
    const { renewMs = Number.POSITIVE_INFINITY, durationS = 0 } = record;
    // An elector that has only just started may have written it within the same second.
    if (holder && facts.serverNowMs - (facts.nowMs - view.survey.atMs) < writtenAtMs + durationS * SECOND_MS)
      return false;
    return admitted.some(({ last }) => {
      const isInLog = view.logs.get(last.uid)?.init?.mentions.some((mention) => sameName(mention, lock));
      const isItsWrite = holder ? hostOf(holder) === last.name && last.createdMs <= writtenAtMs : isInLog;
      // The record and the container are dated by one clock, and the container's end is rounded down.
      return (
        isItsWrite &&
        last.otherContainers.some(({ isInit, finishedMs = 0 }) => isInit && renewMs < finishedMs + SECOND_MS)
      );
    });
  });
  return [...new Set([...gate.mutexes, ...found.map(keyOf)])];
}
