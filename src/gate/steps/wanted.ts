/** Guesses about a rollout: which revision should lead, and when it is over. They decide when to ask for a permit. */

import { isMeantToRun, isRunning, type Pod, runningForMs } from "../../lock/pod.ts";
import { STALL_MS } from "../../lock/rollout.ts";
import { type GatePod, gateSilenceMs, mayHoldForLife } from "../../safety/gate-ledger.ts";
import { alive } from "../../safety/gate-pods.ts";
import type { GateFacts } from "./view.ts";
import type { Restraint } from "./words.ts";

/** That of the newest Pod that is meant to run. */
export function newestRevision(pods: readonly GatePod[]): string | undefined {
  return alive(pods).toSorted((a, b) => b.last.createdMs - a.last.createdMs)[0]?.revision;
}

export function hasAlivePods(revision: string, pods: readonly GatePod[]): boolean {
  return alive(pods).some((pod) => pod.revision === revision);
}

export function isChanged({ gate, view }: GateFacts): boolean {
  return gate.workloads.some(({ stamp }, index) => stamp !== (view.details[index]?.stamp ?? ""));
}

/** One revision is left, and no controller is about to make a Pod of another. */
export function isAtRest(pods: readonly GatePod[], now: GateFacts): boolean {
  const rollouts = now.view.details.map((details) => details?.rollout ?? "done");
  if (new Set(alive(pods).map(({ revision }) => revision)).size > 1 || rollouts.includes("unseen")) return false;
  // One that was paused, or short of Pods, before we came must not hold us up.
  const isStill = !isChanged(now) && pods.every((pod) => !pod.isPresent || !pod.last?.terminating);
  return isStill || rollouts.every((rollout) => rollout === "done");
}

/** The revision of a Pod that has long been waiting, unready, outside the gate. It may need a lock to be Ready. */
export function stalledRevision(pods: readonly GatePod[], now: GateFacts, mayEvict: boolean): string | undefined {
  const { gate, facts } = now;
  // operator-lib exits when it is denied, but so does a broken version. There `--evict` is the user's word.
  const keepsExiting = (pod: Pod) =>
    mayEvict && pod.containers.some(({ restarts }) => restarts > 1) && facts.serverNowMs - pod.createdMs >= STALL_MS;
  // Its status tells of the time before this run, but by its Node's clock, which may be ahead.
  const hasWaited = (pod: Pod, sinceMs = facts.nowMs) =>
    isRunning(pod) && Math.max(runningForMs(pod, facts.serverNowMs), facts.nowMs - sinceMs) >= STALL_MS;
  const newest = newestRevision(pods);
  const isStalled = alive(pods).some(
    ({ revision, last, runningSinceMs }) =>
      revision === newest && !last.ready && (hasWaited(last, runningSinceMs) || keepsExiting(last)),
  );
  const isOldLeaving = pods.some((pod) => pod.isPresent && pod.last?.terminating && !isLost(pod, now));
  return isStalled && newest !== gate.revision && !isOldLeaving ? newest : undefined;
}

/** No kubelet is going to tell us that it has stopped. */
export function isLost({ isPresent, last, tracked }: GatePod, { facts }: GateFacts): boolean {
  if (!isPresent || !last) return true;
  return !isMeantToRun(last) && (last.isFailedByGC || facts.pods.isNodeReady(tracked.node) === false);
}

/** `isUnderWay`: they have been shut out already, so what time is left had better go to the proof. */
export function whyNotDepose(old: readonly GatePod[], now: GateFacts, isUnderWay: boolean): Restraint | undefined {
  const { view, facts, options, locks } = now;
  if (view.survey.unplaced.length > 0 || (locks.length === 0 && !view.survey.isWhole)) return "untraced";
  if (!options.evict && old.some((pod) => pod.isPresent && mayHoldForLife(pod, now))) return "needs-evict";
  if (old.some(({ tracked }) => facts.evictions.get(tracked.uid)?.blocked)) return "eviction-blocked";
  if (!Number.isFinite(gateSilenceMs(now))) return "no-duration";
  return !isUnderWay && facts.nowMs + gateSilenceMs(now) > facts.deadlineMs ? "out-of-time" : undefined;
}
