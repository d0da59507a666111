/** An upgrade of some workloads, each behind its own gate, around one command. */

import type { Gate } from "../../lock/gate.ts";
import { nameOf } from "../../lock/object.ts";
import type { Workload } from "../../lock/pod.ts";
import { STALL_MS } from "../../lock/rollout.ts";
import { type Effect, type Step, UPGRADE_WAIT } from "../../runtime/steps/effects.ts";
import type { Facts } from "../../runtime/steps/facts.ts";
import { type GateAct, NO_REVISION } from "./acts.ts";
import { stepGate } from "./gate.ts";
import { ATTEND_MS } from "./looks.ts";
import type { GateOptions } from "./options.ts";
import { endOf, type GateState, handOverTo, UNCLAIMED } from "./state.ts";
import type { GateGoal, GateStep } from "./step.ts";
import type { GateView } from "./view.ts";
import { gateWait, leakWords, revisionWords } from "./words.ts";

export interface GateRun {
  readonly options: GateOptions;
  readonly gates: readonly GateState[];
  /** Since when a gate has been ready to turn, with no command running. */
  readonly heldSinceMs?: number;
  /** What each gate would do by itself. */
  readonly turns?: GateStep["turn"][];
  readonly isRetiring?: boolean;
}

/** A gate that another may have to turn with. */
export interface Peer {
  view: GateView;
  turn: GateStep["turn"];
}

/** With `finished`, each state says how it ended. */
export type GateRunEnd = { how: "finished" | "reserved" | "replaced" };

/** `index` is that of the gate, among those of the run. */
export type IndexedAct = { index: number; act: GateAct };

export function beginGateRun(options: GateOptions, views: GateView[]): GateRun {
  return { options, gates: views.map(() => UNCLAIMED) };
}

/** `outside` are gates that other runs of this process attend to. */
export function stepGates(
  before: GateRun,
  views: GateView[],
  facts: Facts,
  outside: Peer[] = [],
): Step<GateRun, GateRunEnd, IndexedAct> {
  const { options } = before;
  const goal = goalOf(before, facts);
  const stepOne = (view: GateView, index: number, turnsWith?: Workload) =>
    stepGate(
      before.gates[index] ?? UNCLAIMED,
      withPeers(
        view,
        views.filter((other) => arePeers(other, view)),
      ),
      facts,
      {
        ...goal,
        turnsWith,
        gateId: `${options.runId}-${index}`,
      },
    );
  const alone = views.map((view, index) => stepOne(view, index));
  const turns = alone.map(({ turn }) => turn);
  const all = [...views.map((view, index) => ({ view, turn: turns[index] })), ...outside];
  const peers = views.map((view, index) => peerToWaitFor(view, alone[index] as GateStep, all, before, facts));
  const steps = views.map((view, index) =>
    peers[index] ? stepOne(view, index, peers[index]) : (alone[index] as GateStep),
  );
  const gates = steps.map(({ state }) => state);
  const isHeld = peers.some(Boolean) && facts.upgrade.state !== "running";
  const state = { ...before, gates, turns, heldSinceMs: isHeld ? (before.heldSinceMs ?? facts.nowMs) : undefined };
  const notices = views.flatMap(({ workloads: [workload], hasNoGate }, index) =>
    hasNoGate ? [] : reportsOf(before.gates[index] ?? UNCLAIMED, gates[index] ?? UNCLAIMED, workload),
  );
  if (gates.some((it) => endOf(it)?.how === "replaced")) return { state, effects: notices, end: { how: "replaced" } };

  const { upgrade } = facts;
  const isReady = gates.every((it) => it.isReady || endOf(it));
  const willRun = upgrade.state === "pending" && !isCalledOff(gates);
  if (upgrade.state !== "running" && !willRun) {
    if (gates.every(endOf)) return { state, effects: notices, end: { how: "finished" } };
    if (options.reserveOnly && isReady && !isCalledOff(gates))
      return { state, effects: notices, end: { how: "reserved" } };
  }
  const effects = steps.flatMap(({ acts, evictions = [] }, index): Effect<IndexedAct>[] => [
    ...acts.map((act) => ({ kind: "own", act: { index, act } }) as const),
    ...evictions.map((pod) => ({ kind: "evict", pod }) as const),
  ]);
  if (willRun && isReady) effects.push({ kind: "start-upgrade" });
  return { state, effects: [...notices, ...effects, ...waiting(steps, views, facts, effects.length > 0)] };
}

/** Workloads with one image or account may compete for one lock. */
export function arePeers(one: GateView, other: GateView): boolean {
  const traitsOf = ({ details }: GateView) =>
    details.flatMap((it) =>
      it ? [...it.images, ...(it.serviceAccount === "default" ? [] : [it.serviceAccount])] : [],
    );
  return one !== other && traitsOf(one).some((trait) => traitsOf(other).includes(trait));
}

export function withPeers(own: GateView, peers: GateView[]): GateView {
  const { peerLocks = [], peerGates = [] } = own;
  return {
    ...own,
    peerLocks: [...peerLocks, ...peers.flatMap(({ survey }) => survey.traced.map(({ lock }) => lock))],
    peerGates: [...peerGates, ...peers.flatMap(({ stored }) => stored?.gate ?? [])],
  };
}

/** No new Pod of a workload or its peer may lead before both can. */
function peerToWaitFor(
  own: GateView,
  { turn: wish, state }: GateStep,
  all: Peer[],
  { heldSinceMs, options }: GateRun,
  facts: Facts,
) {
  if (wish !== "now" && wish !== "back") return undefined;
  // Once a command has ended, our next look shows all that it changed.
  const patienceMs = facts.upgrade.state === "none" ? STALL_MS : ATTEND_MS;
  const mayYetChange = facts.nowMs < (heldSinceMs ?? facts.nowMs) + patienceMs;
  const changedAtMs = state.runningPods?.sinceMs ?? 0;
  // After a rollback it may be about to admit the revision that the others have left.
  const isOffCourse = own.details.some((details) => details && (details.updated ?? "none") === "none");
  return all.find(({ view, turn }) => {
    const isBehind =
      wish === "back"
        ? (turn === "later" || (view.listedAtMs < changedAtMs && !options.watcher)) &&
          view.stored?.gate.opened !== undefined
        : isOffCourse || turn === "later" || turn === "back" || (turn === "if-changed" && mayYetChange);
    return isBehind && arePeers(view, own);
  })?.view.workloads[0];
}

function goalOf({ options, gates, isRetiring }: GateRun, { upgrade: { state } }: Facts): Omit<GateGoal, "gateId"> {
  // Without every gate the command does not run, and the others go again.
  const isForAll = state === "pending" || options.reserveOnly || gates.some(({ unenforced }) => unenforced);
  if (state !== "running" && isForAll && isCalledOff(gates)) return { options, aim: "wind-up", isOver: true };
  if (options.watcher) return { options, aim: "follow", isOver: false, isRetiring };
  const aim = options.abort ? "wind-up" : "follow";
  if (options.reserveOnly || state === "pending" || state === "running") return { options, aim, isOver: false };
  // Someone else's upgrade need not change every workload.
  const hasBeenMade = gates.map(endOf).some((end) => end?.how === "lifted" && end.isChanged);
  return { options, aim, isOver: state === "none" && !options.abort && !hasBeenMade ? "if-changed" : true };
}

function isCalledOff(gates: readonly GateState[]): boolean {
  return gates.some((it) => it.unenforced || ["lapsed", "unenforced", "deleted"].includes(endOf(it)?.how ?? ""));
}

function reportsOf(was: GateState, is: GateState, workload: Workload): Effect[] {
  const [before, after] = [was.gate, is.gate];
  if (!after) return [];
  const [name, which] = [nameOf(workload), revisionWords(handOverTo(is) ?? after.revision)];
  const isSame = before?.revision === after.revision;
  const [isSet, isOwn] = [was.setAtMs === undefined && is.setAtMs !== undefined, after.id.startsWith(`${after.run}-`)];
  const handover = is.phase.at === "hand-over" && handOverTo(was) !== is.phase.to ? is.phase : undefined;
  const went = (from: Gate["stage"], to: Gate["stage"]) => before?.stage === from && after.stage === to;
  const all = {
    set: isSet && isOwn && `set a gate on ${name}: only ${which} may take locks`,
    resumed: isSet && !isOwn && !after.watcher && `took over the gate on ${name}`,
    shared:
      after.shared &&
      before &&
      !before.shared &&
      `${nameOf(after.shared)} is the only lock of ${name}, so any of its Pods may take it`,
    deposing: handover?.isBack === false && `the rollout of ${name} has stalled: deposing the old Pods for ${which}`,
    "going-back": handover?.isBack && `the new Pods did not lead well: ${name} goes back to ${which}`,
    leaks: !was.leak && is.leak && leakWords(workload, is.leak),
    closed: went("open", "closing") && `closed the gate on ${name} to new leaders`,
    reopened: went("closing", "open") && isSame && `opened the gate on ${name} to ${which} again`,
    admitted:
      before && !isSame && after.revision !== NO_REVISION && `admitted ${which} of ${name}: its Pods may now lead`,
    removed: before?.stage !== "lifted" && after.stage === "lifted" && `lifted the gate on ${name}`,
  };
  return Object.entries(all).flatMap(([what, news]) =>
    news ? { kind: "report", event: `gate news: ${what}`, news } : [],
  );
}

/** After an act the next step follows at once. */
function waiting(steps: GateStep[], views: GateView[], facts: Facts, isBusy: boolean): Effect[] {
  const waits = views.flatMap(({ workloads: [workload] }, index) => {
    const wait = steps[index]?.wait;
    return wait ? gateWait(wait, workload) : [];
  });
  const telling = waits.find(({ why }) => why !== "change" && why !== "rollout");
  const wait = telling ?? (facts.upgrade.state === "running" ? UPGRADE_WAIT : waits[0]);
  const untilMs = isBusy ? facts.nowMs : Math.min(...steps.map((step) => step.untilMs ?? Number.POSITIVE_INFINITY));
  return wait && (!isBusy || facts.nowMs >= facts.deadlineMs) ? [{ ...wait, untilMs }] : [];
}
