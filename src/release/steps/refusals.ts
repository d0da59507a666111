/** Why a release leaves a lock alone, besides the reasons that it shares with a migration. */

import type { Lock } from "../../lock/lock.ts";
import type { Marker } from "../../lock/marker.ts";
import { nameOf } from "../../lock/object.ts";
import type { Pod } from "../../lock/pod.ts";
import { formatSpan, SECOND_MS } from "../../lock/time.ts";
import { migrationAdvice } from "../../output/words/commands.ts";
import { leaderWords } from "../../output/words/names.ts";
import { type Refusal, refusal, type WayOn } from "../../runtime/steps/refusals.ts";
import { type LockHistory, type PossibleLeader, silenceNeededMs } from "../../safety/ledger.ts";
import type { ReleaseOptions } from "./options.ts";

export type ReleaseRefusal = Refusal<ReleaseOptions>;

export function inMigration(lock: Lock, marker: Marker): ReleaseRefusal {
  const message = `${nameOf(lock)} is ${marker.role} by a migration; a release could give two leaders`;
  return refusal("in-migration", message, ...migrationAdvice(lock, marker));
}

export function noChoice(lock: Lock): ReleaseRefusal {
  const message = `${nameOf(lock)} is a for-life lock, which is freed by deleting it, so --to cannot choose who takes it`;
  return refusal("no-choice", message, { purpose: "to let any standby take it", changes: { to: undefined } });
}

export function renewing(history: LockHistory, leader: PossibleLeader, canEvict: boolean, wantsEvict: boolean) {
  const noPod = wantsEvict ? ", and we found no Pod of that holder to evict" : "";
  const message = `${nameOf(history.lock)} is not stuck: ${leaderWords(leader)} renewed it just now${noPod}`;
  const stepDown = canEvict ? [{ purpose: "to make its Pod step down", changes: { evict: true } }] : [];
  return refusal("renewing", message, ...byForce(history), ...stepDown);
}

export function evictionBlocked(history: LockHistory, pod: Pod, reason: string): ReleaseRefusal {
  return refusal("eviction-blocked", `pod ${pod.name} was not evicted: ${reason}`, ...byForce(history));
}

export function beyondEviction(history: LockHistory, leader: PossibleLeader): ReleaseRefusal {
  const cause = "its node is not Ready, so no eviction will stop it";
  const message = `${leaderWords(leader)} still renews ${nameOf(history.lock)}, and ${cause}`;
  return refusal("lost-node", message, ...byForce(history));
}

export function staticPod(history: LockHistory, { name, node }: Pod): ReleaseRefusal {
  const cause = `pod ${name}, which holds ${nameOf(history.lock)}, is a static Pod: its kubelet runs it from a file, so it cannot be evicted`;
  const byHand = { purpose: `to stop it, move its manifest out of the kubelet's folder on ${node}` };
  return refusal("static-pod", cause, byForce(history)[0] ?? byHand);
}

/** How long `--force` takes. Infinite where it cannot work. */
export function deposeMs(history: LockHistory): number {
  return silenceNeededMs(history, true) + SECOND_MS;
}

function byForce(history: LockHistory): WayOn[] {
  const ms = deposeMs(history);
  const changes = { force: true, evict: false, assumeStopped: false };
  return Number.isFinite(ms) ? [{ purpose: `to depose it safely (about ${formatSpan(ms)})`, changes }] : [];
}
