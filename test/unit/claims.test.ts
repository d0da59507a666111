import { describe, expect, test } from "vitest";
import { podToEvict } from "../../src/safety/eviction.ts";
import { hasStopped, isWorthWatching } from "../../src/safety/stopped.ts";
import { historyOf, leader, lockOf, lookupOf, momentOf } from "./history-samples.ts";
import { annotated, container, fenced, forLifeObject, leaseObject, marker, NOW_MS, pod, UUID } from "./lock-samples.ts";

const held = lockOf("lease", leaseObject());
const underFence = lockOf("lease", fenced(leaseObject(), marker("releasing", "lease")));
const forLife = lockOf("for-life", forLifeObject());
const exited = { containers: [container("app", { state: "terminated" })] };
const failed = pod({ ...exited, phase: "Failed" });
const stranger = leader({ pods: [] });
const seen = leader({ seenRunning: true });
const rules = { assumeStopped: true };

function claim(lock, who, fields, lookup = lookupOf(undefined)) {
  return hasStopped({ ledger: historyOf(lock, { leaders: [who], ...fields }), leader: who }, momentOf(lookup))?.kind;
}

test.each([
  [held, { silentMs: 15_999 }, undefined],
  [held, { silentMs: 16_000 }, "silence"],
  [held, { storedSilentMs: 29_999 }, undefined],
  [held, { storedSilentMs: 30_000 }, "silence"],
  [held, { storedSilentMs: 30_000, durationS: undefined }, "silence"],
  [held, { storedSilentMs: 30_000, durationS: 16 }, undefined],
  [held, { silentMs: 1e9, storedSilentMs: 1e9, lacksDuration: true }, undefined],
  [held, { silentMs: 29_999, rules: { command: "migrate" } }, undefined],
  [held, { silentMs: 30_000, rules: { command: "migrate" } }, "silence"],
  [underFence, { silentMs: 30_999 }, undefined],
  [underFence, { silentMs: 31_000 }, "silence"],
  [forLife, { silentMs: 1e9 }, undefined],
])("silence, row %#", (lock, fields, expected) => {
  expect(claim(lock, stranger, fields)).toBe(expected);
});

test("nothing is proved of a leader whose Pods are still to be looked up", () => {
  expect(claim(held, leader({ lookup: { after: "renewal" } }), { silentMs: 1e9 })).toBeUndefined();
});

test.each([
  [underFence, { silentMs: 35_999 }, undefined],
  [underFence, { silentMs: 36_000 }, "silence"],
  [underFence, { storedSilentMs: 34_999 }, undefined],
  [underFence, { storedSilentMs: 35_000 }, "silence"],
  [held, { silentMs: 16_000 }, "silence"],
])("P6: a deposed leader that runs on gets its grace period after the silence, row %#", (lock, fields, expected) => {
  const lingering = { ...seen, pods: [{ ...seen.pods[0], runsOn: true, graceSeconds: 5 }] };
  expect(claim(lock, lingering, fields, lookupOf(pod()))).toBe(expected);
});

describe("a holder whose Pod we never saw running has time to renew", () => {
  test.each([
    [held, leader(), { silentMs: 2499, ageMs: 3499 }, true],
    [held, leader(), { silentMs: 2500 }, false],
    [held, leader(), { ageMs: 3500 }, false],
    [held, seen, {}, false],
    [underFence, leader(), {}, false],
  ])("row %#", (lock, who, fields, waits) => {
    expect(claim(lock, who, fields, lookupOf(failed))).toBe(waits ? undefined : "termination");
    expect(isWorthWatching(historyOf(lock, { leaders: [who], ...fields }))).toBe(waits);
  });
});

test.each([
  ["without a Pod", held, stranger, {}, false],
  ["on the user's word", held, stranger, { rules }, true],
  ["that has written", held, leader({ wrote: true }), { rules }, false],
  ["that is proved stopped", held, leader({ proof: {} }), { rules }, false],
  ["for life", forLife, leader(), { rules }, false],
])("whether to watch for the renewal of a holder %s", (_, lock, who, fields, expected) => {
  expect(isWorthWatching(historyOf(lock, { leaders: [who], ...fields }))).toBe(expected);
});

describe("a container that has exited may be back without a trace in the record", () => {
  const onConfigMap = lockOf("configmap", annotated());
  const restarted = pod({ containers: [container("app", { restarts: 1, startedMs: NOW_MS + 5000 })] });
  const perProcess = { ...seen, identity: `web-0_${UUID}` };

  test.each([
    ["in an annotation", onConfigMap, seen, pod(exited), undefined],
    ["not in a Lease", held, seen, pod(exited), "termination"],
    ["not for life", forLife, seen, pod(exited), "termination"],
    ["not under another identity", onConfigMap, perProcess, pod(exited), "termination"],
    ["not in a Pod that is terminating", onConfigMap, seen, pod({ ...exited, terminating: true }), "termination"],
    ["or has ended", onConfigMap, seen, failed, "termination"],
    ["not once its start is reported", onConfigMap, seen, restarted, "termination"],
  ])("%s", (_, lock, who, current, expected) => {
    expect(claim(lock, who, {}, lookupOf(current))).toBe(expected);
  });

  test.each([
    [pod(exited), undefined],
    [undefined, "absence"],
  ])("in one of several Pods: %#", (current, expected) => {
    const who = {
      ...seen,
      pods: [
        { ...seen.pods[0], containers: current ? ["app#0"] : [], killedMs: 0 },
        { name: "gone", containers: [], killedMs: 0 },
      ],
    };
    const lookup = lookupOf(current, {
      lastHeardMs: () => NOW_MS,
      history: ({ name }) => ({ current: name === "gone" ? undefined : current, departed: [] }),
    });
    expect(claim(onConfigMap, who, {}, lookup)).toBe(expected);
  });

  test("and nothing is proved of a Pod that we cannot see", () => {
    expect(claim(onConfigMap, seen, {}, lookupOf(undefined, { history: () => undefined }))).toBeUndefined();
  });
});

describe("the user's word", () => {
  test.each([
    ["after a short watch", held, stranger, 10_000, "assumed"],
    ["not before", held, stranger, 9999, undefined],
    ["at once under a fence", underFence, stranger, 0, "assumed"],
    ["never against a write", underFence, { ...stranger, wrote: true }, 10_000, undefined],
  ])("counts %s", (_, lock, who, silentMs, expected) => {
    expect(claim(lock, who, { rules, silentMs })).toBe(expected);
  });

  test.each([
    ["runs on a Ready node", lookupOf(pod()), undefined],
    ["is terminating", lookupOf(pod({ terminating: true })), "assumed"],
    ["was failed by PodGC", lookupOf(pod({ phase: "Failed", isFailedByGC: true })), "assumed"],
    ["is on a node that we cannot see", lookupOf(pod(), { isNodeReady: () => undefined }), "assumed"],
    ["is hidden", lookupOf(undefined, { history: () => undefined }), "assumed"],
  ])("about a for-life owner that %s", (_, lookup, expected) => {
    expect(claim(forLife, seen, { rules }, lookup)).toBe(expected);
  });
});

describe("--evict", () => {
  const local = { kind: "pod", namespace: "shop", name: "web-0" };
  const probable = (current, candidates, fields = {}) =>
    lookupOf(current, { trace: () => ({ kind: "probable", candidates }), ...fields });
  const taken = (isCertain) => ({ kind: "pod", pod: pod(), isCertain });
  const [none, ambiguous] = [{ kind: "none" }, (candidates) => ({ kind: "ambiguous", candidates })];
  const two = [local, { kind: "node", namespace: "", name: "web-0" }];
  const remote = [{ ...local, namespace: "ops" }];

  test.each([
    ["takes a certain Pod", leader(), lookupOf(pod()), taken(true)],
    ["not once the holder is proved stopped", leader({ proof: {} }), lookupOf(pod()), none],
    ["not its namesake", leader(), lookupOf(pod({ uid: "other" })), none],
    ["takes the only candidate beside the lock", stranger, probable(pod(), [local]), taken(false)],
    ["not one that has ended", stranger, probable(failed, [local]), none],
    ["or gone", stranger, probable(undefined, [local]), none],
    ["or is hidden", stranger, probable(undefined, [local], { history: () => undefined }), none],
    ["or came after the last renewal", stranger, probable(pod({ createdMs: NOW_MS + 1000 }), [local]), none],
    ["not a static Pod", leader(), lookupOf(pod({ isStatic: true })), { kind: "none" }],
    ["not one of two", stranger, probable(pod(), two), ambiguous(two)],
    ["not one in another namespace", stranger, probable(pod(), remote), ambiguous(remote)],
  ])("%s", (_, who, lookup, expected) => {
    expect(podToEvict(historyOf(held), who, lookup)).toEqual(expected);
  });
});
