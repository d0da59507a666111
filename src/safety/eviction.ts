/** Which Pod `--evict` may evict. An eviction takes an `EvictablePod`, and only this file can make one. */

import { hasFinalPhase, type Pod } from "../lock/pod.ts";
import type { Candidate } from "./certainty.ts";
import type { PodLookup } from "./evidence.ts";
import { guessHolder, livePodOf } from "./leader.ts";
import type { LockHistory, PossibleLeader } from "./ledger.ts";

declare const EVICTABLE: unique symbol;
export type EvictablePod = Pod & { readonly [EVICTABLE]: true };

export type EvictionChoice =
  /** Unless it is certain, its end proves nothing: the lock needs a fence and silence as well. */
  | { kind: "pod"; pod: EvictablePod; isCertain: boolean }
  | { kind: "ambiguous"; candidates: Candidate[] }
  | { kind: "none" };

export function podToEvict(history: LockHistory, leader: PossibleLeader, lookup: PodLookup): EvictionChoice {
  if (leader.proof) return { kind: "none" };
  const certain = livePodOf(leader, lookup);
  if (certain) return evictable(certain, true);

  const trace = lookup.trace(history.lock, leader.identity);
  if (trace.kind !== "probable") return { kind: "none" };
  const [only, ...others] = trace.candidates;
  // Stryker disable next-line OptionalChaining: a probable trace has at least one candidate.
  if (others.length > 0 || only?.namespace !== history.lock.namespace) return { ...trace, kind: "ambiguous" };
  const pod = lookup.history(only)?.current;
  const isLaterNamesake = guessHolder(history, leader.identity, lookup).pod.kind === "absent";
  return pod && !hasFinalPhase(pod) && !isLaterNamesake ? evictable(pod, false) : { kind: "none" };
}

/** Evicting a static Pod would delete only its copy in the API server, and leave it running. */
function evictable(pod: Pod, isCertain: boolean): EvictionChoice {
  return pod.isStatic ? { kind: "none" } : { kind: "pod", pod: pod as EvictablePod, isCertain };
}
