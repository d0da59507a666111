/**
 * One workload's way through an upgrade: set its gate, admit one revision after another, and lift the gate.
 *
 *   setting ──► open ◄──► closing ──(permit: the next revision)──► open ──(permit)──► lifted ──► removed
 */

import { GATE_VERSION, type Gate, hasLapsed, revisionOf } from "../../lock/gate.ts";
import { hasTerminated, isMeantToRun } from "../../lock/pod.ts";
import { formatTime } from "../../lock/time.ts";
import { type Facts, hasUpgradeEnded } from "../../runtime/steps/facts.ts";
import { alive, findLeak, followPods, hasEndedForGood } from "../../safety/gate-pods.ts";
import { NO_REVISION } from "./acts.ts";
import { attend } from "./attend.ts";
import { confirm } from "./confirm.ts";
import { isShutting } from "./hand-over.ts";
import { firstLocks, freeing, noteLocks } from "./locks.ts";
import { noteTerms } from "./outcomes.ts";
import { become, endOf, type GateState, UNCLAIMED, type VoidCause } from "./state.ts";
import { ended, type GateGoal, type GateStep } from "./step.ts";
import { deadlineFrom, lapseMsOf } from "./upkeep.ts";
import type { GateFacts, GateView } from "./view.ts";
import { templatesOf } from "./wanted.ts";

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
  const suspicion = noteSuspicion(before.suspicion, findLeak(pods, now), now);
  const uids = alive(pods)
    .map(({ tracked }) => tracked.uid)
    .join();
  const state = {
    ...turned,
    ...{ gate, locks, pods, suspicion },
    leak: before.leak ?? (suspicion && suspicion.atMs <= view.readAtMs ? suspicion.leak : undefined),
    terms: noteTerms(before.terms, now),
    claimedAtMs: before.claimedAtMs ?? facts.nowMs,
    commandEndedAtMs: before.commandEndedAtMs ?? (hasUpgradeEnded(facts.upgrade) ? facts.nowMs : undefined),
    sawOther: before.sawOther || alive(pods).some(({ revision }) => revision !== gate.revision),
    runningPods: before.runningPods?.uids === uids ? before.runningPods : { uids, sinceMs: facts.nowMs },
  };
  const { phase } = state;
  const step = phase.at === "confirm" ? confirm(state, phase, now, isOurs) : attend(state, now, goal);
  return endOf(step.state) || isShutting(step.state) ? step : { ...step, acts: [...step.acts, ...freeing(now)] };
}

/**
 * The gate may have let that Pod in since we last read it, so a leak counts only after one more read. A Pod that was named
 * is not cleared by letting the lock go meanwhile.
 */
function noteSuspicion(before: GateState["suspicion"], leak: GateState["leak"], { gate, facts }: GateFacts) {
  if (leak) return { leak, step: gate.step, atMs: before?.atMs ?? facts.nowMs };
  return before?.leak.pod && before.step === gate.step ? before : undefined;
}

export function stampedWorkloads({ workloads: [first, ...rest], details }: GateView): Gate["workloads"] {
  const stamped = ({ kind, name }: typeof first, index: number) => {
    const { stamp = "", template = "" } = details[index] ?? {};
    return { kind, name, stamp, template };
  };
  return [stamped(first, 0), ...rest.map((it, index) => stamped(it, index + 1))];
}

/** Sets a gate, or takes over the one that stands. */
function claim(state: GateState, view: GateView, facts: Facts, { options, aim, gateId }: GateGoal): GateStep {
  const stored = view.stored?.gate;
  if (stored?.stage === "lifted" || (stored && hasLapsed(stored, facts.serverNowMs)))
    return { state, acts: [{ do: "remove" }], turn: "later" };
  const workloads = stampedWorkloads(view);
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
    namespace: view.workloads[0].namespace,
    workloads,
    stage: "setting",
    ...{ step: 1, tightened: 1, closed: 1 },
    revision,
    mutexes: [],
    deadline: deadlineFrom(facts, lapseMsOf(options, true)),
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
