/**
 * A migration: all the handovers of one upgrade, and the ways back. There is only one operation. Resuming is running
 * it again, and going back is running it with the locks swapped.
 */

import { isExposed } from "../../lock/fence.ts";
import { holderOf, migrationMarker } from "../../lock/lock.ts";
import { SECOND_MS } from "../../lock/time.ts";
import { type Effect, type Halt, isWrite, type Step, type Wait, waitFor } from "../effects.ts";
import { type Facts, locksOf } from "../facts.ts";
import { type LockHistory, silenceNeededMs } from "../history/history.ts";
import type { MigrateOptions } from "../options.ts";
import { hasOldPods, withStoredSides } from "../rollout/sides.ts";
import { advance, beginHandover, effectsOf, type Handover, type HandoverOptions, type Phase } from "./handover.ts";
import { isClosed, type Move, sealHolds, swapMove } from "./move.ts";

/** What a change of direction takes besides its waits. */
const TURN_MARGIN_MS = 15 * SECOND_MS;

/** One pass over every move, in one direction. */
export type Attempt =
  | "forward"
  | "abort"
  /** No successor came. */
  | "back"
  /** One came after all, before we had closed the target again. */
  | "late"
  /** Nobody took the source either, and no old Pod is left: only the new version can lead. */
  | "forward-again"
  /** Somebody took the source after all. */
  | "back-again";

export interface Migration {
  readonly attempt: Attempt;
  readonly asked: MigrateOptions;
  /** In the direction that the user named. */
  readonly moves: readonly Move[];
  readonly handovers: readonly Handover[];
  /** The runs whose markers we found, and take over. Any other id is that of a later run, which takes over from us. */
  readonly earlierIds: readonly (string | undefined)[];
  /** Going back stopped the upgrade command while it ran. */
  readonly stoppedUpgrade?: boolean;
}

/** `split`: some locks found a successor and some did not, so there is no one way back. */
export type MigrationEnd =
  | { how: "finished" | "went-back" | "nobody-competes" | "no-successor" | "split" | "upgrade-failed" | "replaced" }
  | { how: "halted"; halt: Halt };

type MigrationStep = Step<Migration, MigrationEnd>;

/** `liveTargets` are the moves whose target someone leads under already. */
export function beginMigration(moves: Move[], asked: MigrateOptions, liveTargets: Move[], facts: Facts): Migration {
  const isLive = (index: number) => liveTargets.includes(moves[index] as Move);
  return attempting(asked.abort ? "abort" : "forward", { asked, moves }, facts, isLive);
}

export function stepMigration(before: Migration, facts: Facts): MigrationStep {
  const options = optionsOf(before);
  if (historiesOf(before, facts).some((history) => isTakenOver(history, before))) return ended(before, "replaced");
  if (before.handovers.some((handover) => isTakenLate(handover, facts))) {
    if (before.attempt === "back") return turn("late", before, facts);
    if (before.attempt === "forward-again") return turn("back-again", before, facts);
  }

  const paths = before.handovers.map((handover) => advance(handover, options, facts));
  const state = { ...before, handovers: paths.map((path) => path.at(-1) ?? path[0]) };
  const reports = paths.flatMap(([, ...entered]) => entered.map(phaseReport));
  const next = decide(state, options, facts);
  return { ...next, effects: [...reports, ...next.effects] };
}

/** How a migration ends when its driver has stopped. Seals that hold by themselves need no guarding. */
export function halted(state: Migration, halt: Halt, facts: Facts): MigrationEnd {
  const isSafe = ({ phase, source }: Handover) =>
    isFinal(phase) || (phase.at === "guard" && sealHolds(facts.history(source), facts));
  const isAsGoodAsDone = !state.asked.unseal && facts.upgrade.state !== "running" && state.handovers.every(isSafe);
  return halt.cause === "timeout" && isAsGoodAsDone ? { how: "finished" } : { how: "halted", halt };
}

export function optionsOf({ attempt, asked }: Pick<Migration, "attempt" | "asked">): HandoverOptions {
  const { reserveOnly, now, evict, unseal, successorWaitMs } = asked;
  const forward = { reserveOnly, now, evict, unseal, successorWaitMs, goesBack: false };
  const back = { ...forward, now: true, evict: false, unseal: false, goesBack: true };
  const byAttempt: Record<Attempt, HandoverOptions> = {
    forward,
    abort: { ...forward, now: true, goesBack: true },
    back,
    late: { ...forward, now: true },
    "forward-again": { ...back, successorWaitMs: 0 },
    "back-again": back,
  };
  return byAttempt[attempt];
}

function decide(state: Migration, options: HandoverOptions, facts: Facts): MigrationStep {
  const { handovers } = state;
  const upgrade = facts.upgrade.state;
  const hasBegun = handovers.some(({ opensTarget, source }) => opensTarget && isClosed(facts.history(source)));
  const mustStop = upgrade === "failed" && !hasBegun;
  const isHeld = mustStop || upgrade === "pending" || isAnyAt(state, "reserve");
  const effects = handovers.flatMap((handover) => effectsOf(handover, options, facts, isHeld));

  const first = policyProbe(state, facts) ?? effects.find(({ kind }) => kind === "evict");
  if (first) return { state, effects: [first] };
  // On a slow server a refresh is always due, so those go along with whatever comes next.
  const writes = effects.filter(isWrite);
  const then = (step: MigrationStep) => ({ ...step, effects: [...writes, ...step.effects] });
  if (writes.some((write) => write.kind !== "fence" || write.why !== "refresh")) return { state, effects: writes };
  if (mustStop) return then(ended(state, "upgrade-failed"));
  if (upgrade === "pending") return then({ state, effects: [{ kind: "start-upgrade" }] });
  return then(conclude(state, facts) ?? { state, effects: writes.length > 0 ? [] : [soonest(effects)] });
}

/** Ends the attempt if every handover has come to rest. */
function conclude(state: Migration, facts: Facts): MigrationStep | undefined {
  const { attempt, handovers } = state;
  const isBack = attempt === "back" || attempt === "back-again";
  if (!isAnyAt(state, "no-successor")) {
    if (facts.upgrade.state === "running" || !handovers.every(({ phase }) => isFinal(phase))) return undefined;
    return ended(state, isBack ? "went-back" : attempt === "forward-again" ? "nobody-competes" : "finished");
  }
  if (isAnyAt(state, "prove", "open", "seal", "confirm")) return undefined;
  // Once one lock has a successor, none goes back by itself.
  if (isAnyAt(state, "guard", "done", "unsealed")) return isAnyAt(state, "rollout") ? undefined : ended(state, "split");
  if (attempt === "forward") return turn("back", state, facts);
  const isOldVersionThere = state.moves.some((move) =>
    hasOldPods(facts.history(move.source), move.rollout, facts.pods),
  );
  if (attempt === "back" && !isOldVersionThere) return turn("forward-again", state, facts);
  return ended(state, isBack ? "went-back" : "no-successor");
}

/** Stopping halfway would leave nobody leading, so a change of direction gets the time that it needs. */
function turn(to: Exclude<Attempt, "forward" | "abort">, before: Migration, facts: Facts): MigrationStep {
  const { asked } = before;
  const moves = before.attempt === "forward" ? before.handovers : before.moves;
  const stoppedUpgrade = before.stoppedUpgrade || facts.upgrade.state === "running";
  const state = { ...attempting(to, { asked, moves }, facts), stoppedUpgrade };
  const silences = historiesOf(state, facts).map((history) => silenceNeededMs(history));
  const proofMs = Math.max(0, ...silences.filter(Number.isFinite)) + asked.graceMs;
  const effects: Effect[] = [
    { kind: "report", notice: { kind: "turned", to } },
    { kind: "stop-upgrade" },
    { kind: "extend", untilMs: facts.nowMs + proofMs + asked.successorWaitMs + TURN_MARGIN_MS },
  ];
  return { state, effects };
}

function attempting(
  attempt: Attempt,
  base: Pick<Migration, "asked" | "moves">,
  facts: Facts,
  isLive = (_: number) => false,
): Migration {
  const isSwapped = attempt === "abort" || attempt === "back" || attempt === "back-again";
  const handovers = base.moves.map((named, index) => {
    const move = isSwapped ? swapMove(named) : named;
    const rollout = withStoredSides(move.rollout, locksOf(move, facts));
    return beginHandover({ ...move, rollout }, isLive(index), optionsOf({ ...base, attempt }), facts);
  });
  const earlierIds = historiesOf({ handovers }, facts).flatMap(({ lock }) => lock.parts.map((part) => part.marker?.id));
  return { ...base, attempt, handovers, earlierIds };
}

function isTakenOver({ lock, rules, fencedByUs }: LockHistory, { earlierIds }: Migration): boolean {
  if (lock.parts.some((part) => part.markerProblem)) return true;
  const id = migrationMarker(lock)?.id;
  if (id === undefined || id === rules.runId) return false;
  // The run that we took over from does not stop until it has seen our id, so its marker can be on the other half.
  return !earlierIds.includes(id) || (fencedByUs && lock.parts[0].marker?.id === id);
}

/** Someone has written the source since it was opened, and before we could close it again. */
function isTakenLate(handover: Handover, facts: Facts): boolean {
  const source = facts.history(handover.source);
  const isTaken = source.opening ? !source.opening.isUntouched : holderOf(source.lock) !== "";
  return handover.opensTarget && !isClosed(source) && isTaken;
}

/** Never while nobody leads: there every request counts. */
function policyProbe(state: Migration, facts: Facts): Effect | undefined {
  if (facts.policyInForce !== undefined || isAnyAt(state, "reserve", "prove", "open", "seal")) return undefined;
  const exposed = historiesOf(state, facts).find(({ lock }) => isExposed(lock.parts[0]));
  return exposed && { kind: "probe", ref: exposed.lock.parts[0].ref };
}

function soonest(effects: Effect[]): Wait {
  const waits = effects.filter((effect) => effect.kind === "wait");
  const shown = waits.find(({ reason }) => reason.for !== "upgrade") ?? waitFor({ for: "upgrade" });
  return { ...shown, untilMs: Math.min(...waits.map(({ untilMs }) => untilMs)) };
}

export function historiesOf({ handovers }: Pick<Migration, "handovers">, facts: Facts): LockHistory[] {
  return handovers.flatMap(({ source, target }) => [source, target].map(facts.history));
}

function isAnyAt({ handovers }: Migration, ...phases: Phase["at"][]): boolean {
  return handovers.some(({ phase }) => phases.includes(phase.at));
}

function isFinal({ at }: Phase): boolean {
  return at === "done" || at === "reserved" || at === "unsealed";
}

function phaseReport({ source, phase }: Handover): Effect {
  return { kind: "report", notice: { kind: "phase", lock: source, phase: phase.at } };
}

function ended(state: Migration, how: Exclude<MigrationEnd["how"], "halted">): MigrationStep {
  return { state, effects: [], end: { how } };
}
