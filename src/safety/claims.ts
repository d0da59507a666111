/** Which proofs a history supports. Each is accepted after a direct read of the Pods that it rests on. */

import { DEFAULT_DURATION_S } from "../lock/fence.ts";
import { isPerProcess } from "../lock/identity.ts";
import { hasEnded, runningContainers } from "../lock/pod.ts";
import { parseTime, SECOND_MS } from "../lock/time.ts";
import type { Facts } from "../runtime/steps/facts.ts";
import type { CertainPod } from "./certainty.ts";
import { currentLeader, isFenced, type LockHistory, type PossibleLeader, silenceNeededMs } from "./ledger.ts";
import type { PodLookup } from "./lookup.ts";
import { livePodOf } from "./lookup.ts";
import { fullSilenceMs, type Proof, proveByPods } from "./proof.ts";

/** A status can be wrong. Before we act on a Pod that we never saw running, a usual holder has time to renew. */
const SETTLE_MS = 2.5 * SECOND_MS;

export interface Claim {
  identity: string;
  proof: Proof | "assumed";
  restsOn: readonly CertainPod[];
}

type Moment = Pick<Facts, "nowMs" | "serverNowMs" | "pods">;

export function claimsOf(history: LockHistory, moment: Moment): Claim[] {
  return history.leaders.flatMap((leader): Claim[] => {
    const { identity, pods, proof, lookup } = leader;
    if (proof || lookup) return [];
    const byPods = proveByItsPods(history, leader, moment);
    if (isSilent(history)) return [{ identity, proof: "silence", restsOn: [] }];
    if (byPods) return [{ identity, proof: byPods, restsOn: pods }];
    return takesUsersWord(history, leader, moment.pods) ? [{ identity, proof: "assumed", restsOn: [] }] : [];
  });
}

/** Whether to look for a renewal for a little longer. Under a fence we could no longer see one. */
export function isWorthWatching(history: LockHistory): boolean {
  const leader = currentLeader(history);
  if (!history.lock.timed || !leader || leader.wrote || leader.proof) return false;
  return history.rules.assumeStopped || (leader.pods.length > 0 && isSettling(history, leader));
}

function isSilent(history: LockHistory): boolean {
  const { silentMs, storedSilentMs, lacksDuration, durationS = DEFAULT_DURATION_S } = history;
  return silentMs >= silenceNeededMs(history) || (!lacksDuration && storedSilentMs >= fullSilenceMs(durationS));
}

function proveByItsPods(history: LockHistory, leader: PossibleLeader, { pods, ...times }: Moment): Proof | undefined {
  if (isSettling(history, leader) || mayBeBackUnseen(history, leader, pods)) return undefined;
  const { history: podHistory, isNodeReady } = pods;
  const sinceMs = parseTime(leader.since);
  return proveByPods(leader.pods, { ...times, timed: history.lock.timed, sinceMs, history: podHistory, isNodeReady });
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
    return pod !== undefined && !hasEnded(pod) && !pod.terminating && runningContainers(pod).length === 0;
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
