/**
 * Which workload a migration follows, and which of its Pods are the old ones. Everything in this folder is a guess:
 * it decides when to ask for a permit, and never whether opening is safe.
 */

import { podOf, workloadOf } from "../../lock/holder.ts";
import { migrationMarker } from "../../lock/lock.ts";
import type { Rollout } from "../../lock/marker.ts";
import { sameRef } from "../../lock/object.ts";
import { hasFinalPhase, isPodOf, type Pod, type Workload } from "../../lock/pod.ts";
import { namespacesOf, reverse, sideOf } from "../../lock/rollout.ts";
import type { Locks } from "../../runtime/steps/facts.ts";
import type { PodLookup } from "../../safety/evidence.ts";
import { guessHolder, MAX_PODS_IN_MARKER, ownPods } from "../../safety/leader.ts";
import { currentLeader, type LockHistory } from "../../safety/ledger.ts";
import type { UpgradeFlags } from "./options.ts";

/** The rollout that an earlier run stored on either lock, as seen in this move's direction. */
export function storedRollout({ source, target }: Locks): { rollout: Rollout; wasThisWay: boolean } | undefined {
  const onTarget = migrationMarker(target.lock);
  const onSource = migrationMarker(source.lock);
  const stored = [
    { rollout: onTarget?.rollout, wasThisWay: onTarget?.role === "reserved" },
    { rollout: onSource?.rollout, wasThisWay: onSource?.role !== "reserved" },
  ].flatMap(({ rollout, wasThisWay }) =>
    rollout ? [{ rollout: wasThisWay ? rollout : reverse(rollout), wasThisWay }] : [],
  );
  return stored.find(({ wasThisWay }) => wasThisWay) ?? stored[0];
}

export function chooseWorkload(locks: Locks, flags: UpgradeFlags, lookup: PodLookup): Workload | undefined {
  const { source } = locks;
  const leader = currentLeader(source) ?? source.leaders.find(({ identity }) => identity);
  const stored = storedRollout(locks);
  const known = [
    stored?.wasThisWay ? stored.rollout.workload : undefined,
    leader && workloadOf(guessHolder(source, leader.identity, lookup)),
    stored?.rollout.workload,
  ].filter((workload) => workload !== undefined);
  if (!flags.workload) return known[0];
  const given = { ...flags.workload, namespace: source.lock.namespace };
  return known.find(({ kind, name }) => kind === given.kind && name === given.name) ?? given;
}

/** `lookup` must cover the namespace of `workload`. */
export function chooseRollout(locks: Locks, workload: Workload, flags: UpgradeFlags, lookup: PodLookup): Rollout {
  const { source, target } = locks;
  const stored = storedRollout(locks);
  const isOfWorkload = (pod: Pod | undefined): pod is Pod =>
    pod?.workload !== undefined && sameRef(pod.workload, workload);
  const leader = [leaderPod(source, lookup)].find(isOfWorkload);
  const namespaces = [...new Set([workload.namespace, target.lock.namespace])];
  const toWorkload = flags.toWorkload && { ...flags.toWorkload, namespaces };

  if (stored && sameRef(stored.rollout.workload, workload) && (stored.wasThisWay || !leader)) {
    return { ...stored.rollout, toWorkload: toWorkload ?? stored.rollout.toWorkload };
  }
  const successor = leaderPod(target, lookup);
  const pods = lookup.podsIn([workload.namespace]).filter((pod) => isOfWorkload(pod) && !hasFinalPhase(pod));
  const old = pods.filter(({ revision }) => (leader ? revision === leader.revision : revision !== successor?.revision));
  // Rolling back an upgrade that replaced the workload brings the replaced one back.
  const replaced = stored && !sameRef(stored.rollout.workload, workload) ? stored.rollout.workload : undefined;
  return {
    workload,
    oldRevisions: [...new Set([...(leader ? [leader] : []), ...old].map(({ revision }) => revision))],
    oldPods: old.slice(0, MAX_PODS_IN_MARKER).map(({ name }) => name),
    toWorkload:
      toWorkload ?? (replaced && { kind: replaced.kind, name: replaced.name, namespaces: [replaced.namespace] }),
    reversed: false,
  };
}

/** The rollout of a workload whose leader we do not know. All of `pods` are from before it. */
export function rolloutFrom(workload: Workload, pods: Pod[]): Rollout {
  const old = pods.filter((pod) => isPodOf(workload, pod) && !hasFinalPhase(pod));
  const oldRevisions = [...new Set(old.map(({ revision }) => revision))];
  return { workload, oldRevisions, oldPods: old.slice(0, MAX_PODS_IN_MARKER).map(({ name }) => name), reversed: false };
}

/** Whoever renews the source is an old Pod, even one of a revision that came after the reservation. */
export function withLeaderAsOld(rollout: Rollout, source: LockHistory, lookup: PodLookup): Rollout {
  const leader = currentLeader(source);
  const pod = leader && !leader.proof && (leader.wrote || !source.lock.timed) ? leaderPod(source, lookup) : undefined;
  // A process can write on after a namesake has replaced its Pod.
  const isItsPod = pod?.phase === "Running" && leader && ownPods(leader).every(({ uid }) => uid === pod.uid);
  const isNewLeader = isItsPod && isPodOf(rollout.workload, pod) && sideOf(pod, rollout) === "new";
  if (!isNewLeader || rollout.reversed) return rollout;
  return { ...rollout, oldRevisions: [...rollout.oldRevisions, pod.revision] };
}

/** With the holder unidentified, every revision counted as old. One that leads under the target is not. */
export function withSuccessorAsNew(rollout: Rollout, successor: Pod | undefined): Rollout {
  if (!successor || rollout.reversed || sideOf(successor, rollout) !== "old") return rollout;
  const oldRevisions = rollout.oldRevisions.filter((revision) => revision !== successor.revision);
  return oldRevisions.length > 0 ? { ...rollout, oldRevisions } : rollout;
}

export function podsOn(side: "old" | "new", rollout: Rollout, lookup: PodLookup): Pod[] {
  return lookup.podsIn(namespacesOf(rollout)).filter((pod) => !hasFinalPhase(pod) && sideOf(pod, rollout) === side);
}

/** Whether a Pod that could lead under the source is still there. */
export function hasOldPods(source: LockHistory, rollout: Rollout | undefined, lookup: PodLookup): boolean {
  if (rollout) return podsOn("old", rollout, lookup).some(({ terminating }) => !terminating);
  const deposed = source.opening?.deposed.flatMap(({ identity }) => podOf(lookup.holder(source.lock, identity)) ?? []);
  return deposed?.some((pod) => !hasFinalPhase(pod)) === true;
}

/** An old Pod remains, or a new one is Ready and leaves the target alone, as it would if the upgrade kept its lock. */
export function mayWantSource(rollout: Rollout | undefined, lookup: PodLookup): boolean {
  if (!rollout) return true;
  const ready = podsOn("new", rollout, lookup).filter((pod) => pod.ready);
  return [...podsOn("old", rollout, lookup), ...ready].some(({ terminating }) => !terminating);
}

function leaderPod(history: LockHistory, lookup: PodLookup): Pod | undefined {
  const { timed, parts } = history.lock;
  const leader = currentLeader(history);
  const pod = leader && podOf(guessHolder(history, leader.identity, lookup));
  return timed || pod?.uid === parts[0].object?.ownerReferences[0]?.uid ? pod : undefined;
}

/** Another run may have noted the sides since we chose ours, and before the rollout replaced the Pods. */
export function withStoredSides(rollout: Rollout | undefined, locks: Locks): Rollout | undefined {
  const stored = storedRollout(locks);
  const applies = rollout && stored?.wasThisWay && sameRef(stored.rollout.workload, rollout.workload);
  return applies ? { ...stored.rollout, toWorkload: rollout.toWorkload } : rollout;
}
