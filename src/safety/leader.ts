/** A possible leader's Pods: looked up after each of its writes, and carried from run to run in the marker. */

import { type Holder, holderAt, podOf } from "../lock/holder.ts";
import { isPerProcess } from "../lock/identity.ts";
import { holderOf, type Lock } from "../lock/lock.ts";
import { type Displaced, podNameOf, type TrackedPod } from "../lock/marker.ts";
import { hasTerminated, type Pod } from "../lock/pod.ts";
import { formatTime } from "../lock/time.ts";
import {
  type CertainPod,
  podsInMarker,
  podsInOldMarker,
  podsOfName,
  podsOfOwner,
  podsOfWorkload,
  type Renewal,
  type Trace,
  withNamesakes,
} from "./certainty.ts";
import type { PodLookup } from "./evidence.ts";
import type { LockHistory, PossibleLeader } from "./ledger.ts";
import { TOKEN_CACHE_MS } from "./proof.ts";

/** Enough for the replicas of any controller, and little enough for an annotation. */
export const MAX_PODS_IN_MARKER = 20;

export interface Located {
  trace: Trace;
  /** The Pods of the certain name, or else of the lock's `workload`: read after the write, and those that we saw go. */
  seen: Pod[];
  serverNowMs: number;
}

/** Answers the leader's `lookup`. */
export function withPods(leader: PossibleLeader, history: LockHistory, located: Located): PossibleLeader {
  const { lookup } = leader;
  if (!lookup) return leader;
  const { lock } = history;
  const found =
    lookup.after === "renewal"
      ? afterRenewal(leader, lookup.renewal, history, located)
      : lookup.after === "owner"
        ? afterOwner(leader, lookup.uid, lock, located)
        : { pods: podsInOldMarker(lookup.displaced, lock, located.trace) };

  const [{ object, writtenAtMs, fenced }] = lock.parts;
  // Once the lock is missing, the election itself would let anyone in, whatever their name.
  const hasNamesakes = !lock.timed && object !== undefined && found.pods.length > 0;
  const pods = hasNamesakes ? withNamesakes(found.pods, located.seen, fenced ? writtenAtMs : undefined) : found.pods;
  return { ...leader, ...found, pods, lookup: undefined, seenRunning: leader.seenRunning || runs(pods, located) };
}

function afterRenewal(leader: PossibleLeader, renewal: Renewal, history: LockHistory, located: Located) {
  const { trace, seen, serverNowMs } = located;
  const sightings = { seen, earlier: leader.pods };
  const named = trace.kind === "certain" ? podsOfName(trace, renewal, sightings) : undefined;
  const pods = named ?? (isOfListedPod(history) ? podsOfWorkload(renewal, sightings) : []);
  // A Pod that we saw running may have ended just after this write. One that we never saw running did not make it.
  const isFromElsewhere = renewal.isFresh && pods.length > 0 && !leader.seenRunning && !runs(pods, located);
  const outlivedPod = leader.outlivedPod || isFromElsewhere;
  // Containers are dated by their node's clock, which may be ahead of the server's. So is the renewal.
  const now = formatTime(Math.max(serverNowMs, renewal.holderMs ?? 0));
  const since = isPerProcess(leader.identity) ? (leader.since ?? now) : now;
  return { pods: outlivedPod ? [] : pods, since, outlivedPod };
}

/** A Pod that was deleted by force before our first list can renew until its token ends. */
function isOfListedPod({ workload, changedAfterMs = Number.NEGATIVE_INFINITY }: LockHistory): boolean {
  return workload !== undefined && changedAfterMs >= workload.listedAtMs + TOKEN_CACHE_MS;
}

function afterOwner(leader: PossibleLeader, uid: string | undefined, lock: Lock, { seen, serverNowMs }: Located) {
  const pods = podsOfOwner({ namespace: lock.namespace, name: leader.identity }, uid, { seen, earlier: leader.pods });
  return { pods, since: holderOf(lock) ? undefined : formatTime(serverNowMs) };
}

function runs(pods: readonly CertainPod[], { seen }: Located): boolean {
  return seen.some((pod) => !hasTerminated(pod) && pods.some(({ uid }) => uid === pod.uid));
}

export function fromMarker(displaced: Displaced, lock: Lock): PossibleLeader {
  const { identity, since, pod } = displaced;
  const leader = { identity, since, pods: podsInMarker(displaced) };
  if (!pod) return leader;
  // Its owner was noted before the fence stood, so it is looked up as any owner is.
  if (!lock.timed && since === undefined) return { ...leader, lookup: { after: "owner", uid: pod.uid } };
  return { ...leader, lookup: { after: "old-marker", displaced } };
}

/** Without its Pods the next run waits for silence, which is safe. With only some of them it would not be. */
export function forMarker({ identity, since, pods }: PossibleLeader): Displaced {
  const fits = pods.length > 0 && pods.length <= MAX_PODS_IN_MARKER && pods.every(({ killedMs }) => !killedMs);
  return { identity, since, pods: fits ? pods.map(stored) : undefined };
}

function stored({ namespace, name, uid, containers, node, graceSeconds, lost, vanished }: CertainPod): TrackedPod {
  return { namespace, name, uid, containers, node, graceSeconds, lost, vanished };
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
