/** Whether a holder is proved stopped at one glance, by the rules that a release would go by. */

import { type Cluster, FORBIDDEN, unlessForbidden } from "../kube/cluster.ts";
import { type Holder, type HostLookup, holderAt, podOf } from "../lock/holder.ts";
import type { Lock } from "../lock/lock.ts";
import { hasFinalPhase } from "../lock/pod.ts";
import { judge } from "../lock/verdict.ts";
import { podsOfName, podsOfOwner, renewalOf, withNamesakes } from "../safety/certainty.ts";
import { proveByPods } from "../safety/proof.ts";
import { trace } from "./trace.ts";

/** A proof costs requests, and changes nothing about a lock that has expired. */
export function isWorthProving(lock: Lock, holder: Holder, serverNowMs: number): boolean {
  const pod = podOf(holder);
  const looksStopped = pod ? hasFinalPhase(pod) : holder.pod.kind !== "unseen";
  return looksStopped && judge(lock, { ...holder, isStopped: true }, serverNowMs).state === "Stuck";
}

export async function withProof(cluster: Cluster, lock: Lock, holder: Holder, around: HostLookup): Promise<Holder> {
  const traced = await trace(cluster, lock, holder, around);
  const part = lock.parts.find(({ holder: identity }) => identity === holder.identity);
  if (traced.kind !== "certain" || !part) return holder;
  const current = podOf(holder) ?? (await unlessForbidden(cluster.get("pod", traced.place)));
  if (current === FORBIDDEN) return holderAt(holder.identity, { kind: "unseen", why: "forbidden" });

  const sightings = { seen: current ? [current] : [], earlier: [] };
  const ownerUid = part.object?.ownerReferences[0]?.uid;
  const pods = lock.timed
    ? podsOfName(traced, renewalOf(part, false), sightings)
    : withNamesakes(podsOfOwner(traced.place, ownerUid, sightings), sightings.seen, undefined);
  const lookup = {
    history: () => ({ current, departed: [] }),
    isNodeReady: () => holder.nodeReady,
    // A release waits out the time in which a kubelet may still be killing the Pod.
    lastHeardMs: () => Number.POSITIVE_INFINITY,
    competesAgain: () => false,
  };
  const proof = proveByPods(
    pods,
    { timed: lock.timed, sinceMs: undefined },
    { nowMs: 0, serverNowMs: 0, pods: lookup },
  );
  const found = current && !podOf(holder) ? holderAt(holder.identity, { kind: "found", pod: current }) : holder;
  return { ...found, isStopped: proof !== undefined, ...(proof && { isCertain: true }) };
}
