/** Guesses about a rollout: which revision should lead, and when it is over. They decide when to ask for a permit. */

import { DEFAULT_DURATION_S } from "../../lock/fence.ts";
import { type Gate, isShared } from "../../lock/gate.ts";
import { isMeantToRun, type Pod, type WorkloadDetails } from "../../lock/pod.ts";
import { STALL_MS } from "../../lock/rollout.ts";
import { SECOND_MS } from "../../lock/time.ts";
import { hasUpgradeEnded } from "../../runtime/steps/facts.ts";
import { type GatePod, lastWriter } from "../../safety/gate-ledger.ts";
import { alive } from "../../safety/gate-pods.ts";
import { currentLeader, type LockHistory } from "../../safety/ledger.ts";
import type { GateState } from "./state.ts";
import type { GateFacts } from "./view.ts";

/** That of the newest Pod that is meant to run. One that is Ready comes first, since a later one may never be. */
export function newestRevision(pods: readonly GatePod[]): string | undefined {
  const byRank = ({ last: a }: { last: Pod }, { last: b }: { last: Pod }) =>
    Number(b.ready) - Number(a.ready) || b.createdMs - a.createdMs;
  return alive(pods).toSorted(byRank)[0]?.revision;
}

export function podsOf(revision: string, pods: readonly GatePod[]): (GatePod & { last: Pod })[] {
  return alive(pods).filter((pod) => pod.revision === revision);
}

export function hasOneRevision(pods: readonly GatePod[]): boolean {
  return new Set(alive(pods).map(({ revision }) => revision)).size <= 1;
}

/** Whether an upgrade has come. A scale or an annotation is none. */
export function isChanged({ sawOther }: GateState, now: GateFacts): boolean {
  return sawOther || hasNewTemplate(now);
}

export function hasNewTemplate({ gate, view }: GateFacts): boolean {
  const differs = ({ stamp, template }: Gate["workloads"][number], index: number) =>
    stamp !== (view.details[index]?.stamp ?? "") && template !== (view.details[index]?.template ?? "");
  return gate.workloads.some(differs);
}

export function templatesOf({ view }: GateFacts): string {
  return templatesIn(view.details);
}

export function templatesIn(details: (WorkloadDetails | undefined)[]): string {
  return details.map((it) => it?.template).join();
}

export function rolloutsOf({ view }: GateFacts): NonNullable<WorkloadDetails["rollout"]>[] {
  return view.details.map((details) => details?.rollout ?? "done");
}

/** One revision is left, and no controller is about to make a Pod of another. */
export function isAtRest(state: GateState, now: GateFacts): boolean {
  const { gate, view, options } = now;
  const rollouts = rolloutsOf(now);
  if (!hasOneRevision(state.pods)) return false;
  if (options.abort && isStill(state, now)) return true;
  if (rollouts.includes("unseen")) return false;

  // One that was paused, or short of Pods, before we came must not hold us up.
  const isUntouched =
    gate.workloads.every(({ stamp }, index) => stamp === (view.details[index]?.stamp ?? "")) &&
    state.pods.every((pod) => !pod.isPresent || !pod.last?.terminating);
  const mayBeHeld = options.abort || !isChanged(state, now);
  const isOver = (rollout: string) =>
    rollout === "done" || rollout === "partitioned" || (mayBeHeld && rollout !== "under way");
  return (isUntouched && !state.sawOther) || rollouts.every(isOver);
}

/** No Pod has come or begun to leave for a while. */
export function isStill({ runningPods }: GateState, { facts }: GateFacts): boolean {
  return runningPods !== undefined && facts.nowMs - runningPods.sinceMs >= STALL_MS;
}

/**
 * The admitted revision is down to its leader, and the next one is Ready. The leader may renew behind a closing gate, so
 * closing now costs nothing, and saves the two seconds that it takes to settle.
 */
export function isAboutToLeave(state: GateState, now: GateFacts): boolean {
  const { gate, locks, facts, options } = now;
  const [last, ...standbys] = podsOf(gate.revision, state.pods);
  const used = locks.filter(({ revision }) => revision === gate.revision);
  if (!last || standbys.length > 0 || used.length === 0 || options.abort || isStill(state, now)) return false;
  return (
    rolloutsOf(now).includes("under way") &&
    alive(state.pods).some((pod) => pod.revision !== gate.revision && isSteady(pod, now)) &&
    used.every((lock) => lastWriter(now, lock, last) === "it" && !hasLostItsLeader(facts.history(lock)))
  );
}

/** A Pod is on its way out, so the rollout has not stalled. */
export function isMoving(pods: readonly GatePod[], now: GateFacts): boolean {
  return pods.some((pod) => pod.last?.terminating && !isLost(pod, now));
}

/** It is leaving, and its kubelet may never tell us that it has stopped. */
export function isLost({ isPresent, last, tracked }: GatePod, { facts }: GateFacts): boolean {
  if (!isPresent || !last) return true;
  const isOverdue = facts.serverNowMs > (last.deletionMs ?? Number.POSITIVE_INFINITY) + OVERDUE_MS;
  return !isMeantToRun(last) && (isOverdue || last.isFailedByGC || facts.pods.isNodeReady(tracked.node) === false);
}

/** A deadline is rounded down, and a kubelet needs a moment to report a kill. */
const OVERDUE_MS = 3 * SECOND_MS;

/** The timed locks that only the admitted revision can take. */
export function unsharedLocks({ gate, locks, facts }: GateFacts): LockHistory[] {
  return locks
    .filter((lock) => lock.traced && lock.revision === gate.revision && !isShared(gate, lock))
    .map((lock) => facts.history(lock))
    .filter(({ lock }) => lock.timed);
}

/** What we know of the workload may be from before a command changed it. A watcher would have heard. */
export function mayBeChanging(
  { claimedAtMs, commandEndedAtMs }: GateState,
  { view, facts, options }: GateFacts,
): boolean {
  if (options.watcher) return false;
  const quietSinceMs = (hasUpgradeEnded(facts.upgrade) ? commandEndedAtMs : claimedAtMs) ?? facts.nowMs;
  return facts.upgrade.state === "running" || view.listedAtMs < quietSinceMs;
}

/** A Pod with no readiness probe is Ready between its crashes, but not for this long. */
const STEADY_MS = 3 * SECOND_MS;

export function isSteady({ last, runningSinceMs }: GatePod, { facts }: GateFacts): boolean {
  return last?.ready === true && runningSinceMs !== undefined && facts.nowMs >= runningSinceMs + STEADY_MS;
}

/** It is free, its holder has stopped, or it has missed two renewals. */
export function hasLostItsLeader(history: LockHistory): boolean {
  const { silentMs, durationS = DEFAULT_DURATION_S } = history;
  const leader = currentLeader(history);
  const lateMs = Math.min(2 * (leader?.retryMs ?? Number.POSITIVE_INFINITY) + SECOND_MS, durationS * SECOND_MS);
  return !leader || leader.proof !== undefined || silentMs >= lateMs;
}
