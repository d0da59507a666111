/** Tells when a workload has gone back to its old version, as under `helm upgrade --rollback-on-failure`. */

import { exists } from "../../lock/lock.ts";
import type { Rollout } from "../../lock/marker.ts";
import { isLeaving, isRunning, type Pod } from "../../lock/pod.ts";
import { sideOf } from "../../lock/rollout.ts";
import { SECOND_MS } from "../../lock/time.ts";
import type { Facts } from "../../runtime/steps/facts.ts";
import { guessHolder } from "../../safety/leader.ts";
import { currentLeader, type LockHistory } from "../../safety/ledger.ts";
import { podsOn } from "./rollout-sides.ts";

/** A controller takes less than this to act on a change, or to replace a Pod. */
export const CONTROLLER_MS = 2 * SECOND_MS;

export interface ReturnWatch {
  /** The last that we saw. */
  readonly newPod?: Pod;
  /** At some time there were new Pods, and no old one that was staying. */
  readonly wasComplete?: boolean;
  /** Since when the Pods have shown a return. */
  readonly sinceMs?: number;
}

/**
 * Either the new Pods have gone while an old one runs, or an old one has come after the last had left. An old Pod that
 * comes in the middle of a rollout shows nothing: it may only replace another. With `target`, what came before this
 * run counts too.
 */
export function watchReturn(
  before: ReturnWatch,
  rollout: Rollout,
  target: LockHistory | undefined,
  facts: Facts,
): ReturnWatch {
  const old = podsOn("old", rollout, facts.pods).filter(({ terminating }) => !terminating);
  // Only a Deployment replaces a Pod before it has gone.
  const fresh = podsOn("new", rollout, facts.pods).filter(
    (pod) => !pod.terminating || pod.workload?.kind !== "deployment",
  );
  const newPod = fresh[0] ?? before.newPod;
  const wasComplete = before.wasComplete || (fresh.length > 0 && old.length === 0);
  const wasThere =
    (newPod !== undefined && sideOf(newPod, rollout) === "new") ||
    (target !== undefined && isDeserted(target, rollout, facts));
  const isBack = wasThere && (wasComplete ? old.length > 0 : fresh.length === 0 && old.some(isRunning));
  return { newPod, wasComplete, sinceMs: isBack ? (before.sinceMs ?? facts.nowMs) : undefined };
}

/** The new version led under the target before this run began, and has left it. No command is about to bring it back. */
function isDeserted(target: LockHistory, rollout: Rollout, { upgrade, pods }: Facts): boolean {
  const { lock, opening } = target;
  if (upgrade.state !== "none" || opening || lock.marker || !exists(lock) || lock.parts[0].writtenByUs) return false;
  const leader = currentLeader(target);
  if (!leader) return true;
  const { pod } = guessHolder(target, leader.identity, pods);
  // An old Pod that has led under the target shows that we have the sides wrong.
  if (pod.kind === "found" && sideOf(pod.pod, rollout) === "old") return false;
  const hasLeft = pod.kind === "found" ? isLeaving(pod.pod) : pod.kind !== "unseen";
  return leader.proof !== undefined || (hasLeft && !leader.wrote);
}

export function hasReturned({ sinceMs }: ReturnWatch, nowMs: number): boolean {
  return sinceMs !== undefined && nowMs - sinceMs >= CONTROLLER_MS;
}
