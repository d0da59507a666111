/** Reasons not to touch a lock, each with its evidence, and the checks that release and migrate share. */

import { apiAddressProgram } from "../../lock/api-address.ts";
import type { Holder } from "../../lock/holder.ts";
import type { Lock, LockId } from "../../lock/lock.ts";
import type { Marker } from "../../lock/marker.ts";
import type { ObjectRef } from "../../lock/object.ts";
import type { Pod } from "../../lock/pod.ts";
import type { Right } from "../../lock/rights.ts";
import type { Candidate } from "../../safety/certainty.ts";
import { podToEvict } from "../../safety/eviction.ts";
import { isFenced, type LockHistory, type PossibleLeader, provedByMs, unproved } from "../../safety/ledger.ts";
import { type Facts, guessHolder, type Locks, livePodOf, ownPods } from "./facts.ts";
import type { Act, Alteration } from "./rehearsal.ts";

export type Refusal =
  | { why: "rights"; missing: Right[] }
  | { why: "off-limits"; lock: LockId; reason: string }
  | { why: "unreadable-marker" | "unreadable-record"; lock: LockId; problem: string }
  | { why: "in-migration" | "third-lock"; lock: Lock; marker: Marker }
  /** `deposeMs` is how long `--force` would take, and infinite where it cannot work. */
  | { why: "renewing"; lock: LockId; leader: PossibleLeader; canEvict: boolean; wantsEvict: boolean; deposeMs: number }
  | { why: "eviction-blocked"; lock: LockId; pod: Pod; reason: string; deposeMs: number }
  | { why: "static-pod"; lock: LockId; pod: Pod; deposeMs: number }
  | { why: "carries-connection"; lock: LockId; program: string }
  | { why: "ambiguous-pod"; lock: LockId; identity: string; candidates: Candidate[] }
  /** `neededMs` is infinite for a lock that stores no duration. */
  | { why: "no-time"; lock: LockId; leaders: PossibleLeader[]; neededMs: number; guess: Holder | undefined }
  | { why: "admission-denies"; act: Act; ref: ObjectRef; reason: string }
  | { why: "admission-alters"; act: Act; ref: ObjectRef; altered: Alteration }
  | { why: "finalizer"; lock: LockId; finalizers: string[] }
  | { why: "no-owner" | "no-choice"; lock: LockId }
  | { why: "owner-unseen"; lock: LockId; leader: PossibleLeader }
  | { why: "owner-unreachable" | "owner-runs"; lock: LockId; pod: Pod }
  | { why: "namespace-missing" | "namespace-terminating"; namespace: string }
  | { why: "target-holds-data" | "target-outside-pods"; lock: LockId }
  | ({ why: "two-leaders" } & Locks)
  | { why: "no-workload" | "seal-users-unknown"; lock: Lock }
  | { why: "unguarded-reservation" | "unguarded-seal"; lock: LockId; policyInForce: boolean | undefined }
  | { why: "seal-in-use"; lock: LockId; pod: Pod }
  | { why: "too-late-to-abort"; lock: LockId };

/** A lock that no flag makes ours to write. */
export function offLimits({ lock }: LockHistory): Refusal | undefined {
  const reason = lock.parts[0].format.offLimits;
  if (reason) return { why: "off-limits", lock, reason };
  const problem = lock.parts.map((part) => part.markerProblem).find(Boolean);
  return problem ? { why: "unreadable-marker", lock, problem } : undefined;
}

/** A fence that is there already has cut nobody off, and must be seen through. */
export function carriesConnection({ lock }: LockHistory): Refusal | undefined {
  const program = lock.parts.some((part) => part.fenced) ? undefined : apiAddressProgram(lock);
  return program ? { why: "carries-connection", lock, program } : undefined;
}

/** A for-life lock is opened by deleting it. */
export function keptByFinalizer({ lock }: LockHistory): Refusal | undefined {
  const finalizers = lock.parts[0].object?.finalizers ?? [];
  return !lock.timed && finalizers.length > 0 ? { why: "finalizer", lock, finalizers } : undefined;
}

/** A record that we cannot read may belong to an elector whose timings we know nothing of. */
export function unreadableRecord({ lock, rules }: LockHistory): Refusal | undefined {
  const problem = lock.parts.map((part) => part.record.unreadable).find(Boolean);
  return problem && !rules.assumeStopped ? { why: "unreadable-record", lock, problem } : undefined;
}

/** Why no proof will come for a for-life lock's owner. `willEnd`: an eviction or a rollout is going to stop it. */
export function ownerMayRun(
  history: LockHistory,
  leader: PossibleLeader,
  willEnd: boolean,
  { pods }: Facts,
): Refusal | undefined {
  const { lock } = history;
  const [owner] = ownPods(leader);
  if (leader.proof) return undefined;
  if (!owner) return { why: "no-owner", lock };
  if (!pods.history(owner)) return { why: "owner-unseen", lock, leader };
  const pod = livePodOf(leader, pods);
  if (!pod) return undefined;
  if (pod.isFailedByGC || pods.isNodeReady(pod.node) === false) return { why: "owner-unreachable", lock, pod };
  return willEnd || (pod.terminating && isFenced(history)) ? undefined : { why: "owner-runs", lock, pod };
}

/** `--evict` must not pick one of several candidates. */
export function ambiguousPod(history: LockHistory, { pods }: Facts): Refusal | undefined {
  const [first] = history.leaders.flatMap((leader): Refusal[] => {
    const choice = podToEvict(history, leader, pods);
    return choice.kind === "ambiguous"
      ? [{ ...choice, why: "ambiguous-pod", lock: history.lock, identity: leader.identity }]
      : [];
  });
  return first;
}

/** Silence would take longer than the run may last. `willFence` asks about the silence under a fence to come. */
export function noTimeForSilence(history: LockHistory, facts: Facts, willFence = false): Refusal | undefined {
  const { nowMs, latestDeadlineMs, pods } = facts;
  const atMs = provedByMs(history, nowMs, willFence) ?? nowMs;
  if (atMs <= latestDeadlineMs) return undefined;
  const leaders = unproved(history, nowMs);
  const guess = leaders[0] && guessHolder(history, leaders[0].identity, pods);
  return { why: "no-time", lock: history.lock, leaders, neededMs: atMs - nowMs, guess };
}
