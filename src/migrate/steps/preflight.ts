/** What stands in the way of a migration, found before its first write. */

import { electorsThatBreakIn } from "../../lock/library.ts";
import { holderOf, type LockId, migrationMarker, objectRefsOf } from "../../lock/lock.ts";
import type { Role } from "../../lock/marker.ts";
import { nameOf, sameRef } from "../../lock/object.ts";
import { isLeaving } from "../../lock/pod.ts";
import { judge } from "../../lock/verdict.ts";
import { migrationAdvice, POLICY_ADVICE } from "../../output/words/commands.ts";
import { either } from "../../output/words/grammar.ts";
import { leaderWords } from "../../output/words/names.ts";
import type { Step } from "../../runtime/steps/effects.ts";
import { type Locks, locksOf } from "../../runtime/steps/facts.ts";
import { renewalWait } from "../../runtime/steps/fences.ts";
import {
  ASSUME,
  ambiguousPod,
  carriesConnection,
  keptByFinalizer,
  noTimeForSilence,
  offLimits,
  ownerMayRun,
  type Refusal,
  refusal,
  unreadableRecord,
} from "../../runtime/steps/refusals.ts";
import { fenceTrials, openTrials, type Trial } from "../../runtime/steps/rehearsal.ts";
import { guessHolder } from "../../safety/leader.ts";
import { currentLeader, type LockHistory, unproved } from "../../safety/ledger.ts";
import { isSealed } from "../../safety/permit.ts";
import { watchedSilenceMs } from "../../safety/proof.ts";
import { isWorthWatching } from "../../safety/stopped.ts";
import { beginHandover, type Handover, type HandoverOptions } from "./handover.ts";
import { isClosed, isOnlyReserved, isUnderWay, type MigrationFacts, type Move } from "./move.ts";
import type { MigrateOptions } from "./options.ts";
import { podsOn } from "./rollout-sides.ts";

export type MigrationRefusal = Refusal<MigrateOptions>;

export interface Clearance {
  refusals: MigrationRefusal[];
  /** The moves whose target someone leads under already. */
  liveTargets: Move[];
}

interface Subject extends Locks, Pick<Handover, "rollout" | "opensTarget"> {
  options: HandoverOptions;
  facts: MigrationFacts;
  isTargetLive: boolean;
  /** The source is to be fenced without waiting for a rollout. */
  startsAtOnce: boolean;
}

type Check = (subject: Subject) => MigrationRefusal | undefined | (MigrationRefusal | undefined)[];

/** In order. Once a group has refused a move, the later ones would only add noise. */
const CHECKS: Check[][] = [
  [lockedByOthers, unfitTarget, undeletable, cutsUsOff],
  [twoLeaders],
  [noWorkload, unprovableSource, unprovableTarget, unclearEviction, sealStillNeeded],
  [unguardedFence],
];
const CHECKS_TO_RESERVE = CHECKS.filter((checks) => !checks.includes(noWorkload));

/** Watches until it is clear who leads, then runs the checks. */
export function preflight(moves: Move[], options: HandoverOptions, facts: MigrationFacts): Step<undefined, Clearance> {
  // Our own markers come first: where one stands, a holder is an intruder and not the other version at work.
  const unbegun = moves.filter((move) => isUnbegun(locksOf(move, facts), options, facts));
  const liveTargets = unbegun.filter(({ target }) => isLive(facts.history(target), facts));
  const rivals = liveTargets.map(({ source }) => source).filter((source) => !isClosed(facts.history(source)));
  const undecided = [...unbegun.map(({ target }) => target), ...rivals].find(
    (lock) => isLive(facts.history(lock), facts) === undefined,
  );
  const watched = undecided ?? moves.flatMap(({ source, target }) => [source, target]).find(isBrokenInto(facts));
  if (watched) return { state: undefined, effects: [renewalWait(facts.history(watched), Number.POSITIVE_INFINITY)] };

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
export function trialsOf(handover: Handover, options: HandoverOptions, facts: MigrationFacts): Trial[] {
  const { source, target } = locksOf(handover, facts);
  const fences = (history: LockHistory, role: Role) => fenceTrials(history, role, facts.serverNowMs);
  const { opensTarget } = handover;
  return [
    ...(opensTarget ? [...fences(target, "reserved"), ...openTrials(target, facts.serverNowMs)] : []),
    ...(opensTarget || !isSealed(source) ? [...fences(source, "fenced"), ...fences(source, "sealed")] : []),
    ...(mayOpenSource(source, opensTarget, options) ? openTrials(source, facts.serverNowMs) : []),
  ];
}

function isUnbegun(locks: Locks, { goesBack }: HandoverOptions, facts: MigrationFacts): boolean {
  if (!isUnderWay(locks)) return true;
  return !goesBack && !migrationMarker(locks.target.lock) && isOnlyReserved(locks.source, facts);
}

/** The user's word is hardly about an intruder, and once the fence is back we could not see that one renew. */
function isBrokenInto(facts: MigrationFacts) {
  return (lock: LockId): boolean => {
    const history = facts.history(lock);
    return history.rules.assumeStopped && migrationMarker(history.lock) !== undefined && isWorthWatching(history);
  };
}

/** Undefined until we have watched for long enough to tell. Where there is no time for that, a holder is live. */
function isLive(history: LockHistory, { pods, serverNowMs, nowMs, deadlineMs }: MigrationFacts): boolean | undefined {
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
  const check = (history: LockHistory, other: LockHistory): MigrationRefusal | undefined => {
    const { lock } = history;
    const marker = migrationMarker(lock);
    const partner = marker?.partner;
    if (partner && !objectRefsOf(other.lock).some((ref) => sameRef(ref, partner))) {
      const message = `${nameOf(lock)} is ${marker.role} for a migration with a third lock, ${nameOf(partner)}`;
      return refusal("third-lock", message, ...migrationAdvice(lock, marker));
    }
    return offLimits(history) ?? (marker ? undefined : unreadableRecord(history));
  };
  return [check(source, target), check(target, source)];
}

function unfitTarget({ source, target: { lock }, rollout }: Subject): MigrationRefusal | undefined {
  if (lock.timed) return undefined;
  if (lock.parts[0].object?.holdsData) {
    return refusal(
      "target-holds-data",
      `${nameOf(lock)} holds data, so it cannot be a for-life lock: opening one deletes it`,
    );
  }
  const podNamespaces = rollout?.toWorkload?.namespaces ?? [rollout?.workload.namespace ?? source.lock.namespace];
  if (podNamespaces.includes(lock.namespace) || migrationMarker(lock)) return undefined;
  const message = `${nameOf(lock)} would be a for-life lock outside its Pods' namespace, and owner references cannot cross one`;
  return refusal("target-outside-pods", message);
}

function undeletable({ source, target, opensTarget, options }: Subject) {
  const opened = [...(opensTarget ? [target] : []), ...(mayOpenSource(source, opensTarget, options) ? [source] : [])];
  return opened.map(keptByFinalizer);
}

/** The way back opens the source, and so does `--unseal`. Once it is closed, the lack of a way back must not stop us. */
function mayOpenSource(source: LockHistory, opensTarget: boolean, { unseal, goesBack }: HandoverOptions): boolean {
  return unseal || (opensTarget && !goesBack && !isClosed(source));
}

function cutsUsOff({ source, target, opensTarget }: Subject): MigrationRefusal | undefined {
  return opensTarget && !isUnderWay({ source, target }) ? carriesConnection(source) : undefined;
}

function twoLeaders({ source, target, isTargetLive, options, facts }: Subject): MigrationRefusal | undefined {
  const areBothLive = isTargetLive && !isClosed(source) && isLive(source, facts);
  if (!areBothLive || options.now) return undefined;
  const leadsUnder = (history: LockHistory) => {
    const leader = currentLeader(history);
    return `${leader ? leaderWords(leader) : "someone"} under ${nameOf(history.lock)}`;
  };
  return refusal("two-leaders", `there are two leaders: ${leadsUnder(source)}, and ${leadsUnder(target)}`, {
    purpose: "to stop the first and keep the second",
    changes: { reserveOnly: false, now: true, evict: options.evict || !source.lock.timed },
  });
}

function noWorkload({ source: { lock }, rollout, startsAtOnce, facts }: Subject): MigrationRefusal | undefined {
  if (startsAtOnce || rollout || facts.upgrade.state !== "none") return undefined;
  const why = holderOf(lock)
    ? `its holder ${holderOf(lock)} is no Pod of a workload that we can see`
    : "it has no holder";
  return refusal(
    "no-workload",
    `we cannot tell when to hand over ${nameOf(lock)}: ${why}. Name the workload with --workload, or wrap the upgrade after --`,
    { purpose: "to reserve the target before the upgrade", changes: { reserveOnly: true, unseal: false } },
    { purpose: "to hand over once the new version runs", changes: { now: true } },
  );
}

function unprovableSource({ source, rollout, startsAtOnce, options, facts }: Subject) {
  return unprovable(source, options.evict || (rollout !== undefined && !startsAtOnce), facts);
}

function unprovableTarget({ target, opensTarget, options, facts }: Subject) {
  return opensTarget ? unprovable(target, options.evict, facts) : undefined;
}

/** `willEnd`: an eviction or the rollout is going to stop the holder's Pod. */
function unprovable(history: LockHistory, willEnd: boolean, facts: MigrationFacts): (MigrationRefusal | undefined)[] {
  const pending = unproved(history, facts.nowMs).filter(({ proof }) => !proof);
  if (!history.lock.timed) return pending.map((owner) => ownerMayRun(history, owner, willEnd, facts));
  // A deposed leader usually exits. One that stores no duration never looks at its lock again.
  const hasPodToEnd = ({ pods }: (typeof pending)[number]) => pods.length > 0 && (willEnd || !history.lacksDuration);
  const needsSilence = pending.some((leader) => !hasPodToEnd(leader) && (leader.wrote || !history.rules.assumeStopped));
  return needsSilence ? [noTimeForSilence(history, facts)] : [];
}

function unclearEviction({ source, options, facts }: Subject): MigrationRefusal | undefined {
  return options.evict ? ambiguousPod(source, facts) : undefined;
}

/** Some electors take a Lease whose fence nobody refreshes. We can stay only while we see Pods that would. */
function unguardedFence(subject: Subject): MigrationRefusal | undefined {
  const { source, target, rollout, opensTarget, startsAtOnce, options, facts } = subject;
  const { lock } = options.reserveOnly ? target : source;
  const mayComeBack = !isClosed(source) && source.leaders.some(({ identity, proof }) => identity && !proof);
  const isExposed = options.reserveOnly ? opensTarget : !rollout && startsAtOnce && mayComeBack && !options.unseal;
  if (!isExposed || lock.kind !== "lease" || facts.policyInForce || options.allowUnguarded) return undefined;

  const policy =
    facts.policyInForce === false ? "is not in force, and we cannot install it" : "did not answer our test";
  const harm = `once we had exited, ${either(electorsThatBreakIn(undefined, [], []))} would take ${nameOf(lock)}, and there would be two leaders`;
  const stay = options.reserveOnly
    ? ""
    : ". We could stay until its old Pods have gone, if you name them with --workload";
  return refusal("unguarded", `the admission policy ${policy}: ${harm}${stay}`, POLICY_ADVICE, {
    purpose: "only if you are certain that your elector is none of those",
    changes: { allowUnguarded: true },
  });
}

function sealStillNeeded({ source, rollout, opensTarget, options, facts }: Subject): MigrationRefusal | undefined {
  if (!options.unseal || source.rules.assumeStopped) return undefined;
  const name = nameOf(source.lock);
  if (!rollout) {
    const message = `we cannot tell whether anything would still use ${name}: name its workload with --workload`;
    return refusal("seal-users-unknown", message, { ...ASSUME, purpose: "only if you are certain that nothing does" });
  }
  const pod = podsOn("old", rollout, facts.pods).find((old) => !isLeaving(old));
  if (!pod || opensTarget || facts.upgrade.state !== "none") return undefined;
  const message = `pod ${pod.name} would lead under ${name} if it were unsealed: remove the Pods that use it first`;
  return refusal("seal-in-use", message);
}
