/**
 * One move of a migration, as a state machine. `advance` says which phase it is in, and `effectsOf` what that phase
 * does. docs/dev/safety.md has the steps.
 */

import { podOf } from "../../lock/holder.ts";
import { holderOf, migrationMarker } from "../../lock/lock.ts";
import { nameOf } from "../../lock/object.ts";
import { SECOND_MS } from "../../lock/time.ts";
import { MAX_PODS_NAMED } from "../../output/words/names.ts";
import { type Effect, UPGRADE_WAIT, waitFor } from "../../runtime/steps/effects.ts";
import { hasUpgradeEnded, type Locks, locksOf, podsToEvict } from "../../runtime/steps/facts.ts";
import { proofWait, renewalWait, type Upkeep } from "../../runtime/steps/fences.ts";
import { notePrevious, noteSuccessor, type SuccessorTracker } from "../../runtime/steps/successor.ts";
import { isFenced, type LockHistory, provedByMs, unproved } from "../../safety/ledger.ts";
import { type Blocker, isPermit, isSealed, mayOpen, type Permit } from "../../safety/permit.ts";
import { isWorthWatching } from "../../safety/stopped.ts";
import {
  isClosed,
  isOnlyReserved,
  keepFromDeletion,
  keepReserved,
  keepSource,
  keepsReadable,
  type MigrationFacts,
  type Move,
  sealHolds,
} from "./move.ts";
import { type ReturnWatch, watchReturn } from "./rollout-returns.ts";
import { followRollout, type RolloutWatch, watchRollout } from "./rollout-revisions.ts";
import { podsOn, withSuccessorAsNew } from "./rollout-sides.ts";
import { rolloutWait, upgradeWait } from "./rollout-trigger.ts";

const EVICTION_RETRY_MS = 5 * SECOND_MS;

export type Phase =
  /** The target is closed, or about to be. `bar` and `reserved` end a run with `--reserve-only`. */
  | { at: "reserve" | "bar" | "reserved" | "rollout" | "prove" | "open" }
  /** The target is open. */
  | { at: "seal" | "no-successor" | "guard" | "done" | "unseal" | "unsealed" }
  | { at: "confirm"; sinceMs: number };

export interface HandoverOptions {
  reserveOnly: boolean;
  now: boolean;
  evict: boolean;
  unseal: boolean;
  successorWaitMs: number;
  /** It may leave a seal that would not hold back every elector. */
  allowUnguarded: boolean;
  /** It ends once a successor leads, since the Pods on the other side are to stay. */
  goesBack: boolean;
}

export interface Handover extends Move, RolloutWatch {
  readonly phase: Phase;
  /** False when the target was open already. Then all that is left is to seal the source. */
  readonly opensTarget: boolean;
  readonly tracker: SuccessorTracker;
  readonly returning: ReturnWatch;
  /** How many breaches the source had seen when it was sealed. A later one may have given two leaders. */
  readonly earlierBreaches?: number;
}

/** What one step of one handover is decided on. */
interface Situation extends Locks {
  options: HandoverOptions;
  facts: MigrationFacts;
}

export function beginHandover(
  move: Move,
  isTargetLive: boolean,
  options: HandoverOptions,
  facts: MigrationFacts,
): Handover {
  const { source, target } = locksOf(move, facts);
  // A killed release's fence would keep the successor waiting too.
  const isShut = migrationMarker(target.lock) !== undefined || (isFenced(target) && !options.reserveOnly);
  const wasOpened = migrationMarker(source.lock) && (options.goesBack || !isOnlyReserved(source, facts));
  const opensTarget = isShut || !(wasOpened || isTargetLive);
  const at = opensTarget ? "reserve" : options.reserveOnly ? "reserved" : "seal";
  // A move that goes forward a second time keeps its report of who led.
  return { tracker: {}, ...move, ...watchRollout(move.rollout), returning: {}, phase: { at }, opensTarget };
}

/** The handover after each transition that the facts allow, the latest last. */
export function advance(before: Handover, options: HandoverOptions, facts: MigrationFacts): [Handover, ...Handover[]] {
  const situation = { ...locksOf(before, facts), options, facts };
  const handover = takeNotes(before, situation);
  const phase = nextPhase(handover, situation);
  if (!phase) return [handover];
  const isJustSealed = phase.at === "open" || (handover.phase.at === "seal" && handover.earlierBreaches === undefined);
  const earlierBreaches = isJustSealed ? situation.source.intruders.length : handover.earlierBreaches;
  return [handover, ...advance({ ...handover, phase, earlierBreaches }, options, facts)];
}

/** Undefined to stay. */
function nextPhase(handover: Handover, situation: Situation): Phase | undefined {
  const { phase } = handover;
  const { source, target, options, facts } = situation;
  const go = (at: Exclude<Phase["at"], "confirm">) => (at === phase.at ? undefined : { at });

  if (phase.at === "unsealed" || (phase.at === "reserved" && !handover.opensTarget)) return undefined;
  if (!isTargetOpen(phase)) {
    if (target.opening) return go("seal");
    if (!options.reserveOnly && isPermit(handoverPermit(situation))) return go("open");
    if (!keepReserved(handover, situation, options.reserveOnly, facts).isInPlace) return go("reserve");
    if (options.reserveOnly) return go(awaitsBar(situation) ? "bar" : "reserved");
    return go(isClosed(source) ? "prove" : "rollout");
  }
  if (phase.at === "unseal")
    return source.opening ? go("unsealed") : go(isPermit(unsealPermit(situation)) ? "unseal" : "seal");
  // An earlier run's seal will do, so that running a finished migration again writes nothing.
  if (!isProved(source, facts) || !isSealed(source)) return go("seal");
  if (awaitsSuccessor(handover, situation)) {
    if (phase.at === "seal" || phase.at === "guard" || phase.at === "done")
      return { at: "confirm", sinceMs: facts.nowMs };
    return phase.at === "confirm" && facts.nowMs >= phase.sinceMs + options.successorWaitMs
      ? go("no-successor")
      : undefined;
  }
  if (podsToOutwait(handover, situation).length > 0) return go("guard");
  return go(options.unseal && !source.hasNoNamespace ? "unseal" : "done");
}

/** `isHeld` keeps a handover from closing its source: other locks are still to be reserved, or the upgrade to start. */
export function effectsOf(
  handover: Handover,
  options: HandoverOptions,
  facts: MigrationFacts,
  isHeld: boolean,
): Effect[] {
  const situation = { ...locksOf(handover, facts), options, facts };
  const { source, target } = situation;
  const { phase } = handover;
  const reservation = () => keeping(keepReserved(handover, situation, options.reserveOnly, facts));
  const closing = (role: "fenced" | "sealed") => keeping(keepSource(handover, situation, role, facts));
  const keeps = handover.opensTarget ? keepFromDeletion(source) : [];
  const beforeClosing = () =>
    isHeld || keeps.length > 0 ? keeps : (waitToClose(handover, situation) ?? closing(roleOf(situation)));

  switch (phase.at) {
    case "reserve":
      return reservation();
    case "bar":
      return [proofWait(target, facts.nowMs), ...keeps, ...reservation()];
    case "reserved":
      return handover.opensTarget ? [...keeps, ...reservation()] : [];
    case "rollout":
      return [...beforeClosing(), ...reservation()];
    case "prove": {
      const awaited = unproved(source, facts.nowMs).length > 0 ? source : target;
      return [proving(awaited, situation), ...reservation(), ...closing(roleOf(situation))];
    }
    case "open":
      return [...closing("sealed"), ...opening(handoverPermit(situation))];
    case "seal":
      return isClosed(source) ? [proving(source, situation), ...closing(roleOf(situation))] : beforeClosing();
    case "confirm":
      return [
        waitFor("successor", `a successor under ${nameOf(target.lock)}`, phase.sinceMs + options.successorWaitMs),
        ...closing("sealed"),
      ];
    case "guard": {
      const names = podsToOutwait(handover, situation).slice(0, MAX_PODS_NAMED).join(", ");
      return [waitFor("old-pods", `the old Pods to go: ${names}`), ...closing("sealed")];
    }
    case "no-successor":
    case "done":
      return source.fencedByUs ? closing("sealed") : [];
    case "unseal":
      return opening(unsealPermit(situation));
    case "unsealed":
      return [];
  }
}

export function isTargetOpen({ at }: Phase): boolean {
  return !["reserve", "bar", "reserved", "rollout", "prove", "open"].includes(at);
}

/** Keeps up the guesses about the rollout, and the report of who led. */
function takeNotes(before: Handover, situation: Situation): Handover {
  const { source, target, options, facts } = situation;
  const changed = hasUpgradeEnded(facts.upgrade) && !isClosed(source) ? facts.upgrade.only : undefined;
  const handover = { ...before, rollout: before.rollout ?? changed };
  const isOpen = isTargetOpen(handover.phase);
  const isUnsealed = isOpen && source.opening !== undefined;
  const watch = isClosed(source) || isUnsealed ? handover : followRollout(handover, source, facts);
  const hasPrevious = !situation.target.opening || !isOpen;
  const noted = hasPrevious && !isUnsealed ? notePrevious(handover.tracker, situation) : handover.tracker;
  const tracker = isOpen ? noteSuccessor(noted, situation, facts) : noted;
  const rollout = watch.rollout && withSuccessorAsNew(watch.rollout, podOf(tracker.successor?.holder));
  // `--now` is the user's word that the new version is wanted, whatever became of an earlier run.
  const returning = rollout ? watchReturn(handover.returning, rollout, options.now ? undefined : target, facts) : {};
  return { ...handover, ...watch, rollout, tracker, returning };
}

function handoverPermit({ source, target, facts }: Situation) {
  return mayOpen({ to: "hand-over", lock: target, source }, facts.nowMs);
}

function unsealPermit({ source, facts }: Situation) {
  return mayOpen({ to: "unseal", lock: source }, facts.nowMs);
}

function opening(answer: Permit | Blocker[]): Effect[] {
  return isPermit(answer) ? [{ kind: "open", permit: answer }] : [];
}

/** A fence's writes, and a wake-up call for its next refresh. */
function keeping({ writes, dueAtMs }: Upkeep): Effect[] {
  return [...writes, { ...UPGRADE_WAIT, untilMs: dueAtMs }];
}

/** A for-life owner can lead again until the fence stands, so no proof from before that counts. */
function isProved(source: LockHistory, { nowMs }: MigrationFacts): boolean {
  return unproved(source, nowMs).length === 0 && (source.lock.timed || isFenced(source));
}

function roleOf({ source, target, facts }: Situation): "fenced" | "sealed" {
  const isTargetProved = !migrationMarker(target.lock) || unproved(target, facts.nowMs).length === 0;
  return isProved(source, facts) && isTargetProved ? "sealed" : "fenced";
}

/** An annotation holds unattended only when barred, and may be barred only once its last holder is proved stopped. */
function awaitsBar(situation: Situation): boolean {
  const { target, facts } = situation;
  const [{ format, record }] = target.lock.parts;
  const canBar = format.bar !== undefined && (provedByMs(target, facts.nowMs) ?? 0) < facts.deadlineMs;
  return canBar && !record.barred && !keepsReadable(situation, true, facts);
}

/** What comes before the source's fence. Undefined when the moment for that has come. */
function waitToClose({ rollout, running, opensTarget }: Handover, situation: Situation): Effect[] | undefined {
  const { source, options, facts } = situation;
  const followsUpgrade = opensTarget && (["running", "failed"].includes(facts.upgrade.state) || !options.now);
  const mayDepose = source.lock.timed || options.evict;
  const wait =
    followsUpgrade && (rollout ? rolloutWait(rollout, running, source, mayDepose, facts) : upgradeWait(source, facts));
  const effect = wait || (isWorthWatching(source) ? renewalWait(source, facts.nowMs) : evicting(source, situation));
  return effect && [effect];
}

function proving(history: LockHistory, situation: Situation): Effect {
  return (history.lock.timed ? undefined : evicting(history, situation)) ?? proofWait(history, situation.facts.nowMs);
}

function evicting(history: LockHistory, { options, facts }: Situation): Effect | undefined {
  for (const pod of options.evict ? podsToEvict(history, facts) : []) {
    const attempt = facts.evictions.get(pod.uid);
    if (pod.terminating || (attempt && !attempt.blocked)) continue;
    const untilMs = (attempt?.atMs ?? Number.NEGATIVE_INFINITY) + EVICTION_RETRY_MS;
    if (!attempt?.blocked || facts.nowMs >= untilMs) return { kind: "evict", pod };
    return { ...waitFor("eviction", `permission to evict pod ${pod.name}: ${attempt.blocked}`), untilMs };
  }
  return undefined;
}

/** The target is still as this migration opened it, in this run or an earlier one. */
function awaitsSuccessor({ tracker }: Handover, { target, options }: Situation): boolean {
  if (tracker.successor || options.successorWaitMs === 0) return false;
  return target.opening?.isUntouched ?? (holderOf(target.lock) === "" && target.lock.parts[0].writtenByUs);
}

/** The old Pods that must go before we may leave the seal unattended, or lift it. */
function podsToOutwait({ rollout }: Handover, { source, options, facts }: Situation): string[] {
  const { unseal, now, goesBack, successorWaitMs, allowUnguarded } = options;
  const wantsToLeave = goesBack || successorWaitMs === 0 || now || !source.fencedByUs;
  const mayLeave = wantsToLeave && (allowUnguarded || sealHolds(source, facts));
  const isExcused = unseal ? source.rules.assumeStopped : mayLeave;
  return rollout && !isExcused ? podsOn("old", rollout, facts.pods).map(({ name }) => name) : [];
}
