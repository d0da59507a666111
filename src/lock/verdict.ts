/** The state of a lock at one glance, from stored times. Every command that names a state gets it here. */

import { describeHolder, type Holder, podOf, workloadOf } from "./holder.ts";
import { durationOf, type Lock, mainPart, migrationMarker, purposeOfLock } from "./lock.ts";
import { type Marker, podNameOf } from "./marker.ts";
import { nameOf } from "./object.ts";
import { hasFinalPhase, hasTerminated, type Pod } from "./pod.ts";
import { readPreference } from "./preference.ts";
import type { Purpose } from "./purpose.ts";
import { DAY_MS, formatSpan, SECOND_MS } from "./time.ts";

export const STATES = [
  "Held",
  "Free",
  "Expired",
  "Abandoned",
  "Stuck",
  "Unknown",
  "Fenced",
  "Reserved",
  "Sealed",
] as const;
export type State = (typeof STATES)[number];

export interface Verdict {
  state: State;
  reason: string;
  /** It is Stuck, though its duration has run out. */
  isOverdue?: boolean;
}

/** The server's clock and its record of a write are both rounded down to seconds. */
const ROUNDING_MS = SECOND_MS;
/** Most holders renew well within this. After it we mention doubts about one, which prove nothing. */
export const SUSPICIOUS_SILENCE_MS = 10 * SECOND_MS;

/** How long ago the lock was last renewed. */
export function renewalAgeMs(lock: Lock, serverNowMs: number): number | undefined {
  const times = lock.parts.flatMap((part) => part.renewedAtMs ?? []);
  return times.length > 0 ? Math.max(0, serverNowMs - Math.max(...times)) : undefined;
}

/** `holder` is whoever the lock names, located; undefined if it names nobody. */
export function judge(lock: Lock, holder: Holder | undefined, serverNowMs: number): Verdict {
  const unreadable = lock.parts.map((part) => part.markerProblem ?? part.record.unreadable).find(Boolean);
  if (unreadable) return { state: "Unknown", reason: unreadable };

  const ageMs = renewalAgeMs(lock, serverNowMs);
  const fence = lock.parts.find((part) => part.fenced);
  if (fence?.marker) {
    const ranOut = fence.marker.role === "releasing" && isOverdue(ageMs, fence.record.durationS);
    if (ranOut) return { state: "Expired", reason: "the fence of an interrupted release ran out, and nobody took it" };
    return judgeFence(lock, fence.marker);
  }

  const purpose = purposeOfLock(lock);
  if (purpose) return judgeOther(purpose, holder, ageMs, durationOf(lock));
  if (lock.parts[0].format.lastsWhileReady) return judgeWhileReady(holder);
  const verdict = lock.timed ? judgeTimed(lock, holder, ageMs, serverNowMs) : judgeForLife(holder);
  const breached = migrationMarker(lock);
  if (!breached) return verdict;
  const what = breached.role === "reserved" ? "reservation" : "seal";
  return { ...verdict, reason: `${verdict.reason}; a migration's ${what} on it was broken` };
}

function judgeFence(lock: Lock, { role, partner, displaced }: Marker): Verdict {
  const elsewhere = partner && partner.namespace !== lock.namespace ? ` in ${partner.namespace}` : "";
  const other = partner ? `${nameOf(partner)}${elsewhere}` : "another lock";
  if (role === "reserved") return { state: "Reserved", reason: `the target of an unfinished migration from ${other}` };
  if (role === "sealed") return { state: "Sealed", reason: `closed by a migration to ${other}` };
  const deposed = displaced.map((leader) => podNameOf(leader) ?? leader.identity).filter(Boolean);
  const by = role === "releasing" ? "a release" : `a migration to ${other}`;
  return { state: "Fenced", reason: `${by} is deposing ${deposed.join(", ") || "its last holder"}` };
}

function isOverdue(ageMs: number | undefined, durationS: number | undefined): boolean {
  return ageMs !== undefined && durationS !== undefined && ageMs > durationS * SECOND_MS + ROUNDING_MS;
}

function judgeOther(
  { title }: Purpose,
  holder: Holder | undefined,
  ageMs: number | undefined,
  durationS: number | undefined,
): Verdict {
  const state = !holder ? "Free" : isOverdue(ageMs, durationS) ? "Expired" : "Held";
  return { state, reason: `it is ${title}, and no election` };
}

function judgeWhileReady(holder: Holder | undefined): Verdict {
  if (!holder) return { state: "Free", reason: "it has no holder" };
  if (holder.pod.kind === "unseen") return { state: "Unknown", reason: `we may not look up pod ${holder.identity}` };
  if (podOf(holder)?.ready) return { state: "Held", reason: "its holder is a Ready pod" };
  return { state: "Expired", reason: `${describeHolder(holder)} is not Ready, and no standby has replaced it` };
}

function judgeExpired(lock: Lock, holder: Holder, ageMs: number, serverNowMs: number): Verdict {
  const pod = podOf(holder);
  const since = `last renewed ${formatSpan(ageMs)} ago`;
  // Camel's standbys go by the Pod, and not by the time.
  if (pod && holder.isStopped && mainPart(lock).object?.labels.provider === "camel") {
    return {
      state: "Stuck",
      isOverdue: true,
      reason: `${since}; ${whyStopped(holder)}, and Camel's standbys wait for as long as it exists`,
    };
  }
  const mayRun = pod ? !hasTerminated(pod) : holder.pod.kind === "unseen" && holder.pod.why !== "not-a-pod";
  const about =
    whyStopped(holder) ??
    (holder.nodeReady === false
      ? `its node ${holder.node} is not Ready`
      : pod
        ? whyIdle(pod, serverNowMs - ageMs, serverNowMs)
        : whyUnidentified(holder));
  return { state: ageMs > DAY_MS && !mayRun ? "Abandoned" : "Expired", reason: `${since}, so nobody leads; ${about}` };
}

/** A process that has just started waits a whole duration, so a restart helps only one that is older than the silence. */
function whyIdle({ name, containers, terminating }: Pod, renewedAtMs: number, serverNowMs: number): string {
  const down = containers.find(({ state }) => state !== "running");
  const later = containers.find(({ restarts, startedMs = 0 }) => restarts > 0 && startedMs >= renewedAtMs);
  if (terminating) return `pod ${name} is terminating`;
  if (down) return `container ${down.name} of pod ${name} is not running`;
  if (later)
    return `container ${later.name} of pod ${name} restarted ${formatSpan(serverNowMs - (later.startedMs ?? 0))} ago`;
  return `pod ${name} still runs: it hangs, cannot write the lock, or now uses another`;
}

function judgeTimed(lock: Lock, holder: Holder | undefined, ageMs: number | undefined, serverNowMs: number): Verdict {
  if (!holder) return { state: "Free", reason: `it has no holder${whyWaiting(lock, serverNowMs)}` };
  const durationS = durationOf(lock);
  if (ageMs === undefined || durationS === undefined) {
    return { state: "Unknown", reason: "its record names a holder, but lacks a renewal time or a duration" };
  }
  if (isOverdue(ageMs, durationS)) return judgeExpired(lock, holder, ageMs, serverNowMs);

  const ago = `${formatSpan(ageMs)} ago`;
  const stopped = whyStopped(holder);
  const pod = podOf(holder);
  if (holder.isStopped) {
    return {
      state: "Stuck",
      reason: `${stopped}; a standby can take over in ${formatSpan(durationS * SECOND_MS - ageMs)}`,
    };
  }
  if (holder.nodeReady === false && ageMs >= SUSPICIOUS_SILENCE_MS) {
    return { state: "Unknown", reason: `last renewed ${ago}; ${whyUnreachable(holder)}` };
  }
  if (stopped && (pod || ageMs >= SUSPICIOUS_SILENCE_MS))
    return { state: "Held", reason: `renewed ${ago}; ${stopped}` };
  if (!pod) return { state: "Held", reason: `renewed ${ago}; ${whyUnidentified(holder)}` };
  const by = `${holder.clue && !holder.isCertain ? ", probably" : ""} by a ${pod.terminating ? "terminating" : "running"} pod`;
  return { state: "Held", reason: `renewed ${ago}${by}` };
}

function whyWaiting({ parts }: Lock, serverNowMs: number): string {
  const leftMs = (readPreference(parts[0].object)?.untilMs ?? 0) - serverNowMs;
  return leftMs > 0 ? `; a release keeps some Pods from taking it for another ${formatSpan(leftMs)}` : "";
}

function judgeForLife(holder: Holder | undefined): Verdict {
  if (!holder) {
    return {
      state: "Unknown",
      reason: "a probable orphan, as after a restore: it has no owner, so nothing will free it",
    };
  }
  if (holder.isStopped) {
    return { state: "Stuck", reason: `${whyStopped(holder)}; standbys wait for as long as the lock exists` };
  }
  const pod = podOf(holder);
  if (!pod) return { state: "Unknown", reason: `we may not look up its owner, pod ${holder.identity}` };
  if (holder.nodeReady === false) return { state: "Unknown", reason: whyUnreachable(holder) };
  if (hasFinalPhase(pod)) return { state: "Unknown", reason: `${whyStopped(holder)}` };
  return { state: "Held", reason: `owned by a ${pod.terminating ? "terminating" : "running"} pod` };
}

/** What the holder's Pod suggests, proved or not. */
function whyStopped(holder: Holder): string | undefined {
  const pod = podOf(holder);
  const who = describeHolder(holder);
  if (holder.pod.kind === "unseen" || (pod && !hasFinalPhase(pod) && !holder.isStopped)) return undefined;
  if (pod && hasFinalPhase(pod)) {
    if (!hasTerminated(pod)) return `${who} is marked ${pod.phase}, but not by its kubelet, and may still run`;
    return `${holder.isStopped ? who : `${who}, probably its holder,`} has ended (${pod.reason ?? pod.phase})`;
  }
  const workload = workloadOf(holder);
  return `${who}${workload ? ` of ${nameOf(workload)}` : ""} ${holder.isStopped ? "is" : "has probably"} gone`;
}

function whyUnreachable(holder: Holder): string {
  const who = podOf(holder) ? describeHolder(holder) : "its holder";
  return `${who} is on node ${holder.node}, which is not Ready, and may still run`;
}

function whyUnidentified({ pod, node }: Holder): string {
  if (node)
    return `its holder ${pod.kind === "unseen" && pod.why === "ambiguous" ? "probably " : ""}runs on node ${node}`;
  if (pod.kind !== "unseen") return "no Pod has its holder's name";
  const why = {
    forbidden: "we may not look for its Pod everywhere",
    ambiguous: "more than one Pod or Node could have that name",
    "not-a-pod": "it matches no Pod and no Node",
  };
  return `holder not identified: ${why[pod.why]}`;
}
