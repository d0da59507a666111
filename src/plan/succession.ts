import { describeHolder, type Holder, placeOf } from "../lock/holder.ts";
import { holderOf, idOf } from "../lock/lock.ts";
import { sameName } from "../lock/object.ts";
import type { Journal } from "./journal/journal.ts";
import type { Suspect } from "./journal/suspect.ts";
import type { Succession } from "./outcome.ts";
import type { View } from "./step.ts";

/** Keeps track, through one handover, of who led and who leads. */
export class Succeeding {
  private previous: Suspect | undefined;
  private ledUntilMs: number | undefined;
  private seen: { successor: Holder; atMs: number } | undefined;
  private readonly source: Journal;
  private readonly target: Journal;

  constructor(source: Journal, target: Journal) {
    this.source = source;
    this.target = target;
  }

  /** Call for as long as the source's holder is the old leader. */
  notePrevious(): void {
    const { current, suspects, claimed, ledUntilMs } = this.source;
    const named = suspects.find(({ identity }) => identity);
    this.previous = (claimed ? undefined : current) ?? this.previous ?? named;
    // On the way back from a lock that nobody took, the last leader was under the other one.
    this.ledUntilMs = this.previous ? ledUntilMs : Math.max(ledUntilMs, this.target.ledUntilMs);
  }

  /** Call once the target's holder is the new leader. */
  noteSuccessor({ sight, nowMs }: View): Holder | undefined {
    const identity = holderOf(this.target.lock);
    if (identity) this.seen ??= { successor: sight.holder(this.target.lock, identity), atMs: nowMs };
    return this.seen?.successor;
  }

  report({ sight }: View): Succession {
    const { previous, seen, ledUntilMs } = this;
    return {
      source: idOf(this.source.lock),
      target: idOf(this.target.lock),
      previous: previous && this.source.holder(previous, sight),
      proof: (previous ?? this.source.deposed[0] ?? this.source.suspects[0])?.proof?.kind,
      successor: seen?.successor,
      leaderlessMs: seen && ledUntilMs !== undefined ? seen.atMs - ledUntilMs : undefined,
    };
  }
}

/** Who leads now, and how that came about, as a clause. */
export function tellSuccession({ previous, proof, successor, leaderlessMs }: Succession): string {
  if (!successor) return "nobody has taken it";
  const [before, after] = [previous && placeOf(previous), placeOf(successor)];
  const isSame = previous?.identity === successor.identity || (before && after && sameName(before, after));
  const who = isSame
    ? `the same ${after ? "" : "holder "}${describeHolder(successor)} leads again`
    : `${describeHolder(successor)} leads${previous ? ` in place of ${describeHolder(previous)}` : ""}`;
  // Without seeing the old leader end, we cannot tell for how much of the silence it worked on.
  const roughly = proof === "termination" ? "about" : "up to";
  return leaderlessMs === undefined ? who : `${who} (no leader for ${roughly} ${(leaderlessMs / 1000).toFixed(1)}s)`;
}
