/** Frees one lock: fence it if its holder may be alive, prove that holder stopped, open it. */

import { exists, holderOf, type Lock, migrationMarker } from "../../lock/lock.ts";
import { nameOf } from "../../lock/object.ts";
import type { Pod } from "../../lock/pod.ts";
import { formatSpan, SECOND_MS } from "../../lock/time.ts";
import { migrationAdvice, releaseCommand } from "../commands.ts";
import { isWorthWatching } from "../journal/claims.ts";
import type { Journal } from "../journal/journal.ts";
import { describeSuspect, livePodOf, type Suspect } from "../journal/suspect.ts";
import { type Ending, ending, type Finding, finding, type Succession } from "../outcome.ts";
import { noTimeForSilence, offLimits, ownerMayRun, silenceTooLongMs, unreadableRecord } from "../refusals.ts";
import { done, type Planner, type Step, type View, waitFor } from "../step.ts";
import { Succeeding, tellSuccession } from "../succession.ts";
import { present } from "../words.ts";
import { markerFor, openWrite, proofWait, unmarkWrite, upkeep } from "../writes.ts";

export interface ReleaseOptions {
  force: boolean;
  evict: boolean;
  /** How long to wait for a successor; 0 for not at all. */
  successorWaitMs: number;
}

export class Release implements Planner {
  private readonly journal: Journal;
  private readonly options: ReleaseOptions;
  private readonly succeeding: Succeeding;
  /** The lock as the user saw it. We never depose a holder that came after. */
  private readonly first: Lock;
  private evicted: Pod | undefined;
  private freeSinceMs: number | undefined;
  /** Our fence was placed, and ran out while we were cut off. */
  private hasLapsed = false;

  constructor(journal: Journal, options: ReleaseOptions) {
    this.journal = journal;
    this.options = options;
    this.succeeding = new Succeeding(journal, journal);
    this.first = journal.lock;
  }

  next(view: View): Step {
    const { journal } = this;
    if (journal.openedAtMs !== undefined || this.freeSinceMs !== undefined) return this.confirm(view);
    const stop = this.reasonToStop();
    if (stop) return done(stop);

    if (!journal.claimed && (isFree(journal.lock) || this.changedHands())) {
      if (isFree(this.first)) return done(ending("unchanged", `${this.name} is free already`));
      return this.confirm(view);
    }
    this.succeeding.notePrevious();

    const isProved = journal.unproved(view.nowMs).length === 0;
    const open =
      isProved && (journal.lock.timed || journal.isFenced) ? openWrite(journal, view.serverNowMs) : undefined;
    if (open) return { kind: "write", writes: [open] };
    if (!journal.lock.timed) return this.releaseForLife(view);
    return journal.claimed || journal.lock.parts.some((part) => part.fenced) ? this.resume(view) : this.watch(view);
  }

  succession(view: View): Succession {
    return this.succeeding.report(view);
  }

  private get name(): string {
    return nameOf(this.journal.lock);
  }

  readonly again = (...flags: string[]): string[] => {
    const { force, evict } = this.options;
    const given = present([
      force && "--force",
      evict && "--evict",
      this.journal.rules.assumeStopped && "--assume-stopped",
    ]);
    return releaseCommand(this.journal.lock, ...new Set([...given, ...flags]));
  };

  private reasonToStop(): Ending | undefined {
    const { lock, rules, claimed } = this.journal;
    const marker = migrationMarker(lock);
    const refusal = marker
      ? finding(
          `${this.name} is ${marker.role} by a migration; a release could give two leaders`,
          ...migrationAdvice(lock, marker),
        )
      : (offLimits(lock) ?? (claimed ? undefined : unreadableRecord(this.journal, this.again)));
    if (refusal) return { status: "refused", findings: [refusal] };

    const known = [rules.runId, ...this.first.parts.map((part) => part.marker?.id)];
    const isReplaced = lock.parts.some((part) => part.marker && !known.includes(part.marker.id));
    return isReplaced ? ending("failed", `another run has taken over the release of ${this.name}`) : undefined;
  }

  private changedHands(): boolean {
    const { lock, current } = this.journal;
    if (!current) return false;
    if (!lock.timed) return lock.parts[0].record.fingerprint !== this.first.parts[0].record.fingerprint;
    // An evicted StatefulSet Pod comes back under the same name, and perhaps the same identity.
    const cameBack = this.evicted !== undefined && current.pod !== undefined && current.pod.uid !== this.evicted.uid;
    return cameBack || !this.first.parts.some((part) => part.holder === current.identity);
  }

  /** A timed lock with no fence on it. */
  private watch(view: View): Step {
    const { journal, options } = this;
    const holder = journal.current;
    const eviction = holder && !holder.proof && this.evictionStep(holder, view);
    if (eviction) return eviction;
    // An evicted leader steps down by itself. A fence would only make the time without a leader longer.
    if (this.evicted) return options.force ? this.fence(view) : proofWait(journal, view);

    const tooLongMs = silenceTooLongMs(journal, view);
    if (holder?.wrote && !holder.proof) {
      if (!options.force) return refuse(this.isRenewing(holder));
      return tooLongMs && !holder.pod
        ? refuse(noTimeForSilence(journal, tooLongMs, view, this.again))
        : this.fence(view);
    }
    const hasWatched = journal.silentMs >= journal.rules.shortWatchMs;
    if (tooLongMs && hasWatched) return refuse(noTimeForSilence(journal, tooLongMs, view, this.again));
    const wait = proofWait(journal, view);
    const isBrief = tooLongMs !== undefined || isWorthWatching(journal, view.sight);
    if (isBrief) return { ...waitFor(`a renewal of ${this.name}, if one comes`), untilMs: view.nowMs + 250 };
    return holder?.proof ? wait : { ...wait, reason: `a renewal of ${this.name}, or ${wait.reason}` };
  }

  /** A timed lock under our own fence, or one that an earlier release left. */
  private resume(view: View): Step {
    const { journal } = this;
    const tooLongMs = silenceTooLongMs(journal, view);
    if (tooLongMs && !journal.claimed && !journal.unproved(view.nowMs).every(({ pod }) => pod)) {
      return refuse(noTimeForSilence(journal, tooLongMs, view, this.again));
    }
    const [deposed] = journal.unproved(view.nowMs);
    return (deposed && !deposed.proof && this.evictionStep(deposed, view)) || this.fence(view);
  }

  private releaseForLife(view: View): Step {
    const { journal } = this;
    for (const owner of journal.unproved(view.nowMs)) {
      const refusal = ownerMayRun(journal, owner, this.options.evict, view, this.again);
      if (refusal && !journal.claimed) return refuse(refusal);
      const eviction = !owner.proof && this.evictionStep(owner, view);
      if (eviction) return eviction;
    }
    return this.fence(view);
  }

  /** The eviction comes before any fence, so that one which a disruption budget refuses leaves nothing behind. */
  private evictionStep(suspect: Suspect, view: View): Step | undefined {
    const { journal } = this;
    const pod = this.options.evict ? livePodOf(suspect, journal.history(view.sight)) : undefined;
    if (!pod || (journal.lock.timed && this.evicted)) return undefined;
    const attempt = view.evictions.get(pod.uid);
    if (!attempt && !pod.terminating) return { kind: "evict", pod };
    if (attempt?.blocked)
      return refuse(finding(`pod ${pod.name} was not evicted: ${attempt.blocked}`, ...this.forceAdvice()));
    this.evicted = pod;
    return undefined;
  }

  private fence(view: View): Step {
    const { journal } = this;
    const fence = { marker: markerFor(journal, "releasing", view.nowMs), serverNowMs: view.serverNowMs };
    const { writes, dueAtMs } = upkeep(journal, fence, view.nowMs);
    if (writes.length > 0) return { kind: "write", writes };
    const wait = proofWait(journal, view);
    return { ...wait, untilMs: Math.min(wait.untilMs, dueAtMs) };
  }

  private isRenewing(holder: Suspect): Finding {
    const evidence = `${this.name} is not stuck: ${describeSuspect(holder)} renewed it just now`;
    if (this.options.evict)
      return finding(`${evidence}, and we found no Pod of that holder to evict`, ...this.forceAdvice());
    const stepDown = { purpose: "to make its Pod step down", command: releaseCommand(this.journal.lock, "--evict") };
    return finding(evidence, ...this.forceAdvice(), ...(holder.pod ? [stepDown] : []));
  }

  private forceAdvice() {
    const { lock, silenceNeededMs } = this.journal;
    const purpose = `to depose it safely (about ${formatSpan(silenceNeededMs + SECOND_MS)})`;
    return lock.timed ? [{ purpose, command: releaseCommand(lock, "--force") }] : [];
  }

  private confirm(view: View): Step {
    const { journal, name, options } = this;
    this.freeSinceMs ??= view.nowMs;
    const unmark = unmarkWrite(journal);
    this.hasLapsed ||= unmark !== undefined;
    if (unmark) return { kind: "write", writes: [unmark] };
    const byItself = journal.openedAtMs === undefined && view.evictions.size === 0 && !this.hasLapsed;
    const [status, what] = byItself
      ? (["unchanged", "needed no release"] as const)
      : (["released", "released"] as const);
    if (this.succeeding.noteSuccessor(view)) {
      return done(ending(status, `${name} ${what}: ${tellSuccession(this.succession(view))}`));
    }
    if (options.successorWaitMs === 0) return done(ending(status, `${name} ${what}`));
    const endsAtMs = Math.min(this.freeSinceMs + options.successorWaitMs, view.deadlineMs);
    if (view.nowMs < endsAtMs) return waitFor("a successor", endsAtMs);
    const waited = formatSpan(view.nowMs - this.freeSinceMs);
    return done(ending(status, `${name} ${what}, but nobody is competing for it: no successor in ${waited}`));
  }
}

function isFree(lock: Lock): boolean {
  if (!lock.timed) return !exists(lock);
  return holderOf(lock) === "" && lock.parts.every((part) => !part.fenced && !part.record.unreadable);
}

function refuse(refusal: Finding): Step {
  return done({ status: "refused", findings: [refusal] });
}
