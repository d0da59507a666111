/** What a run knows of Pods and Nodes, and which of a leader's Pods is its own. */

import type { Holder } from "../lock/holder.ts";
import { holderAt, podOf } from "../lock/holder.ts";
import type { Lock } from "../lock/lock.ts";
import type { Named } from "../lock/object.ts";
import type { Pod, PodHistory } from "../lock/pod.ts";
import { hasTerminated } from "../lock/pod.ts";
import type { CertainPod, Trace } from "./certainty.ts";
import { podNameOf } from "./certainty.ts";
import type { LockHistory, PossibleLeader } from "./ledger.ts";

export interface PodLookup {
  /** Our best guess. */
  holder(lock: Lock, identity: string): Holder;
  trace(lock: Lock, identity: string): Trace;
  /** Undefined where we cannot see. */
  history(place: Named): PodHistory | undefined;
  podsIn(namespaces: string[]): Pod[];
  /** False for a Node that has been deleted, and undefined if we may not read it. */
  isNodeReady(name: string | undefined): boolean | undefined;
  /** The server's time of that Node's last heartbeat, if we may read it. */
  lastHeardMs(node: string | undefined): number | undefined;
  /** Its log shows that it has lost a lock, and waits for it again. */
  competesAgain(pod: Pod): boolean;
}

/** Times are on our monotonic clock, unless the server's. */
export interface PodEvidence {
  nowMs: number;
  serverNowMs: number;
  pods: Pick<PodLookup, "history" | "isNodeReady" | "lastHeardMs" | "competesAgain">;
}

export interface Evidence extends PodEvidence {
  pods: PodLookup;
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
    .find(({ tracked, pod }) => pod !== undefined && pod.uid === tracked.uid && !hasTerminated(pod))?.pod;
}
