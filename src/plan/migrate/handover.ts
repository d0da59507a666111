/**
 * One move, step by step: reserve the target, let the rollout run, fence the source, prove, seal, open.
 *
 * The target is opened in one place only, and there both locks carry this run's id. Whoever wants to open the
 * source must first fence the target, which changes its version and so defeats our conditional write.
 */

import { migrationMarker } from "../../lock/lock.ts";
import { nameOf, sameRef } from "../../lock/object.ts";
import { sideOf } from "../../lock/rollout.ts";
import { isWorthWatching } from "../journal/claims.ts";
import { type View, type Wait, waitFor } from "../step.ts";
import { Succeeding } from "../succession.ts";
import { openWrite, proofWait, type Upkeep } from "../writes.ts";
import { isGentle, keepReserved, keepSource } from "./fences.ts";
import { Guard } from "./guard.ts";
import { Idlers } from "./idlers.ts";
import type { LegOptions, Move } from "./move.ts";
import { evicting, isProved, proving } from "./proving.ts";
import { storedRollout, withLeaderAsOld } from "./sides.ts";
import { Trigger } from "./trigger.ts";
import { type Need, type Turn, turn } from "./turn.ts";

export class Handover {
  readonly move: Move;
  readonly succeeding: Succeeding;
  readonly guard: Guard;
  /** False when the target is open already. Then all that is left is to seal the source. */
  readonly opensTarget: boolean;
  private readonly options: LegOptions;
  private readonly trigger = new Trigger();
  private readonly idlers = new Idlers();
  private sentOpen = false;

  constructor(move: Move, options: LegOptions, targetIsLive: boolean) {
    this.move = move;
    this.options = options;
    this.succeeding = new Succeeding(move.source, move.target);
    this.guard = new Guard(move, options);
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

  /** `held` keeps a move that has not begun at its reservation. */
  next(view: View, held: Wait | undefined): Turn {
    const { move, options } = this;
    const { source, target } = move;
    if (!this.hasBegun) this.correctSides(view);
    if (this.isTargetOpen) return this.afterOpening(view, held);
    this.succeeding.notePrevious();

    const finishing = this.finishOpening(view);
    if (finishing) return finishing;
    const reservation = keepReserved(move, options, view);
    if (!reservation.standing) return turn("reserve", [reservation]);
    if (this.options.reserveOnly) return this.settleReservation(reservation, view);
    if (!this.hasBegun) {
      const before = this.beforeFencing(view, held);
      if (before) return { ...turn("rollout", [reservation]), ...before };
    }

    const areProved = isProved(source, view) && target.unproved(view.nowMs).length === 0;
    const fence = keepSource(move, areProved ? "sealed" : "fenced", view);
    const open = areProved && fence.standing ? openWrite(target, view.serverNowMs) : undefined;
    const awaited = source.unproved(view.nowMs).length > 0 ? source : target;
    if (!open) return { ...turn("prove", [reservation, fence]), ...proving(awaited, options, view) };
    this.sentOpen = true;
    this.guard.noteSealed();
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

  /** Between the two writes that open a pair, the open half is no breach. */
  private finishOpening(view: View): Turn | undefined {
    const { source, target } = this.move;
    const [annotated, half] = target.lock.parts;
    const isOurs = annotated.fenced && annotated.marker?.id === target.rules.runId;
    const isHalfOpen = this.sentOpen && half && target.ownWrites(half).opened && isOurs;
    const isSealed = isHalfOpen && isProved(source, view) && keepSource(this.move, "sealed", view).standing;
    const open = isSealed ? openWrite(target, view.serverNowMs) : undefined;
    return open && { ...turn("open"), writes: [open] };
  }

  /** An annotation holds unattended only when barred, and may be barred only once its last holder is proved stopped. */
  private settleReservation(reservation: Upkeep, view: View): Turn {
    const { target } = this.move;
    const [part] = target.lock.parts;
    const canBar = part.format.bar && (target.provedByMs(view.nowMs) ?? 0) < view.deadlineMs;
    if (!canBar || part.record.barred || isGentle(this.move, this.options, view)) return turn("done");
    return { ...turn("rollout", [reservation]), wait: proofWait(target, view) };
  }

  private beforeFencing(view: View, held: Wait | undefined): Need | undefined {
    const { source } = this.move;
    const wait = held ?? (this.opensTarget ? this.waitForRollout(view) : undefined);
    if (wait) return { wait };
    if (isWorthWatching(source, view.sight)) {
      return { wait: { ...waitFor(`a renewal of ${nameOf(source.lock)}, if one comes`), untilMs: view.nowMs + 250 } };
    }
    return evicting(source, this.options, view);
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

  private afterOpening(view: View, held: Wait | undefined): Turn {
    if (this.options.reserveOnly || this.guard.hasUnsealed) return turn("done");
    if (!this.hasBegun) {
      this.succeeding.notePrevious();
      const before = this.beforeFencing(view, held);
      if (before) return { ...turn("rollout"), ...before };
    }
    return this.guard.next(this.succeeding.noteSuccessor(view), view);
  }
}
