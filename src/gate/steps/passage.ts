/**
 * One workload's way through an upgrade: set its gate, admit one revision after another, and lift the gate.
 *
 *   setting ──► open ◄──► closing ──(permit: another revision)──► open ──(permit)──► lifted ──► removed
 */

import { GATE_VERSION, type Gate, type GatedLock, revisionOf, stepOf } from "../../lock/gate.ts";
import { hasTerminated, isAlive } from "../../lock/pod.ts";
import { STALL_MS } from "../../lock/rollout.ts";
import { formatTime, parseTime, SECOND_MS } from "../../lock/time.ts";
import type { Facts } from "../../runtime/steps/facts.ts";
import { type EvictablePod, podToEvict } from "../../safety/eviction.ts";
import type { GatePod } from "../../safety/gate-ledger.ts";
import { settledAtMs } from "../../safety/gate-ledger.ts";
import { alive, findLeak, followPods, mayLead } from "../../safety/gate-pods.ts";
import type { GateBlocker } from "../../safety/permit.ts";
import { isPermit, mayOpen } from "../../safety/permit.ts";
import { type GateAct, isNews, NO_REVISION } from "./acts.ts";
import {
  type AllTerms,
  fatesOf,
  freeing,
  haveTakenOver,
  type LockFate,
  lockToShare,
  noteLocks,
  noteTerms,
} from "./locks.ts";
import type { GateOptions } from "./options.ts";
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

export interface Passage {
  /** As we last read it, while it was ours. */
  readonly gate?: Gate;
  readonly pods: readonly GatePod[];
  readonly locks: GatedLock[];
  readonly terms: AllTerms;
  /** When we first saw the gate in force. */
  readonly setAtMs?: number;
  /** When the last other revision was out, by our admitting one or lifting the gate. */
  readonly turnedAtMs?: number;
  readonly liftedAtMs?: number;
  /** We depose live Pods for this revision: its rollout has stalled, or no successor came and we go back to it. */
  readonly handOverTo?: string;
  /** The revision that we deposed live Pods of, until a successor has come. */
  readonly deposed?: string;
  /** The revisions that did not lead when we deposed others for them. */
  readonly failed: readonly string[];
  /** Since when the gate could be lifted, if a fresh list agrees. */
  readonly restingSinceMs?: number;
  /** Which Pods are meant to run, and since when. */
  readonly lineUp?: { uids: string; sinceMs: number };
  /** No policy takes the gate up. `objection` is what else the server had against our probe. */
  readonly unenforced?: { objection: string | undefined };
  /** A Pod has written this lock although the gate denies it. */
  readonly leak?: ReturnType<typeof findLeak>;
  readonly end?: PassageEnd;
}

export type PassageEnd =
  | { how: "no-gate" | "not-in-force" | "replaced" | "stalled" | "went-back" }
  | { how: "lifted"; isChanged: boolean; fates: LockFate[]; isLeaderless: boolean };

/** What the run as a whole asks of each gate. */
export interface Course {
  options: GateOptions;
  /** For a gate that we set. No two may share one: it names the gate's own policy, and tells its probes apart. */
  gateId: string;
  /** Only `follow` deposes a live leader for a new revision. `wind-up` is after a failure, and for `--abort`. */
  aim: "follow" | "wind-up";
  /** Whether the upgrade has been made. `if-changed` where we have no command, and watch for someone else's. */
  isOver: boolean | "if-changed";
}

export interface PassageStep {
  state: Passage;
  acts: GateAct[];
  evictions?: EvictablePod[];
  wait?: GateWait;
  /** When to step again, if nothing happens sooner. */
  untilMs?: number;
}

export const NEW_PASSAGE: Passage = { pods: [], locks: [], terms: new Map(), failed: [] };

export function stepPassage(before: Passage, view: GateView, facts: Facts, course: Course): PassageStep {
  if (before.end) return { state: before, acts: [] };
  const { options } = course;
  const stored = view.stored?.gate;
  const isOurs = stored?.run === options.runId;
  // Only a gate that we lifted may go, or become another run's, without ending ours.
  const gate = isOurs ? stored : before.gate?.stage === "lifted" ? before.gate : undefined;
  if (!gate && before.gate) return ended(before, { how: "replaced" });
  if (!gate) return claim(before, view, facts, course);

  const locks = noteLocks(before.gate ? before.locks : gate.locks, view.survey, facts);
  const moment = { gate, view, facts, options, locks };
  const pods = followPods(before.pods, moment);
  const state = {
    ...noteTurn(before, moment),
    gate,
    locks,
    pods,
    leak: before.leak ?? findLeak(pods, moment),
    terms: noteTerms(before.terms, moment),
  };
  const step = gate.stage === "lifted" ? confirm(state, moment, isOurs) : attend(state, moment, course);
  return step.state.end ? step : { ...step, acts: [...step.acts, ...freeing(moment)] };
}

/** Sets a gate, or takes over the one that stands. */
function claim(state: Passage, view: GateView, facts: Facts, { options, aim, gateId }: Course): PassageStep {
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
  const oldest = pods.find(isAlive) ?? pods[0];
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
function noteTurn(before: Passage, { gate, facts }: GateFacts): Passage {
  const { gate: last, handOverTo, failed } = before;
  if (!last || last.revision === gate.revision || gate.revision === NO_REVISION) {
    const isJustLifted = gate.stage === "lifted" && last?.stage !== "lifted";
    return isJustLifted ? { ...before, turnedAtMs: before.turnedAtMs ?? facts.nowMs, liftedAtMs: facts.nowMs } : before;
  }
  const isForStall = handOverTo === gate.revision && !failed.includes(last.revision);
  return { ...before, turnedAtMs: facts.nowMs, handOverTo: undefined, deposed: isForStall ? last.revision : undefined };
}

function attend(before: Passage, moment: GateFacts, course: Course): PassageStep {
  const { gate, view, facts } = moment;
  const { nowMs } = facts;
  const at = { ledger: moment, pods: before.pods };
  const withdrawal = course.aim === "wind-up" && course.isOver ? mayOpen({ ...at, to: "withdraw" }, nowMs) : [];
  if (isPermit(withdrawal)) return { state: before, acts: [{ do: "let-in", permit: withdrawal }] };

  const settledMs = settledAtMs(moment);
  const hasAdmitted = gate.revision !== NO_REVISION || alive(before.pods).length === 0;
  const isSet = gate.stage !== "setting" && nowMs >= settledMs && hasAdmitted;
  const uids = alive(before.pods)
    .map(({ tracked }) => tracked.uid)
    .join();
  const { state: turned, restraint } = chooseHandover(before, moment, course);
  let state: Passage = {
    ...turned,
    setAtMs: before.setAtMs ?? (isSet ? nowMs : undefined),
    lineUp: before.lineUp?.uids === uids ? before.lineUp : { uids, sinceMs: nowMs },
  };
  const { pods } = state;
  const isOver = course.isOver === "if-changed" ? isOverUnattended(state, moment, course) : course.isOver;
  const isResting = isOver && (gate.stage !== "setting" || isSet) && isAtRest(pods, moment);
  state = { ...state, restingSinceMs: isResting ? (state.restingSinceMs ?? nowMs) : undefined };

  const wanted = state.handOverTo ?? (hasAlivePods(gate.revision, pods) ? gate.revision : newestRevision(pods));
  const sinceMs = state.restingSinceMs;
  const lift =
    sinceMs === undefined ? [] : mayOpen({ ...at, to: "lift", revision: newestRevision(pods), sinceMs }, nowMs);
  const isAnother = wanted !== undefined && wanted !== gate.revision;
  const admit = isAnother ? mayOpen({ ...at, to: "admit", revision: wanted }, nowMs) : [];
  if (isPermit(lift)) return { state, acts: [{ do: "let-in", permit: lift }] };
  if (isPermit(admit)) return { state, acts: [{ do: "let-in", permit: admit }] };

  const blockers = [...admit, ...lift];
  const update = updateFor(state, wanted, moment);
  const isDue = facts.serverNowMs - (parseTime(gate.attended) ?? 0) >= ATTEND_MS;
  const probe = view.probe?.step === stepOf(gate) ? view.probe : undefined;
  const isProbing = probe?.inForceAtMs === undefined;
  if (isProbing && probe && probe.failures >= MAX_PROBES && !isResting) {
    const unenforced = { ...state, unenforced: { objection: probe.objection } };
    return gate.stage === "setting" ? { state: unenforced, acts: [] } : ended(unenforced, { how: "not-in-force" });
  }
  if (isOver && hasStalled(state, moment, course))
    return ended(state, { how: state.failed.length > 0 ? "went-back" : "stalled" });

  const mustList =
    blockers.some(({ why }) => why === "unlisted") ||
    (gate.stage !== "open" && nowMs >= settledMs && view.listedAtMs < settledMs) ||
    (course.isOver !== false && nowMs - view.listedAtMs >= LOOK_MS);
  const mustSurvey =
    pods.some(({ shutSinceMs, proof }) => !proof && shutSinceMs !== undefined && view.survey.atMs < shutSinceMs) ||
    (isLookingForSuccessors(state, moment) && nowMs - view.survey.atMs >= LOOK_MS);
  const acts: GateAct[] = [
    ...(isNews(gate, update) || isDue ? [{ do: "update", update } as const] : []),
    ...(isProbing && nowMs - (probe?.atMs ?? Number.NEGATIVE_INFINITY) >= PROBE_MS ? [{ do: "probe" } as const] : []),
    ...(mustList ? [{ do: "list" } as const] : []),
    ...(mustSurvey ? [{ do: "survey" } as const] : []),
  ];
  const untilMs = isProbing ? nowMs + PROBE_MS : settledMs > nowMs ? settledMs : undefined;
  const wait = reasonToWait(state, blockers, restraint, moment, isOver);
  return { state, acts, evictions: nowMs >= settledMs ? forLifeOwners(state, moment) : [], wait, untilMs };
}

function isOverUnattended({ setAtMs }: Passage, moment: GateFacts, { options }: Course): boolean {
  const hasWaited = setAtMs !== undefined && moment.facts.nowMs >= setAtMs + CHANGE_WAIT_MS;
  return isChanged(moment) || (options.ignoreNotFound && hasWaited);
}

/** Whether to depose live Pods: for a rollout that has stalled, or to go back when that brought no successor. */
function chooseHandover(
  before: Passage,
  moment: GateFacts,
  { aim, options }: Course,
): { state: Passage; restraint?: Restraint } {
  const { gate, view, facts } = moment;
  const { pods, turnedAtMs = facts.nowMs } = before;
  let state = before;
  if (view.isImagined || gate.stage === "setting") return { state };
  if (state.deposed !== undefined && (hasSuccessor(state, moment) || !hasAlivePods(state.deposed, pods))) {
    state = { ...state, deposed: undefined };
  }
  const mustGoBack = options.successorWaitMs > 0 && facts.nowMs >= turnedAtMs + options.successorWaitMs;
  const back = mustGoBack ? state.deposed : undefined;
  const stalled =
    aim === "follow" && hasAlivePods(gate.revision, pods) ? stalledRevision(pods, moment, options.evict) : undefined;
  const isUnderWay = state.handOverTo !== undefined && hasAlivePods(state.handOverTo, pods);
  const to = isUnderWay ? state.handOverTo : (back ?? stalled);
  if (to === undefined) return { state: { ...state, handOverTo: undefined } };

  const old = pods.filter((pod) => pod.revision !== to && mayLead(pod, gate));
  const restraint = state.failed.includes(to) ? "tried" : whyNotDepose(old, moment, isUnderWay || to === back);
  if (restraint) return { state: { ...state, handOverTo: undefined }, restraint };
  const failed = to === back ? [...state.failed, gate.revision] : state.failed;
  return { state: { ...state, handOverTo: to, deposed: undefined, failed } };
}

function hasSuccessor({ pods, terms, turnedAtMs }: Passage, moment: GateFacts): boolean {
  const isReady = alive(pods).some(({ revision, last }) => revision === moment.gate.revision && last.ready);
  return isReady || fatesOf(terms, turnedAtMs, moment).some(({ successor }) => successor);
}

function isLookingForSuccessors({ terms, turnedAtMs }: Passage, moment: GateFacts): boolean {
  const { facts, options } = moment;
  if (turnedAtMs === undefined || facts.nowMs >= Math.min(turnedAtMs + options.successorWaitMs, facts.deadlineMs))
    return false;
  return !haveTakenOver(fatesOf(terms, turnedAtMs, moment), turnedAtMs, moment);
}

/** A for-life leader never looks at its lock again, so only its eviction deposes it. */
function forLifeOwners({ handOverTo, pods }: Passage, { locks, facts, options }: GateFacts): EvictablePod[] {
  if (handOverTo === undefined || !options.evict) return [];
  const shut = pods.filter(({ shutSinceMs }) => shutSinceMs !== undefined).map(({ tracked }) => tracked.uid);
  return locks
    .map((lock) => facts.history(lock))
    .flatMap((history) => (history.lock.timed ? [] : history.leaders.map((it) => podToEvict(history, it, facts.pods))))
    .flatMap((choice) => (choice.kind === "pod" ? choice.pod : []))
    .filter(({ uid, terminating }) => shut.includes(uid) && !terminating && !facts.evictions.has(uid));
}

/** Nothing is going to end this rollout but another upgrade, and it is not ours to wait for. */
function hasStalled(
  { pods, lineUp, failed, deposed, handOverTo, restingSinceMs }: Passage,
  moment: GateFacts,
  { aim }: Course,
) {
  const { gate, facts } = moment;
  const isBusy = [deposed, handOverTo, restingSinceMs].some((it) => it !== undefined) || gate.stage !== "open";
  const isMoving = pods.some((pod) => pod.last?.terminating && !isLost(pod, moment));
  const isStill = lineUp !== undefined && facts.nowMs - lineUp.sinceMs >= STALL_MS;
  return (aim === "wind-up" || failed.length > 0) && isStill && !isBusy && !isMoving;
}

function reasonToWait(
  { setAtMs, deposed }: Passage,
  [blocker]: GateBlocker[],
  restraint: Restraint | undefined,
  moment: GateFacts,
  isOver: boolean,
): GateWait {
  if (blocker?.why === "unproved") return { on: "pods", names: blocker.pods.map(({ tracked }) => tracked.name) };
  if (blocker?.why === "unsettled" || setAtMs === undefined) return { on: "settling" };
  if (deposed !== undefined) return { on: "successor" };
  if (restraint) return { on: "stall", restraint };
  return { on: isOver || isChanged(moment) ? "rollout" : "change" };
}

/** Removes the lifted gate, and waits to see what the Pods that are left lead under. */
function confirm(state: Passage, moment: GateFacts, isStored: boolean): PassageStep {
  const { view, facts } = moment;
  if (isStored) return { state, acts: [{ do: "remove" }] };
  const { terms, pods, turnedAtMs, liftedAtMs = 0 } = state;
  const hasChanged = isChanged(moment);
  const couldLead = hasChanged && alive(pods).length > 0 && moment.options.successorWaitMs > 0;
  if (couldLead && (view.survey.atMs < liftedAtMs || isLookingForSuccessors(state, moment))) {
    const isDue = view.survey.atMs < liftedAtMs || facts.nowMs - view.survey.atMs >= LOOK_MS;
    return { state, acts: isDue ? [{ do: "survey" }] : [], wait: { on: "successor" } };
  }
  const isUnknown = hasChanged && moment.options.successorWaitMs === 0;
  const fates = isUnknown ? [] : fatesOf(terms, hasChanged ? turnedAtMs : undefined, moment);
  const wasLed = fates.some(({ isUntraced }) => !isUntraced);
  const isLeaderless = couldLead && wasLed && view.survey.isWhole && !fates.some(({ successor }) => successor);
  return ended(state, { how: "lifted", isChanged: hasChanged, fates, isLeaderless });
}

function ended(state: Passage, end: PassageEnd): PassageStep {
  return { state: { ...state, end }, acts: [] };
}
