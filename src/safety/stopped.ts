/**
 * Whether someone who may lead has stopped. `hasStopped` is the only source of a `Proof`.
 *
 * Not guaranteed: silence says that a well-behaved elector has given up. One that is frozen, or that ignores the
 * loss of its lock, is stopped only by its termination. docs/dev/safety.md lists everything else that is assumed.
 */

import { DEFAULT_DURATION_S } from "../lock/fence.ts";
import { isPerProcess } from "../lock/identity.ts";
import { hasFinalPhase, runningContainers } from "../lock/pod.ts";
import { parseTime, SECOND_MS } from "../lock/time.ts";
import type { Evidence, PodLookup } from "./evidence.ts";
import {
  type GateLedger,
  type GatePod,
  gateSilenceMs,
  historiesAt,
  isKilled,
  lastWriter,
  letsSomeoneWrite,
  locksInDoubt,
  mayHoldForLife,
} from "./gate-ledger.ts";
import { livePodOf } from "./leader.ts";
import {
  currentLeader,
  isFenced,
  type LockHistory,
  lingerAfterFenceMs,
  type PossibleLeader,
  type Proof,
  silenceNeededMs,
  unproved,
} from "./ledger.ts";
import { fullSilenceMs, lingerMs, type ProofKind, proveByPods } from "./proof.ts";

/** A status can be wrong. Before we act on a Pod that we never saw running, a usual holder has time to renew. */
const SETTLE_MS = 2.5 * SECOND_MS;

/** A lock's holder by its identity, or a Pod at a gate by its UID. */
export type Suspect = { ledger: LockHistory; leader: PossibleLeader } | { ledger: GateLedger; pod: GatePod };

/** A proof by a Pod counts only once a direct read has confirmed what we believe of that Pod. */
export function hasStopped(who: Suspect, seen: Evidence): Proof | undefined {
  const kind = "pod" in who ? atGate(who.ledger, who.pod, seen) : underLock(who.ledger, who.leader, seen);
  const earlier = "pod" in who ? who.pod.proof : who.leader.proof;
  return kind && ({ kind, atMs: earlier?.atMs ?? seen.nowMs } as Proof);
}

function underLock(history: LockHistory, leader: PossibleLeader, seen: Evidence): ProofKind | undefined {
  const { lock, silentMs, storedSilentMs, lacksDuration, durationS = DEFAULT_DURATION_S } = history;
  if (leader.lookup) return undefined;
  const extraMs = lingerAfterFenceMs(history, leader);
  if (silentMs >= silenceNeededMs(history) + extraMs) return "silence";
  if (!lacksDuration && storedSilentMs >= fullSilenceMs(durationS) + extraMs) return "silence";
  const isTooSoon = isSettling(history, leader) || mayBeBackUnseen(history, leader, seen.pods);
  const question = { timed: lock.timed, sinceMs: parseTime(leader.since) };
  const byPods = isTooSoon ? undefined : proveByPods(leader.pods, question, seen);
  return byPods ?? (takesUsersWord(history, leader, seen.pods) ? "assumed" : undefined);
}

/** No restart counts here: the Pod could take a lock again. And it may hold a timed one that we know nothing of. */
function atGate(ledger: GateLedger, pod: GatePod, seen: Evidence): ProofKind | undefined {
  const { tracked, last } = pod;
  if (last?.terminating && last.node === undefined) return "termination";
  // One that went while nobody watched may have been deleted by force, and a lock of its would show that.
  const wentUnseen = !last && seen.pods.isNodeReady(tracked.node) !== false && locksInDoubt(ledger).length === 0;
  const byPod = proveByPods([tracked], { timed: tracked.vanished || !wentUnseen, sinceMs: undefined }, seen);
  if (byPod) return byPod;
  // The user's word says more than silence: that it will not compete again either.
  if (ledger.options.assumeStopped && pod.wasLost) return "assumed";
  const isSilent = hasFallenSilent(ledger, pod, seen) && (!mayHoldForLife(pod, ledger) || isKilled(pod, seen));
  return isSilent ? "silence" : undefined;
}

/** A Pod that renews no lock has given them all up after two leases, or sooner if its processes have exited. */
function hasFallenSilent(ledger: GateLedger, pod: GatePod, { nowMs }: Evidence): boolean {
  const { shutSinceMs, tracked } = pod;
  if (shutSinceMs === undefined || ledger.view.survey.atMs < shutSinceMs) return false;
  const histories = historiesAt(ledger);
  const its = histories
    .flatMap(({ leaders, opening }) => [...leaders, ...(opening?.deposed ?? [])])
    .filter((leader) => leader.pods.some(({ uid }) => uid === tracked.uid));
  const hasExited = its.some(({ proof }) => proof?.kind === "termination" && proof.atMs >= shutSinceMs);
  if (hasExited && histories.every((history) => unproved(history, nowMs).length === 0)) return true;

  // The gate says that it cannot write. Its locks say whether it has.
  const isAnotherLetIn = letsSomeoneWrite(ledger.gate);
  const written = ledger.locks
    .filter((lock) => ["it", !isAnotherLetIn && "maybe"].includes(lastWriter(ledger, lock, pod)))
    .map((lock) => ledger.facts.history(lock))
    .filter(({ lock }) => lock.timed);
  const silentMs = Math.min(nowMs - shutSinceMs, ...written.map((history) => history.silentMs));
  // A Pod that is leaving has been told to stop, so what runs on in it is not taken for its elector.
  const lingers = pod.isStaying ? its.map((leader) => lingerMs(leader.pods)) : [];
  return silentMs >= gateSilenceMs(ledger) + Math.max(0, ...lingers);
}

/** Whether to look for a renewal for a little longer. Under a fence we could no longer see one. */
export function isWorthWatching(history: LockHistory): boolean {
  const leader = currentLeader(history);
  if (!history.lock.timed || !leader || leader.wrote || leader.proof) return false;
  return history.rules.assumeStopped || (leader.pods.length > 0 && isSettling(history, leader));
}

function isSettling(history: LockHistory, leader: PossibleLeader): boolean {
  const couldRenew = leader === currentLeader(history) && !leader.seenRunning;
  return couldRenew && history.silentMs < SETTLE_MS && history.ageMs < SETTLE_MS + SECOND_MS;
}

/**
 * An annotation's times can be whole seconds, so a container that restarts under the same identity within one can
 * renew without changing the record. Only the report of its start, or silence, tells that it has not.
 */
function mayBeBackUnseen({ lock }: LockHistory, { identity, pods }: PossibleLeader, lookup: PodLookup): boolean {
  if (!lock.timed || lock.kind === "lease" || isPerProcess(identity)) return false;
  return pods.some((tracked) => {
    const pod = lookup.history(tracked)?.current;
    return pod !== undefined && !hasFinalPhase(pod) && !pod.terminating && runningContainers(pod).length === 0;
  });
}

function takesUsersWord(history: LockHistory, leader: PossibleLeader, lookup: PodLookup): boolean {
  const { lock, rules, silentMs } = history;
  if (!rules.assumeStopped) return false;
  if (lock.timed) return !leader.wrote && (isFenced(history) || silentMs >= rules.shortWatchMs);
  // A for-life owner has no renewal to show. A Ready node that reports it running stands in for one.
  const pod = livePodOf(leader, lookup);
  return !pod || pod.terminating || pod.isFailedByGC || lookup.isNodeReady(pod.node) !== true;
}
