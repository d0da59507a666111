/**
 * A new Pod may need a lock to become Ready. But it may as well be slow, or broken, and then the old leader is the best
 * there is. So we depose live Pods only when nothing shows otherwise, once for a revision, and take that back if it fails.
 */

import { obstacleOf } from "../../holders/rules/standbys.ts";
import { type GatedLock, isMutex, isShared } from "../../lock/gate.ts";
import { holderOf, type LockId } from "../../lock/lock.ts";
import { sameRef } from "../../lock/object.ts";
import { allContainers, isRunning, isUp, type Pod } from "../../lock/pod.ts";
import { STALL_MS } from "../../lock/rollout.ts";
import { parseTime, SECOND_MS } from "../../lock/time.ts";
import { podsToEvict } from "../../runtime/steps/facts.ts";
import type { EvictablePod } from "../../safety/eviction.ts";
import { keepsTheLocks } from "../../safety/gate-idle.ts";
import { type GatePod, gateSilenceMs, lastWriter, leaseMsAt, mayHoldForLife } from "../../safety/gate-ledger.ts";
import { alive, couldHaveLed, isProved } from "../../safety/gate-pods.ts";
import { SETTLING_MS } from "../../safety/gate-share.ts";
import { currentLeader } from "../../safety/ledger.ts";
import { successorWaitMs } from "./outcomes.ts";
import { become, type GateState, type Handover } from "./state.ts";
import type { GateFacts } from "./view.ts";
import { isMoving, isSteady, newestRevision, podsOf, unsharedLocks } from "./wanted.ts";
import type { Restraint } from "./words.ts";

type Choice = { state: GateState; restraint?: Restraint };

export function chooseHandover(before: GateState, now: GateFacts, mayBegin: boolean): Choice {
  const { gate, view } = now;
  const { pods, phase, tried } = before;
  if (view.hasNoGate || gate.stage === "setting") return { state: before };
  if (phase.at === "hand-over") return goOn(before, phase, now);

  const to = mayBegin && podsOf(gate.revision, pods).length > 0 ? stalledRevision(pods, now) : undefined;
  if (to === undefined) {
    const wouldEvict = { ...now, options: { ...now.options, evict: true } };
    return { state: before, restraint: mayBegin && stalledRevision(pods, wouldEvict) ? "restarted" : undefined };
  }
  const isLate = now.facts.nowMs + gateSilenceMs(now) > now.facts.deadlineMs;
  const restraint = tried.includes(to)
    ? "tried"
    : (whyNotBegin(now) ?? whyNotDepose(to, pods, now) ?? (isLate ? "out-of-time" : undefined));
  if (restraint) return { state: before, restraint };
  const handover = { at: "hand-over", to, from: gate.revision, isBack: false, restarts: restartsOf(to, pods) } as const;
  return { state: become({ ...before, tried: [...tried, to] }, handover) };
}

function goOn(before: GateState, phase: Handover, now: GateFacts): Choice {
  const { gate, facts, options } = now;
  const { pods } = before;
  const { to, from, isBack } = phase;
  const over = become(before, { at: "follow" });
  if (podsOf(to, pods).length === 0 || podsOf(from, pods).length === 0) return { state: over };
  const restraint = gate.revision === to ? undefined : whyNotDepose(to, pods, now);
  if (restraint) return { state: over, restraint };

  const shutAtMs = Math.max(...podsOf(from, pods).map(({ shutSinceMs = Number.POSITIVE_INFINITY }) => shutSinceMs));
  const leads = now.locks.some((lock) => isLedSince(shutAtMs, lock, to, pods, now));
  const isFree = needsNoTurn(before, now)
    ? podsOf(from, pods).every((pod) => isProved(pod, now))
    : gate.stage === "open" && gate.revision === to;
  const { freeAtMs = isFree ? facts.nowMs : undefined } = phase;
  const { ledAtMs = leads ? facts.nowMs : undefined } = phase;
  const waitMs = successorWaitMs(now);
  const hasWaited = waitMs > 0 && freeAtMs !== undefined && facts.nowMs >= freeAtMs + waitMs;
  if (isBack ? leads || hasWaited : podsOf(to, pods).some((pod) => isSteady(pod, now))) return { state: over };

  const hasCrashed = !options.evict && restartsOf(to, pods) > phase.restarts;
  const hasFailed = hasCrashed || (ledAtMs === undefined ? hasWaited : !leads || facts.nowMs >= ledAtMs + STALL_MS);
  if (isBack || !hasFailed) return { state: become(before, { ...phase, freeAtMs, ledAtMs }) };
  const back = { at: "hand-over", to: from, from: to, isBack: true, restarts: 0 } as const;
  return { state: become({ ...before, wentBack: true }, back) };
}

/** The new Pods ask only for the shared lock, which a closing gate gives them. After a turn, the way back would need a proof. */
export function needsNoTurn({ phase, pods }: GateState, now: GateFacts): boolean {
  const { shared, stage } = now.gate;
  return (
    phase.at === "hand-over" && !phase.isBack && stage === "closing" && !!shared && keepsTheLocks(phase.to, pods, now)
  );
}

/** A Pod that we depose could still take a lock that we open. */
export function isShutting({ phase, pods }: GateState): boolean {
  return phase.at === "hand-over" && podsOf(phase.from, pods).some(({ shutSinceMs }) => shutSinceMs === undefined);
}

/** The others have been shut out since then, so whoever has written it is of this revision. */
function isLedSince(sinceMs: number, lock: GatedLock, revision: string, pods: readonly GatePod[], now: GateFacts) {
  const history = now.facts.history(lock);
  const { changedAfterMs = Number.NEGATIVE_INFINITY, silentMs } = history;
  const leader = currentLeader(history);
  if (!leader || leader.proof) return false;
  const writers = pods.filter((pod) => lastWriter(now, lock, pod) === "it");
  if (writers.some((pod) => pod.revision !== revision)) return false;
  return history.lock.timed ? changedAfterMs >= sinceMs && silentMs < leaseMsAt(now) : writers.length > 0;
}

function restartsOf(revision: string, pods: readonly GatePod[]): number {
  return podsOf(revision, pods)
    .flatMap(({ last }) => last.containers)
    .reduce((sum, { restarts }) => sum + restarts, 0);
}

/** That of a Pod outside the gate which seems to wait for a lock, or which could lead where nobody does. */
export function stalledRevision(pods: readonly GatePod[], now: GateFacts): string | undefined {
  if (isMoving(pods, now)) return undefined;
  const leaseMs = leaseMsAt(now);
  // A leader works on for most of a lease after its last renewal.
  const openMs = now.gate.stage === "open" ? now.facts.serverNowMs - (parseTime(now.gate.opened) ?? 0) : 0;
  const isLeaderless = unsharedLocks(now).some(
    ({ lock, silentMs }) => Math.min(silentMs, openMs) >= (holderOf(lock) ? 2 : 1) * leaseMs + SETTLING_MS,
  );
  const isLost = (pod: Pod) =>
    obstacleOf(pod, { isNodeReady: now.facts.pods.isNodeReady(pod.node) })?.why === "lost-node";
  const others = alive(pods).filter(({ revision, last }) => revision !== now.gate.revision && !isLost(last));
  return newestRevision(others.filter((pod) => (isLeaderless && isRunning(pod.last)) || waitsForLock(pod, now)));
}

function waitsForLock({ last, runningSinceMs }: GatePod & { last: Pod }, { view, facts, options }: GateFacts): boolean {
  const log = view.logs.get(last.uid);
  if (last.ready || !log || facts.serverNowMs - last.createdMs < STALL_MS) return false;
  if (log.init?.isKeptOut && !isUp(last)) return true;

  const { main } = log;
  // Nobody is there to see a watcher guess wrong.
  if (main ? main.mentions.length === 0 && !main.waitsForLife && !main.isKeptOut : options.watcher) return false;
  // operator-lib exits when it is denied, but so does a broken version. There `--evict` is the user's word.
  if (options.evict && allContainers(last).some(({ restarts }) => restarts > 1)) return true;
  const patienceMs = STALL_MS + (last.readinessDelayS ?? 0) * SECOND_MS;
  const hasWaited = runningSinceMs !== undefined && facts.nowMs >= runningSinceMs + patienceMs;
  return hasWaited && (options.evict || last.containers.every(({ restarts }) => restarts === 0));
}

/** Once the old Pods are shut, their locks change hands and shape, and what we cannot trace then is no reason to stop. */
function whyNotBegin({ gate, view, locks }: GateFacts): Restraint | undefined {
  const isTheirs = (lock: LockId) =>
    isShared(gate, lock) || isMutex(gate, lock) || locks.some((it) => it.traced && sameRef(it, lock));
  const isUntraced = view.survey.unplaced.some(({ lock }) => !isTheirs(lock));
  return isUntraced || (locks.length === 0 && !view.survey.isWhole) ? "untraced" : undefined;
}

function whyNotDepose(to: string, pods: readonly GatePod[], now: GateFacts): Restraint | undefined {
  const { gate, facts, options } = now;
  const old = pods.filter((pod) => pod.revision !== to && couldHaveLed(pod, gate));
  if (!options.evict && old.some((pod) => pod.isPresent && mayHoldForLife(pod, now))) return "needs-evict";
  if (old.some(({ tracked }) => facts.evictions.get(tracked.uid)?.blocked)) return "eviction-blocked";
  return Number.isFinite(gateSilenceMs(now)) ? undefined : "no-duration";
}

/** A for-life leader never looks at its lock again, so only its eviction deposes it. */
export function forLifeOwners({ phase, pods }: GateState, { locks, facts, options }: GateFacts): EvictablePod[] {
  if (phase.at !== "hand-over" || !options.evict) return [];
  const shut = pods.filter(({ shutSinceMs }) => shutSinceMs !== undefined).map(({ tracked }) => tracked.uid);
  return locks
    .map((lock) => facts.history(lock))
    .flatMap((history) => (history.lock.timed ? [] : podsToEvict(history, facts)))
    .filter(({ uid, terminating }) => shut.includes(uid) && !terminating && !facts.evictions.has(uid));
}
