/** After the lift: removes the gate, and waits to see what the Pods that are left lead under. */

import { STALL_MS } from "../../lock/rollout.ts";
import { SECOND_MS } from "../../lock/time.ts";
import type { GatePod } from "../../safety/gate-ledger.ts";
import { alive } from "../../safety/gate-pods.ts";
import { LOOK_MS, logsToRead } from "./looks.ts";
import { haveTakenOver, type LockOutcome, outcomesOf, overlapsOf, successorWaitMs } from "./outcomes.ts";
import { become, type GatePhase, type GateState, type Lifted } from "./state.ts";
import { ended, type GateStep } from "./step.ts";
import type { GateFacts } from "./view.ts";
import { isChanged, isSteady, rolloutsOf } from "./wanted.ts";
import { rolloutWait } from "./words.ts";

/** A Pod that is not up by then may take minutes, and a look at the locks is dear. */
const PATIENT_LOOK_MS = 10 * SECOND_MS;

export function confirm(
  before: GateState,
  phase: GatePhase & { at: "confirm" },
  now: GateFacts,
  isStored: boolean,
): GateStep {
  const { view, facts, options } = now;
  const { nowMs } = facts;
  if (isStored) return { state: before, acts: [{ do: "remove" }] };

  const { terms, pods, turnedAtMs = nowMs } = before;
  const isUp = alive(pods).some((pod) => isSteady(pod, now));
  const { upAtMs = isUp || options.abort ? nowMs : undefined } = phase;
  const state = become(before, { ...phase, upAtMs });
  const hasChanged = isChanged(state, now);
  const isRolledOut = rolloutsOf(now).every((rollout) => rollout === "done" || rollout === "partitioned");
  const isUnknown = hasChanged && options.successorWaitMs === 0;
  const outcomes = isUnknown ? [] : outcomesOf(terms, hasChanged ? turnedAtMs : undefined, now);
  const isLed = outcomes.some(({ successor }) => successor);
  const couldLead = hasChanged && alive(pods).length > 0 && !isUnknown;

  const isAwaited =
    upAtMs === undefined ||
    (nowMs < Math.min(upAtMs + successorWaitMs(now), facts.deadlineMs) && !haveTakenOver(outcomes, turnedAtMs, now));
  if (couldLead && (isAwaited || view.survey.atMs < phase.sinceMs)) {
    const everyMs = upAtMs === undefined && nowMs > phase.sinceMs + STALL_MS ? PATIENT_LOOK_MS : LOOK_MS;
    const isDue = view.survey.atMs < phase.sinceMs || nowMs - view.survey.atMs >= everyMs;
    const acts = [...(isDue ? [{ do: "survey" } as const] : []), ...(isLed ? [] : logsToRead(pods, now, true))];
    return { state, acts, wait: upAtMs === undefined ? rolloutWait(pods, now) : { on: "successor" } };
  }
  const noSuccessor = couldLead && !isLed ? whyUnled(pods, outcomes, now) : undefined;
  const overlaps = overlapsOf(terms, state.earlyLocks ?? [], outcomes, now);
  return ended(state, { how: "lifted", isChanged: hasChanged, isRolledOut, outcomes, noSuccessor, overlaps });
}

function whyUnled(pods: readonly GatePod[], outcomes: LockOutcome[], { gate, view }: GateFacts): Lifted["noSuccessor"] {
  const wanted = alive(pods).flatMap(({ last }) => view.logs.get(last.uid)?.main?.mentions ?? []);
  const isInSight = wanted.length > 0 && wanted.every(({ namespace }) => namespace === gate.namespace);
  if (!view.survey.isWhole && !isInSight) return "hidden";
  return outcomes.some(({ isUntraced }) => !isUntraced) ? "certain" : "never-led";
}
