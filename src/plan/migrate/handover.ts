/**
 * One move, step by step: reserve the target, let the rollout run, fence the source, prove, seal, open, confirm.
 *
 * The target is opened in one place only, and there both locks carry this run's id. Whoever wants to open the
 * source must first fence the target, which changes its version and so defeats our conditional write.
 */

import { type Fence, isBarred, templateOf } from "../../lock/fence.ts";
import { podOf } from "../../lock/holder.ts";
import { holderOf, idOf, migrationMarker, type Part } from "../../lock/lock.ts";
import type { Role } from "../../lock/marker.ts";
import { nameOf, sameRef } from "../../lock/object.ts";
import type { Pod } from "../../lock/pod.ts";
import { sideOf } from "../../lock/rollout.ts";
import { SECOND_MS } from "../../lock/time.ts";
import type { Journal } from "../journal.ts";
import { type View, type Wait, type Write, waitFor } from "../step.ts";
import { Succeeding } from "../succession.ts";
import { asDisplaced, livePodOf } from "../suspect.ts";
import { markerFor, openWrite, proofWait, type Upkeep, upkeep } from "../writes.ts";
import { Idlers } from "./idlers.ts";
import type { LegOptions, Move } from "./move.ts";
import { podsOn, storedRollout, withLeaderAsOld } from "./sides.ts";
import { Trigger } from "./trigger.ts";

const EVICTION_RETRY_MS = 5 * SECOND_MS;

export type Stage = "reserve" | "rollout" | "prove" | "open" | "confirm" | "guard" | "done" | "no-successor";

/** Where a move stands, and what it needs. */
export interface Turn {
  stage: Stage;
  writes: Write[];
  /** When a fence next needs a refresh. */
  dueAtMs: number;
  evict?: Pod;
  wait?: Wait;
}

export class Handover {
  readonly move: Move;
  readonly succeeding: Succeeding;
  /** False when the target is open already. Then all that is left is to seal the source. */
  readonly opensTarget: boolean;
  private readonly options: LegOptions;
  private readonly trigger = new Trigger();
  private readonly idlers = new Idlers();
  private confirmingSinceMs: number | undefined;
  private sentOpen = false;
  private sentUnseal = false;
  /** How many breaches the source had seen when it was sealed. */
  private earlierBreaches: number | undefined;

  constructor(move: Move, options: LegOptions, targetIsLive: boolean) {
    this.move = move;
    this.options = options;
    this.succeeding = new Succeeding(move.source, move.target);
    this.opensTarget = !!migrationMarker(move.target.lock) || (!migrationMarker(move.source.lock) && !targetIsLive);
    // Another run may have noted the sides since we chose ours, and before the rollout replaced the Pods.
    const stored = storedRollout(move);
    if (move.rollout && stored?.wasThisWay && sameRef(stored.rollout.workload, move.rollout.workload)) {
      move.rollout = { ...stored.rollout, toWorkload: move.rollout.toWorkload };
    }
    // A StatefulSet gives a new Pod the name of the for-life owner, but that Pod wants the target.
    move.source.excludes = (pod) => !move.source.lock.timed && !!move.rollout && sideOf(pod, move.rollout) === "new";
    move.target.excludes = () => false;
  }

  /** The source is closed, so nobody leads until we finish. */
  get hasBegun(): boolean {
    return migrationMarker(this.move.source.lock) !== undefined || this.move.source.claimed;
  }

  get isTargetOpen(): boolean {
    const { target } = this.move;
    return !this.opensTarget || (this.sentOpen && target.openedAtMs !== undefined);
  }

  /** Those who broke the seal while the target was open. */
  get intruders(): string[] {
    return [...new Set(this.move.source.intruders.slice(this.earlierBreaches ?? Number.POSITIVE_INFINITY))];
  }

  /** Whether the seal keeps every elector out once we have gone. */
  sealHolds({ policyInForce }: View): boolean {
    const { parts, timed } = this.move.source.lock;
    return !timed || policyInForce === true || parts.some((part) => part.marker && isBarred(part, part.marker));
  }

  /** `held` keeps a move that has not begun at its reservation. */
  next(view: View, held: Wait | undefined): Turn {
    const { source, target } = this.move;
    if (!this.hasBegun) this.correctSides(view);
    if (this.isTargetOpen) return this.options.reserveOnly ? turn("done") : this.afterOpening(view, held);
    this.succeeding.notePrevious();

    const finishing = this.finishOpening(view);
    if (finishing) return finishing;
    const reservation = this.keep(target, "reserved", view);
    if (!reservation.standing) return turn("reserve", [reservation]);
    if (this.options.reserveOnly) return this.settleReservation(reservation, view);
    if (!this.hasBegun) {
      const before = this.beforeFencing(view, held);
      if (before) return { ...turn("rollout", [reservation]), ...before };
    }

    const isProved = this.isProved(view) && target.unproved(view.nowMs).length === 0;
    const fence = this.keep(source, isProved ? "sealed" : "fenced", view);
    const open = isProved && fence.standing ? openWrite(target, view.serverNowMs) : undefined;
    if (!open) return { ...turn("prove", [reservation, fence]), ...this.proving(view) };
    this.sentOpen = true;
    this.earlierBreaches = source.intruders.length;
    return { ...turn("open", [fence]), writes: [...fence.writes, open] };
  }

  /** What the Pods do with the source says more about their side than the revisions that we noted at the start. */
  private correctSides(view: View): void {
    const { source, rollout } = this.move;
    if (!rollout) return;
    const isLeaderKnown = !source.lock.timed || source.current?.renewsInPod;
    const withLeader = isLeaderKnown ? withLeaderAsOld(rollout, source, view.sight) : rollout;
    this.move.rollout = this.idlers.asNew(withLeader, source, view);
  }

  /** With the holder unidentified, every revision counted as old. One that leads under the target is not. */
  private countAsNew(successor: Pod | undefined): void {
    const { rollout } = this.move;
    if (!rollout || !successor || rollout.reversed || sideOf(successor, rollout) !== "old") return;
    const oldRevisions = rollout.oldRevisions.filter((revision) => revision !== successor.revision);
    if (oldRevisions.length > 0) this.move.rollout = { ...rollout, oldRevisions };
  }

  /** Between the two writes that open a pair, the open half is no breach. */
  private finishOpening(view: View): Turn | undefined {
    const { source, target } = this.move;
    const [annotated, half] = target.lock.parts;
    const isOurs = annotated.fenced && annotated.marker?.id === target.rules.runId;
    const isHalfOpen = this.sentOpen && half && target.ownWrites(half).opened && isOurs;
    const isSealed = isHalfOpen && this.isProved(view) && this.keep(source, "sealed", view).standing;
    const open = isSealed ? openWrite(target, view.serverNowMs) : undefined;
    return open && { ...turn("open"), writes: [open] };
  }

  /** An annotation holds unattended only when barred, and may be barred only once its last holder is proved stopped. */
  private settleReservation(reservation: Upkeep, view: View): Turn {
    const { target } = this.move;
    const [part] = target.lock.parts;
    const canBar = part.format.bar && (target.provedByMs(view.nowMs) ?? 0) < view.deadlineMs;
    if (!canBar || (part.marker && isBarred(part, part.marker))) return turn("done");
    return { ...turn("rollout", [reservation]), wait: proofWait(target, view) };
  }

  private beforeFencing(view: View, held: Wait | undefined): Pick<Turn, "wait" | "evict"> | undefined {
    const { source } = this.move;
    const wait = held ?? (this.opensTarget ? this.waitForRollout(view) : undefined);
    if (wait) return { wait };
    if (source.isWorthWatching(view.sight)) {
      return { wait: { ...waitFor(`a renewal of ${nameOf(source.lock)}, if one comes`), untilMs: view.nowMs + 250 } };
    }
    return this.evicting(source, view);
  }

  private waitForRollout(view: View): Wait | undefined {
    const { source, rollout } = this.move;
    const { now, evict } = this.options;
    const isUpgrading = view.upgrade.state === "running";
    // A command's success starts the handover only for want of anything better: it may come before any Pod does.
    if (!isUpgrading && (now || !rollout)) return undefined;
    return rollout
      ? this.trigger.wait(rollout, source, source.lock.timed || evict, view)
      : waitFor("the upgrade command");
  }

  private evicting(journal: Journal, view: View): Pick<Turn, "wait" | "evict"> | undefined {
    if (!this.options.evict) return undefined;
    for (const suspect of journal.suspects.filter(({ proof }) => !proof)) {
      const pod = livePodOf(suspect, journal.history(view.sight));
      const attempt = pod && view.evictions.get(pod.uid);
      if (!pod || pod.terminating || (attempt && !attempt.blocked)) continue;
      const retryAtMs = (attempt?.atMs ?? Number.NEGATIVE_INFINITY) + EVICTION_RETRY_MS;
      if (view.nowMs >= retryAtMs) return { evict: pod };
      return { wait: { ...waitFor(`leave to evict pod ${pod.name}: ${attempt?.blocked}`), untilMs: retryAtMs } };
    }
    return undefined;
  }

  private proving(view: View): Pick<Turn, "wait" | "evict"> {
    const { source, target } = this.move;
    const journal = this.isTargetOpen || source.unproved(view.nowMs).length > 0 ? source : target;
    return (journal.lock.timed ? undefined : this.evicting(journal, view)) ?? { wait: proofWait(journal, view) };
  }

  /** A for-life owner can lead again until the fence stands, so no proof from before that counts. */
  private isProved({ nowMs }: View): boolean {
    const { source } = this.move;
    return source.unproved(nowMs).length === 0 && (source.lock.timed || source.isFenced);
  }

  private afterOpening(view: View, held: Wait | undefined): Turn {
    const { source } = this.move;
    if (this.sentUnseal && source.openedAtMs !== undefined) return turn("done");
    if (!this.hasBegun) {
      this.succeeding.notePrevious();
      const before = this.beforeFencing(view, held);
      if (before) return { ...turn("rollout"), ...before };
    }
    const successor = this.succeeding.noteSuccessor(view);
    this.countAsNew(podOf(successor));
    const isProved = this.isProved(view);
    const seal = this.keep(source, isProved ? "sealed" : "fenced", view);
    // An earlier run's seal will do, so that running a finished migration again writes nothing.
    const isHalfLifted = (part: Part) => this.sentUnseal && source.ownWrites(part).opened;
    const isSealed = source.lock.parts.every(
      (part) => (part.fenced && part.marker?.role === "sealed") || isHalfLifted(part),
    );
    if (!isProved || !isSealed) return { ...turn("prove", [seal]), ...this.proving(view) };
    this.earlierBreaches ??= source.intruders.length;
    if (this.options.successorWaitMs === 0 && !this.options.unseal) return turn("done");

    if (!successor && this.awaitsSuccessor()) {
      this.confirmingSinceMs ??= view.nowMs;
      const endsAtMs = this.confirmingSinceMs + this.options.successorWaitMs;
      if (view.nowMs >= endsAtMs) return turn("no-successor", [seal]);
      return {
        ...turn("confirm", [seal]),
        wait: waitFor(`a successor under ${nameOf(this.move.target.lock)}`, endsAtMs),
      };
    }
    return this.guard(seal, view);
  }

  /** Whether the target is still as this migration opened it, in this run or an earlier one. */
  private awaitsSuccessor(): boolean {
    const { target } = this.move;
    if (this.options.successorWaitMs === 0) return false;
    if (target.openedAtMs !== undefined) return target.untouched;
    return holderOf(target.lock) === "" && target.lock.parts[0].writtenByUs;
  }

  private guard(seal: Upkeep, view: View): Turn {
    const { source, rollout } = this.move;
    const { unseal, now } = this.options;
    const isVouchedFor = unseal && source.rules.assumeStopped;
    const remaining = rollout && !isVouchedFor ? podsOn("old", rollout, view.sight) : [];
    const mayLeave = !unseal && (this.options.goesBack || ((now || !source.claimed) && this.sealHolds(view)));
    if (remaining.length > 0 && !mayLeave) {
      return {
        ...turn("guard", [seal]),
        wait: waitFor(
          `the old Pods to go: ${remaining
            .map(({ name }) => name)
            .slice(0, 3)
            .join(", ")}`,
        ),
      };
    }
    const lift = unseal ? openWrite(source, view.serverNowMs) : undefined;
    if (!lift) return turn("done", source.claimed ? [seal] : []);
    this.sentUnseal = true;
    return { ...turn("guard"), writes: [{ ...lift, summary: `unsealed ${nameOf(lift.change.ref)}` }] };
  }

  private keep(journal: Journal, role: Role, view: View): Upkeep {
    const { source, target, rollout, whenCreated } = this.move;
    const other = journal === source ? target : source;
    const lastHolder = other.current ?? other.suspects.findLast(({ identity }) => identity);
    const partner = {
      ...idOf(other.lock),
      durationSeconds: other.durationS,
      holder: lastHolder && asDisplaced(lastHolder),
    };
    // A new annotation is written in the dialect of the old one.
    const marker = {
      ...markerFor(journal, role, view.nowMs),
      partner,
      rollout,
      record: templateOf(other.lock.parts[0]),
    };
    const fence: Fence = {
      marker,
      serverNowMs: view.serverNowMs,
      whenCreated: journal === target ? whenCreated : undefined,
    };
    return upkeep(journal, fence, view.nowMs);
  }
}

function turn(stage: Stage, upkeeps: Upkeep[] = []): Turn {
  return {
    stage,
    writes: upkeeps.flatMap(({ writes }) => writes),
    dueAtMs: Math.min(...upkeeps.map(({ dueAtMs }) => dueAtMs)),
  };
}
