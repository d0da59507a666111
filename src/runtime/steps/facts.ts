/** Everything that a release or a migration decides on. Times are on our monotonic clock, unless the server's. */

import { type Holder, holderAt, podOf } from "../../lock/holder.ts";
import type { Lock, LockId } from "../../lock/lock.ts";
import type { Rollout } from "../../lock/marker.ts";
import type { Named, ObjectRef } from "../../lock/object.ts";
import type { Pod, PodHistory } from "../../lock/pod.ts";
import type { Route } from "../../output/words/commands.ts";
import type { CertainPod, Trace } from "../../safety/certainty.ts";
import { podNameOf } from "../../safety/certainty.ts";
import type { LockHistory, PossibleLeader } from "../../safety/ledger.ts";
import { hasStopped } from "../../safety/proof.ts";

/** What we know of holders and Pods. */
export interface PodLookup {
  /** Our best guess. */
  holder(lock: Lock, identity: string): Holder;
  trace(lock: Lock, identity: string): Trace;
  /** Undefined where we cannot see. */
  history(place: Named): PodHistory | undefined;
  podsIn(namespaces: string[]): Pod[];
  /** False for a Node that has been deleted, and undefined if we may not read it. */
  isNodeReady(name: string | undefined): boolean | undefined;
}

export type Upgrade = { state: "none" | "pending" | "running" } | EndedUpgrade;
type EndedUpgrade = Changes & ({ state: "succeeded" } | { state: "failed"; how: string; atMs: number });

export function hasUpgradeEnded(upgrade: Upgrade): upgrade is EndedUpgrade {
  return upgrade.state === "succeeded" || upgrade.state === "failed";
}

/** What the upgrade command did to the workloads beside a source whose own we do not know. */
export interface Changes {
  /** Each with the revisions that it had before. */
  changed?: Rollout[];
  /** It changed just this one, and did not delete it. */
  only?: Rollout;
}

export interface Facts {
  nowMs: number;
  serverNowMs: number;
  deadlineMs: number;
  /** How late the deadline may be moved, to fit a silence. */
  latestDeadlineMs: number;
  history(lock: ObjectRef): LockHistory;
  pods: PodLookup;
  /** Ours, by Pod UID. `blocked` is the server's reason for refusing. */
  evictions: ReadonlyMap<string, { atMs: number; blocked?: string }>;
  /** Whether the admission policy guards every fence that a migration writes. Undefined if we cannot tell. */
  policyInForce: boolean | undefined;
  /** The command that `migrate` wraps. */
  upgrade: Upgrade;
  /** A lock that the new version seems to have taken in place of this route's target. */
  thirdLock?: { route: Route; lock: LockId };
}

/** The two locks of a move. */
export interface Locks {
  source: LockHistory;
  target: LockHistory;
}

export function locksOf({ source, target }: { source: ObjectRef; target: ObjectRef }, facts: Facts): Locks {
  return { source: facts.history(source), target: facts.history(target) };
}

/** Our guess at a holder's Pod, leaving out a namesake that came after its last renewal. */
export function guessHolder({ lock }: LockHistory, identity: string, lookup: PodLookup): Holder {
  const holder = lookup.holder(lock, identity);
  const pod = podOf(holder);
  const renewedAtMs = lock.parts.find((part) => part.holder === identity)?.renewedAtMs;
  if (!identity || !pod || pod.hasGeneratedName || renewedAtMs === undefined || pod.createdMs < renewedAtMs)
    return holder;
  const { namespace, name, workload } = pod;
  return holderAt(identity, { kind: "absent", place: { namespace, name }, workload });
}

/** Those of the leader's certain Pods that have its name, as opposed to the rest of a workload. */
export function ownPods(leader: PossibleLeader): CertainPod[] {
  const name = podNameOf(leader);
  return leader.pods.filter((pod) => pod.name === name);
}

/** The leader's own Pod, if that is certain and has not stopped. */
export function livePodOf(leader: PossibleLeader, lookup: PodLookup): Pod | undefined {
  return ownPods(leader)
    .map((tracked) => ({ tracked, pod: lookup.history(tracked)?.current }))
    .find(({ tracked, pod }) => pod !== undefined && pod.uid === tracked.uid && !hasStopped(pod))?.pod;
}
