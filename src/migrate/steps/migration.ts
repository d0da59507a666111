/**
 * A migration: all the handovers of one upgrade, and the ways back. There is only one operation. Resuming is running
 * it again, and going back is running it with the locks swapped.
 */

import { holderOf, migrationMarker } from "../../lock/lock.ts";
import { isMeantToRun } from "../../lock/pod.ts";
import { SECOND_MS } from "../../lock/time.ts";
import { type Effect, isWrite, type Step, UPGRADE_WAIT, type Wait, waitFor } from "../../runtime/steps/effects.ts";
import type { Halt, Halted } from "../../runtime/steps/ends.ts";
import { changedBy, locksOf } from "../../runtime/steps/facts.ts";
import { type LockHistory, silenceNeededMs } from "../../safety/ledger.ts";
import { type Attempt, finalEnd, isSwapped, optionsOf, TURNS } from "./attempt.ts";
import { advance, beginHandover, effectsOf, type Handover, type HandoverOptions, type Phase } from "./handover.ts";
import { isClosed, type MigrationFacts, type Move, sealHolds, swapMove } from "./move.ts";
import type { MigrateOptions } from "./options.ts";
import { CONTROLLER_MS, hasReturned } from "./rollout-returns.ts";
import { hasOldPods, mayWantSource, podsOn, withStoredSides } from "./rollout-sides.ts";
import { listingWait } from "./rollout-trigger.ts";

/** What a change of direction takes besides its waits. */
const TURN_MARGIN_MS = 15 * SECOND_MS;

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
  readonly hasTurned?: boolean;
}

/** `split`: some locks found a successor and some did not, so there is no one way back. */
export type MigrationEnd =
  | { how: "finished" | "went-back" | "nobody-competes" | "no-successor" | "split" | "upgrade-failed" | "replaced" }
  | Halted;

type MigrationStep = Step<Migration, MigrationEnd>;

/** `liveTargets` are the moves whose target someone leads under already. */
export function beginMigration(
  moves: Move[],
  asked: MigrateOptions,
  liveTargets: Move[],
  facts: MigrationFacts,
): Migration {
  const isLive = (index: number) => liveTargets.includes(moves[index] as Move);
  return attempting(asked.abort ? "abort" : "forward", { asked, moves }, facts, isLive);
}

export function stepMigration(before: Migration, facts: MigrationFacts): MigrationStep {
  const options = optionsOf(before);
  if (historiesOf(before, facts).some((history) => isTakenOver(history, before))) return ended(before, "replaced");
  if (before.handovers.some((handover) => isTakenLate(handover, facts))) {
    if (before.attempt === "back") return turn("late", before, facts);
    if (before.attempt === "forward-again") return turn("back-again", before, facts);
  }
  if (before.attempt === "forward" && before.handovers.some(({ target }) => facts.history(target).hasNoNamespace)) {
    return turn("target-gone", before, facts);
  }

  const paths = before.handovers.map((handover) => advance(handover, options, facts));
  const state = { ...before, handovers: paths.map((path) => path.at(-1) ?? path[0]) };
  const reports = paths.flatMap(([, ...entered]) => entered.map(phaseReport));
  const next = followPods(state, facts) ?? decide(state, options, facts);
  return { ...next, effects: [...reports, ...next.effects] };
}

/** How a migration ends when its driver has stopped. Seals that hold by themselves need no guarding. */
export function halted(state: Migration, halt: Halt, facts: MigrationFacts): MigrationEnd {
  if (halt.cause === "timeout" && hasFailedEarly(state, facts)) return { how: "upgrade-failed" };
  const isSafe = ({ phase, source }: Handover) =>
    isFinal(phase) || (phase.at === "guard" && sealHolds(facts.history(source), facts));
  const isAsGoodAsDone = !state.asked.unseal && facts.upgrade.state !== "running" && state.handovers.every(isSafe);
  if (halt.cause !== "timeout" || !isAsGoodAsDone) return { how: "halted", halt };
  return { how: finalEnd(state.attempt) };
}

/** Leadership follows the Pods, in either direction, once we have closed a lock that they are going back to. */
function followPods(state: Migration, facts: MigrationFacts): MigrationStep | undefined {
  const to = turnAfterReturn(state, facts);
  const isDue = state.handovers.some(
    (it) => isClosed(facts.history(it.source)) && hasReturned(it.returning, facts.nowMs),
  );
  return to && isDue ? turn(to, state, facts) : undefined;
}

/** Each turn gets more time, so none begins after the timeout. */
function turnAfterReturn(
  { attempt, asked, moves }: Migration,
  facts: MigrationFacts,
): "returned" | "forward" | undefined {
  if (asked.reserveOnly || facts.nowMs >= facts.latestDeadlineMs || !canGoBack(moves, facts)) return undefined;
  return attempt === "forward" ? "returned" : attempt === "returned" ? "forward" : undefined;
}

function canGoBack(moves: readonly Move[], facts: MigrationFacts): boolean {
  return moves.every(({ source }) => !facts.history(source).hasNoNamespace);
}

/** The command still runs, or it has only just failed, or the Pods have begun to go back. */
function mayYetReturn(state: Migration, facts: MigrationFacts): boolean {
  const { upgrade, nowMs } = facts;
  if (upgrade.state === "running") return true;
  const hasJustFailed = upgrade.state === "failed" && nowMs < upgrade.atMs + CONTROLLER_MS;
  const isTurning = ({ source, rollout, returning }: Handover) =>
    rollout && isClosed(facts.history(source)) && (hasJustFailed || returning.sinceMs !== undefined);
  return turnAfterReturn(state, facts) !== undefined && state.handovers.some(isTurning);
}

function decide(state: Migration, options: HandoverOptions, facts: MigrationFacts): MigrationStep {
  const { handovers } = state;
  const upgrade = facts.upgrade.state;
  const mustStop = hasFailedEarly(state, facts) && !isRollingOut(state, facts);
  const isHeld = mustStop || upgrade === "pending" || isAnyAt(state, "reserve");
  const effects = handovers.flatMap((handover) => effectsOf(handover, options, facts, isHeld));

  const first = effects.find(({ kind }) => kind === "evict");
  if (first) return { state, effects: [first] };
  // On a slow server a refresh is always due, so those go along with whatever comes next.
  const writes = effects.filter(isWrite);
  const then = (step: MigrationStep) => ({ ...step, effects: [...writes, ...step.effects] });
  if (writes.some((write) => write.kind !== "fence" || write.why !== "refresh")) return { state, effects: writes };
  if (mustStop) return then(afterFailure(state, effects, facts));
  if (upgrade === "pending") {
    const wait = handovers.map(({ source }) => listingWait(facts.history(source), facts.nowMs)).find(Boolean);
    return then({ state, effects: [wait ? soonest([wait, ...effects], wait) : { kind: "start-upgrade" }] });
  }
  const idle = upgrade === "running" ? UPGRADE_WAIT : waitFor("rollback", "a rollback of the workload, if one comes");
  return then(conclude(state, facts) ?? { state, effects: writes.length > 0 ? [] : [soonest(effects, idle)] });
}

/** The command has failed, and no leader has been deposed for it. */
function hasFailedEarly({ handovers, hasTurned }: Migration, facts: MigrationFacts): boolean {
  const hasBegun = handovers.some(({ opensTarget, source }) => opensTarget && isClosed(facts.history(source)));
  return facts.upgrade.state === "failed" && !hasBegun && !hasTurned;
}

/** A command can fail after it has changed the workload. Left alone, its new Pods would wait on the target, or break in. */
function isRollingOut({ handovers, asked }: Migration, { upgrade, pods }: MigrationFacts): boolean {
  const rollouts = [...handovers.flatMap(({ rollout }) => rollout ?? []), ...changedBy(upgrade)];
  const hasNewPods = rollouts.some((rollout) => podsOn("new", rollout, pods).some(isMeantToRun));
  return hasNewPods && !asked.reserveOnly && !asked.abort;
}

/** Its controller gets a moment to make a new Pod. */
function afterFailure(state: Migration, effects: Effect[], { upgrade, nowMs }: MigrationFacts): MigrationStep {
  const untilMs = (upgrade.state === "failed" ? upgrade.atMs : 0) + CONTROLLER_MS;
  const wait = waitFor("changes", "any Pod that the failed command has started", untilMs);
  return nowMs < untilMs ? { state, effects: [soonest([wait, ...effects], wait)] } : ended(state, "upgrade-failed");
}

/** Ends the attempt if every handover has come to rest. */
function conclude(state: Migration, facts: MigrationFacts): MigrationStep | undefined {
  const { attempt, handovers } = state;
  if (!isAnyAt(state, "no-successor")) {
    if (mayYetReturn(state, facts) || !handovers.every(({ phase }) => isFinal(phase))) return undefined;
    return ended(state, finalEnd(attempt));
  }
  if (isAnyAt(state, "prove", "open", "seal", "confirm")) return undefined;
  // Once one lock has a successor, none goes back by itself.
  if (isAnyAt(state, "guard", "done", "unsealed")) return isAnyAt(state, "rollout") ? undefined : ended(state, "split");
  const isOldVersionThere = ({ source, rollout }: Move) => hasOldPods(facts.history(source), rollout, facts.pods);
  if (attempt === "forward") {
    // If the new version leads under a third lock, going back would add a second leader.
    const isWorthTrying =
      !facts.thirdLock &&
      canGoBack(handovers, facts) &&
      handovers.some(({ rollout }) => mayWantSource(rollout, facts.pods));
    const isReturning =
      handovers.some(({ returning }) => returning.sinceMs !== undefined) && mayYetReturn(state, facts);
    if (isWorthTrying && !isReturning) return turn("back", state, facts);
    return mayYetReturn(state, facts) ? undefined : ended(state, "nobody-competes");
  }
  if (attempt === "back" && !state.moves.some(isOldVersionThere)) return turn("forward-again", state, facts);
  if (attempt === "returned" && mayYetReturn(state, facts)) return undefined;
  return ended(state, finalEnd(attempt) === "went-back" ? "went-back" : "no-successor");
}

/** Stopping halfway would leave nobody leading, so a change of direction gets the time that it needs. */
function turn(to: Exclude<Attempt, "abort">, before: Migration, facts: MigrationFacts): MigrationStep {
  const { asked } = before;
  const named = before.attempt === "forward" ? before.handovers : before.moves;
  // The old version has led since, so the report of who led begins afresh.
  const moves = to === "forward" ? named.map((move) => ({ ...move, tracker: {} })) : named;
  // Where we follow the Pods, it is the command that moves them.
  const stopsUpgrade = to !== "returned" && to !== "forward";
  const stoppedUpgrade = before.stoppedUpgrade || (stopsUpgrade && facts.upgrade.state === "running");
  const state = { ...attempting(to, { asked, moves }, facts), stoppedUpgrade, hasTurned: true };
  const silences = historiesOf(state, facts).map((history) => silenceNeededMs(history));
  const proofMs = Math.max(0, ...silences.filter(Number.isFinite)) + asked.graceMs;
  const effects: Effect[] = [
    { kind: "report", event: `migrate turn: ${to}`, news: TURNS[to] },
    ...(stopsUpgrade ? [{ kind: "stop-upgrade" } as const] : []),
    { kind: "extend", untilMs: facts.nowMs + proofMs + asked.successorWaitMs + TURN_MARGIN_MS },
  ];
  return { state, effects };
}

function attempting(
  attempt: Attempt,
  base: Pick<Migration, "asked" | "moves">,
  facts: MigrationFacts,
  isLive = (_: number) => false,
): Migration {
  const handovers = base.moves.map((named, index) => {
    const move = isSwapped(attempt) ? swapMove(named) : named;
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
function isTakenLate(handover: Handover, facts: MigrationFacts): boolean {
  const source = facts.history(handover.source);
  const isTaken = source.opening ? !source.opening.isUntouched : holderOf(source.lock) !== "";
  return handover.opensTarget && !isClosed(source) && isTaken;
}

function soonest(effects: Effect[], idle: Wait): Wait {
  const waits = effects.filter((effect) => effect.kind === "wait");
  const shown = waits.find(({ why }) => why !== UPGRADE_WAIT.why) ?? idle;
  return { ...shown, untilMs: Math.min(...waits.map(({ untilMs }) => untilMs)) };
}

export function historiesOf({ handovers }: { handovers: readonly Move[] }, facts: MigrationFacts): LockHistory[] {
  return handovers.flatMap(({ source, target }) => [source, target].map(facts.history));
}

function isAnyAt({ handovers }: Migration, ...phases: Phase["at"][]): boolean {
  return handovers.some(({ phase }) => phases.includes(phase.at));
}

function isFinal({ at }: Phase): boolean {
  return at === "done" || at === "reserved" || at === "unsealed";
}

function phaseReport({ phase }: Handover): Effect {
  return { kind: "report", event: `migrate phase: ${phase.at}` };
}

function ended(state: Migration, how: Exclude<MigrationEnd["how"], "halted">): MigrationStep {
  return { state, effects: [], end: { how } };
}
