/** Which proofs a journal supports. The driver accepts each, after one more look at the Pod that it rests on. */

import { placeOf } from "../../lock/holder.ts";
import type { Named } from "../../lock/object.ts";
import { FIT_SILENCE_MS, type Proof, proveStopped } from "../../lock/proof.ts";
import { SECOND_MS } from "../../lock/time.ts";
import type { Sight } from "../step.ts";
import type { Journal } from "./journal.ts";
import { livePodOf, mayBeBackUnseen, type Suspect } from "./suspect.ts";

/** A Pod that we first see stopped may not be the holder. A live holder renews within this, at the usual 2 s. */
const SETTLE_MS = 2.5 * SECOND_MS;

export interface Claim {
  suspect: Suspect;
  kind: Proof | "assumed";
  /** The Pod name that the claim rests on. */
  place?: Named;
}

export function claimsOf(journal: Journal, sight: Sight): Claim[] {
  const { lock } = journal;
  const history = journal.history(sight);
  const silence = { observedMs: journal.silentMs, neededMs: journal.silenceNeededMs };
  return journal.suspects.flatMap((suspect): Claim[] => {
    if (suspect.proof) return [];
    const isInDoubt = isSettling(journal, suspect) || mayBeBackUnseen(suspect, lock, history);
    const pod = isInDoubt ? undefined : (suspect.pod ?? fittingPlace(journal, suspect, sight));
    const kind = proveStopped({ ...suspect, pod }, { timed: lock.timed, silence, pods: pod && history(pod) });
    if (kind) return [{ suspect, kind, place: kind === "silence" ? undefined : pod }];
    return takesUsersWord(journal, suspect, sight) ? [{ suspect, kind: "assumed" }] : [];
  });
}

/** Whether to look for a renewal for a little longer. Under a fence we could no longer see one. */
export function isWorthWatching(journal: Journal, sight: Sight): boolean {
  const { current, lock, rules } = journal;
  if (!lock.timed || !current || current.wrote || current.proof) return false;
  const looksStopped = current.pod !== undefined && !livePodOf(current, journal.history(sight));
  return rules.assumeStopped || (looksStopped && isSettling(journal, current));
}

function isSettling({ lock, current, silentMs, storedAgeMs }: Journal, suspect: Suspect): boolean {
  const couldRenew = lock.timed && suspect === current && !suspect.seenRunning;
  return couldRenew && silentMs < SETTLE_MS && storedAgeMs < SETTLE_MS + SECOND_MS;
}

function fittingPlace({ lock, rules, current, silentMs }: Journal, suspect: Suspect, sight: Sight): Named | undefined {
  if (!rules.acceptsFit || suspect !== current || suspect.wrote) return undefined;
  return silentMs >= FIT_SILENCE_MS ? placeOf(sight.holder(lock, suspect.identity)) : undefined;
}

function takesUsersWord(journal: Journal, suspect: Suspect, sight: Sight): boolean {
  const { lock, rules } = journal;
  if (!rules.assumeStopped) return false;
  if (lock.timed) return !suspect.wrote && (journal.isFenced || journal.silentMs >= rules.shortWatchMs);
  // A for-life owner has no renewal to show. A Ready node that reports it running stands in for one.
  const pod = livePodOf(suspect, journal.history(sight));
  return !pod || pod.terminating || journal.holder(suspect, sight).nodeReady !== true;
}
