/** An upgrade of some workloads, each behind its own gate, around one command. */

import { type Effect, type Step, waitFor } from "../../runtime/steps/effects.ts";
import type { Facts } from "../../runtime/steps/facts.ts";
import type { GateNews, WaitReason } from "../../runtime/steps/progress.ts";
import { NO_REVISION } from "./acts.ts";
import { type Course, NEW_PASSAGE, type Passage, type PassageEnd, type PassageStep, stepPassage } from "./passage.ts";
import type { GateOptions, GateView } from "./view.ts";

export interface GatedUpgrade {
  readonly options: GateOptions;
  readonly passages: readonly Passage[];
}

/** With `finished`, each passage says how it ended. */
export type UpgradeEnd = { how: "finished" | "reserved" | "replaced" };

export function beginUpgrade(options: GateOptions, views: GateView[]): GatedUpgrade {
  return { options, passages: views.map(() => NEW_PASSAGE) };
}

export function stepUpgrade(before: GatedUpgrade, views: GateView[], facts: Facts): Step<GatedUpgrade, UpgradeEnd> {
  const { options } = before;
  const course = courseOf(before, facts);
  const steps = views.map((view, index) =>
    stepPassage(before.passages[index] ?? NEW_PASSAGE, view, facts, { ...course, gateId: `${options.runId}-${index}` }),
  );
  const passages = steps.map(({ state }) => state);
  const state = { options, passages };
  const notices = views.flatMap(({ workloads: [workload], isImagined }, index): Effect[] => {
    const [was = NEW_PASSAGE, is = NEW_PASSAGE] = [before.passages[index], passages[index]];
    const revision = is.handOverTo ?? is.gate?.revision ?? "";
    const news = isImagined ? [] : newsOf(was, is);
    return news.map((news) => ({ kind: "report", notice: { kind: "gate", workload, news, revision } }));
  });
  if (hasEnded(passages, "replaced")) return { state, effects: notices, end: { how: "replaced" } };

  const { upgrade } = facts;
  const isReady = passages.every(({ setAtMs, end }) => setAtMs !== undefined || end !== undefined);
  const willRun = upgrade.state === "pending" && !isCalledOff(passages);
  if (upgrade.state !== "running" && !willRun) {
    if (passages.every(({ end }) => end)) return { state, effects: notices, end: { how: "finished" } };
    if (options.reserveOnly && isReady && !isCalledOff(passages))
      return { state, effects: notices, end: { how: "reserved" } };
  }
  const effects = steps.flatMap(({ acts, evictions = [] }, index): Effect[] => [
    ...acts.map((act) => ({ kind: "gate", index, act }) as const),
    ...evictions.map((pod) => ({ kind: "evict", pod }) as const),
  ]);
  if (willRun && isReady) effects.push({ kind: "start-upgrade" });
  return { state, effects: [...notices, ...effects, ...waiting(steps, views, facts, effects.length > 0)] };
}

function courseOf({ options, passages }: GatedUpgrade, { upgrade: { state } }: Facts): Omit<Course, "gateId"> {
  // Without every gate the command does not run, and the others go again.
  if (state !== "running" && isCalledOff(passages)) return { options, aim: "wind-up", isOver: true };
  const aim = options.abort || state === "failed" ? "wind-up" : "follow";
  if (options.reserveOnly || state === "pending" || state === "running") return { options, aim, isOver: false };
  // Someone else's upgrade need not change every workload.
  const hasBeenMade = passages.some(({ end }) => end?.how === "lifted" && end.isChanged);
  return { options, aim, isOver: state === "none" && !options.abort && !hasBeenMade ? "if-changed" : true };
}

function isCalledOff(passages: readonly Passage[]): boolean {
  return passages.some(({ unenforced }) => unenforced);
}

function hasEnded(passages: readonly Passage[], how: PassageEnd["how"]): boolean {
  return passages.some(({ end }) => end?.how === how);
}

function newsOf(was: Passage, is: Passage): GateNews[] {
  const [before, after] = [was.gate, is.gate];
  if (!after) return [];
  const isSame = before?.revision === after.revision;
  const news: [GateNews, boolean][] = [
    [after.id.startsWith(`${after.run}-`) ? "set" : "resumed", was.setAtMs === undefined && is.setAtMs !== undefined],
    [is.failed.length > was.failed.length ? "going-back" : "deposing", !was.handOverTo && !!is.handOverTo],
    ["closed", before?.stage === "open" && after.stage === "closing"],
    ["reopened", before?.stage === "closing" && after.stage === "open" && isSame],
    ["admitted", before !== undefined && !isSame && after.revision !== NO_REVISION],
    ["removed", before?.stage !== "lifted" && after.stage === "lifted"],
  ];
  return news.flatMap(([name, holds]) => (holds ? name : []));
}

/** After an act the next step follows at once. */
function waiting(steps: PassageStep[], views: GateView[], facts: Facts, isBusy: boolean): Effect[] {
  const reasons = views.flatMap(({ workloads: [workload] }, index): WaitReason[] => {
    const wait = steps[index]?.wait;
    return wait ? [{ for: "gate", workload, ...wait }] : [];
  });
  const isTelling = (reason: WaitReason) => reason.for === "gate" && reason.on !== "change" && reason.on !== "rollout";
  const isCommandNext = facts.upgrade.state === "running";
  const reason = reasons.find(isTelling) ?? (isCommandNext ? { for: "upgrade" } : reasons[0]);
  const untilMs = isBusy ? facts.nowMs : Math.min(...steps.map((step) => step.untilMs ?? Number.POSITIVE_INFINITY));
  return reason && (!isBusy || facts.nowMs >= facts.deadlineMs) ? [{ ...waitFor(reason), untilMs }] : [];
}
