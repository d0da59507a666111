/** Someone who may be leading under a lock, and the Pod whose end would prove otherwise. */

import { type Holder, placeOf, podOf } from "../../lock/holder.ts";
import { isPerProcess } from "../../lock/identity.ts";
import type { Lock } from "../../lock/lock.ts";
import type { Displaced } from "../../lock/marker.ts";
import type { Named } from "../../lock/object.ts";
import { containerKey, hasEnded, type Pod, runningContainers } from "../../lock/pod.ts";
import type { PodHistory, Proof } from "../../lock/proof.ts";
import { formatTime } from "../../lock/time.ts";

export interface Suspect extends Displaced {
  /** We saw it write, which overrules the user's word. */
  wrote?: boolean;
  /** We saw its Pod before that had ended. */
  seenRunning?: boolean;
  /** It wrote again after we had seen its Pod. Otherwise that Pod may be a namesake which came after the last write. */
  renewsInPod?: boolean;
  /** It wrote after its Pod had stopped, so it is not that Pod, and only silence will do. */
  outlivedPod?: boolean;
  proof?: { kind: Proof | "assumed"; atMs: number };
}

export function asDisplaced({ identity, since, pod }: Suspect): Displaced {
  return { identity, since, pod };
}

export function describeSuspect({ identity, pod }: Displaced): string {
  return pod ? `pod ${pod.name}` : identity || "whoever last held it";
}

type Pin = Pick<Displaced, "pod" | "since">;

/** Notes what is running as a timed lock's holder writes: the process that wrote is among that. */
export function pinAtWrite(suspect: Displaced, holder: Holder, history: Lookup, writtenByMs: number): Pin {
  const place = suspect.pod ?? placeOf(holder);
  const current = place && history(place)?.current;
  const now = formatTime(writtenByMs);
  if (!current) {
    const wasPod = place && holder.pod.kind !== "fits";
    return {
      pod: suspect.pod ?? (wasPod ? { ...place, uid: podOf(holder)?.uid } : undefined),
      since: suspect.since ?? now,
    };
  }
  const isSameProcess = isPerProcess(suspect.identity) && suspect.pod?.uid === current.uid;
  return { pod: snapshot(current), since: isSameProcess ? suspect.since : now };
}

/** A for-life owner leads again at each restart, without a write. Only what runs once the fence stands counts. */
export function pinAtFence({ pod }: Displaced, history: Lookup, serverNowMs: number): Pin {
  const current = pod && history(pod)?.current;
  return { pod: current && current.uid === pod.uid ? snapshot(current) : pod, since: formatTime(serverNowMs) };
}

/** The Pod under the suspect's name, unless it has ended. */
export function livePodOf({ pod }: Displaced, history: Lookup): Pod | undefined {
  const current = pod && history(pod)?.current;
  return current && !hasEnded(current) ? current : undefined;
}

/**
 * An annotation's times can be whole seconds, so a container that restarts under the same identity within one can
 * renew without changing the record. Only the report of its start, or silence, tells that it has not.
 */
export function mayBeBackUnseen(suspect: Displaced, { timed, kind }: Lock, history: Lookup): boolean {
  const pod = timed && kind !== "lease" && !isPerProcess(suspect.identity) ? livePodOf(suspect, history) : undefined;
  return pod !== undefined && !pod.terminating && runningContainers(pod).length === 0;
}

export type Lookup = (place: Named) => PodHistory | undefined;

function snapshot(pod: Pod): Displaced["pod"] {
  return {
    namespace: pod.namespace,
    name: pod.name,
    uid: pod.uid,
    containers: runningContainers(pod).map(containerKey),
  };
}
