/** Frees one lock: fence it if its holder may be alive, prove that holder stopped, open it. */

import { DEFAULT_DURATION_S } from "../../lock/fence.ts";
import { exists, holderOf, type Lock, migrationMarker } from "../../lock/lock.ts";
import { nameOf } from "../../lock/object.ts";
import { MINUTE_MS, SECOND_MS } from "../../lock/time.ts";
import type { Effect } from "../../runtime/steps/effects.ts";
import { type Facts, podsToEvict } from "../../runtime/steps/facts.ts";
import { markerFor, proofWait, renewalWait, upkeep } from "../../runtime/steps/fences.ts";
import {
  ambiguousPod,
  carriesConnection,
  keptByFinalizer,
  noTimeForSilence,
  offLimits,
  ownerMayRun,
  unreadableRecord,
} from "../../runtime/steps/refusals.ts";
import { notePrevious } from "../../runtime/steps/successor.ts";
import { podToEvict } from "../../safety/eviction.ts";
import { ownPods } from "../../safety/leader.ts";
import {
  currentLeader,
  type LockHistory,
  type PossibleLeader,
  provedByMs,
  silenceNeededMs,
  unproved,
} from "../../safety/ledger.ts";
import { isPermit, mayOpen, type Permit } from "../../safety/permit.ts";
import { lingerMs } from "../../safety/proof.ts";
import { isWorthWatching } from "../../safety/stopped.ts";
import { confirm } from "./confirm.ts";
import type { ReleaseOptions } from "./options.ts";
import { isAskedFor, isPreferring, keepPreferring, stopPreferring, timed } from "./placement.ts";
import {
  beyondEviction,
  deposeMs,
  evictionBlocked,
  inMigration,
  noChoice,
  type ReleaseRefusal,
  renewing,
  staticPod,
} from "./refusals.ts";
import type { Release, ReleaseEnd, ReleasePhase, ReleaseStep } from "./state.ts";

/** What a release takes besides the silence and the wait for a successor. */
const MARGIN_MS = 5 * SECOND_MS;

export function beginRelease(first: Lock, options: ReleaseOptions): Release {
  return { phase: { at: "watch" }, options, first, tracker: {} };
}

export function stepRelease(before: Release, facts: Facts): ReleaseStep {
  const step = decide(before, facts);
  const event = `release phase: ${step.state.phase.at}`;
  return { ...step, effects: [{ kind: "report", event }, ...step.effects] };
}

function decide(before: Release, facts: Facts): ReleaseStep {
  const history = facts.history(before.first);
  if (before.phase.at === "confirm") return confirm(before, before.phase, history, facts);
  if (history.opening) return confirm(before, { sinceMs: facts.nowMs, isOurDoing: true }, history, facts);

  const end = reasonToStop(before, history);
  if (end) return { state: before, effects: [], end };
  if (!history.fencedByUs && (isFree(history.lock) || hasChangedHands(before, history))) {
    if (isFree(before.first) && !before.options.to) return { state: before, effects: [], end: { how: "free" } };
    const mayPrefer = isFree(before.first) && isFree(history.lock);
    const preferring = mayPrefer ? keepPreferring(before.choice, history, facts.serverNowMs) : [];
    if (preferring.length > 0) return { state: before, effects: preferring };
    return confirm(before, { sinceMs: facts.nowMs, isOurDoing: hasEvicted(before, facts) }, history, facts);
  }

  const state = { ...before, tracker: notePrevious(before.tracker, { source: history, target: history }) };
  const permit = mayOpen({ to: "release", lock: history }, facts.nowMs);
  if (isPermit(permit)) {
    return evictHung(state, history, facts) ?? enter(state, "open", opening(state, permit, history, facts));
  }

  const refusal = history.fencedByUs ? undefined : whyNoProofWillCome(state, history, facts);
  const step = refusal
    ? refuse(state, refusal)
    : (evict(state, history, facts) ?? deposeOrWatch(state, history, facts));
  if (step.end) return { ...step, effects: state.hasPreferred ? stopPreferring(state.choice, history) : [] };
  return step.effects.some(isPreferring) ? { ...step, state: { ...step.state, hasPreferred: true } } : step;
}

/** Silence or the user's word says that a holder does not lead, and leaves its Pod in the way of a replacement. */
export function asEvictable(leader: PossibleLeader): PossibleLeader {
  return leader.proof?.kind === "silence" || leader.proof?.kind === "assumed"
    ? { ...leader, proof: undefined }
    : leader;
}

/** Whatever the server answers, the lock is opened next. */
function evictHung(state: Release, history: LockHistory, facts: Facts): ReleaseStep | undefined {
  if (!state.options.evict || state.evicted !== undefined || history.fencedByUs) return undefined;
  const pod = podsToEvict({ ...history, leaders: history.leaders.map(asEvictable) }, facts).find(
    ({ name, uid, terminating }) => name !== state.options.to && !terminating && !facts.evictions.has(uid),
  );
  return pod && { state, effects: [{ kind: "evict", pod }] };
}

function hasEvicted({ likelyPod }: Release, { evictions }: Facts): boolean {
  return likelyPod ? evictions.has(likelyPod.uid) : evictions.size > 0;
}

/** `--force` has no reason to keep out a holder that we did not depose. A pair's electors take its first half first. */
function opening({ choice }: Release, permit: Permit, history: LockHistory, { serverNowMs }: Facts): Effect {
  const prefers = choice && (isAskedFor(choice) || history.fencedByUs) && permit.part === history.lock.parts[0];
  return { kind: "open", permit, preference: prefers ? timed(choice, history, serverNowMs) : undefined };
}

function reasonToStop({ first, options }: Release, history: LockHistory): ReleaseEnd | undefined {
  const { lock, rules, fencedByUs } = history;
  const marker = migrationMarker(lock);
  if (marker) return { how: "refused", refusal: inMigration(lock, marker) };
  const refusal =
    offLimits(history) ?? keptByFinalizer(history) ?? (fencedByUs ? undefined : unreadableRecord(history));
  if (refusal) return { how: "refused", refusal };
  if (options.to && !lock.timed) return { how: "refused", refusal: noChoice(lock) };
  const known = [rules.runId, ...first.parts.map((part) => part.marker?.id)];
  return lock.parts.some((part) => part.marker && !known.includes(part.marker.id)) ? { how: "replaced" } : undefined;
}

function isFree(lock: Lock): boolean {
  if (!lock.timed) return !exists(lock);
  return holderOf(lock) === "" && lock.parts.every((part) => !part.fenced && !part.record.unreadable);
}

function hasChangedHands({ first, evicted }: Release, history: LockHistory): boolean {
  const leader = currentLeader(history);
  if (!leader) return false;
  if (!first.timed) return history.lock.parts[0].record.fingerprint !== first.parts[0].record.fingerprint;
  // An evicted StatefulSet Pod comes back under the same name, and perhaps the same identity.
  const cameBack = evicted !== undefined && leader.wrote === true && ownPods(leader).some(({ uid }) => uid !== evicted);
  return cameBack || !first.parts.some((part) => part.holder === leader.identity);
}

/** What must stop us before the first write. */
function whyNoProofWillCome(state: Release, history: LockHistory, facts: Facts): ReleaseRefusal | undefined {
  const { options, evicted, likelyPod } = state;
  const { lock } = history;
  const pending = unproved(history, facts.nowMs);
  const unevictable =
    options.evict && likelyPod?.isStatic && pending.some(({ proof }) => !proof) ? likelyPod : undefined;
  if (unevictable && !(options.force && lock.timed)) {
    return carriesConnection(history) ?? staticPod(history, unevictable);
  }
  if (!lock.timed) return pending.map((owner) => ownerMayRun(history, owner, options.evict, facts)).find(Boolean);
  const isLeftFenced = lock.parts.some((part) => part.fenced);
  const needsSilence = isLeftFenced && pending.some(({ pods }) => pods.length === 0);
  // Under a fence that stands already, `--force` goes on by silence.
  const mustEvict = options.evict && evicted === undefined && !unevictable && !(isLeftFenced && options.force);
  const ambiguous = mustEvict ? ambiguousPod(history, facts) : undefined;
  return ambiguous ?? (needsSilence ? noTimeForSilence(history, facts) : undefined);
}

/** The eviction comes before any fence, so that one which a disruption budget refuses leaves nothing behind. */
function evict(state: Release, history: LockHistory, facts: Facts): ReleaseStep | undefined {
  if (!state.options.evict || state.evicted !== undefined) return undefined;
  const { lock } = history;
  for (const leader of history.leaders) {
    const choice = podToEvict(history, leader, facts.pods);
    if (choice.kind !== "pod") continue;
    const { pod, isCertain } = choice;
    if (pod.name === state.options.to) return { state, effects: [], end: { how: "in-place" } };
    const attempt = facts.evictions.get(pod.uid);
    const stepsDown = isCertain && !state.options.force;
    const tooLong = isCertain ? undefined : noTimeForSilence(history, facts, true);
    const noFence = (stepsDown ? undefined : carriesConnection(history)) ?? tooLong;
    if (noFence) return refuse(state, noFence);
    if (state.irreplaceable && !attempt && !pod.terminating) return refuse(state, state.irreplaceable);
    if (attempt?.blocked) return refuse(state, evictionBlocked(history, pod, attempt.blocked));
    if (!attempt && !pod.terminating) {
      return { state, effects: [...keepPreferring(state.choice, history, facts.serverNowMs), { kind: "evict", pod }] };
    }
    if (lock.timed) {
      const at = stepsDown ? "step-down" : "prove";
      return deposeOrWatch({ ...state, evicted: pod.uid, phase: { at } }, history, facts);
    }
  }
  return undefined;
}

function deposeOrWatch(state: Release, history: LockHistory, facts: Facts): ReleaseStep {
  const { lock, rules, silentMs } = history;
  const { nowMs } = facts;
  const isUnderWay = history.fencedByUs || lock.parts.some((part) => part.fenced);
  if (
    !lock.timed ||
    isUnderWay ||
    (state.evicted !== undefined && (state.phase.at !== "step-down" || lingers(history)))
  ) {
    return fence(state, history, facts);
  }
  const preferring = keepPreferring(state.choice, history, facts.serverNowMs);
  const leader = currentLeader(history);
  const isWorking = leader?.wrote && !leader.proof;
  if (state.evicted !== undefined) {
    if (isWorking && state.isOnLostNode) return refuse(state, beyondEviction(history, leader));
    return enter(state, "step-down", ...fitted(state, history, facts), ...preferring, proofWait(history, nowMs));
  }

  if (isWorking) {
    const canEvict = !state.isOnLostNode && podToEvict(history, leader, facts.pods).kind === "pod";
    const { force, evict: wantsEvict } = state.options;
    const cutsUsOff = carriesConnection(history);
    if (cutsUsOff) return refuse(state, cutsUsOff);
    if (state.irreplaceable) return refuse(state, state.irreplaceable);
    if (!force) return refuse(state, renewing(history, leader, canEvict, wantsEvict));
    // A deposed leader usually exits, and then its Pod gives the proof.
    const tooLong =
      leader.pods.length > 0 && !history.lacksDuration ? undefined : noTimeForSilence(history, facts, true);
    return tooLong ? refuse(state, tooLong) : fence(state, history, facts);
  }
  const tooLong = noTimeForSilence(history, facts);
  if (tooLong && silentMs >= rules.shortWatchMs) return refuse(state, tooLong);
  if (tooLong || isWorthWatching(history)) return enter(state, "watch", renewalWait(history, nowMs));
  const wait = proofWait(history, nowMs);
  const reason = leader?.proof ? wait.reason : `a renewal of ${nameOf(lock)}, or ${wait.reason}`;
  // A standby takes a silent lock a moment before we could open it.
  const isRunningOut = history.ageMs > silenceNeededMs(history) - MARGIN_MS && history.silentMs > MARGIN_MS / 2;
  const effects = [...fitted(state, history, facts), ...(isRunningOut ? preferring : [])];
  return enter(state, "watch", ...effects, { ...wait, reason });
}

/** An evicted holder has stopped renewing, and runs on. Without a fence a standby would soon lead beside it. */
function lingers(history: LockHistory): boolean {
  const { silentMs, ageMs, durationS = DEFAULT_DURATION_S } = history;
  const isRunningOut = silentMs >= (durationS * SECOND_MS) / 2 && ageMs < durationS * SECOND_MS;
  return isRunningOut && history.leaders.some(({ pods }) => lingerMs(pods) > 0) && !carriesConnection(history);
}

/** The fence lasts as long as the silence that it needs, so one that a killed run leaves is safe when it runs out. */
function fence(state: Release, history: LockHistory, facts: Facts): ReleaseStep {
  const { nowMs, serverNowMs } = facts;
  const cutsUsOff = history.fencedByUs ? undefined : carriesConnection(history);
  if (cutsUsOff) return refuse(state, cutsUsOff);
  const marker = { ...markerFor(history, "releasing", nowMs), chosenFor: state.chosenFor };
  const { writes, dueAtMs } = upkeep(history, { marker, serverNowMs, lastsS: fenceLastsS(history) }, nowMs);
  const wait = proofWait(history, nowMs);
  const work = writes.length > 0 ? writes : [{ ...wait, untilMs: Math.min(wait.untilMs, dueAtMs) }];
  return enter(state, "prove", ...fitted(state, history, facts), ...work);
}

export function fenceLastsS(history: LockHistory): number {
  return Math.ceil(deposeMs(history) / SECOND_MS);
}

/** A timeout that the user did not set grows to fit the silence, unless our reads are too slow to count it. */
function fitted({ options }: Release, history: LockHistory, { nowMs, deadlineMs, latestDeadlineMs }: Facts): Effect[] {
  if (nowMs - history.ledUntilMs - history.silentMs > MINUTE_MS) return [];
  const neededMs = (provedByMs(history, nowMs) ?? nowMs) + options.successorWaitMs + MARGIN_MS;
  const untilMs = Math.min(neededMs, latestDeadlineMs);
  return Number.isFinite(neededMs) && untilMs > deadlineMs ? [{ kind: "extend", untilMs }] : [];
}

function enter(state: Release, at: Exclude<ReleasePhase["at"], "confirm">, ...effects: Effect[]): ReleaseStep {
  return { state: { ...state, phase: { at } }, effects };
}

function refuse(state: Release, refusal: ReleaseRefusal): ReleaseStep {
  return { state, effects: [], end: { how: "refused", refusal } };
}
