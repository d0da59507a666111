/** The end of a release: the lock is open or has changed hands, and we wait to see who leads. */

import { MARKER_ANNOTATION } from "../../lock/marker.ts";
import { readPreference } from "../../lock/preference.ts";
import { SECOND_MS } from "../../lock/time.ts";
import { type Effect, waitFor } from "../../runtime/steps/effects.ts";
import type { Facts } from "../../runtime/steps/facts.ts";
import { noteSuccessor } from "../../runtime/steps/successor.ts";
import type { LockHistory } from "../../safety/ledger.ts";
import { stopPreferring, wishWords } from "./placement.ts";
import type { Release, ReleaseStep } from "./state.ts";

export function confirm(
  before: Release,
  since: { sinceMs: number; isOurDoing: boolean; preferredUntilMs?: number },
  history: LockHistory,
  facts: Facts,
): ReleaseStep {
  const { lock, rules } = history;
  const { nowMs, serverNowMs, deadlineMs } = facts;
  const { successorWaitMs } = before.options;
  // Our fence ran out while we were cut off, and the election has found a leader by itself.
  const object = lock.parts.find(({ holder, marker }) => holder && marker?.id === rules.runId)?.object;
  const isOurDoing = since.isOurDoing || object !== undefined;
  const tracker = noteSuccessor(before.tracker, { source: history, target: history }, facts);
  const stored = before.choice && readPreference(lock.parts[0].object);
  const leftMs = stored ? stored.untilMs - serverNowMs : 0;
  // The server's clock may trail by a second.
  const wasEnforced = before.tracker.successor ? before.wasEnforced : tracker.successor && leftMs > SECOND_MS;
  const { sinceMs } = since;
  const preferredUntilMs = stored ? nowMs : since.preferredUntilMs;
  const state: Release = {
    ...before,
    tracker,
    wasEnforced,
    phase: { at: "confirm", sinceMs, isOurDoing, preferredUntilMs },
  };
  const marks = { annotations: { [MARKER_ANNOTATION]: null } };
  if (object) return { state, effects: [{ kind: "mark", why: "unmark", lock, object, marks }] };
  if (!tracker.successor && successorWaitMs === 0) return { state, effects: [], end: { how: "done", isOurDoing } };

  if (stored) {
    const isOver = tracker.successor || leftMs <= 0 || nowMs >= deadlineMs;
    return { state, effects: isOver ? stopPreferring(before.choice, history) : waitForChosen(before, leftMs, facts) };
  }
  if (tracker.successor) return { state, effects: [], end: { how: "done", isOurDoing } };
  // Any other standby gets the whole wait, from when the preference lapsed.
  const endsAtMs = Math.min((preferredUntilMs ?? sinceMs) + successorWaitMs, facts.latestDeadlineMs);
  const extension = endsAtMs > deadlineMs ? [{ kind: "extend", untilMs: endsAtMs } as const] : [];
  if (nowMs < endsAtMs) return { state, effects: [...extension, waitFor("successor", "a successor", endsAtMs)] };
  return { state, effects: [], end: { how: "done", isOurDoing, waitedMs: nowMs - sinceMs } };
}

function waitForChosen({ choice, options }: Release, leftMs: number, facts: Facts): Effect[] {
  const lapsesAtMs = facts.nowMs + leftMs;
  const untilMs = Math.min(lapsesAtMs + options.successorWaitMs, facts.latestDeadlineMs);
  return [
    ...(untilMs > facts.deadlineMs ? [{ kind: "extend", untilMs } as const] : []),
    waitFor("successor", choice ? wishWords(choice.wish).awaited : "a successor", lapsesAtMs),
  ];
}
