/** All the moves of one upgrade, in one direction. */

import { isExposed } from "../../lock/fence.ts";
import { holderOf, migrationMarker } from "../../lock/lock.ts";
import type { Journal } from "../journal/journal.ts";
import { done, type Planner, type Step, type View, type Wait, waitFor } from "../step.ts";
import { sealHolds } from "./guard.ts";
import { Handover } from "./handover.ts";
import type { LegOptions, Move } from "./move.ts";
import type { Stage, Turn } from "./turn.ts";

export type LegEnd =
  | "finished"
  /** No target found a successor, and each is as we opened it. */
  | "no-successor"
  /** Some did and some did not, so there is no one way back. */
  | "split"
  /** On the way back, the lock that we were leaving found a successor after all. */
  | "gave-way"
  | "upgrade-failed"
  | "replaced";

export class Leg implements Planner<LegEnd> {
  readonly handovers: Handover[];
  readonly options: LegOptions;
  /** Where each handover stood at the last step. */
  stages: Stage[] = [];
  /** The runs whose markers we found, and take over. Any other id is that of a later run, which takes over from us. */
  private readonly earlierIds: Set<string | undefined>;
  private hasJustRefreshed = false;

  constructor(moves: Move[], options: LegOptions, liveTargets: Set<Journal> = new Set()) {
    this.options = options;
    this.handovers = moves.map((move) => new Handover(move, options, liveTargets.has(move.target)));
    this.earlierIds = new Set(this.journals.flatMap(({ lock }) => lock.parts.map((part) => part.marker?.id)));
  }

  get moves(): Move[] {
    return this.handovers.map(({ move }) => move);
  }

  get journals(): Journal[] {
    return this.moves.flatMap(({ source, target }) => [source, target]);
  }

  next(view: View): Step<LegEnd> {
    if (this.journals.some((journal) => this.isReplaced(journal))) return done("replaced");
    if (this.options.givesWay && this.handovers.some(isLate)) return done("gave-way");

    const { state } = view.upgrade;
    const allReserved = this.stages.length > 0 && !this.stages.includes("reserve");
    const isUpgrading = state === "pending" || state === "running";
    const hasBegun = this.handovers.some((handover) => handover.opensTarget && handover.hasBegun);
    const mustStop = state === "failed" && !hasBegun;
    const held = !allReserved || state === "pending" || mustStop ? this.briefly(view) : undefined;

    const turns = this.handovers.map((handover) => handover.next(view, held));
    this.stages = turns.map(({ stage }) => stage);
    const writes = turns.flatMap((turn) => turn.writes);
    const evict = turns.find((turn) => turn.evict)?.evict;
    if (evict) return { kind: "evict", pod: evict };
    // On a slow server the next refresh is due as soon as the last has ended, and must not keep all else waiting.
    const onlyRefreshes = writes.length > 0 && writes.every(({ isRefresh }) => isRefresh);
    const canWait = onlyRefreshes && this.hasJustRefreshed;
    this.hasJustRefreshed = onlyRefreshes;
    if (writes.length > 0 && !canWait) return { kind: "write", writes };
    if (mustStop) return done("upgrade-failed");
    if (state === "pending") return { kind: "start-upgrade" };

    const probe = this.probe(view);
    if (probe) return probe;
    const end = this.end(isUpgrading);
    if (end) return done(end);
    return writes.length > 0 ? { kind: "write", writes } : soonest(turns);
  }

  /** Whether all that is left is to guard seals that hold by themselves. */
  needsNoGuard(view: View): boolean {
    const isSafe = (handover: Handover, index: number) =>
      this.stages[index] === "done" || (this.stages[index] === "guard" && sealHolds(handover.move, view));
    return !this.options.unseal && view.upgrade.state !== "running" && this.handovers.every(isSafe);
  }

  private briefly({ nowMs }: View): Wait {
    return { ...waitFor("the reservations"), untilMs: nowMs };
  }

  private isReplaced({ lock, rules, claimed }: Journal): boolean {
    if (lock.parts.some((part) => part.markerProblem)) return true;
    const id = migrationMarker(lock)?.id;
    if (id === undefined || id === rules.runId) return false;
    // The run that we took over from does not stop until it has seen our id, so its marker can be on the other half.
    return !this.earlierIds.has(id) || (claimed && lock.parts[0].marker?.id === id);
  }

  /** Never while nobody leads: there every request counts. */
  private probe({ policyInForce }: View): Step<LegEnd> | undefined {
    if (policyInForce !== undefined || this.stages.some((stage) => stage === "prove" || stage === "open"))
      return undefined;
    const exposed = this.journals.map(({ lock }) => lock.parts[0]).find(isExposed);
    return exposed && { kind: "probe", ref: exposed.ref };
  }

  private end(isUpgrading: boolean): LegEnd | undefined {
    const { stages } = this;
    if (!stages.includes("no-successor")) {
      return stages.every((stage) => stage === "done") && !isUpgrading ? "finished" : undefined;
    }
    const hasSuccessor = stages.some((stage) => stage === "guard" || stage === "done");
    const undecided: Stage[] = hasSuccessor ? ["rollout", "prove", "open", "confirm"] : ["prove", "open", "confirm"];
    if (stages.some((stage) => undecided.includes(stage))) return undefined;
    return hasSuccessor ? "split" : "no-successor";
  }
}

/** Someone has written the source since it was opened, and before we could close it again. */
function isLate({ hasBegun, opensTarget, move: { source } }: Handover): boolean {
  const isTaken = source.openedAtMs === undefined ? holderOf(source.lock) !== "" : !source.untouched;
  return opensTarget && !hasBegun && isTaken;
}

function soonest(turns: Turn[]): Wait {
  const waits = turns.flatMap(({ wait }) => wait ?? []);
  const untilMs = Math.min(...waits.map((wait) => wait.untilMs), ...turns.map(({ dueAtMs }) => dueAtMs));
  return { ...(waits[0] ?? waitFor("the upgrade command")), untilMs };
}
