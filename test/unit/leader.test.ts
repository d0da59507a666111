import { describe, expect, test } from "vitest";
import { notePrevious, noteSuccessor } from "../../src/runtime/steps/successor.ts";
import { forMarker, fromMarker, guessHolder, livePodOf, withPods } from "../../src/safety/leader.ts";
import { clusterOf, factsOf, historyOf, leader, lockOf, WORKLOAD } from "./history-samples.ts";
import { container, fenced, forLifeObject, leaseObject, marker, NOW_MS, pod, timeAt, UUID } from "./lock-samples.ts";

const held = lockOf("lease", leaseObject());
const forLife = lockOf("for-life", forLifeObject());
const place = { namespace: "shop", name: "web-0" };
const ended = pod({ phase: "Failed", containers: [container("app", { state: "terminated" })] });
const second = (offsetS) => timeAt(offsetS).replace(".000", "");

const located = (seen, fields = {}) => ({
  trace: { kind: "certain", place },
  seen,
  oldPods: [],
  serverNowMs: NOW_MS,
  ...fields,
});
const uids = ({ pods }) => pods.map(({ uid }) => uid);

describe("after a renewal", () => {
  const writer = (renewal = {}, fields = {}) => ({
    identity: "web-0",
    pods: [],
    lookup: { after: "renewal", renewal: { serverMs: NOW_MS, holderMs: NOW_MS, isFresh: true, ...renewal } },
    ...fields,
  });

  test.each([
    ["a running Pod is the holder's", writer(), [pod()], ["pod-uid"], false],
    ["one that we never saw running did not make it", writer(), [ended], [], true],
    ["whatever else runs", writer(), [ended, pod({ uid: "later", createdMs: NOW_MS + 1 })], [], true],
    ["unless the write is old", writer({ isFresh: false }), [ended], ["pod-uid"], false],
    ["one that we saw running may have", writer({}, { seenRunning: true }), [ended], ["pod-uid"], false],
    ["one of two that runs is enough", writer(), [pod({ uid: "a" }), ended], ["a", "pod-uid"], false],
    ["no Pod is outlived by nobody", writer(), [], [], false],
    ["who has outlived a Pod gets no other", writer({}, { outlivedPod: true }), [pod()], [], true],
  ])("%s", (_, who, seen, expected, outlivedPod) => {
    const found = withPods(who, historyOf(held), located(seen));
    expect([uids(found), found.outlivedPod, found.lookup]).toEqual([expected, outlivedPod, undefined]);
  });

  test.each([
    [{ state: "waiting" }, {}, [], 0],
    [{ state: "terminated", isLost: true }, {}, [], 0],
    [{ state: "waiting", restarts: 1 }, {}, [], 1],
    [{ state: "waiting" }, { hasGeneratedName: true }, [], 1],
    [{ state: "waiting" }, { otherContainers: [container("sidecar")] }, [], 1],
    [{ state: "waiting" }, {}, [{ uid: "gone" }], 2],
  ])("a Pod whose name can recur is not the holder's before it starts: %#", (state, fields, pods, count) => {
    const seen = [pod({ containers: [container("app", state)], ...fields })];
    expect(withPods(writer({}, { pods }), historyOf(held), located(seen)).pods).toHaveLength(count);
  });

  test("but it may be, beside one that has run", () => {
    const seen = [ended, pod({ uid: "next", containers: [] })];
    expect(uids(withPods(writer(), historyOf(held), located(seen)))).toEqual(["pod-uid", "next"]);
  });

  test("a probable holder has Pods only on the user's word, once the tokens of unlisted Pods have ended", () => {
    const probable = located([pod()], { trace: { kind: "probable" } });
    expect(uids(withPods(writer(), historyOf(held), probable))).toEqual([]);
    const workload = { ...WORKLOAD, listedAtMs: 1000 };
    const changedAfter = (ms) => uids(withPods(writer(), historyOf(held, { workload, changedAfterMs: ms }), probable));
    expect([undefined, 10_999, 11_000].map(changedAfter)).toEqual([[], [], ["pod-uid"]]);
  });

  test.each([
    ["the server's time", writer({ holderMs: NOW_MS - 5000 }), second(0)],
    ["the holder's, if that is later", writer({ holderMs: NOW_MS + 5000 }), second(5)],
    ["each write, if a restart keeps the identity", writer({}, { since: second(-9) }), second(0)],
    ["the first, if it does not", writer({}, { since: second(-9), identity: `web-0_${UUID}` }), second(-9)],
    ["which may be this one", writer({}, { identity: `web-0_${UUID}` }), second(0)],
  ])("a process is new if it starts after %s", (_, who, since) => {
    expect(withPods(who, historyOf(held), located([pod()])).since).toBe(since);
  });

  test("a leader with nothing to look up stays as it is", () => {
    expect(withPods(leader(), historyOf(held), located([]))).toEqual(leader());
  });
});

describe("a for-life owner's namesake", () => {
  const owner = (uid) => ({ identity: "web-0", pods: [], lookup: { after: "owner", uid } });
  const written = { managedFields: [{ manager: "kubectl-leader", time: timeAt(-100) }] };
  const fence = lockOf("for-life", fenced(forLifeObject(written), marker("releasing", "for-life")));

  test.each([
    ["may lead too", forLife, "gone", ["gone", "pod-uid"], undefined],
    ["even if we wrote the lock before it came", lockOf("for-life", forLifeObject(written)), "a", ["a", "pod-uid"]],
    ["not if it came after the fence", fence, "gone", ["gone"], second(0)],
    ["not once the lock is missing", lockOf("for-life"), "gone", ["gone"], second(0)],
    ["not without an owner", fence, undefined, [], second(0)],
  ])("%s", (_, lock, uid, expected, since = undefined) => {
    const found = withPods(owner(uid), historyOf(lock), located([pod()]));
    expect([uids(found), found.since]).toEqual([expected, since]);
  });
});

describe("in a marker", () => {
  const noted = { ...place, uid: "pod-uid", containers: ["app#0"] };

  test.each([
    [held, undefined, "old-marker"],
    [forLife, timeAt(0), "old-marker"],
    [forLife, undefined, "owner"],
  ])("an earlier release's Pod is looked up again: %#", (lock, since, after) => {
    const found = fromMarker({ identity: "web-0", since, pod: noted }, lock);
    expect([found.pods, found.lookup.after]).toEqual([[], after]);
    expect(uids(withPods(found, historyOf(lock), located([pod()])))).toEqual(["pod-uid"]);
  });

  test.each([
    [[], undefined],
    [Array(20).fill(noted), 20],
    [Array(21).fill(noted), undefined],
    [[noted, { ...noted, killedMs: 1 }], undefined],
  ])("a leader has all its Pods or none: %#", (pods, expected) => {
    expect(forMarker(leader({ pods })).pods?.length).toBe(expected);
  });
});

test.each([
  ["that came before the renewal", { createdMs: NOW_MS - 1 }, held, "found"],
  ["that came with it", { createdMs: NOW_MS }, held, "absent"],
  ["whose name cannot recur", { createdMs: NOW_MS, hasGeneratedName: true }, held, "found"],
  ["that the lock does not name", { createdMs: NOW_MS }, lockOf("lease", leaseObject({ holderIdentity: "" })), "found"],
])("we guess at a Pod %s", (_, fields, lock, expected) => {
  expect(guessHolder(historyOf(lock), "web-0", clusterOf(pod(fields))).pod.kind).toBe(expected);
});

test("a leader's own Pod has its name and its UID, and has not stopped", () => {
  const among = leader({ pods: [{ name: "web-1", uid: "other" }, ...leader().pods] });
  const other = pod({ name: "web-1", uid: "other" });
  const found = [pod(), pod({ uid: "later" }), ended].map((it) => livePodOf(among, clusterOf(other, it)));
  expect(found).toEqual([pod(), undefined, undefined]);
});

describe("the report of who led", () => {
  const leaders = [leader({ identity: "" }), leader({ identity: "web-1", proof: { kind: "silence" } }), leader()];
  const locks = (lock, fields) => ({
    source: historyOf(lock, { leaders, ledUntilMs: 1, ...fields }),
    target: historyOf(held, { ledUntilMs: 2 }),
  });

  test.each([
    ["the holder", { previous: "web-1" }, locks(held), { previous: "web-0", ledUntilMs: 1 }],
    ["no intruder", { previous: "web-1" }, locks(held, { fencedByUs: true }), { previous: "web-1", proof: "silence" }],
    ["the first that has a name", {}, locks(lockOf("lease")), { previous: "web-1" }],
    ["a proof that the list has lost", { proof: "absence" }, locks(held, { leaders: [] }), { proof: "absence" }],
    ["the other lock's last sign", {}, locks(held, { leaders: [] }), { ledUntilMs: 2 }],
  ])("has %s", (_, tracker, both, expected) => {
    expect(notePrevious(tracker, both)).toMatchObject(expected);
  });

  test("keeps the first successor, and a proof that came late", () => {
    const first = noteSuccessor({ previous: "web-1" }, locks(held), factsOf([], { nowMs: 5 }));
    expect(first).toMatchObject({ proof: "silence", successor: { atMs: 5 } });
    expect(noteSuccessor(first, locks(held, { leaders: [] }), factsOf([], { nowMs: 6 }))).toEqual(first);
  });
});
