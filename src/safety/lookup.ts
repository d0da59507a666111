/** What a run knows of Pods and Nodes, and which of a leader's Pods is its own. */

import type { Holder } from "../lock/holder.ts";
import { holderAt, podOf } from "../lock/holder.ts";
import type { Lock } from "../lock/lock.ts";
import type { Named } from "../lock/object.ts";
import type { Pod, PodHistory } from "../lock/pod.ts";
import type { CertainPod, Trace } from "./certainty.ts";
import { podNameOf } from "./certainty.ts";
import type { LockHistory, PossibleLeader } from "./ledger.ts";
import { hasStopped } from "./proof.ts";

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
