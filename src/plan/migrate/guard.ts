/** A move once its target is open: keep the source sealed, confirm a successor, and see the old Pods off. */

import { type Holder, podOf } from "../../lock/holder.ts";
import { holderOf, type Part } from "../../lock/lock.ts";
import { nameOf } from "../../lock/object.ts";
import { type View, waitFor } from "../step.ts";
import { openWrite, type Upkeep } from "../writes.ts";
import { keepSource } from "./fences.ts";
import type { LegOptions, Move } from "./move.ts";
import { isProved, proving } from "./proving.ts";
import { podsOn, withSuccessorAsNew } from "./sides.ts";
import { type Turn, turn } from "./turn.ts";

/** Whether the seal keeps every elector out once we have gone. */
export function sealHolds({ source: { lock } }: Move, { policyInForce }: View): boolean {
  return !lock.timed || policyInForce === true || lock.parts.some(({ record }) => record.barred);
}

export class Guard {
  private readonly move: Move;
  private readonly options: LegOptions;
  private confirmingSinceMs: number | undefined;
  private sentUnseal = false;
  /** How many breaches the source had seen when it was sealed. */
  private earlierBreaches: number | undefined;

  constructor(move: Move, options: LegOptions) {
    this.move = move;
    this.options = options;
  }

  /** Those who broke the seal while the target was open. */
  get intruders(): string[] {
    return [...new Set(this.move.source.intruders.slice(this.earlierBreaches ?? Number.POSITIVE_INFINITY))];
  }

  get hasUnsealed(): boolean {
    return this.sentUnseal && this.move.source.openedAtMs !== undefined;
  }

  noteSealed(): void {
    this.earlierBreaches = this.move.source.intruders.length;
  }

  next(successor: Holder | undefined, view: View): Turn {
    const { move, options } = this;
    const { source, target } = move;
    move.rollout &&= withSuccessorAsNew(move.rollout, podOf(successor));
    const proved = isProved(source, view);
    const seal = keepSource(move, proved ? "sealed" : "fenced", view);
    // An earlier run's seal will do, so that running a finished migration again writes nothing.
    const isHalfLifted = (part: Part) => this.sentUnseal && source.ownWrites(part).opened;
    const isSealed = source.lock.parts.every(
      (part) => (part.fenced && part.marker?.role === "sealed") || isHalfLifted(part),
    );
    if (!proved || !isSealed) return { ...turn("prove", [seal]), ...proving(source, options, view) };
    if (this.earlierBreaches === undefined) this.noteSealed();
    if (options.successorWaitMs === 0 && !options.unseal) return turn("done");
    if (successor || !this.awaitsSuccessor()) return this.seeOff(seal, view);

    this.confirmingSinceMs ??= view.nowMs;
    const endsAtMs = this.confirmingSinceMs + options.successorWaitMs;
    if (view.nowMs >= endsAtMs) return turn("no-successor", [seal]);
    return { ...turn("confirm", [seal]), wait: waitFor(`a successor under ${nameOf(target.lock)}`, endsAtMs) };
  }

  /** Whether the target is still as this migration opened it, in this run or an earlier one. */
  private awaitsSuccessor(): boolean {
    const { target } = this.move;
    if (this.options.successorWaitMs === 0) return false;
    if (target.openedAtMs !== undefined) return target.untouched;
    return holderOf(target.lock) === "" && target.lock.parts[0].writtenByUs;
  }

  private seeOff(seal: Upkeep, view: View): Turn {
    const { source, rollout } = this.move;
    const { unseal, now, goesBack } = this.options;
    const isVouchedFor = unseal && source.rules.assumeStopped;
    const remaining = rollout && !isVouchedFor ? podsOn("old", rollout, view.sight) : [];
    const mayLeave = !unseal && (goesBack || ((now || !source.claimed) && sealHolds(this.move, view)));
    if (remaining.length > 0 && !mayLeave) {
      const names = remaining.slice(0, 3).map(({ name }) => name);
      return { ...turn("guard", [seal]), wait: waitFor(`the old Pods to go: ${names.join(", ")}`) };
    }
    const lift = unseal ? openWrite(source, view.serverNowMs) : undefined;
    if (!lift) return turn("done", source.claimed ? [seal] : []);
    this.sentUnseal = true;
    return { ...turn("guard"), writes: [{ ...lift, summary: `unsealed ${nameOf(lift.change.ref)}` }] };
  }
}
