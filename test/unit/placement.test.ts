import { describe, expect, test } from "vitest";
import { applyChange } from "../../src/lock/object.ts";
import { lasting, withPreference } from "../../src/lock/preference.ts";
import {
  choiceFor,
  keepPreferring,
  placementOf,
  preferenceLastsMs,
  stopPreferring,
} from "../../src/release/steps/placement.ts";
import { beginRelease, stepRelease } from "../../src/release/steps/release.ts";
import { changeOf } from "../../src/runtime/steps/effects.ts";
import { factsOf, historyOf, leader, lockOf } from "./history-samples.ts";
import { fenced, forLifeObject, leaseObject, marker, NOW_MS, partOf, pod } from "./lock-samples.ts";

const TO = { wish: { for: "pod", pod: pod() }, preference: { rule: "only", names: ["pod/pod-uid"] } };
const ANOTHER = { wish: { for: "another-pod" }, preference: { rule: "not", names: ["host/web-0"] } };

/** A Lease with a preference that has this long left. */
function preferring(leftMs, spec = {}, preference = TO.preference) {
  const edit = withPreference({}, lasting(preference, NOW_MS, leftMs));
  return lockOf("lease", applyChange(leaseObject(spec), { verb: "patch", edit }));
}

function step(history, state, fields = {}, successorWaitMs = 30_000) {
  const release = { ...beginRelease(history.lock, { successorWaitMs }), choice: TO, ...state };
  const taken = stepRelease(release, factsOf([history], fields));
  return {
    ...taken,
    does: taken.effects
      .slice(1)
      .map(({ kind, why }) => (kind === "mark" ? why : kind))
      .join(),
  };
}

test("a preference lasts one lease, within bounds", () => {
  expect([1, 15, 3600].map((durationS) => preferenceLastsMs({ durationS }))).toEqual([5000, 15_000, 180_000]);
});

test("under the fence of an earlier run, the holder to keep out is in its marker", () => {
  const lock = lockOf("lease", fenced(leaseObject(), marker("releasing", "lease")));
  expect(choiceFor(ANOTHER.wish, lock, undefined, [])).toEqual(ANOTHER);
});

test.each([
  ["is written where there is none", TO, lockOf("lease", leaseObject()), 1],
  ["but not for --force alone", ANOTHER, lockOf("lease", leaseObject()), 0],
  ["nor on a lock that has gone", TO, lockOf("lease"), 0],
  ["stays while it is fresh", TO, preferring(11_000), 0],
  ["is refreshed after a third of its time", TO, preferring(10_000), 1],
  ["replaces one for another Pod", TO, preferring(15_000, {}, { rule: "only", names: ["pod/x"] }), 1],
])("ahead of the opening, a preference %s", (_, choice, lock, writes) => {
  expect(keepPreferring(choice, historyOf(lock), NOW_MS)).toHaveLength(writes);
});

test("only a run with a preference removes one, and only if it is there", () => {
  const removals = (choice, lock) => stopPreferring(choice, historyOf(lock)).length;
  expect([
    removals(TO, preferring(0)),
    removals(undefined, preferring(0)),
    removals(TO, lockOf("lease", leaseObject())),
  ]).toEqual([1, 0, 0]);
});

test("an opening names no preference unless there is one to set or remove", () => {
  const opening = (stored, preference) =>
    changeOf({ kind: "open", permit: { part: partOf(stored) }, preference }, NOW_MS);
  expect(JSON.stringify(opening(leaseObject()))).not.toContain("successor");
  expect(opening(forLifeObject(), lasting(TO.preference, NOW_MS, 1))).not.toHaveProperty("edit");
});

test("--force does not keep out a holder that had stopped by itself", () => {
  const history = historyOf(lockOf("lease", leaseObject()), {
    leaders: [leader({ proof: { kind: "silence", atMs: 0 } })],
  });
  expect(step(history, { choice: ANOTHER }).effects[1]).toMatchObject({ kind: "open", preference: undefined });
});

test("a silent lock gets the preference only after we have watched it a moment", () => {
  const silentFor = (silentMs) =>
    historyOf(lockOf("lease", leaseObject()), { leaders: [leader({ pods: [] })], ageMs: 12_000, silentMs });
  expect([2500, 2501].map((ms) => step(silentFor(ms)).does)).toEqual(["wait", "prefer,wait"]);
});

describe("waiting for the chosen Pod", () => {
  const confirming = { phase: { at: "confirm", sinceMs: 0, isOurDoing: true } };
  const open = (leftMs) => historyOf(preferring(leftMs, { holderIdentity: "" }));
  const taken = (leftMs) => historyOf(preferring(leftMs));

  test("ends when the preference does", () => {
    expect([1000, 0].map((leftMs) => step(open(leftMs), confirming).does)).toEqual(["wait", "unprefer"]);
  });

  test("moves a default timeout, so that another standby still has its whole wait", () => {
    expect(step(open(15_000), confirming, { deadlineMs: 44_999 }).effects[1]).toEqual({
      kind: "extend",
      untilMs: 45_000,
    });
    expect(step(open(15_000), confirming, { deadlineMs: 45_000 }).does).toBe("wait");
  });

  test("another run's preference is not waited for", () => {
    expect(step(open(15_000), { ...confirming, choice: undefined }).effects[1]).toMatchObject({ untilMs: 30_000 });
  });

  test("--wait=false still removes it if a successor has come", () => {
    expect(step(taken(15_000), confirming, {}, 0).does).toBe("unprefer");
  });

  test("only a successor that came well before its end was chosen by it", () => {
    const histories = [taken(2000), taken(1000), open(2000)];
    expect(histories.map((history) => !!step(history, confirming).state.wasEnforced)).toEqual([true, false, false]);
  });
});

test.each([
  [ANOTHER.wish, undefined, false, "placed"],
  [TO.wish, undefined, true, "unknown"],
  [TO.wish, { pod: { kind: "found", pod: pod({ name: "web-1" }) } }, true, "missed"],
  [TO.wish, { node: "node-b" }, true, "missed"],
  [TO.wish, { node: "node-a" }, false, "unknown"],
  [TO.wish, { node: "node-a" }, true, "placed"],
  [TO.wish, {}, false, "unknown"],
  [TO.wish, { identity: "old" }, true, "missed"],
])("where leadership went: %#", (wish, fields, wasEnforced, expected) => {
  const successor = fields && { identity: "new", pod: { kind: "unseen" }, ...fields };
  expect(placementOf(wish, { previous: { identity: "old" }, successor }, wasEnforced)).toBe(expected);
});
