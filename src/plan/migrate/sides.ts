/** Decides which workload a move follows, and which of its Pods are the old ones. */

import { podOf, workloadOf } from "../../lock/holder.ts";
import { migrationMarker } from "../../lock/lock.ts";
import type { Rollout } from "../../lock/marker.ts";
import { sameRef } from "../../lock/object.ts";
import { hasEnded, type Pod, type Workload } from "../../lock/pod.ts";
import { namespacesOf, reverse, sideOf } from "../../lock/rollout.ts";
import type { Journal } from "../journal/journal.ts";
import { livePodOf } from "../journal/suspect.ts";
import type { Sight } from "../step.ts";
import type { Move } from "./move.ts";

/** Enough for the standbys of any controller, and little enough for an annotation. */
const MAX_OLD_PODS = 20;

export interface WorkloadFlags {
  workload?: Omit<Workload, "namespace">;
  toWorkload?: Omit<Workload, "namespace">;
}

type Locks = Pick<Move, "source" | "target">;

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

export function chooseWorkload(locks: Locks, flags: WorkloadFlags, sight: Sight): Workload | undefined {
  const { source } = locks;
  const suspect = source.current ?? source.suspects.find(({ identity }) => identity);
  const stored = storedRollout(locks);
  const known = [
    stored?.wasThisWay ? stored.rollout.workload : undefined,
    suspect && workloadOf(source.holder(suspect, sight)),
    stored?.rollout.workload,
  ].filter((workload) => workload !== undefined);
  if (!flags.workload) return known[0];
  const given = { ...flags.workload, namespace: source.lock.namespace };
  return known.find(({ kind, name }) => kind === given.kind && name === given.name) ?? given;
}

/** `sight` must cover the namespace of `workload`. */
export function chooseRollout(locks: Locks, workload: Workload, flags: WorkloadFlags, sight: Sight): Rollout {
  const { source, target } = locks;
  const stored = storedRollout(locks);
  const isOfWorkload = (pod: Pod | undefined): pod is Pod =>
    pod?.workload !== undefined && sameRef(pod.workload, workload);
  const leader = [leaderPod(source, sight)].find(isOfWorkload);
  const namespaces = [...new Set([workload.namespace, target.lock.namespace])];
  const toWorkload = flags.toWorkload && { ...flags.toWorkload, namespaces };

  if (stored && sameRef(stored.rollout.workload, workload) && (stored.wasThisWay || !leader)) {
    return { ...stored.rollout, toWorkload: toWorkload ?? stored.rollout.toWorkload };
  }
  const successor = leaderPod(target, sight);
  const pods = sight.podsIn([workload.namespace]).filter((pod) => isOfWorkload(pod) && !hasEnded(pod));
  const old = pods.filter(({ revision }) => (leader ? revision === leader.revision : revision !== successor?.revision));
  // Rolling back an upgrade that replaced the workload brings the replaced one back.
  const replaced = stored && !sameRef(stored.rollout.workload, workload) ? stored.rollout.workload : undefined;
  return {
    workload,
    oldRevisions: [...new Set([...(leader ? [leader] : []), ...old].map(({ revision }) => revision))],
    oldPods: old.slice(0, MAX_OLD_PODS).map(({ name }) => name),
    toWorkload:
      toWorkload ?? (replaced && { kind: replaced.kind, name: replaced.name, namespaces: [replaced.namespace] }),
    reversed: false,
  };
}

/** Whoever renews the source is an old Pod, even one of a revision that came after the reservation. */
export function withLeaderAsOld(rollout: Rollout, source: Journal, sight: Sight): Rollout {
  const { current } = source;
  const pod = current && !current.proof ? livePodOf(current, sight.history) : undefined;
  const isNewLeader = pod?.workload && pod.uid === current?.pod?.uid && sideOf(pod, rollout) === "new";
  if (!pod?.workload || !isNewLeader || !sameRef(pod.workload, rollout.workload) || rollout.reversed) return rollout;
  return { ...rollout, oldRevisions: [...rollout.oldRevisions, pod.revision] };
}

/** With the holder unidentified, every revision counted as old. One that leads under the target is not. */
export function withSuccessorAsNew(rollout: Rollout, successor: Pod | undefined): Rollout {
  if (!successor || rollout.reversed || sideOf(successor, rollout) !== "old") return rollout;
  const oldRevisions = rollout.oldRevisions.filter((revision) => revision !== successor.revision);
  return oldRevisions.length > 0 ? { ...rollout, oldRevisions } : rollout;
}

export function podsOn(side: "old" | "new", rollout: Rollout, sight: Sight): Pod[] {
  return sight.podsIn(namespacesOf(rollout)).filter((pod) => !hasEnded(pod) && sideOf(pod, rollout) === side);
}

function leaderPod(journal: Journal, sight: Sight): Pod | undefined {
  const { current, lock } = journal;
  const pod = current && podOf(journal.holder(current, sight));
  return lock.timed || pod?.uid === current?.pod?.uid ? pod : undefined;
}
