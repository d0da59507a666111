import { describe, expect, test } from "vitest";
import { describePlan, isDisruptive } from "../../src/release/steps/plan.ts";
import { beginRelease, stepRelease } from "../../src/release/steps/release.ts";
import { noTimeForSilence, offLimits, ownerMayRun, unreadableRecord } from "../../src/runtime/steps/refusals.ts";
import { clusterOf, factsOf, historyOf, leader, lockOf } from "./history-samples.ts";
import { annotated, fenced, forLifeObject, leaseObject, MARKER, marker, pod, withRecordText } from "./lock-samples.ts";
import { stepsOf } from "./plan-samples.ts";

const PAIR = "configmap+lease";
const OPTIONS = { force: false, evict: false, successorWaitMs: 30_000 };
const [FORCE, EVICT] = [{ flags: { force: true } }, { flags: { evict: true } }];
const SHORT = { latestDeadlineMs: 1000 };
const EVICTED = { evictions: new Map([["pod-uid", { atMs: 0 }]]) };

const withLeader = (lock, by = {}, fields = {}) => historyOf(lock, { leaders: [leader(by)], ...fields });
const held = (by, fields) => withLeader(lockOf("lease", leaseObject()), by, fields);
const owned = (by, fields) => withLeader(lockOf("for-life", forLifeObject()), by, fields);
const fenceOf = (id, stored = leaseObject(), style = "lease") => fenced(stored, marker("releasing", style, { id }));
const leftFenced = (by, fields) => withLeader(lockOf("lease", fenceOf("run0")), by, fields);
const halfFenced = (by) => withLeader(lockOf(PAIR, fenceOf("run0", annotated(), PAIR), leaseObject()), by);
const free = historyOf(lockOf("lease", leaseObject({ holderIdentity: "" })));
const [renewing, stranger, proved] = [{ wrote: true }, { pods: [] }, { proof: { kind: "silence", atMs: 0 } }];

function step(history, { first = history.lock, flags = {}, state = {}, ...fields } = {}) {
  const facts = factsOf([history], { pods: clusterOf(pod()), ...fields });
  return stepRelease({ ...beginRelease(first, { ...OPTIONS, ...flags }), ...state }, facts);
}

/** How it ends, or its phase and what that does. */
function decision(history, fields) {
  const { end, effects } = step(history, fields);
  if (end) return end.refusal?.why ?? end.how;
  const [report, ...rest] = effects;
  return `${report.event.split(": ")[1]}: ${rest.map(({ kind, why }) => (kind === "fence" ? kind : (why ?? kind))).join(", ")}`;
}

describe("a release", () => {
  const probable = { ...clusterOf(pod()), trace: () => ({ kind: "probable", candidates: [pod()] }) };
  const ambiguous = { ...probable, trace: () => ({ kind: "probable", candidates: [pod(), pod()] }) };
  const steppingDown = { ...EVICT, state: { evicted: "pod-uid", phase: { at: "step-down" } } };
  const [later] = leader().pods.map((it) => ({ ...it, uid: "later" }));
  const garbled = lockOf("configmap", withRecordText("?"));

  test.each([
    ["opens what is proved", held(proved), {}, "open: open"],
    ["watches a Pod's holder for a moment", held(), {}, "watch: renewal"],
    ["then waits for its proof", held(stranger), {}, "watch: proof"],
    ["with more time if it may", held(stranger), { deadlineMs: 50_999 }, "watch: extend, proof"],
    ["and needs it", held(stranger), { deadlineMs: 51_000 }, "watch: proof"],
    ["or looks for a renewal", held(stranger, { silentMs: 9999 }), SHORT, "watch: renewal"],
    ["before it refuses", held(stranger, { silentMs: 10_000 }), SHORT, "no-time"],
    [
      "waits out the grace of a holder that wrote",
      held({ ...renewing, ...proved }, { rules: { graceMs: 1 } }),
      {},
      "watch: proof",
    ],
    ["forces a Pod's holder with little time", held(renewing), { ...FORCE, ...SHORT }, "prove: fence"],
    ["but no stranger", held({ ...renewing, ...stranger }), { ...FORCE, latestDeadlineMs: 30_999 }, "no-time"],
    ["and no mutex", held(renewing, { lacksDuration: true }), FORCE, "no-time"],
    ["takes over a fence with little time", leftFenced(), SHORT, "prove: fence"],
    ["unless one leader needs silence", leftFenced({}, { leaders: [leader(), leader(stranger)] }), SHORT, "no-time"],
    ["takes over half a fence", halfFenced(), {}, "prove: fence"],
    ["if it has the time", halfFenced(stranger), SHORT, "no-time"],
    [
      "gives way to a later run on either half",
      halfFenced(),
      { first: lockOf(PAIR, annotated(), leaseObject()) },
      "replaced",
    ],
    ["fences a breach that it cannot read", withLeader(garbled, {}, { fencedByUs: true }), {}, "prove: fence"],
    [
      "does not extend for a silence that cannot come",
      owned({}, { fencedByUs: true }),
      { deadlineMs: 1 },
      "prove: fence",
    ],
    ["evicts first", held(renewing), EVICT, "watch: evict"],
    ["then lets the leader step down", held(renewing), { ...EVICT, ...EVICTED }, "step-down: proof"],
    ["with more time", held(renewing), { ...steppingDown, deadlineMs: 1 }, "step-down: extend, proof"],
    ["whatever namesakes come", held(stranger), { ...steppingDown, pods: ambiguous }, "step-down: proof"],
    ["fences after evicting a probable Pod", held(stranger), { ...EVICT, ...EVICTED, pods: probable }, "prove: fence"],
    [
      "and evicts none without the time",
      held(stranger),
      { ...EVICT, pods: probable, latestDeadlineMs: 30_999 },
      "no-time",
    ],
    ["which a certain one does not need", held(), { ...EVICT, ...SHORT }, "watch: evict"],
    ["sees the evicted Pod come back", held({ ...renewing, pods: [leader().pods[0], later] }), steppingDown, "done"],
    ["only by a write", held({ pods: [later] }), steppingDown, "step-down: proof"],
    [
      "knows either holder of a pair",
      held(renewing),
      { first: lockOf(PAIR, annotated({ holderIdentity: "a" }), leaseObject()) },
      "renewing",
    ],
    [
      "refuses a for-life lock that a finalizer would keep",
      withLeader(lockOf("for-life", forLifeObject({ finalizers: ["a"] }))),
      {},
      "finalizer",
    ],
    [
      "which is no matter for a timed one",
      withLeader(lockOf("lease", leaseObject({}, { finalizers: ["a"] })), proved),
      {},
      "open: open",
    ],
    ["needs nothing of a free lock", free, {}, "free"],
    ["which half a fence is not", historyOf(lockOf(PAIR, fenceOf("run0", annotated(), PAIR))), {}, "open: open"],
  ])("%s", (_, history, fields, expected) => {
    expect(decision(history, fields)).toBe(expected);
  });

  test("offers --evict only where there is a Pod", () => {
    const canEvict = (by) => step(held({ ...renewing, ...by })).end.refusal.waysOn.some(({ changes }) => changes.evict);
    expect([canEvict({}), canEvict(stranger)]).toEqual([true, false]);
  });

  test("under its fence wakes for the next refresh", () => {
    const history = withLeader(lockOf("lease", fenceOf("run1")), {}, { ownWrites: [{ fencedAtMs: 0 }] });
    expect(step(history).effects.at(-1)).toMatchObject({ untilMs: 1000, endsAtMs: 31_000 });
  });

  test("waits for a successor up to its deadline, and says for how long", () => {
    const state = { phase: { at: "confirm", sinceMs: 1000, isOurDoing: true } };
    expect(decision(free, { state, nowMs: 30_999 })).toBe("confirm: successor");
    expect(step(free, { state, nowMs: 5000, deadlineMs: 5000, latestDeadlineMs: 5000 }).end.waitedMs).toBe(4000);
    expect(step(free, { state, flags: { successorWaitMs: 0 } }).end).toEqual({ how: "done", isOurDoing: true });
  });

  test("removes only its own marker, and only from a lock that someone has taken", () => {
    const confirming = (stored) =>
      decision(historyOf(lockOf("lease", stored)), { state: { phase: { at: "confirm", sinceMs: 0 } } });
    const takenFrom = (id) => ({ ...fenceOf(id), spec: leaseObject().spec });
    const decisions = [takenFrom("run1"), takenFrom("run2"), fenceOf("run1")].map(confirming);
    expect(decisions).toEqual(["confirm: unmark", "done", "confirm: successor"]);
  });
});

describe("its plan", () => {
  const evict = { kind: "evict", pod: pod() };

  test.each([
    [held(), {}, [evict], "evict prove open confirm"],
    [held({}, { leaders: [leader(stranger), leader()] }), {}, [evict], "evict prove open confirm"],
    [held(), { force: true }, [evict], "evict fence prove open confirm"],
    [held(stranger), {}, [evict], "evict fence prove open confirm"],
    [owned(), {}, [evict], "evict fence prove delete confirm"],
    [held(), {}, [{ kind: "extend" }, { kind: "fence" }], "fence prove open confirm"],
    [held(stranger), {}, [], "prove open confirm"],
    [held(proved), { successorWaitMs: 0 }, [], "accept open"],
    [free, {}, [], "open confirm"],
  ])("%#", (history, flags, effects, expected) => {
    const member = { release: beginRelease(history.lock, { ...OPTIONS, ...flags }), effects };
    expect(stepsOf(describePlan([member], factsOf([history])))).toBe(expected);
  });

  test.each([
    [[proved], [], false],
    [[proved, renewing], [], true],
    [[{ proof: { kind: "assumed" } }], [], true],
    [[{}], [{ kind: "fence" }, evict], true],
  ])("is put to the user if it stops a leader, or rests on their word: %#", (leaders, effects, expected) => {
    expect(isDisruptive({ leaders }, effects)).toBe(expected);
  });
});

describe("a for-life owner", () => {
  const ownerless = withLeader(lockOf("for-life", fenceOf("run0", forLifeObject(), "for-life")));
  const terminating = clusterOf(pod({ terminating: true }));

  test.each([
    ["that runs", owned(), clusterOf(pod()), false, "owner-runs"],
    ["unless something will stop it", owned(), clusterOf(pod()), true, undefined],
    ["that is terminating", owned(), terminating, false, "owner-runs"],
    ["unless it is fenced already", ownerless, terminating, false, undefined],
    ["which alone is not enough", ownerless, clusterOf(pod()), false, "owner-runs"],
    ["that PodGC has failed", owned(), clusterOf(pod({ isFailedByGC: true })), true, "owner-unreachable"],
    ["that has gone", owned(), clusterOf(), false, undefined],
    ["that is proved stopped", owned({ ...proved, ...stranger }), clusterOf(), false, undefined],
  ])("%s", (_, history, pods, willEnd, expected) => {
    expect(ownerMayRun(history, history.leaders[0], willEnd, { pods })?.why).toBe(expected);
  });
});

test("either half of a pair can put it off limits", () => {
  const damaged = leaseObject({}, { annotations: { [MARKER]: "?" } });
  expect(offLimits(historyOf(lockOf(PAIR, annotated(), damaged))).why).toBe("unreadable-marker");
  expect(unreadableRecord(historyOf(lockOf(PAIR, withRecordText("?"), leaseObject()))).why).toBe("unreadable-record");
});

test("silence may end with the deadline, and a refusal says how much it needs", () => {
  const refusal = (latestDeadlineMs) => noTimeForSilence(held(), factsOf([], { nowMs: 1000, latestDeadlineMs }));
  expect([refusal(16_000), refusal(15_999).message]).toEqual([undefined, expect.stringContaining("another 15s")]);
});
