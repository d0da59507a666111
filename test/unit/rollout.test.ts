import { describe, expect, test } from "vitest";
import { followRollout, watchRollout } from "../../src/migrate/steps/rollout-revisions.ts";
import {
  chooseRollout,
  chooseWorkload,
  hasOldPods,
  storedRollout,
  withLeaderAsOld,
  withStoredSides,
  withSuccessorAsNew,
} from "../../src/migrate/steps/rollout-sides.ts";
import { rolloutWait, timeNewPods } from "../../src/migrate/steps/rollout-trigger.ts";
import {
  clusterOf,
  factsOf,
  historyOf,
  leader,
  lockOf,
  newPod,
  oldPod,
  rolloutOf,
  WORKLOAD,
} from "./history-samples.ts";
import { container, fenced, forLifeObject, leaseObject, marker, NOW_MS } from "./lock-samples.ts";

const OTHER = { ...WORKLOAD, name: "api" };
const missing = historyOf(lockOf("lease"));
const ledBy = (identity = "web-0", fields = {}, history = {}) =>
  historyOf(lockOf("lease", leaseObject({ holderIdentity: identity })), {
    leaders: [leader({ identity, ...fields })],
    ...history,
  });
const owned = historyOf(lockOf("for-life", forLifeObject()), { leaders: [leader()] });
const marked = (role, rollout = rolloutOf(), fields = {}) =>
  historyOf(lockOf("lease", fenced(leaseObject(), marker(role, "lease", { rollout }))), fields);
const breached = (role, rollout) => {
  const stored = { ...marked(role, rollout).lock.parts[0].object, spec: leaseObject().spec };
  return historyOf(lockOf("lease", stored), { leaders: [leader()] });
};
const both = (source, target = missing) => ({ source, target });

test.each([
  ["a reserved target", both(missing, marked("reserved")), true],
  ["a fenced source", both(marked("fenced")), true],
  ["a sealed target", both(missing, marked("sealed")), false],
  ["a reserved source", both(marked("reserved")), false],
  ["a sealed source, beside a sealed target", both(marked("sealed"), marked("sealed")), true],
])("the rollout stored on %s was this way: %s", (_, locks, wasThisWay) => {
  expect(storedRollout(locks)).toEqual({ rollout: rolloutOf({ reversed: !wasThisWay }), wasThisWay });
});

describe("the workload to follow", () => {
  const remote = { ...OTHER, namespace: "ops" };
  const stored = (role) => marked(role, rolloutOf({ workload: remote }));
  const displaced = marked("fenced", undefined, { leaders: [leader({ identity: "" }), leader()] });
  const named = (kind, name) => ({ workload: { kind, name } });

  test.each([
    ["is the one stored for this way", both(ledBy(), stored("reserved")), {}, remote],
    ["or else the leader's", both(ledBy(), stored("sealed")), {}, WORKLOAD],
    ["or the displaced leader's", both({ ...displaced, lock: missing.lock }), {}, WORKLOAD],
    ["or the one stored for the other way", both(missing, stored("sealed")), {}, remote],
    ["is the named one, where we know it", both(ledBy(), stored("sealed")), named("deployment", "api"), remote],
    ["or beside the lock", both(missing, stored("sealed")), named("job", "api"), { ...OTHER, kind: "job" }],
  ])("%s", (_, locks, flags, expected) => {
    expect(chooseWorkload(locks, flags, clusterOf(oldPod()))).toEqual(expected);
  });
});

describe("the old Pods", () => {
  const pods = [
    oldPod(),
    oldPod({ name: "web-2" }),
    oldPod({ name: "web-3", phase: "Failed" }),
    oldPod({ name: "api-0", workload: OTHER }),
    oldPod({ name: "bare", workload: undefined }),
    newPod(),
  ];
  const choose = (locks, flags = {}, all = pods) => chooseRollout(locks, WORKLOAD, flags, clusterOf(...all));
  const earlier = rolloutOf({ oldRevisions: ["0"], toWorkload: { kind: "job", name: "x", namespaces: [] } });
  const ofLeader = rolloutOf({ oldPods: ["web-0", "web-2"] });
  const everyone = rolloutOf({ oldRevisions: ["1", "2"], oldPods: ["web-0", "web-2", "web-1"] });

  test.each([
    ["have the leader's revision", both(ledBy()), ofLeader],
    ["even if it has ended", both(ledBy("web-3")), ofLeader],
    ["or the owner's", both(owned), ofLeader],
    ["are all, where the leader is unknown", both(ledBy("laptop")), everyone],
    ["or of another workload", both(ledBy("api-0")), everyone],
    ["but for the revision that leads under the target", both(missing, ledBy("web-1")), ofLeader],
    ["are those stored for this way", both(ledBy(), marked("reserved", earlier)), earlier],
    ["or for the other, reversed", both(missing, marked("sealed", earlier)), { ...earlier, reversed: true }],
    ["unless a leader shows them", both(ledBy(), marked("sealed", earlier)), ofLeader],
    [
      "give way to the workload that they replaced",
      both(missing, marked("sealed", rolloutOf({ workload: OTHER }))),
      { ...everyone, toWorkload: { kind: "deployment", name: "api", namespaces: ["shop"] } },
    ],
  ])("%s", (_, locks, expected) => {
    expect(choose(locks)).toEqual(expected);
  });

  test("are not shown by the owner's namesake", () => {
    expect(choose(both(owned), {}, [oldPod({ uid: "later" }), newPod()]).oldRevisions).toEqual(["1", "2"]);
  });

  test("include the revision of a leader that has ended alone", () => {
    expect(choose(both(ledBy("web-3")), {}, [pods[2]])).toEqual(rolloutOf({ oldPods: [] }));
  });

  test("are replaced by the workload that the user names", () => {
    const toWorkload = { kind: "deployment", name: "api" };
    const chosen = choose(both(ledBy(), marked("reserved", earlier)), { toWorkload });
    expect(chosen.toWorkload).toEqual({ ...toWorkload, namespaces: ["shop"] });
  });

  test.each([
    ["this way", marked("reserved", earlier), { ...earlier, toWorkload: undefined }],
    ["not the other way", marked("sealed", earlier), rolloutOf()],
    ["not for another workload", marked("reserved", { ...earlier, workload: OTHER }), rolloutOf()],
  ])("are those that another run has since stored %s", (_, target, expected) => {
    expect(withStoredSides(rolloutOf(), both(missing, target))).toEqual(expected);
  });
});

describe("a Pod that leads under the source is old", () => {
  const renewing = (fields = {}) => ledBy("web-0", { wrote: true, ...fields });
  const later = (fields = {}) => oldPod({ revision: "2", ...fields });
  const toApi = rolloutOf({ toWorkload: { kind: "deployment", name: "api", namespaces: ["shop"] } });

  test.each([
    ["if it renews", renewing(), later(), rolloutOf(), ["1", "2"]],
    ["even if it is only probably the holder", renewing({ pods: [] }), later(), rolloutOf(), ["1", "2"]],
    ["or owns the lock", owned, later(), rolloutOf(), ["1", "2"]],
    ["once", renewing(), oldPod(), rolloutOf(), ["1"]],
    ["not if it is only named", ledBy(), later(), rolloutOf(), ["1"]],
    ["not once it is proved stopped", renewing({ proof: {} }), later(), rolloutOf(), ["1"]],
    ["not before it runs", renewing(), later({ phase: "Pending" }), rolloutOf(), ["1"]],
    ["not as a namesake", renewing(), later({ uid: "later" }), rolloutOf(), ["1"]],
    ["not of the next workload", renewing(), later({ workload: OTHER }), toApi, ["1"]],
    ["not on the way back", renewing(), oldPod(), rolloutOf({ reversed: true }), ["1"]],
  ])("%s", (_, source, pod, rollout, expected) => {
    expect(withLeaderAsOld(rollout, source, clusterOf(pod)).oldRevisions).toEqual(expected);
  });
});

test.each([
  ["is new", { oldRevisions: ["1", "2"] }, newPod(), ["1"]],
  ["unless no revision would be old", { oldRevisions: ["2"] }, newPod(), ["2"]],
  ["or it is of another workload", { oldRevisions: ["1", "2"] }, newPod({ workload: OTHER }), ["1", "2"]],
  ["or we do not know it", { oldRevisions: ["1", "2"] }, undefined, ["1", "2"]],
])("the revision that leads under the target %s", (_, fields, successor, expected) => {
  expect(withSuccessorAsNew(rolloutOf(fields), successor).oldRevisions).toEqual(expected);
});

describe("the old version is still there", () => {
  const opened = { ...missing, opening: { deposed: [{ identity: "gone" }, { identity: "web-1" }, leader()] } };
  const failed = { phase: "Failed" };

  test.each([
    ["while an old Pod stays", missing, rolloutOf(), [oldPod(), oldPod({ terminating: true })], true],
    ["not once all are leaving", missing, rolloutOf(), [oldPod({ terminating: true }), newPod()], false],
    ["with no workload, while a deposed Pod does", opened, undefined, [newPod(failed), oldPod()], true],
    ["not once those have ended", opened, undefined, [oldPod(failed)], false],
    ["not if we deposed nobody", missing, undefined, [oldPod()], false],
  ])("%s", (_, source, rollout, pods, expected) => {
    expect(hasOldPods(source, rollout, clusterOf(...pods))).toBe(expected);
  });
});

describe("a revision that runs for 30 s and leaves the source lapsed is new", () => {
  const lapsed = { silentMs: 30_000 };
  const startedAt = (startedMs, fields = {}) =>
    oldPod({ name: "web-2", containers: [container("app", { startedMs })], ...fields });
  const [early, late] = [startedAt(NOW_MS - 1), startedAt(NOW_MS)];
  const gone = { holder: (_, identity) => ({ identity, pod: { kind: "absent", place: {} } }) };
  const timeless = historyOf(lockOf("lease", leaseObject({ renewTime: undefined, acquireTime: undefined })), lapsed);

  function oldRevisionsAfter(ms, source, pods, lookup = {}, rollout = rolloutOf({ oldRevisions: ["0", "1"] })) {
    const follow = (watch, nowMs) =>
      followRollout(watch, source, factsOf([], { nowMs, pods: { ...clusterOf(...pods), ...lookup } }));
    return [1000, 1000 + ms].reduce(follow, watchRollout(rollout)).rollout.oldRevisions.join();
  }

  test.each([
    ["if it started after the last renewal", ledBy("laptop", {}, lapsed), [late], {}, "0"],
    ["or the holder has gone", ledBy("web-0", {}, lapsed), [early], gone, "0"],
    ["or there is none", ledBy("", {}, lapsed), [early], {}, "0"],
    ["or no lock", historyOf(missing.lock, { ...lapsed, durationS: undefined }), [early], {}, "0"],
    ["not if it may be the holder", ledBy("laptop", {}, lapsed), [early], {}, "0,1"],
    ["or is", ledBy("web-0", {}, lapsed), [oldPod()], {}, "0,1"],
    ["not before the lock has lapsed", ledBy("", {}, { silentMs: 29_999 }), [late], {}, "0,1"],
    ["not if the lock has no time", timeless, [late], gone, "0,1"],
    ["not unless it runs", ledBy("", {}, lapsed), [startedAt(NOW_MS, { phase: "Pending" })], {}, "0,1"],
  ])("%s", (_, source, pods, lookup, expected) => {
    expect(oldRevisionsAfter(30_000, source, pods, lookup)).toBe(expected);
    expect(oldRevisionsAfter(29_999, source, pods, lookup)).toBe("0,1");
  });

  test("on the way back too, unless it is of another workload", () => {
    const toWorkload = { kind: "deployment", name: "api", namespaces: ["shop"] };
    const back = rolloutOf({ reversed: true, toWorkload });
    const given = (pod) => oldRevisionsAfter(30_000, ledBy("", {}, lapsed), [pod], {}, back);
    expect([given(newPod()), given(newPod({ workload: OTHER }))]).toEqual(["1,2", "1"]);
  });
});

describe("the moment for the fence", () => {
  const [unready, leaving] = [newPod({ ready: false }), oldPod({ terminating: true })];
  const unplaced = ledBy("laptop", { pods: [] });
  const timers = new Map([
    ["a", 0],
    ["b", 5000],
  ]);

  function stage(source, pods, { mayDepose = true, lookup = {}, ...fields } = {}) {
    const facts = factsOf([], { pods: { ...clusterOf(...pods), ...lookup }, ...fields });
    const wait = rolloutWait(rolloutOf(), timers, source, mayDepose, facts);
    return wait ? `${wait.why} ${/stop pod (.+)/.exec(wait.reason)?.[1] ?? "any"}` : "now";
  }

  const stalled = (fields = {}) => ({ nowMs: 30_000, ...fields });
  const absent = { lookup: { holder: () => ({ pod: { kind: "absent" } }) } };
  const standby = oldPod({ name: "web-2" });
  const displaced = { ...marked("fenced"), leaders: [leader({ proof: {} })] };
  const intruded = { ...breached("fenced"), leaders: [leader({ identity: "web-2", pods: [] }), leader()] };

  test.each([
    ["waits while the leader stays", ledBy(), [oldPod(), unready, newPod()], {}, "moving web-0"],
    ["or its probable Pod", ledBy("web-0", { pods: [] }), [oldPod(), newPod()], {}, "moving web-0"],
    ["or any old Pod, if it is unknown", unplaced, [leaving, standby, newPod()], {}, "moving any"],
    ["comes when it leaves", ledBy(), [leaving, standby], {}, "now"],
    ["whoever led before it", intruded, [leaving, standby], {}, "now"],
    ["or its probable Pod", ledBy("web-0", { pods: [] }), [leaving, standby], {}, "now"],
    ["or all old Pods", unplaced, [leaving], {}, "now"],
    ["or when it has gone", ledBy(), [standby], {}, "now"],
    ["or is replaced by a namesake", ledBy(), [oldPod({ uid: "later" })], {}, "now"],
    ["or has probably gone", unplaced, [standby], absent, "now"],
    ["or is proved stopped", displaced, [oldPod()], {}, "now"],
    ["waits for a new Pod that is unready", ledBy(), [oldPod(), unready], { nowMs: 29_999 }, "unready web-0"],
    ["or Ready and leaving", ledBy(), [oldPod(), newPod({ terminating: true })], {}, "unready web-0"],
    ["comes after 30 s of that", ledBy(), [oldPod(), unready], stalled({ deadlineMs: 46_001 }), "now"],
    ["if there is time", ledBy(), [oldPod(), unready], stalled({ deadlineMs: 46_000 }), "out-of-time any"],
    ["which an eviction does not need", owned, [oldPod(), unready], stalled(), "now"],
    ["and a way to depose", owned, [oldPod(), unready], stalled({ mayDepose: false }), "needs-evict web-0"],
  ])("%s", (_, source, pods, fields, expected) => {
    expect(stage(source, pods, fields)).toBe(expected);
  });

  test("each new Pod is timed apart", () => {
    const facts = (nowMs, ...pods) => factsOf([], { nowMs, pods: clusterOf(...pods) });
    const first = timeNewPods(new Map(), rolloutOf(), facts(1, newPod()));
    const second = timeNewPods(first, rolloutOf(), facts(2, newPod(), newPod({ uid: "b" })));
    expect([...second.values()]).toEqual([1, 2]);
  });
});
