/** Who led and who leads, through one handover. This is for the report, and nothing is decided on it. */

import type { Holder } from "../../lock/holder.ts";
import { holderOf, idOf } from "../../lock/lock.ts";
import { SECOND_MS } from "../../lock/time.ts";
import type { Succession } from "../../output/words/outcome.ts";
import { guessHolder } from "../../safety/leader.ts";
import { currentLeader, type LockHistory, type PossibleLeader } from "../../safety/ledger.ts";
import type { Facts, Locks } from "./facts.ts";

export interface SuccessorTracker {
  readonly previous?: string;
  readonly proof?: Succession["proof"];
  readonly ledUntilMs?: number;
  readonly wasLeaderless?: boolean;
  readonly successor?: { holder: Holder; atMs: number };
}

/** Call for as long as the source's holder is the old leader. */
export function notePrevious(tracker: SuccessorTracker, { source, target }: Locks): SuccessorTracker {
  const named = source.leaders.find(({ identity }) => identity);
  const previous =
    (source.fencedByUs ? undefined : currentLeader(source)?.identity) ?? tracker.previous ?? named?.identity;
  const leader = source.leaders.find(({ identity }) => identity === (previous ?? identity));
  // On the way back from a lock that nobody took, the last leader was under the other one.
  const ledUntilMs = previous ? source.ledUntilMs : Math.max(source.ledUntilMs, target.ledUntilMs);
  const wasLeaderless = leader ? hadStopped(leader, source) : tracker.wasLeaderless;
  return { ...tracker, previous, proof: leader ? leader.proof?.kind : tracker.proof, ledUntilMs, wasLeaderless };
}

/** Its Pod had ended, or its lease run out, before we first looked. */
function hadStopped(
  { wrote, seenRunning, proof }: PossibleLeader,
  { ageMs, silentMs, durationS }: LockHistory,
): boolean {
  if (wrote) return false;
  const hadExpired = durationS !== undefined && ageMs - silentMs > durationS * SECOND_MS;
  return hadExpired || (!seenRunning && (proof?.kind === "termination" || proof?.kind === "absence"));
}

/** Call once the target's holder is the new leader. */
export function noteSuccessor(
  before: SuccessorTracker,
  { source, target: { lock } }: Locks,
  facts: Facts,
): SuccessorTracker {
  // A leader that stepped down can be proved stopped after the lock is free.
  const proof = before.proof ?? source.leaders.find(({ identity }) => identity === before.previous)?.proof?.kind;
  const identity = holderOf(lock);
  const successor = identity ? { holder: facts.pods.holder(lock, identity), atMs: facts.nowMs } : undefined;
  return { ...before, proof, successor: before.successor ?? successor };
}

export function successionOf(tracker: SuccessorTracker, { source, target }: Locks, { pods }: Facts): Succession {
  const { previous, proof, successor, ledUntilMs, wasLeaderless } = tracker;
  return {
    source: idOf(source.lock),
    target: idOf(target.lock),
    previous: previous ? guessHolder(source, previous, pods) : undefined,
    proof,
    successor: successor?.holder,
    leaderlessMs: successor && ledUntilMs !== undefined ? successor.atMs - ledUntilMs : undefined,
    wasLeaderless,
  };
}
