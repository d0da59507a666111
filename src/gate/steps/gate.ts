/**
 * One workload's way through an upgrade: set its gate, admit one revision after another, and lift the gate.
 *
 *   setting ──► open ◄──► closing ──(permit: another revision)──► open ──(permit)──► lifted ──► removed
 */

import { GATE_VERSION, type Gate, revisionOf, stepOf } from "../../lock/gate.ts";
import { hasTerminated, isMeantToRun } from "../../lock/pod.ts";
import { STALL_MS } from "../../lock/rollout.ts";
import { formatTime, parseTime, SECOND_MS } from "../../lock/time.ts";
import type { Facts } from "../../runtime/steps/facts.ts";
import { podsToEvict } from "../../runtime/steps/facts.ts";
import type { EvictablePod } from "../../safety/eviction.ts";
import { settledAtMs } from "../../safety/gate-ledger.ts";
import { alive, couldHaveLed, findLeak, followPods } from "../../safety/gate-pods.ts";
import { type GateBlocker, isPermit, mayOpen } from "../../safety/permit.ts";
import { type GateAct, isNews, NO_REVISION } from "./acts.ts";
import { freeing, haveTakenOver, lockToShare, noteLocks, noteTerms, outcomesOf } from "./locks.ts";
import type { GateOptions } from "./options.ts";
import { become, endOf, type GateEnd, type GateState, handOverTo } from "./state.ts";
import { updateFor } from "./update.ts";
import type { GateFacts, GateView } from "./view.ts";
import { hasAlivePods, isAtRest, isChanged, isLost, newestRevision, stalledRevision, whyNotDepose } from "./wanted.ts";
import type { GateWait, Restraint } from "./words.ts";

const PROBE_MS = 50;
/** Five seconds or more. A policy that is installed takes a gate up at once, and a new one within a second. */
const MAX_PROBES = 100;
/** How often we show that we attend to the gate. */
const ATTEND_MS = 3 * SECOND_MS;
const LOOK_MS = SECOND_MS;
/** How long a hook waits for a change that may have been no change. */
const CHANGE_WAIT_MS = 10 * SECOND_MS;

/** What the run as a whole asks of each gate. */
export interface GateGoal {
  options: GateOptions;
  /** For a gate that we set. No two may share one: it names the gate's own policy, and tells its probes apart. */
  gateId: string;
  /** Only `follow` deposes a live leader for a new revision. `wind-up` is after a failure, and for `--abort`. */
  aim: "follow" | "wind-up";
  /** Whether the upgrade has been made. `if-changed` where we have no command, and watch for someone else's. */
  isOver: boolean | "if-changed";
}

export interface GateStep {
  state: GateState;
  acts: GateAct[];
  evictions?: EvictablePod[];
  wait?: GateWait;
  /** When to step again, if nothing happens sooner. */
  untilMs?: number;
}

export function stepGate(before: GateState, view: GateView, facts: Facts, goal: GateGoal): GateStep {
  if (before.phase.at === "ended") return { state: before, acts: [] };
  const { options } = goal;
  const stored = view.stored?.gate;
  const isOurs = stored?.run === options.runId;
  // Only a gate that we lifted may go, or become another run's, without ending ours.
  const gate = isOurs ? stored : before.gate?.stage === "lifted" ? before.gate : undefined;
  if (!gate && before.gate) return ended(before, { how: "replaced" });
  if (!gate) return claim(before, view, facts, goal);

  const locks = noteLocks(before.gate ? before.locks : gate.locks, view.survey, facts);
  const now = { gate, view, facts, options, locks };
  const pods = followPods(before.pods, now);
  // The gate may have let that Pod in since we last read it, so a leak counts only after one more read.
  const leak = findLeak(pods, now);
  const leakSeenAtMs = leak && (before.leakSeenAtMs ?? facts.nowMs);
  const state = {
    ...noteTurn(before, now),
    gate,
    locks,
    pods,
    leakSeenAtMs,
    leak: before.leak ?? (leakSeenAtMs !== undefined && leakSeenAtMs <= view.readAtMs ? leak : undefined),
    terms: noteTerms(before.terms, now),
  };
  const { phase } = state;
  const step = phase.at === "confirm" ? confirm(state, phase.sinceMs, now, isOurs) : attend(state, now, goal);
  return endOf(step.state) ? step : { ...step, acts: [...step.acts, ...freeing(now)] };
}

/** Sets a gate, or takes over the one that stands. */
function claim(state: GateState, view: GateView, facts: Facts, { options, aim, gateId }: GateGoal): GateStep {
  const stored = view.stored?.gate;
  if (stored?.stage === "lifted") return { state, acts: [{ do: "remove" }] };
  const [first, ...rest] = view.workloads;
  const stamped = ({ kind, name }: typeof first, index: number) => ({
    kind,
    name,
    stamp: view.details[index]?.stamp ?? "",
  });
  const workloads: Gate["workloads"] = [stamped(first, 0), ...rest.map((it, index) => stamped(it, index + 1))];
  if (stored) {
    // A hook that finds the gate of an earlier upgrade waits for a change from now on.
    const isAfresh = options.reserveOnly && view.details.every((details) => (details?.rollout ?? "done") === "done");
    const { stage, pods, locks } = stored;
    const update = { stage, pods, locks, workloads: isAfresh ? workloads : stored.workloads };
    return { state, acts: [{ do: "update", update }] };
  }
  if (aim === "wind-up") return ended(state, { how: "no-gate" });

  const pods = view.pods.filter((pod) => !hasTerminated(pod)).toSorted((a, b) => a.createdMs - b.createdMs);
  const oldest = pods.find(isMeantToRun) ?? pods[0];
  const gate = {
    version: GATE_VERSION,
    id: gateId,
    run: options.runId,
    attended: formatTime(facts.serverNowMs),
    namespace: first.namespace,
    workloads,
    stage: "setting",
    step: 1,
    revision: oldest ? revisionOf(oldest) : NO_REVISION,
    shared: lockToShare(view.survey, pods),
    pods: pods.map((pod) => ({
      name: pod.name,
      uid: pod.uid,
      revision: revisionOf(pod),
      node: pod.node,
      mayLead: true,
    })),
    locks: noteLocks([], view.survey, facts, true),
    ownsPolicy: view.ownsPolicy,
  } satisfies Gate;
  return { state, acts: [{ do: "set", gate }] };
}

/** Notices that our own write has admitted a revision, or lifted the gate. */
function noteTurn(before: GateState, { gate, facts }: GateFacts): GateState {
  const { gate: last, phase, failed } = before;
  const { nowMs } = facts;
  if (gate.stage === "lifted") {
    const lifted = { ...before, turnedAtMs: before.turnedAtMs ?? nowMs };
    return phase.at === "confirm" ? before : become(lifted, { at: "confirm", sinceMs: nowMs });
  }
  if (!last) return become(before, { at: "follow" });
  if (last.revision === gate.revision || gate.revision === NO_REVISION) return before;
  const isForStall = handOverTo(before) === gate.revision && !failed.includes(last.revision);
  return become(
    { ...before, turnedAtMs: nowMs },
    isForStall ? { at: "trial", deposed: last.revision } : { at: "follow" },
  );
}

function attend(before: GateState, now: GateFacts, goal: GateGoal): GateStep {
  const { gate, view, facts } = now;
  const { nowMs } = facts;
  const at = { ledger: now, pods: before.pods, setAtMs: before.setAtMs };
  const withdrawal = goal.aim === "wind-up" && goal.isOver ? mayOpen({ ...at, to: "withdraw" }, nowMs) : [];
  if (isPermit(withdrawal)) return { state: before, acts: [{ do: "let-in", permit: withdrawal }] };

  const settledMs = settledAtMs(now);
  const hasAdmitted = gate.revision !== NO_REVISION || alive(before.pods).length === 0;
  const isSet = gate.stage !== "setting" && nowMs >= settledMs && hasAdmitted;
  const uids = alive(before.pods)
    .map(({ tracked }) => tracked.uid)
    .join();
  const { state: turned, restraint } = chooseHandover(before, now, goal);
  let state: GateState = {
    ...turned,
    setAtMs: before.setAtMs ?? (isSet ? nowMs : undefined),
    runningPods: before.runningPods?.uids === uids ? before.runningPods : { uids, sinceMs: nowMs },
  };
  const { pods } = state;
  const isOver = goal.isOver === "if-changed" ? isOverUnattended(state, now, goal) : goal.isOver;
  const isResting = isOver && (gate.stage !== "setting" || isSet) && isAtRest(pods, now);
  state = { ...state, restingSinceMs: isResting ? (state.restingSinceMs ?? nowMs) : undefined };

  const wanted = handOverTo(state) ?? (hasAlivePods(gate.revision, pods) ? gate.revision : newestRevision(pods));
  const sinceMs = state.restingSinceMs;
  const resting = { revision: newestRevision(pods), isChanged: isChanged(now) };
  const lift = sinceMs === undefined ? [] : mayOpen({ ...at, ...resting, to: "lift", sinceMs }, nowMs);
  const isAnother = wanted !== undefined && wanted !== gate.revision;
  const admit = isAnother ? mayOpen({ ...at, to: "admit", revision: wanted }, nowMs) : [];
  if (isPermit(lift)) return { state, acts: [{ do: "let-in", permit: lift }] };
  if (isPermit(admit)) return { state, acts: [{ do: "let-in", permit: admit }] };

  const blockers = [...admit, ...lift];
  const update = updateFor(state, wanted, now);
  const isDue = facts.serverNowMs - (parseTime(gate.attended) ?? 0) >= ATTEND_MS;
  const probe = view.probe?.step === stepOf(gate) ? view.probe : undefined;
  const isProbing = probe?.inForceAtMs === undefined;
  if (isProbing && probe && probe.failures >= MAX_PROBES && !isResting) {
    const unenforced = { ...state, unenforced: { objection: probe.objection } };
    return gate.stage === "setting" ? { state: unenforced, acts: [] } : ended(unenforced, { how: "not-in-force" });
  }
  if (isOver && hasStalled(state, now, goal))
    return ended(state, { how: state.failed.length > 0 ? "went-back" : "stalled" });

  const mustList =
    blockers.some(({ why }) => why === "unlisted") ||
    (gate.stage !== "open" && nowMs >= settledMs && view.listedAtMs < settledMs) ||
    (goal.isOver !== false && nowMs - view.listedAtMs >= LOOK_MS);
  // A lock that a Pod has taken before its turn shows a leak only until that Pod is let in.
  const mustSurvey =
    (gate.stage === "closing" && view.survey.atMs < (state.runningPods?.sinceMs ?? nowMs)) ||
    pods.some(({ shutSinceMs, proof }) => !proof && shutSinceMs !== undefined && view.survey.atMs < shutSinceMs) ||
    (isLookingForSuccessors(state, now) && nowMs - view.survey.atMs >= LOOK_MS);
  const acts: GateAct[] = [
    ...(isNews(gate, update) || isDue ? [{ do: "update", update } as const] : []),
    ...(isProbing && nowMs - (probe?.atMs ?? Number.NEGATIVE_INFINITY) >= PROBE_MS ? [{ do: "probe" } as const] : []),
    ...(mustList ? [{ do: "list" } as const] : []),
    ...(mustSurvey ? [{ do: "survey" } as const] : []),
  ];
  const untilMs = isProbing ? nowMs + PROBE_MS : settledMs > nowMs ? settledMs : undefined;
  const wait = reasonToWait(state, blockers, restraint, now, isOver);
  return { state, acts, evictions: nowMs >= settledMs ? forLifeOwners(state, now) : [], wait, untilMs };
}

function isOverUnattended({ setAtMs }: GateState, now: GateFacts, { options }: GateGoal): boolean {
  const hasWaited = setAtMs !== undefined && now.facts.nowMs >= setAtMs + CHANGE_WAIT_MS;
  return isChanged(now) || (options.ignoreNotFound && hasWaited);
}

/** Whether to depose live Pods: for a rollout that has stalled, or to go back when that brought no successor. */
function chooseHandover(
  before: GateState,
  now: GateFacts,
  { aim, options }: GateGoal,
): { state: GateState; restraint?: Restraint } {
  const { gate, view, facts } = now;
  const { pods, phase, failed, turnedAtMs = facts.nowMs } = before;
  if (view.hasNoGate || gate.stage === "setting") return { state: before };
  const isOnTrial = phase.at === "trial" && hasAlivePods(phase.deposed, pods) && !hasSuccessor(before, now);
  const state = isOnTrial ? before : become(before, { at: "follow" });

  const mustGoBack = options.successorWaitMs > 0 && facts.nowMs >= turnedAtMs + options.successorWaitMs;
  const back = isOnTrial && mustGoBack ? phase.deposed : undefined;
  const stalled =
    aim === "follow" && hasAlivePods(gate.revision, pods) ? stalledRevision(pods, now, options.evict) : undefined;
  const isUnderWay = phase.at === "hand-over" && hasAlivePods(phase.to, pods);
  const to = isUnderWay ? phase.to : (back ?? stalled);
  if (to === undefined) return { state };

  const old = pods.filter((pod) => pod.revision !== to && couldHaveLed(pod, gate));
  const restraint = failed.includes(to) ? "tried" : whyNotDepose(old, now, isUnderWay || to === back);
  if (restraint) return { state, restraint };
  return {
    state: become({ ...state, failed: to === back ? [...failed, gate.revision] : failed }, { at: "hand-over", to }),
  };
}

function hasSuccessor({ pods, terms, turnedAtMs }: GateState, now: GateFacts): boolean {
  const isReady = alive(pods).some(({ revision, last }) => revision === now.gate.revision && last.ready);
  return isReady || outcomesOf(terms, turnedAtMs, now).some(({ successor }) => successor);
}

function isLookingForSuccessors({ terms, turnedAtMs }: GateState, now: GateFacts): boolean {
  const { facts, options } = now;
  if (turnedAtMs === undefined || facts.nowMs >= Math.min(turnedAtMs + options.successorWaitMs, facts.deadlineMs))
    return false;
  return !haveTakenOver(outcomesOf(terms, turnedAtMs, now), turnedAtMs, now);
}

/** A for-life leader never looks at its lock again, so only its eviction deposes it. */
function forLifeOwners({ phase, pods }: GateState, { locks, facts, options }: GateFacts): EvictablePod[] {
  if (phase.at !== "hand-over" || !options.evict) return [];
  const shut = pods.filter(({ shutSinceMs }) => shutSinceMs !== undefined).map(({ tracked }) => tracked.uid);
  return locks
    .map((lock) => facts.history(lock))
    .flatMap((history) => (history.lock.timed ? [] : podsToEvict(history, facts)))
    .filter(({ uid, terminating }) => shut.includes(uid) && !terminating && !facts.evictions.has(uid));
}

/** Nothing is going to end this rollout but another upgrade, and it is not ours to wait for. */
function hasStalled(
  { pods, runningPods, failed, phase, restingSinceMs }: GateState,
  now: GateFacts,
  { aim }: GateGoal,
) {
  const { gate, facts } = now;
  const isBusy = phase.at !== "follow" || restingSinceMs !== undefined || gate.stage !== "open";
  const isMoving = pods.some((pod) => pod.last?.terminating && !isLost(pod, now));
  const isStill = runningPods !== undefined && facts.nowMs - runningPods.sinceMs >= STALL_MS;
  return (aim === "wind-up" || failed.length > 0) && isStill && !isBusy && !isMoving;
}

function reasonToWait(
  { setAtMs, phase }: GateState,
  [blocker]: GateBlocker[],
  restraint: Restraint | undefined,
  now: GateFacts,
  isOver: boolean,
): GateWait {
  if (blocker?.why === "unproved") return { on: "pods", names: blocker.pods.map(({ tracked }) => tracked.name) };
  if (blocker?.why === "unaccounted") return { on: "holder", lock: blocker.lock };
  if (blocker?.why === "unsettled" || setAtMs === undefined) return { on: "settling" };
  if (phase.at === "trial") return { on: "successor" };
  if (restraint) return { on: "stall", restraint };
  return { on: isOver || isChanged(now) ? "rollout" : "change" };
}

/** Removes the lifted gate, and waits to see what the Pods that are left lead under. */
function confirm(state: GateState, liftedAtMs: number, now: GateFacts, isStored: boolean): GateStep {
  const { view, facts } = now;
  if (isStored) return { state, acts: [{ do: "remove" }] };
  const { terms, pods, turnedAtMs } = state;
  const hasChanged = isChanged(now);
  const couldLead = hasChanged && alive(pods).length > 0 && now.options.successorWaitMs > 0;
  if (couldLead && (view.survey.atMs < liftedAtMs || isLookingForSuccessors(state, now))) {
    const isDue = view.survey.atMs < liftedAtMs || facts.nowMs - view.survey.atMs >= LOOK_MS;
    return { state, acts: isDue ? [{ do: "survey" }] : [], wait: { on: "successor" } };
  }
  const isUnknown = hasChanged && now.options.successorWaitMs === 0;
  const outcomes = isUnknown ? [] : outcomesOf(terms, hasChanged ? turnedAtMs : undefined, now);
  const wasLed = outcomes.some(({ isUntraced }) => !isUntraced);
  const isLeaderless = couldLead && wasLed && view.survey.isWhole && !outcomes.some(({ successor }) => successor);
  return ended(state, { how: "lifted", isChanged: hasChanged, outcomes, isLeaderless });
}

function ended(state: GateState, end: GateEnd): GateStep {
  return { state: become(state, { at: "ended", end }), acts: [] };
}
