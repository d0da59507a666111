/** What a gate adds to the ledger: its Pods by UID, and the locks that they may lead under. */

import { DEFAULT_DURATION_S } from "../lock/fence.ts";
import type { Gate, GatedLock } from "../lock/gate.ts";
import { stepOf } from "../lock/gate.ts";
import { placeOf, podOf } from "../lock/holder.ts";
import { isGeneratedName } from "../lock/identity.ts";
import { holderOf } from "../lock/lock.ts";
import type { ObjectRef } from "../lock/object.ts";
import type { Pod } from "../lock/pod.ts";
import { SECOND_MS } from "../lock/time.ts";
import type { CertainPod } from "./certainty.ts";
import type { Evidence } from "./evidence.ts";
import { guessHolder } from "./leader.ts";
import type { LockHistory, Proof, ProofRules } from "./ledger.ts";
import { currentLeader } from "./ledger.ts";
import { fullSilenceMs, proveByPods } from "./proof.ts";

/** A change to a gate is assumed to be in force on every API server this long after it is on one. */
const SETTLE_MS = SECOND_MS;

export interface GatePod {
  readonly tracked: CertainPod & { uid: string };
  readonly revision: string;
  /** Our last sight of it. Undefined for one that had gone before this run. */
  readonly last?: Pod;
  readonly isPresent: boolean;
  readonly isTokenless?: boolean;
  /** It had gone, or was leaving on a lost Node, when this run began. `--assume-stopped` covers no other. */
  readonly wasLost: boolean;
  /** Since when we have seen the same containers all running. */
  readonly runningSinceMs?: number;
  /** It runs, or is meant to. */
  readonly isStaying: boolean;
  /** Since when no API server has let it renew. */
  readonly shutSinceMs?: number;
  /** Since when it has had no right to write any lock but the shared one. Minus infinity if it never had. */
  readonly deniedSinceMs?: number;
  readonly proof?: Proof;
}

/** One gate at one moment. Times are on our monotonic clock. */
export interface GateLedger {
  gate: Gate;
  /** The gate's, and those that we have found since it was last stored. */
  locks: GatedLock[];
  view: GateReadings;
  facts: Evidence & { history(lock: ObjectRef): LockHistory };
  options: Pick<ProofRules, "graceMs" | "assumeStopped">;
}

export interface GateReadings {
  /** With `--same-locks` the gate is only in our memory, and keeps nobody out. */
  hasNoGate: boolean;
  /** When we last began to read the gate. */
  readAtMs: number;
  /** Our probes of one step. `inForceAtMs` is when the first good reply came. */
  probe?: { step: string; failures: number; atMs: number; inForceAtMs?: number; objection?: string };
  /** Every Pod of the workloads that we have seen, each with its last status. */
  pods: Pod[];
  /** When we last began to read the workloads and then list their Pods. A watch can lag. */
  listedAtMs: number;
  survey: { atMs: number };
}

/** From when on every API server enforces the gate's last tightening. Infinite until a probe has told. */
export function settledAtMs({ gate, view: { probe, hasNoGate }, options }: GateLedger): number {
  if (probe?.step !== stepOf(gate) || probe.inForceAtMs === undefined) return Number.POSITIVE_INFINITY;
  return probe.inForceAtMs + (hasNoGate ? 0 : SETTLE_MS + options.graceMs);
}

export function historiesAt({ locks, facts }: GateLedger): LockHistory[] {
  return locks.map((lock) => facts.history(lock));
}

/** Infinite if a timed lock stores no duration. */
export function gateSilenceMs(ledger: GateLedger): number {
  if (historiesAt(ledger).some(({ lock, lacksDuration }) => lock.timed && lacksDuration))
    return Number.POSITIVE_INFINITY;
  const durationsS = ledger.locks.flatMap(({ durationSeconds }) => durationSeconds ?? []);
  return fullSilenceMs(durationsS.length > 0 ? Math.max(...durationsS) : DEFAULT_DURATION_S);
}

/** Whether the holder of a lock is in this Pod. One that we cannot place may be, if the lock is the workload's. */
export function lastWriter({ facts }: GateLedger, lock: GatedLock, { tracked }: GatePod): "it" | "maybe" | "another" {
  const history = facts.history(lock);
  const leader = currentLeader(history);
  if (!leader) return "another";
  if (leader.pods.some(({ uid }) => uid === tracked.uid)) return leader.pods.length === 1 ? "it" : "maybe";
  if (leader.pods.length > 0) return "another";
  const name = placeOf(facts.pods.holder(history.lock, leader.identity))?.name;
  if (name === tracked.name) return isGeneratedName(name) ? "it" : "maybe";
  return name === undefined && lock.traced ? "maybe" : "another";
}

/** Such a lock is deleted with its owner, so a Pod that has gone may have held any. */
export function mayHoldForLife({ tracked, isPresent }: GatePod, ledger: GateLedger): boolean {
  return historiesAt(ledger).some(({ lock }) => !lock.timed && (!isPresent || holderOf(lock) === tracked.name));
}

/** It vanished while it ran, and its kubelet has had the time to kill it. */
export function isKilled({ tracked }: GatePod, seen: Evidence): boolean {
  return tracked.vanished === true && proveByPods([tracked], { timed: false, sinceMs: undefined }, seen) !== undefined;
}

/** The timed locks whose holder is in no Pod that we see, and has not written since the gate shut such Pods out. */
export function locksInDoubt({ locks, facts }: GateLedger, shutOutMs: number): GatedLock[] {
  return locks.filter((lock) => {
    const history = facts.history(lock);
    const { changedAfterMs = Number.NEGATIVE_INFINITY } = history;
    const leader = currentLeader(history);
    if (!history.lock.timed || !leader || leader.proof) return false;
    return changedAfterMs < shutOutMs && !podOf(guessHolder(history, leader.identity, facts.pods));
  });
}
