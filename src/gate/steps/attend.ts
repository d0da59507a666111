/** One step of a gate that stands: whom to let in, what to write, where to look, and what to wait for. */

import { hasLapsed } from "../../lock/gate.ts";
import { SECOND_MS } from "../../lock/time.ts";
import { closedAtMs, settledAtMs } from "../../safety/gate-ledger.ts";
import { alive } from "../../safety/gate-pods.ts";
import { type GateBlocker, type GatePermit, isPermit, mayOpen } from "../../safety/permit.ts";
import { type GateAct, NO_REVISION } from "./acts.ts";
import { chooseHandover, forLifeOwners, needsNoTurn } from "./hand-over.ts";
import { logsToRead, MAX_MISSES, mustList, mustSurvey, nextProbeAtMs } from "./looks.ts";
import { become, type GateState, handOverTo } from "./state.ts";
import { ended, type GateGoal, type GateStep } from "./step.ts";
import { isBeforeUpgrade, upkeepOf } from "./upkeep.ts";
import type { GateFacts } from "./view.ts";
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
import { type GateWait, type Restraint, rolloutWait } from "./words.ts";

/** How long a hook waits for a change that may have been no change. */
const CHANGE_WAIT_MS = 10 * SECOND_MS;

export function attend(before: GateState, now: GateFacts, goal: GateGoal): GateStep {
  const { gate, view, facts } = now;
  const { nowMs } = facts;
  const { misses = 0, objection } = view.probe ?? {};
  const isUnanswered = misses >= MAX_MISSES;
  if (hasLapsed(gate, facts.serverNowMs))
    return { state: become(before, { at: "void", why: "lapsed" }), acts: [{ do: "remove" }] };
  if (isUnanswered && !objection && gate.stage !== "setting") {
    return { state: become(before, { at: "void", why: "unenforced" }), acts: [{ do: "remove" }] };
  }
  const isUnwanted = goal.aim === "wind-up" || goal.isRetiring || isPartitioned(before, now, goal);
  const removal = isUnwanted ? removalOf(before, now) : undefined;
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
  const isTurn = wanted !== undefined && wanted !== gate.revision && !needsNoTurn(state, ledger);
  const admit = isTurn ? mayOpen({ ledger, pods, setAtMs, to: "admit", revision: wanted }, facts.nowMs) : [];
  if (isPermit(lift)) return { permit: lift, blockers: [], isTurn };
  return isPermit(admit) ? { permit: admit, blockers: [], isTurn } : { blockers: [...admit, ...lift], isTurn };
}

function turnOf(state: GateState, now: GateFacts): GateStep["turn"] {
  const { gate } = now;
  if (gate.stage !== "open") return "later";
  if (!hasNewTemplate(now) && !gate.opened) return "if-changed";
  const isListed = now.view.listedAtMs >= (state.restingSinceMs ?? Number.POSITIVE_INFINITY);
  const isResting = isListed && podsOf(gate.revision, state.pods).length > 0;
  return isResting || state.turnedTemplates === templatesOf(now) ? undefined : "later";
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
