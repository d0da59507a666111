/** Reasons not to touch a lock, each with its evidence and the way forward. */

import type { Lock } from "../lock/lock.ts";
import { nameOf } from "../lock/object.ts";
import { formatSpan } from "../lock/time.ts";
import { timeoutFlag } from "./commands.ts";
import type { Journal } from "./journal/journal.ts";
import { describeSuspect, livePodOf, type Suspect } from "./journal/suspect.ts";
import { type Advice, type Finding, finding } from "./outcome.ts";
import type { View } from "./step.ts";

/** The command being run, with more flags. */
export type Again = (...flags: string[]) => string[];

/** A lock that no flag makes ours to write. */
export function offLimits(lock: Lock): Finding | undefined {
  const { format } = lock.parts[0];
  if (format.offLimits) return finding(`${nameOf(lock)} ${format.offLimits}`);
  const problem = lock.parts.map((part) => part.markerProblem).find(Boolean);
  if (problem) return finding(`${nameOf(lock)} may be fenced, and we cannot tell for whom: ${problem}`);
  return undefined;
}

function assumeAdvice(again: Again): Advice {
  return { purpose: "only if you are certain that it has stopped", command: again("--assume-stopped") };
}

/** A record that we cannot read may belong to an elector whose timings we know nothing of. */
export function unreadableRecord({ lock, rules }: Journal, again: Again): Finding | undefined {
  const why = lock.parts.map((part) => part.record.unreadable).find(Boolean);
  if (!why || rules.assumeStopped) return undefined;
  return finding(`we cannot tell who holds ${nameOf(lock)}: ${why}`, assumeAdvice(again));
}

/** Why no proof will come for the owner of a for-life lock, unless it is evicted or the user vouches for it. */
export function ownerMayRun(journal: Journal, suspect: Suspect, evict: boolean, view: View, again: Again) {
  const name = nameOf(journal.lock);
  if (suspect.proof) return undefined;
  if (!suspect.pod) {
    const message = `${name} has no owner, as after a restore, so we cannot tell whether its leader still runs`;
    return finding(message, assumeAdvice(again));
  }
  const history = journal.history(view.sight);
  const who = describeSuspect(suspect);
  if (!history(suspect.pod)) return finding(`we may not look up ${who}, the owner of ${name}`, assumeAdvice(again));

  const pod = livePodOf(suspect, history);
  if (!pod) return undefined;
  if (journal.holder(suspect, view.sight).nodeReady === false) {
    const message = `${who}, the owner of ${name}, may still run: its node ${pod.node} is not Ready`;
    return finding(message, assumeAdvice(again));
  }
  if (evict || (pod.terminating && journal.isFenced)) return undefined;
  const state = pod.terminating ? "is still terminating" : "is running";
  return finding(`${name} is not stuck: ${who} ${state}, and a for-life leader works until it ends`, {
    purpose: pod.terminating ? "to wait for its end and hand over" : "to evict it and hand over",
    command: again("--evict"),
  });
}

/** The time that silence would still take, if that is more than the run has left. */
export function silenceTooLongMs(journal: Journal, { nowMs, deadlineMs }: View): number | undefined {
  const atMs = journal.provedByMs(nowMs);
  return atMs !== undefined && atMs > deadlineMs ? atMs - nowMs : undefined;
}

export function noTimeForSilence(journal: Journal, neededMs: number, view: View, again: Again): Finding {
  const pending = journal.unproved(view.nowMs);
  const who = pending.map(describeSuspect).join(" and ");
  const message =
    `we cannot prove that ${who} stopped: ${nameOf(journal.lock)} must stay silent for another ` +
    `${formatSpan(neededMs)}, which is longer than --timeout`;
  const wait = { purpose: "to wait that long", command: again(...timeoutFlag(neededMs)) };
  return finding(message, wait, ...(pending.some(({ wrote }) => wrote) ? [] : [assumeAdvice(again)]));
}
