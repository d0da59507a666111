/**
 * Which Pods a holder is certain to be among. A proof takes a `CertainPod`, and only this file can make one.
 *
 * A matching name is not enough. Two tenants can each run a `db-0`, a hostNetwork process goes by its Node's name,
 * and a holder can run in another cluster.
 */

import { type Holder, podOf } from "../lock/holder.ts";
import { hostOf } from "../lock/identity.ts";
import { type Lock, mainPart, type Part } from "../lock/lock.ts";
import type { Displaced, TrackedPod } from "../lock/marker.ts";
import { type Named, sameName } from "../lock/object.ts";
import {
  allContainers,
  type Container,
  containerKey,
  DEFAULT_GRACE_S,
  hasFinalPhase,
  type Pod,
  runningContainers,
} from "../lock/pod.ts";
import { SECOND_MS } from "../lock/time.ts";

/** A container's end is rounded down to a second, and its last renewal may have been on its way. */
const END_SLACK_MS = 2 * SECOND_MS;

declare const CERTAIN: unique symbol;
type Certain = { readonly [CERTAIN]: true };

/** A Pod that the holder may be running in. It is in no Pod outside the list that this one is part of. */
export interface CertainPod extends Readonly<TrackedPod>, Certain {
  /** Server time of the kubelet's Event about its deletion, if that is all we know of it. */
  readonly killedMs?: number;
  /** Since when we have found it gone, on our own clock. */
  readonly goneSinceMs?: number;
  /** What ran in it at the holder's last write is still reported as running. */
  readonly runsOn?: boolean;
  /** It does not own the for-life lock, but has the owner's name. A process that starts in it leads too. */
  readonly isNamesake?: boolean;
}

/** A Pod or a Node that could have given the holder its name. A Node's namespace is "". */
export interface Candidate extends Named {
  kind: "pod" | "node";
}

/** A Pod that has gone, and that we know of from our own sight, a marker or the kubelet's Event. */
export interface FormerPod extends Named, Pick<CertainPod, "killedMs" | "node" | "graceSeconds"> {
  hasGeneratedName: boolean;
}

export type CertainTrace = Certain & { kind: "certain"; place: Named; former: FormerPod | undefined };
export type Trace = CertainTrace | { kind: "probable"; candidates: Candidate[] } | { kind: "unknown" };

/** What we found under the host name in a holder's identity. */
export interface Search {
  /** Those of that name in any namespace, and those of that hostname in the lock's. */
  pods: Pod[];
  former: FormerPod | undefined;
  nodes: string[];
  /** It covered every Pod and every Node. */
  isComplete: boolean;
}

export function traceHolder(lock: Lock, identity: string, { pods, former, nodes, isComplete }: Search): Trace {
  const certain = ({ namespace, name }: Named) => ({ kind: "certain", place: { namespace, name }, former }) as Trace;
  if (!lock.timed) return certain({ namespace: lock.namespace, name: identity });

  const known = former && !pods.some((pod) => sameName(pod, former)) ? [...pods, former] : pods;
  const candidates = [
    ...known.map(({ namespace, name }): Candidate => ({ kind: "pod", namespace, name })),
    ...nodes.map((name): Candidate => ({ kind: "node", namespace: "", name })),
  ];
  const [only] = known;
  if (!only) return { kind: "unknown" };
  if (candidates.length > 1 || only.name !== hostOf(identity)) return { kind: "probable", candidates };
  const isOnlyHost = isComplete && only.namespace === lock.namespace && pods.every((pod) => pod.hostname === pod.name);
  return only.hasGeneratedName || isOnlyHost ? certain(only) : { kind: "probable", candidates };
}

/** The same for a glance, which has a guess at the Pod already. Without `search`, a name that can recur is not certain. */
export function isCertainHolder(lock: Lock, holder: Holder, search?: Search): boolean {
  const pod = podOf(holder);
  if (lock.style === "for-life") {
    return pod ? pod.uid === lock.parts[0].object?.ownerReferences[0]?.uid : holder.pod.kind === "absent";
  }
  if (!pod || !search) return pod?.hasGeneratedName === true;
  const isLater = pod.createdMs > (mainPart(lock).renewedAtMs ?? Number.POSITIVE_INFINITY);
  return !isLater && traceHolder({ ...lock, timed: true }, holder.identity, search).kind === "certain";
}

/** The last write of a timed lock's holder. */
export interface Renewal {
  /** By the server's clock, where that is reliable. */
  serverMs: number | undefined;
  /** By the holder's. */
  holderMs: number | undefined;
  /** We saw the record change, so the holder ran a moment ago. */
  isFresh: boolean;
}

export function renewalOf({ writtenAtMs, record }: Part, isFresh: boolean): Renewal {
  return { serverMs: writtenAtMs, holderMs: record.renewMs, isFresh };
}

/** What we know of some Pods. `seen` includes a direct read from after the write in question, and those that went. */
export interface Sightings {
  seen: Pod[];
  /** What we had noted at the holder's write before that one. */
  earlier: readonly CertainPod[];
}

/** The Pods under a certain name that can have made `renewal`. Empty if none can: then the holder is something else. */
export function podsOfName({ former }: CertainTrace, renewal: Renewal, sightings: Sightings): CertainPod[] {
  const { serverMs, holderMs = Number.NEGATIVE_INFINITY, isFresh } = renewal;
  const latestMs = serverMs ?? (isFresh ? Number.POSITIVE_INFINITY : holderMs);
  // A generated name cannot belong to a later Pod, and its containers are dated by the holder's own clock.
  const ran = sightings.seen.filter((pod) =>
    pod.hasGeneratedName
      ? !endedBefore(pod, holderMs)
      : pod.createdMs <= latestMs && !endedBefore(pod, Math.max(holderMs, serverMs ?? holderMs)),
  );
  // One that has not started may only have taken the name of a Pod that was deleted by force, and runs on.
  const isUnstarted = (pod: Pod) => !pod.hasGeneratedName && allContainers(pod).every(isUnstartedContainer);
  if (sightings.earlier.length === 0 && ran.length > 0 && ran.every(isUnstarted)) return [];
  // Only its kubelet's Event tells when a Pod that no run saw has stopped.
  const { killedMs = Number.NaN, graceSeconds = DEFAULT_GRACE_S } = former ?? {};
  const wasRunning = former && latestMs <= killedMs + graceSeconds * SECOND_MS;
  return among(ran, wasRunning ? [former] : [], renewal, sightings);
}

/** The user's word is that the holder is one of a workload's Pods. */
export function podsOfWorkload(renewal: Renewal, sightings: Sightings): CertainPod[] {
  const { serverMs } = renewal;
  const seen = sightings.seen.filter((pod) => !endedBefore(pod, serverMs ?? Number.NEGATIVE_INFINITY));
  const ran = seen.filter((pod) => existedBy(pod, serverMs));
  return among(ran, [], renewal, { ...sightings, seen });
}

function among(ran: Pod[], former: FormerPod[], renewal: Renewal, sightings: Sightings) {
  const { seen, earlier } = sightings;
  const gone = earlier.filter(({ uid }) => !seen.some((pod) => pod.uid === uid));
  if (ran.length > 0) return [...ran.map((pod) => track(pod, earlier)), ...gone];

  // A Pod that has gone can have made the last write only if that is old, and no Pod that we see came before it.
  const { isFresh, serverMs = Number.POSITIVE_INFINITY } = renewal;
  if (isFresh || seen.some(({ createdMs }) => createdMs <= serverMs)) return [];
  if (gone.length > 0) return gone;
  return former.map(({ hasGeneratedName: _, ...pod }) => asCertain({ ...pod, containers: [] }));
}

/** An owner reference carries the UID. `ownerUid` is undefined once the lock names no owner. */
export function podsOfOwner(place: Named, ownerUid: string | undefined, { seen, earlier }: Sightings): CertainPod[] {
  const isNew = ownerUid !== undefined && !earlier.some(({ uid, isNamesake }) => uid === ownerUid && !isNamesake);
  const owners = [
    ...(isNew ? [asCertain({ ...place, uid: ownerUid, containers: [] })] : []),
    ...earlier.filter(({ isNamesake }) => !isNamesake),
  ];
  return owners.map((owner) => {
    const pod = seen.find(({ uid }) => uid === owner.uid);
    return pod ? track(pod, earlier) : owner;
  });
}

/** operator-lib goes by the owner's name, so a later Pod of that name leads too if it starts before the fence. */
export function withNamesakes(owners: readonly CertainPod[], seen: Pod[], fencedMs: number | undefined): CertainPod[] {
  const namesakes = seen
    .filter((pod) => !owners.some(({ uid }) => uid === pod.uid) && existedBy(pod, fencedMs))
    // Stryker disable next-line ArrayDeclaration: what has no UID matches no Pod either.
    .map((pod) => ({ ...track(pod, []), isNamesake: true }));
  return [...owners, ...namesakes];
}

/** A marker lists `pods` only where they were certain. */
export function podsInMarker({ pods = [] }: Displaced): CertainPod[] {
  return pods.map(asCertain);
}

/** A gate asks not who holds a lock, but whether one Pod, which it knows by UID, can lead under any. */
export function podAtGate(pod: TrackedPod & { uid: string }): CertainPod {
  return asCertain(pod);
}

/** An earlier release's `pod` counts if we trace the holder to it too. An owner's needs no more than its UID. */
export function podsInOldMarker({ pod }: Displaced, lock: Lock, trace: Trace): CertainPod[] {
  if (!pod?.uid || trace.kind !== "certain" || !sameName(trace.place, pod)) return [];
  const { containers = [] } = pod;
  // With no container listed, the Pod may have ended before the holder's last renewal.
  return lock.timed && containers.length === 0 ? [] : [asCertain({ ...pod, containers })];
}

function track(pod: Pod, earlier: readonly CertainPod[]): CertainPod {
  return asCertain({
    ...earlier.find(({ uid }) => uid === pod.uid),
    namespace: pod.namespace,
    name: pod.name,
    uid: pod.uid,
    containers: runningContainers(pod).map(containerKey),
    node: pod.node,
    graceSeconds: pod.graceS,
  });
}

function asCertain(pod: Omit<CertainPod, typeof CERTAIN>): CertainPod {
  return pod as CertainPod;
}

function isUnstartedContainer({ state, restarts, isLost }: Container): boolean {
  return restarts === 0 && (state === "waiting" || isLost === true);
}

/** Whether it can have run by that server time. Status lags, so having a Node is enough. */
function existedBy(pod: Pod, serverMs = Number.POSITIVE_INFINITY): boolean {
  return pod.node !== undefined && pod.createdMs <= serverMs;
}

/** Where a container does not say when it ended, it may have run until now. */
function endedBefore(pod: Pod, renewedMs: number): boolean {
  const ends = allContainers(pod).map(({ finishedMs }) => finishedMs ?? Number.POSITIVE_INFINITY);
  return hasFinalPhase(pod) && ends.length > 0 && Math.max(...ends) + END_SLACK_MS < renewedMs;
}
