/**
 * One workload's way through an upgrade: set its gate, admit one revision after another, and lift the gate.
 *
 *   setting ──► open ◄──► closing ──(permit: the next revision)──► open ──(permit)──► lifted ──► removed
 */

import type { Gate } from "../../lock/gate.ts";
import { GATE_VERSION, hasLapsed, revisionOf } from "../../lock/gate.ts";
import { hasTerminated, isMeantToRun } from "../../lock/pod.ts";
import { formatTime, SECOND_MS } from "../../lock/time.ts";
import type { Facts } from "../../runtime/steps/facts.ts";
import { hasUpgradeEnded } from "../../runtime/steps/facts.ts";
import { closedAtMs, leaseMsAt, settledAtMs } from "../../safety/gate-ledger.ts";
import { alive, findLeak, followPods, hasEndedForGood } from "../../safety/gate-pods.ts";
import type { GateBlocker, GatePermit } from "../../safety/permit.ts";
import { isPermit, mayOpen } from "../../safety/permit.ts";
import type { GateAct } from "./acts.ts";
import { NO_REVISION } from "./acts.ts";
import { confirm } from "./confirm.ts";
import { chooseHandover, forLifeOwners } from "./hand-over.ts";
import { firstLocks, freeing, noteLocks } from "./locks.ts";
import { ATTEND_MS, LOOK_MS, logsToRead, MAX_MISSES, nextProbeAtMs } from "./looks.ts";
import { noteTerms, successorWaitMs } from "./outcomes.ts";
import type { GateState, VoidCause } from "./state.ts";
import { become, endOf, handOverTo, UNCLAIMED } from "./state.ts";
import type { GateGoal, GateStep } from "./step.ts";
import { ended } from "./step.ts";
import { deadlineFrom, isBeforeUpgrade, upkeepOf } from "./upkeep.ts";
import type { GateFacts, GateView } from "./view.ts";
import {
  hasNewTemplate,
  hasOneRevision,
  isAboutToLeave,
  isAtRest,
  isChanged,
  isMoving,
  isStill,
  mayBeChanging,
  newestRevision,
  podsOf,
  rolloutsOf,
  templatesOf,
} from "./wanted.ts";
import type { GateWait, Restraint } from "./words.ts";
import { rolloutWait } from "./words.ts";

/** How long a hook waits for a change that may have been no change. */
const CHANGE_WAIT_MS = 10 * SECOND_MS;

export function stepGate(before: GateState, view: GateView, facts: Facts, goal: GateGoal): GateStep {
  const { options } = goal;
  const stored = view.stored?.gate;
  if (before.phase.at === "ended") return { state: before, acts: [] };
  if (before.phase.at === "void") return clearAway(before, before.phase.why, view, facts, goal);
  const isOurs = stored?.run === options.runId;
  // Only a gate that we lifted may go, or become another run's, without ending ours.
  const gate = isOurs ? stored : before.gate?.stage === "lifted" ? before.gate : undefined;
  if (!gate && before.gate) return ended(before, { how: view.wasDeleted ? "deleted" : "replaced" });
  if (!gate) return claim(before, view, facts, goal);

  const turned = noteTurn(before, { gate, view, facts, options, locks: before.locks });
  const locks = noteLocks(before.gate ? before.locks : gate.locks, gate, turned.turnedAtMs, view, facts);
  const now = { gate, view, facts, options, locks };
  const pods = followPods(turned.pods, now);
  // The gate may have let that Pod in since we last read it, so a leak counts only after one more read.
  const leak = findLeak(pods, now);
  const leakSeenAtMs = leak && (before.leakSeenAtMs ?? facts.nowMs);
  const uids = alive(pods)
    .map(({ tracked }) => tracked.uid)
    .join();
  const state = {
    ...turned,
    ...{ gate, locks, pods, leakSeenAtMs },
    leak: before.leak ?? (leakSeenAtMs !== undefined && leakSeenAtMs <= view.readAtMs ? leak : undefined),
    terms: noteTerms(before.terms, now),
    claimedAtMs: before.claimedAtMs ?? facts.nowMs,
    commandEndedAtMs: before.commandEndedAtMs ?? (hasUpgradeEnded(facts.upgrade) ? facts.nowMs : undefined),
    sawOther: before.sawOther || alive(pods).some(({ revision }) => revision !== gate.revision),
    runningPods: before.runningPods?.uids === uids ? before.runningPods : { uids, sinceMs: facts.nowMs },
  };
  const { phase } = state;
  const step = phase.at === "confirm" ? confirm(state, phase, now, isOurs) : attend(state, now, goal);
  return endOf(step.state) ? step : { ...step, acts: [...step.acts, ...freeing(now)] };
}

/** Sets a gate, or takes over the one that stands. */
function claim(state: GateState, view: GateView, facts: Facts, { options, aim, gateId }: GateGoal): GateStep {
  const stored = view.stored?.gate;
  if (stored?.stage === "lifted" || (stored && hasLapsed(stored, facts.serverNowMs)))
    return { state, acts: [{ do: "remove" }], turn: "later" };
  const [first, ...rest] = view.workloads;
  const stamped = ({ kind, name }: typeof first, index: number) => {
    const { stamp = "", template = "" } = view.details[index] ?? {};
    return { kind, name, stamp, template };
  };
  const workloads: Gate["workloads"] = [stamped(first, 0), ...rest.map((it, index) => stamped(it, index + 1))];
  if (stored) {
    // A hook that finds the gate of an earlier upgrade waits for a change from now on.
    const isAfresh = options.reserveOnly && view.details.every((details) => (details?.rollout ?? "done") === "done");
    const { stage, next, pods, locks } = stored;
    const update = { stage, next, pods, locks, workloads: isAfresh ? workloads : stored.workloads };
    return { state, acts: [{ do: "update", update }], turn: "later" };
  }
  if (aim === "wind-up") return ended(state, { how: "no-gate" });

  const pods = view.pods.filter((pod) => !hasTerminated(pod)).toSorted((a, b) => a.createdMs - b.createdMs);
  const oldest = pods.find(isMeantToRun) ?? pods[0];
  const revision = oldest ? revisionOf(oldest) : NO_REVISION;
  const gate = {
    version: GATE_VERSION,
    id: gateId,
    run: options.runId,
    attended: formatTime(facts.serverNowMs),
    namespace: first.namespace,
    workloads,
    stage: "setting",
    ...{ step: 1, tightened: 1, closed: 1 },
    revision,
    mutexes: [],
    deadline: deadlineFrom(facts, options),
    pods: pods.map((pod) => ({
      name: pod.name,
      uid: pod.uid,
      revision: revisionOf(pod),
      node: pod.node,
      mayLead: true,
    })),
    locks: firstLocks(view.survey, revision),
    ownsPolicy: view.ownsPolicy,
  } satisfies Gate;
  return { state, acts: [{ do: "set", gate }], turn: "later" };
}

/** Any Pod may have led behind it, so it is never resumed. One that an earlier run left is set afresh. */
function clearAway(state: GateState, why: VoidCause, view: GateView, facts: Facts, goal: GateGoal): GateStep {
  if (view.stored && view.stored.gate.id === state.gate?.id) return { state, acts: [{ do: "remove" }] };
  const revisions = new Set(state.pods.filter((pod) => !hasEndedForGood(pod)).map(({ revision }) => revision));
  const isUnused = state.setAtMs === undefined && (goal.aim === "wind-up" || revisions.size <= 1);
  return isUnused && state.gate?.id !== goal.gateId ? claim(UNCLAIMED, view, facts, goal) : ended(state, { how: why });
}

/** Notices that our own write has admitted a revision, or lifted the gate. */
function noteTurn(before: GateState, now: GateFacts): GateState {
  const { gate: last, phase, locks } = before;
  const { gate, facts } = now;
  if (!last)
    return become(before, gate.stage === "lifted" ? { at: "confirm", sinceMs: facts.nowMs } : { at: "follow" });

  const isLifted = gate.stage === "lifted" && phase.at !== "confirm";
  const isAnother = isLifted ? last.stage === "closing" : ![last.revision, NO_REVISION].includes(gate.revision);
  const turn = isAnother && {
    turnedAtMs: facts.nowMs,
    turnedTemplates: templatesOf(now),
    earlyLocks: locks.filter(({ holder, revision }) => holder === undefined && revision === last.revision),
    // What they wrote under the lock that was shared until now is no leak.
    pods: before.pods.map((pod) => ({ ...pod, deniedSinceMs: undefined })),
  };
  const state = { ...before, ...turn };
  if (!isLifted) return state;
  return become({ ...state, turnedAtMs: state.turnedAtMs ?? facts.nowMs }, { at: "confirm", sinceMs: facts.nowMs });
}

function attend(before: GateState, now: GateFacts, goal: GateGoal): GateStep {
  const { gate, view, facts } = now;
  const { nowMs } = facts;
  const { misses = 0, objection } = view.probe ?? {};
  const isUnanswered = misses >= MAX_MISSES;
  if (hasLapsed(gate, facts.serverNowMs))
    return { state: become(before, { at: "void", why: "lapsed" }), acts: [{ do: "remove" }] };
  if (isUnanswered && !objection && gate.stage !== "setting") {
    return { state: become(before, { at: "void", why: "unenforced" }), acts: [{ do: "remove" }] };
  }
  const removal = goal.aim === "wind-up" || isPartitioned(before, now, goal) ? removalOf(before, now) : undefined;
  if (removal) return { state: before, acts: [{ do: "let-in", permit: removal }] };

  const settledMs = settledAtMs(now);
  const hasAdmitted = gate.revision !== NO_REVISION || alive(before.pods).length === 0;
  const isSet = gate.stage !== "setting" && nowMs >= settledMs && hasAdmitted;
  const { state: chosen, restraint } = chooseHandover(before, now, goal.aim === "follow");
  let state: GateState = { ...chosen, setAtMs: before.setAtMs ?? (isSet ? nowMs : undefined) };
  const { pods } = state;
  const isOver = goal.isOver === "if-changed" ? isOverUnattended(state, now) : goal.isOver;
  const isResting = isOver && (gate.stage !== "setting" || isSet) && isAtRest(state, now);
  state = { ...state, restingSinceMs: isResting ? (state.restingSinceMs ?? nowMs) : undefined };

  const wanted = wantedRevision(state, now);
  const { permit, blockers, isTurn } = openingFor(wanted, state, now);
  if (permit && !(isTurn && goal.turnsWith))
    return { state, acts: [{ do: "let-in", permit }], turn: isTurn ? "now" : undefined };

  const reopens = gate.stage === "closing" && wanted === gate.revision;
  if (isUnanswered && !isResting) {
    const unenforced = { ...state, unenforced: { objection } };
    return gate.stage === "setting" ? { state: unenforced, acts: [] } : ended(unenforced, { how: "not-in-force" });
  }
  const isStuck =
    state.phase.at === "follow" && !isResting && gate.stage === "open" && isStill(state, now) && !isMoving(pods, now);
  if (isStuck && goal.aim === "wind-up") return ended(state, { how: "stalled" });
  if (isStuck && isPartitioned(state, now, goal)) return ended(state, { how: "partitioned" });

  const { write, isShareDue, awaitsShare } = upkeepOf(state, reopens && goal.turnsWith ? gate.next : wanted, now);
  const isReady = state.setAtMs !== undefined && !awaitsShare && !write && !gate.deadline && !gate.formerDeadline;
  state = { ...state, isReady: state.isReady || isReady };
  const probeAtMs = nextProbeAtMs(now);
  const acts: GateAct[] = [
    ...(write ? [write] : []),
    ...(nowMs >= probeAtMs ? [{ do: "probe" } as const] : []),
    ...(mustList(blockers, now, goal) ? [{ do: "list" } as const] : []),
    ...(mustSurvey(state, { isShareDue, awaitsShare }, now) ? [{ do: "survey" } as const] : []),
    ...(view.hasNoGate ? [] : logsToRead(pods, now, awaitsShare)),
  ];
  const untilMs = Math.min(probeAtMs, ...[settledMs, closedAtMs(now)].filter((ms) => ms > nowMs));
  const waitsForPeer = goal.turnsWith && ({ on: "peer", workload: goal.turnsWith } as const);
  const wait =
    waitsForPeer ??
    (awaitsShare && isSet ? ({ on: "share" } as const) : reasonToWait(state, blockers, restraint, now, isOver));
  const evictions = nowMs >= settledMs ? forLifeOwners(state, now) : [];
  return { state, acts, evictions, wait, untilMs, turn: reopens ? "back" : turnOf(state, now) };
}

/** The permit to remove a gate before its rollout has ended. */
export function removalOf(state: GateState, ledger: GateFacts): GatePermit | undefined {
  const { pods } = state;
  const { nowMs } = ledger.facts;
  const isCommandRunning = mayBeChanging(state, ledger);
  const answers = [
    mayOpen({ ledger, pods, to: "withdraw", isCommandRunning }, nowMs),
    ledger.options.abort ? mayOpen({ ledger, pods, to: "abandon" }, nowMs) : [],
  ];
  return answers.find((answer) => isPermit(answer)) as GatePermit | undefined;
}

function isPartitioned({ pods }: GateState, now: GateFacts, { isOver }: GateGoal): boolean {
  return isOver !== false && rolloutsOf(now).includes("partitioned") && !hasOneRevision(pods);
}

function isOverUnattended(state: GateState, now: GateFacts): boolean {
  const hasWaited = state.setAtMs !== undefined && now.facts.nowMs >= state.setAtMs + CHANGE_WAIT_MS;
  return isChanged(state, now) || (now.options.ignoreNotFound && hasWaited);
}

/** The admitted one, until it has no Pods and another has. Undefined once the workload is at rest with none. */
function wantedRevision(state: GateState, now: GateFacts): string | undefined {
  const { gate } = now;
  const { pods, restingSinceMs } = state;
  const kept = gate.stage === "closing" ? gate.next : gate.revision;
  const stays = podsOf(gate.revision, pods).length > 0 && !isAboutToLeave(state, now);
  const following = stays ? gate.revision : newestRevision(pods.filter(({ revision }) => revision !== gate.revision));
  return handOverTo(state) ?? following ?? (restingSinceMs === undefined ? kept : undefined);
}

/** The permit to lift the gate, or else to admit `wanted`. With `isTurn` it lets in a revision that is not in yet. */
function openingFor(wanted: string | undefined, state: GateState, ledger: GateFacts) {
  const { pods, setAtMs, restingSinceMs: sinceMs } = state;
  const { gate, facts } = ledger;
  const resting = { revision: newestRevision(pods), isChanged: isChanged(state, ledger) };
  const lift =
    sinceMs === undefined ? [] : mayOpen({ ledger, pods, setAtMs, ...resting, to: "lift", sinceMs }, facts.nowMs);
  const isTurn = wanted !== undefined && wanted !== gate.revision;
  const admit = isTurn ? mayOpen({ ledger, pods, setAtMs, to: "admit", revision: wanted }, facts.nowMs) : [];
  if (isPermit(lift)) return { permit: lift, blockers: [], isTurn };
  return isPermit(admit) ? { permit: admit, blockers: [], isTurn } : { blockers: [...admit, ...lift], isTurn };
}

function turnOf(state: GateState, now: GateFacts): GateStep["turn"] {
  const { gate } = now;
  if (gate.stage !== "open") return "later";
  if (!hasNewTemplate(now) && !gate.opened) return "if-changed";
  const isResting = state.restingSinceMs !== undefined && podsOf(gate.revision, state.pods).length > 0;
  return isResting || state.turnedTemplates === templatesOf(now) ? undefined : "later";
}

function mustList(blockers: GateBlocker[], now: GateFacts, { isOver }: GateGoal): boolean {
  const { gate, view, facts } = now;
  const settledMs = gate.stage === "closing" ? closedAtMs(now) : settledAtMs(now);
  return (
    blockers.some(({ why }) => why === "unlisted") ||
    (gate.stage !== "open" && facts.nowMs >= settledMs && view.listedAtMs < settledMs) ||
    facts.nowMs - view.listedAtMs >= (isOver === false ? ATTEND_MS : LOOK_MS)
  );
}

function mustSurvey(
  { pods, phase, runningPods, turnedAtMs }: GateState,
  { isShareDue, awaitsShare }: Record<"isShareDue" | "awaitsShare", boolean>,
  now: GateFacts,
): boolean {
  const { gate, view, facts } = now;
  const { atMs } = view.survey;
  const hasJustTurned = turnedAtMs !== undefined && facts.nowMs < turnedAtMs + successorWaitMs(now);
  const isEager = awaitsShare || phase.at === "hand-over" || (hasJustTurned && gate.stage === "open");
  return (
    // A lock that a Pod has taken before its turn shows a leak only until that Pod is let in.
    (gate.stage === "closing" && atMs < (runningPods?.sinceMs ?? facts.nowMs)) ||
    pods.some(({ shutSinceMs, proof }) => !proof && shutSinceMs !== undefined && atMs < shutSinceMs) ||
    (isEager && facts.nowMs - atMs >= LOOK_MS) ||
    (gate.stage === "open" && !gate.shared && facts.nowMs - atMs >= leaseMsAt(now) / (isShareDue ? 4 : 1))
  );
}

function reasonToWait(
  state: GateState,
  [blocker]: GateBlocker[],
  restraint: Restraint | undefined,
  now: GateFacts,
  isOver: boolean,
): GateWait {
  const { setAtMs, phase, pods } = state;
  const isAhead = phase.at === "follow" && podsOf(now.gate.revision, pods).length > 0 && now.gate.stage === "closing";
  if (isAhead) return rolloutWait(pods, now, restraint);
  if (blocker?.why === "unproved") return { on: "pods", pods: blocker.pods, serverNowMs: now.facts.serverNowMs };
  if (blocker?.why === "unaccounted") return { on: "holder", lock: blocker.lock };
  if (blocker?.why === "tokens") return { on: "tokens" };
  const isSetting = setAtMs === undefined || (!state.isReady && isBeforeUpgrade(now));
  if (blocker?.why === "unsettled" || isSetting) return { on: "settling" };
  if (phase.at === "hand-over") return { on: "successor" };
  return isOver || isChanged(state, now) ? rolloutWait(pods, now, restraint) : { on: "change" };
}
