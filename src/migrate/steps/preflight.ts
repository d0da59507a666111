/** What stands in the way of a migration, found before its first write. */

import { type LockId, migrationMarker, objectRefsOf } from "../../lock/lock.ts";
import type { Role } from "../../lock/marker.ts";
import { sameRef } from "../../lock/object.ts";
import { isLeaving } from "../../lock/pod.ts";
import { judge } from "../../lock/verdict.ts";
import { type Step, waitFor } from "../../runtime/steps/effects.ts";
import { type Facts, guessHolder, type Locks, locksOf } from "../../runtime/steps/facts.ts";
import {
  ambiguousPod,
  carriesConnection,
  keptByFinalizer,
  noTimeForSilence,
  offLimits,
  ownerMayRun,
  type Refusal,
  unreadableRecord,
} from "../../runtime/steps/refusals.ts";
import { fenceTrials, openTrials, type Trial } from "../../runtime/steps/rehearsal.ts";
import { isWorthWatching } from "../../safety/claims.ts";
import { currentLeader, type LockHistory, unproved } from "../../safety/ledger.ts";
import { isSealed } from "../../safety/permit.ts";
import { watchedSilenceMs } from "../../safety/proof.ts";
import { beginHandover, type Handover, type HandoverOptions } from "./handover.ts";
import { isClosed, isOnlyReserved, isUnderWay, type Move } from "./move.ts";
import { podsOn } from "./rollout-sides.ts";

export interface Clearance {
  refusals: Refusal[];
  /** The moves whose target someone leads under already. */
  liveTargets: Move[];
}

interface Subject extends Locks, Pick<Handover, "rollout" | "opensTarget"> {
  options: HandoverOptions;
  facts: Facts;
  isTargetLive: boolean;
  /** The source is to be fenced without waiting for a rollout. */
  startsAtOnce: boolean;
}

type Check = (subject: Subject) => Refusal | undefined | (Refusal | undefined)[];

/** In order. Once a group has refused a move, the later ones would only add noise. */
const CHECKS: Check[][] = [
  [lockedByOthers, unfitTarget, undeletable, cutsUsOff],
  [twoLeaders],
  [noWorkload, unprovableSource, unprovableTarget, unclearEviction, sealStillNeeded],
  [unguardedFence],
];
const CHECKS_TO_RESERVE = CHECKS.filter((checks) => !checks.includes(noWorkload));

/** Watches until it is clear who leads, then runs the checks. */
export function preflight(moves: Move[], options: HandoverOptions, facts: Facts): Step<undefined, Clearance> {
  // Our own markers come first: where one stands, a holder is an intruder and not the other version at work.
  const unbegun = moves.filter((move) => isUnbegun(locksOf(move, facts), options, facts));
  const liveTargets = unbegun.filter(({ target }) => isLive(facts.history(target), facts));
  const rivals = liveTargets.map(({ source }) => source).filter((source) => !isClosed(facts.history(source)));
  const undecided = [...unbegun.map(({ target }) => target), ...rivals].find(
    (lock) => isLive(facts.history(lock), facts) === undefined,
  );
  const watched = undecided ?? moves.flatMap(({ source, target }) => [source, target]).find(isBrokenInto(facts));
  if (watched) return { state: undefined, effects: [waitFor({ for: "renewal", lock: watched })] };

  const refusals = moves.flatMap((move) => {
    const locks = locksOf(move, facts);
    const isTargetLive = liveTargets.includes(move);
    const { rollout, opensTarget } = beginHandover(move, isTargetLive, options, facts);
    const startsAtOnce = options.now || isClosed(locks.source) || isTargetLive;
    const subject = { ...locks, rollout, opensTarget, options, facts, isTargetLive, startsAtOnce };
    const groups = (options.reserveOnly ? CHECKS_TO_RESERVE : CHECKS).map((checks) =>
      checks.flatMap((check) => check(subject)).filter((refusal) => refusal !== undefined),
    );
    return groups.find((found) => found.length > 0) ?? [];
  });
  return { state: undefined, effects: [], end: { refusals, liveTargets } };
}

/** The writes that are still to come. */
export function trialsOf(handover: Handover, options: HandoverOptions, facts: Facts): Trial[] {
  const { source, target } = locksOf(handover, facts);
  const fences = (history: LockHistory, role: Role) => fenceTrials(history, role, facts.serverNowMs);
  const { opensTarget } = handover;
  return [
    ...(opensTarget ? [...fences(target, "reserved"), ...openTrials(target, facts.serverNowMs)] : []),
    ...(opensTarget || !isSealed(source) ? [...fences(source, "fenced"), ...fences(source, "sealed")] : []),
    ...(mayOpenSource(source, opensTarget, options) ? openTrials(source, facts.serverNowMs) : []),
  ];
}

function isUnbegun(locks: Locks, { goesBack }: HandoverOptions, facts: Facts): boolean {
  if (!isUnderWay(locks)) return true;
  return !goesBack && !migrationMarker(locks.target.lock) && isOnlyReserved(locks.source, facts);
}

/** The user's word is hardly about an intruder, and once the fence is back we could not see that one renew. */
function isBrokenInto(facts: Facts) {
  return (lock: LockId): boolean => {
    const history = facts.history(lock);
    return history.rules.assumeStopped && migrationMarker(history.lock) !== undefined && isWorthWatching(history);
  };
}

/** Undefined until we have watched for long enough to tell. Where there is no time for that, a holder is live. */
function isLive(history: LockHistory, { pods, serverNowMs, nowMs, deadlineMs }: Facts): boolean | undefined {
  const { lock, silentMs, durationS, rules } = history;
  const leader = currentLeader(history);
  if (!leader || leader.proof) return false;
  if (leader.wrote || !lock.timed) return true;
  const { state } = judge(lock, guessHolder(history, leader.identity, pods), serverNowMs);
  const lapsesInMs = (durationS ? watchedSilenceMs(durationS) : Number.POSITIVE_INFINITY) - silentMs;
  if (lapsesInMs <= 0 || state === "Expired" || state === "Abandoned") return false;
  return silentMs >= rules.shortWatchMs && nowMs + lapsesInMs > deadlineMs ? true : undefined;
}

function lockedByOthers({ source, target }: Subject) {
  const check = (history: LockHistory, other: LockHistory): Refusal | undefined => {
    const { lock } = history;
    const marker = migrationMarker(lock);
    const partner = marker?.partner;
    if (partner && !objectRefsOf(other.lock).some((ref) => sameRef(ref, partner)))
      return { why: "third-lock", lock, marker };
    return offLimits(history) ?? (marker ? undefined : unreadableRecord(history));
  };
  return [check(source, target), check(target, source)];
}

function unfitTarget({ source, target: { lock }, rollout }: Subject): Refusal | undefined {
  if (lock.timed) return undefined;
  if (lock.parts[0].object?.holdsData) return { why: "target-holds-data", lock };
  const podNamespaces = rollout?.toWorkload?.namespaces ?? [rollout?.workload.namespace ?? source.lock.namespace];
  return podNamespaces.includes(lock.namespace) || migrationMarker(lock)
    ? undefined
    : { why: "target-outside-pods", lock };
}

function undeletable({ source, target, opensTarget, options }: Subject) {
  const opened = [...(opensTarget ? [target] : []), ...(mayOpenSource(source, opensTarget, options) ? [source] : [])];
  return opened.map(keptByFinalizer);
}

/** The way back opens the source, and so does `--unseal`. Once it is closed, the lack of a way back must not stop us. */
function mayOpenSource(source: LockHistory, opensTarget: boolean, { unseal, goesBack }: HandoverOptions): boolean {
  return unseal || (opensTarget && !goesBack && !isClosed(source));
}

function cutsUsOff({ source, target, opensTarget }: Subject): Refusal | undefined {
  return opensTarget && !isUnderWay({ source, target }) ? carriesConnection(source) : undefined;
}

function twoLeaders({ source, target, isTargetLive, options, facts }: Subject): Refusal | undefined {
  const areBothLive = isTargetLive && !isClosed(source) && isLive(source, facts);
  return areBothLive && !options.now ? { why: "two-leaders", source, target } : undefined;
}

function noWorkload({ source: { lock }, rollout, startsAtOnce, facts }: Subject): Refusal | undefined {
  return !startsAtOnce && !rollout && facts.upgrade.state === "none" ? { why: "no-workload", lock } : undefined;
}

function unprovableSource({ source, rollout, startsAtOnce, options, facts }: Subject) {
  return unprovable(source, options.evict || (rollout !== undefined && !startsAtOnce), facts);
}

function unprovableTarget({ target, opensTarget, options, facts }: Subject) {
  return opensTarget ? unprovable(target, options.evict, facts) : undefined;
}

/** `willEnd`: an eviction or the rollout is going to stop the holder's Pod. */
function unprovable(history: LockHistory, willEnd: boolean, facts: Facts): (Refusal | undefined)[] {
  const pending = unproved(history, facts.nowMs).filter(({ proof }) => !proof);
  if (!history.lock.timed) return pending.map((owner) => ownerMayRun(history, owner, willEnd, facts));
  // A deposed leader usually exits. One that stores no duration never looks at its lock again.
  const hasPodToEnd = ({ pods }: (typeof pending)[number]) => pods.length > 0 && (willEnd || !history.lacksDuration);
  const needsSilence = pending.some((leader) => !hasPodToEnd(leader) && (leader.wrote || !history.rules.assumeStopped));
  return needsSilence ? [noTimeForSilence(history, facts)] : [];
}

function unclearEviction({ source, options, facts }: Subject): Refusal | undefined {
  return options.evict ? ambiguousPod(source, facts) : undefined;
}

/** Some electors take a Lease whose fence nobody refreshes. We can stay only while we see Pods that would. */
function unguardedFence({
  source,
  target,
  rollout,
  opensTarget,
  startsAtOnce,
  options,
  facts,
}: Subject): Refusal | undefined {
  if (facts.policyInForce || options.allowUnguarded) return undefined;
  const { policyInForce } = facts;
  if (options.reserveOnly) {
    const { lock } = target;
    return opensTarget && lock.kind === "lease" ? { why: "unguarded-reservation", lock, policyInForce } : undefined;
  }
  const { lock } = source;
  const mayComeBack = !isClosed(source) && source.leaders.some(({ identity, proof }) => identity && !proof);
  const isExposed = lock.kind === "lease" && !rollout && startsAtOnce && mayComeBack && !options.unseal;
  return isExposed ? { why: "unguarded-seal", lock, policyInForce } : undefined;
}

function sealStillNeeded({
  source: { lock, rules },
  rollout,
  opensTarget,
  options,
  facts,
}: Subject): Refusal | undefined {
  if (!options.unseal || rules.assumeStopped) return undefined;
  if (!rollout) return { why: "seal-users-unknown", lock };
  const pod = podsOn("old", rollout, facts.pods).find((old) => !isLeaving(old));
  return pod && !opensTarget && facts.upgrade.state === "none" ? { why: "seal-in-use", lock, pod } : undefined;
}
