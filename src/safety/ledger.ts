/**
 * What one run knows of one lock: for how long it has been silent, and who may still be leading under it.
 *
 * The rule that everything rests on: once a fence is involved, nobody leaves `leaders` without a proof.
 */

import { DEFAULT_DURATION_S } from "../lock/fence.ts";
import type { Library } from "../lock/library.ts";
import { holderOf, type Lock, type Part } from "../lock/lock.ts";
import type { Displaced } from "../lock/marker.ts";
import type { Workload } from "../lock/pod.ts";
import type { CertainPod, Renewal } from "./certainty.ts";
import { NO_WRITES, type OwnWrites } from "./own-writes.ts";
import { fencedSilenceMs, fullSilenceMs, lingerMs, type ProofKind, watchedSilenceMs } from "./proof.ts";

declare const PROVED: unique symbol;

/** Only `hasStopped` makes one. `--grace` counts from `atMs`. */
export interface Proof {
  readonly [PROVED]: true;
  readonly kind: ProofKind;
  readonly atMs: number;
}

/** Why a leader's Pods have to be looked up, before any proof can rest on them. */
export type Lookup =
  | { after: "renewal"; renewal: Renewal }
  /** A for-life lock names it, or has just ceased to. */
  | { after: "owner"; uid?: string }
  | { after: "old-marker"; displaced: Displaced };

export interface PossibleLeader {
  /** Empty for the unknown author of a record that names nobody. */
  readonly identity: string;
  /** It runs in one of these. Empty unless we are certain. */
  readonly pods: readonly CertainPod[];
  /** Server time after which a process that starts cannot be this one. */
  readonly since?: string;
  readonly lookup?: Lookup;
  /** We saw it write, which overrules the user's word. */
  readonly wrote?: boolean;
  /** The longest interval that we saw between its renewals. */
  readonly retryMs?: number;
  /** We saw one of its Pods before that had stopped. */
  readonly seenRunning?: boolean;
  /** It wrote after its Pod had stopped, so it is not that Pod, and only silence will do. */
  readonly outlivedPod?: boolean;
  readonly proof?: Proof;
}

/** Our own opening of the lock. */
export interface Opening {
  /** Those who were proved stopped by then. */
  readonly deposed: readonly PossibleLeader[];
  /** Nobody has written since. */
  readonly isUntouched: boolean;
}

/** Times are on our monotonic clock. */
export interface LockHistory {
  readonly lock: Lock;
  readonly rules: ProofRules;
  /** The user's word that whoever holds this lock is one of this workload's Pods, which we have followed since then. */
  readonly workload?: Workload & { listedAtMs: number };
  readonly leaders: readonly PossibleLeader[];
  /** The largest lease duration that any holder has stored. */
  readonly durationS?: number;
  /** A holder stored no duration. It has not promised to renew, so its silence means nothing. */
  readonly lacksDuration?: boolean;
  /** That of the last holder, where the lock shows it. */
  readonly library?: Library;

  /** Undefined before the first read. */
  readonly readAtMs?: number;
  /** For how long we have watched it without a foreign write, up to `silenceCountedToMs`. */
  readonly silentMs: number;
  readonly silenceCountedToMs: number;
  /** The same by its stored times, where those can prove it. Our own fence does not end it. */
  readonly storedSilentMs: number;
  /** The age of its last renewal by any stored time. It proves nothing. */
  readonly ageMs: number;
  /** The record last changed, by anyone's hand, no earlier than this. */
  readonly changedAfterMs?: number;
  /** The last sign of a leader. */
  readonly ledUntilMs: number;

  /** For each of the lock's objects. */
  readonly ownWrites: readonly OwnWrites[];
  /** This run's fence has stood here, and we have not opened the lock since. */
  readonly fencedByUs: boolean;
  /** Who wrote over that fence, once for each breach. */
  readonly intruders: readonly string[];
  /** It is missing, and so is its namespace, or that is terminating. Nobody can create it, which is as good as a seal. */
  readonly hasNoNamespace?: boolean;
  /** Undefined unless our last change to the lock was to open it. */
  readonly opening?: Opening;
}

export function blankHistory(lock: Lock, rules: ProofRules): LockHistory {
  const times = { silentMs: 0, silenceCountedToMs: 0, storedSilentMs: 0, ageMs: 0, ledUntilMs: 0 };
  const ownWrites = lock.parts.map(() => NO_WRITES);
  return { lock, rules, ...times, leaders: [], ownWrites, fencedByUs: false, intruders: [] };
}

/** A fence, of this run or another, stands on every object. */
export function isFenced({ lock, hasNoNamespace }: LockHistory): boolean {
  return hasNoNamespace || lock.parts.every((part) => part.fenced);
}

/** The leader that the record names. */
export function currentLeader({ lock, leaders }: LockHistory): PossibleLeader | undefined {
  const holder = holderOf(lock);
  return holder ? leaders.find(({ identity }) => identity === holder) : undefined;
}

export function ownWritesTo({ lock, ownWrites }: LockHistory, part: Part): OwnWrites {
  return ownWrites[lock.parts.indexOf(part)] ?? NO_WRITES;
}

/** Those who are not yet proved stopped, or whose `--grace` is still running. */
export function unproved({ leaders, rules }: LockHistory, nowMs: number): PossibleLeader[] {
  return leaders.filter(({ proof }) => !proof || nowMs < proof.atMs + rules.graceMs);
}

/** How long we must watch in silence. Infinite where silence proves nothing. `willFence` asks about a fence to come. */
export function silenceNeededMs(history: LockHistory, willFence = false): number {
  const { lock, rules, leaders, lacksDuration, fencedByUs, durationS = DEFAULT_DURATION_S } = history;
  if (!lock.timed || lacksDuration) return Number.POSITIVE_INFINITY;
  if (rules.command === "migrate") return fullSilenceMs(durationS);
  const isUnderFence = willFence || fencedByUs || lock.parts.some((part) => part.fenced);
  const fenced = isUnderFence ? leaders.map(({ retryMs }) => fencedSilenceMs(durationS, retryMs)) : [];
  return Math.max(watchedSilenceMs(durationS), ...fenced);
}

/** Without a fence we have deposed nobody, and a standby would not wait either. */
export function lingerAfterFenceMs(history: LockHistory, { pods }: PossibleLeader): number {
  return history.lock.parts.some((part) => part.fenced) ? lingerMs(pods) : 0;
}

/** When the last leader will be proved stopped and its grace over, if the lock stays silent. Infinite if never. */
export function provedByMs(history: LockHistory, nowMs: number, willFence = false): number | undefined {
  const silenceAtMs = history.silenceCountedToMs + silenceNeededMs(history, willFence) - history.silentMs;
  const times = unproved(history, nowMs).map(
    (leader) => (leader.proof?.atMs ?? silenceAtMs + lingerAfterFenceMs(history, leader)) + history.rules.graceMs,
  );
  return times.length === 0 ? undefined : Math.max(...times);
}

/** The options that decide what counts as proof. */
export interface ProofRules {
  runId: string;
  assumeStopped: boolean;
  graceMs: number;
  command: "release" | "migrate";
  /** How long to look for a renewal before we refuse, or take the user's word. */
  shortWatchMs: number;
}
