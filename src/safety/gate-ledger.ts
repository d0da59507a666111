/** What a gate adds to the ledger: its Pods by UID, and the locks that they may lead under. */

import type { ElectionLog } from "../lock/election-log.ts";
import { DEFAULT_DURATION_S } from "../lock/fence.ts";
import type { Gate, GatedLock } from "../lock/gate.ts";
import { placeOf, podOf } from "../lock/holder.ts";
import { isGeneratedName } from "../lock/identity.ts";
import { holderOf, type Lock, type LockId } from "../lock/lock.ts";
import { type ObjectRef, sameRef } from "../lock/object.ts";
import type { Pod, WorkloadDetails } from "../lock/pod.ts";
import type { LockReport } from "../lock/report.ts";
import { SECOND_MS } from "../lock/time.ts";
import type { CertainPod } from "./certainty.ts";
import type { Evidence } from "./evidence.ts";
import { guessHolder } from "./leader.ts";
import { currentLeader, type LockHistory, type Proof, type ProofRules } from "./ledger.ts";
import { fullSilenceMs, proveByPods } from "./proof.ts";

/** A change to a gate is assumed to be in force on every API server this long after it is on one. */
export const SETTLE_MS = SECOND_MS;

export interface GatePod {
  readonly tracked: CertainPod & { uid: string };
  readonly revision: string;
  /** Our last sight of it. Undefined for one that had gone before this run. */
  readonly last?: Pod;
  readonly isPresent: boolean;
  readonly isTokenless?: boolean;
  /** It had gone, or was leaving on a lost Node, when this run began. `--assume-stopped` covers no other. */
  readonly wasLost: boolean;
  /** Since when we have seen the same containers all running, and past their start-up probes. */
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
  /** Each step that a probe has found in force, and when it first did. The earliest comes first. */
  inForce: readonly { step: number; atMs: number }[];
  /** Every Pod of the workloads that we have seen, each with its last status. */
  pods: Pod[];
  /** When we last began to read the workloads and then list their Pods. A watch can lag. */
  listedAtMs: number;
  /** As we read them before that list. Undefined for one that does not exist. */
  details: (WorkloadDetails | undefined)[];
  survey: LockSurvey;
  /** Those that other workloads of the upgrade hold, and that this one may compete for too. */
  peerLocks?: LockId[];
  /** The gates of those workloads. */
  peerGates?: Gate[];
  /** By the Pod's UID. */
  logs: ReadonlyMap<string, PodLog>;
}

/** The locks around a workload. Whose they are is a guess, which may hold an upgrade up but never lets a Pod in. */
export interface LockSurvey {
  atMs: number;
  /** It covered every namespace. */
  isWhole: boolean;
  traced: LockReport[];
  /** These may be its too. */
  unplaced: LockReport[];
  /** Every Lease nearby that is no other workload's, in use or not. */
  leases: Lock[];
}

/** What a Pod's containers had logged by `atMs`. Undefined unless we could read them all. */
export interface PodLog {
  atMs: number;
  main: ElectionLog | undefined;
  init: ElectionLog | undefined;
}

/** From when on every API server enforces a step, by default the last tightening. Infinite until a probe has told. */
export function settledAtMs({ gate, view, options }: GateLedger, step = gate.tightened): number {
  const { atMs = Number.POSITIVE_INFINITY } = view.inForce.find((probed) => probed.step >= step) ?? {};
  return atMs + (view.hasNoGate ? 0 : SETTLE_MS + options.graceMs);
}

/** From when on only listed Pods, and those of the next revision, can write a lock. */
export function closedAtMs(ledger: GateLedger): number {
  return ledger.gate.stage === "closing" ? settledAtMs(ledger, ledger.gate.closed) : Number.POSITIVE_INFINITY;
}

/** The longest lease duration of its locks. */
export function leaseMsAt({ locks }: GateLedger): number {
  const durationsS = locks.flatMap(({ durationSeconds }) => durationSeconds ?? []);
  return (durationsS.length > 0 ? Math.max(...durationsS) : DEFAULT_DURATION_S) * SECOND_MS;
}

export function historiesAt({ locks, facts }: GateLedger): LockHistory[] {
  return locks.map((lock) => facts.history(lock));
}

/** Infinite if a timed lock stores no duration. */
export function gateSilenceMs(ledger: GateLedger): number {
  if (historiesAt(ledger).some(({ lock, lacksDuration }) => lock.timed && lacksDuration))
    return Number.POSITIVE_INFINITY;
  return fullSilenceMs(leaseMsAt(ledger) / SECOND_MS);
}

/** Whether the holder of a lock is in this Pod. One that we cannot place may be, if only this workload may write the lock. */
export function lastWriter(
  { facts, view }: GateLedger,
  lock: GatedLock,
  { tracked }: GatePod,
): "it" | "maybe" | "another" {
  const history = facts.history(lock);
  const leader = currentLeader(history);
  if (!leader) return "another";
  if (leader.pods.some(({ uid }) => uid === tracked.uid)) return leader.pods.length === 1 ? "it" : "maybe";
  if (leader.pods.length > 0) return "another";
  const name = placeOf(facts.pods.holder(history.lock, leader.identity))?.name;
  if (name === tracked.name) return isGeneratedName(name) ? "it" : "maybe";
  const isOpenToPeer = view.peerGates?.some(
    (peer) => letsSomeoneWrite(peer) && peer.locks.some((it) => sameRef(it, lock)),
  );
  return name === undefined && lock.traced && !isOpenToPeer ? "maybe" : "another";
}

export function letsSomeoneWrite({ pods }: Gate): boolean {
  return pods.some(({ mayLead, shut }) => mayLead && !shut);
}

/** Such a lock is deleted with its owner, so a Pod that has gone may have held any. */
export function mayHoldForLife({ tracked, isPresent }: GatePod, ledger: GateLedger): boolean {
  return historiesAt(ledger).some(({ lock }) => !lock.timed && (!isPresent || holderOf(lock) === tracked.name));
}

/** It vanished while it ran, and its kubelet has had the time to kill it. */
export function isKilled({ tracked }: GatePod, seen: Evidence): boolean {
  // Stryker disable next-line ObjectLiteral: an empty question is read as the same one.
  return tracked.vanished === true && proveByPods([tracked], { timed: false, sinceMs: undefined }, seen) !== undefined;
}

/**
 * The timed locks whose holder is in no Pod that we see, and has not written since the gate closed to such Pods. A holder
 * that names no Pod has a token, so a write after `tokensEndedMs` will do too.
 */
export function locksInDoubt(ledger: GateLedger, tokensEndedMs = Number.POSITIVE_INFINITY): GatedLock[] {
  const { locks, facts } = ledger;
  return locks.filter((lock) => {
    const history = facts.history(lock);
    const { changedAfterMs = Number.NEGATIVE_INFINITY } = history;
    const leader = currentLeader(history);
    if (!history.lock.timed || !leader || leader.proof || changedAfterMs >= closedAtMs(ledger)) return false;
    const guess = guessHolder(history, leader.identity, facts.pods);
    return placeOf(guess) ? !podOf(guess) : changedAfterMs < tokensEndedMs;
  });
}
