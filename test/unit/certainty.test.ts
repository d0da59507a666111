import { describe, expect, test } from "vitest";
import { podNameOf } from "../../src/lock/marker.ts";
import { keyOf } from "../../src/lock/object.ts";
import {
  podsInMarker,
  podsInOldMarker,
  podsOfName,
  podsOfOwner,
  podsOfWorkload,
  traceHolder,
  withNamesakes,
} from "../../src/safety/certainty.ts";
import { container, NOW_MS, pod, UUID } from "./lock-samples.ts";

const timed = { namespace: "shop", timed: true };
const forLife = { namespace: "shop", timed: false };
const place = { namespace: "shop", name: "web-0" };
const former = { ...place, hasGeneratedName: false };
const killed = { ...former, killedMs: NOW_MS };
const generated = { hasGeneratedName: true };

function trace(search, lock = timed) {
  const found = traceHolder(lock, `web-0_${UUID}`, { pods: [], nodes: [], isComplete: true, ...search });
  const named = found.place ? [keyOf(found.place)] : (found.candidates ?? []).map((it) => `${it.kind} ${keyOf(it)}`);
  return [found.kind, ...named].join(", ");
}

test.each([
  ["the only host of that name", { pods: [pod()] }, "certain, shop/web-0"],
  ["one that has gone", { former }, "certain, shop/web-0"],
  ["one that has come back", { pods: [pod()], former }, "certain, shop/web-0"],
  [
    "a generated name, anywhere",
    { pods: [pod({ ...generated, namespace: "ops" })], isComplete: false },
    "certain, ops/web-0",
  ],
  ["a search that was cut short", { pods: [pod()], isComplete: false }, "probable, pod shop/web-0"],
  ["another namespace", { pods: [pod({ namespace: "ops" })] }, "probable, pod ops/web-0"],
  ["a Pod with another hostname", { pods: [pod({ hostname: undefined })] }, "probable, pod shop/web-0"],
  ["a Pod with only that hostname", { pods: [pod({ ...generated, name: "api" })] }, "probable, pod shop/api"],
  ["a namesake", { pods: [pod(), pod({ namespace: "ops" })] }, "probable, pod shop/web-0, pod ops/web-0"],
  [
    "a namesake of one that has gone",
    { pods: [pod({ namespace: "ops" })], former },
    "probable, pod ops/web-0, pod shop/web-0",
  ],
  [
    "two, of which one has come back",
    { pods: [pod(), pod({ namespace: "ops" })], former },
    "probable, pod shop/web-0, pod ops/web-0",
  ],
  ["a Node too", { pods: [pod()], nodes: ["web-0.internal"] }, "probable, pod shop/web-0, node /web-0.internal"],
  ["only a Node", { nodes: ["web-0"] }, "unknown"],
  ["nothing", {}, "unknown"],
])("a timed holder, given %s", (_, search, expected) => {
  expect(trace(search)).toBe(expected);
});

test("a for-life owner is the Pod that the lock names", () => {
  expect(trace({ nodes: ["web-0"] }, forLife)).toBe(`certain, shop/web-0_${UUID}`);
});

const at = (ms) => NOW_MS + ms;
const renewal = { serverMs: NOW_MS, holderMs: NOW_MS, isFresh: false };
const finished = (...times) => ({
  phase: "Failed",
  containers: times.map((ms) => container("app", { state: "terminated", finishedMs: ms === undefined ? ms : at(ms) })),
});
const later = { createdMs: at(1000) };
const noted = (uid, fields = {}) => ({ ...place, uid, containers: [], ...fields });
const uids = (pods) => pods.map(({ uid }) => uid ?? "former");

describe("the Pods of a certain name that can have made a renewal", () => {
  const find = ({ seen = [], earlier = [], former = undefined, ...changes }) =>
    podsOfName({ former }, { ...renewal, ...changes }, { seen: seen.map(pod), earlier });

  test.each([
    ["one that runs", { seen: [{}] }, ["pod-uid"]],
    ["one created in that second", { seen: [{ createdMs: NOW_MS }] }, ["pod-uid"]],
    ["not one created later", { seen: [later] }, []],
    ["the same by the holder's time, without the server's", { seen: [later], serverMs: undefined }, []],
    [
      "any, if we saw the renewal and have no server time",
      { seen: [later], serverMs: undefined, isFresh: true },
      ["pod-uid"],
    ],
    ["none, with no time at all", { seen: [{}], serverMs: undefined, holderMs: undefined }, []],
    ["a generated name whenever it was created", { seen: [{ ...later, ...generated }] }, ["pod-uid"]],
    ["one that ended within rounding", { seen: [finished(-2000)] }, ["pod-uid"]],
    ["not one that ended before", { seen: [finished(-2001)] }, []],
    ["one whose last container ended in time", { seen: [finished(-9000, 0)] }, ["pod-uid"]],
    ["one that does not say when it ended", { seen: [finished(-9000, undefined)] }, ["pod-uid"]],
    ["one that ended with no container", { seen: [{ ...finished(), hasGeneratedName: true }] }, ["pod-uid"]],
    ["one that goes on after an exit", { seen: [{ ...finished(-9000), phase: "Running" }] }, ["pod-uid"]],
    ["not one that ended before the server's time", { seen: [finished(-9000)], holderMs: at(-60_000) }, []],
    ["nor before the holder's", { seen: [finished(-9000)], serverMs: at(-60_000) }, []],
    ["nor that, without the server's", { seen: [finished(-9000)], serverMs: undefined }, []],
    [
      "a generated name goes by the holder's clock",
      { seen: [{ ...finished(-9000), ...generated }], holderMs: at(-60_000) },
      ["pod-uid"],
    ],
    ["and not if it ended before that", { seen: [{ ...finished(-9000), ...generated }] }, []],
    [
      "one that we noted and lost sight of, too",
      { seen: [{}], earlier: [noted("pod-uid"), noted("lost")] },
      ["pod-uid", "lost"],
    ],
    ["each of two that we see, once", { seen: [{}, { uid: "b" }], earlier: [noted("b")] }, ["pod-uid", "b"]],
    ["only that one", { earlier: [noted("lost")], former: killed }, ["lost"]],
    ["P5: not one that has gone, if no Event says when", { former }, []],
    ["one that was killed, and has been replaced", { former: killed, seen: [later] }, ["former"]],
    [
      "not if a Pod that we see came first",
      { former: killed, seen: [later, { ...finished(-9000), createdMs: NOW_MS }] },
      [],
    ],
    ["or may have", { former: killed, seen: [later], serverMs: undefined }, []],
    ["not if we saw the renewal", { former: killed, earlier: [noted("lost")], isFresh: true }, []],
    ["one killed within its grace period", { former: { ...former, killedMs: at(-30_000) } }, ["former"]],
    [
      "unless its grace period is longer",
      { former: { ...killed, killedMs: at(-30_001), graceSeconds: 31 } },
      ["former"],
    ],
    ["not one killed before that", { former: { ...former, killedMs: at(-30_001) } }, []],
  ])("%s", (_, given, expected) => {
    expect(uids(find(given))).toEqual(expected);
  });

  test("each is noted with what a proof needs, and keeps what we knew", () => {
    const containers = [container("app", { restarts: 2 }), container("done", { state: "terminated" })];
    expect(
      find({
        seen: [{ containers }],
        earlier: [noted("other", { vanished: true }), noted("pod-uid", { lost: true })],
      })[0],
    ).toEqual(noted("pod-uid", { containers: ["app#2"], node: "node-a", graceSeconds: 30, lost: true }));
    expect(find({ former: { ...former, killedMs: NOW_MS } })).toEqual([noted(undefined, { killedMs: NOW_MS })]);
  });
});

test.each([
  ["all that existed", [{}, { uid: "b", createdMs: NOW_MS }], NOW_MS, ["pod-uid", "b"]],
  [
    "not a later one, or one without a Node",
    [{}, { ...later, uid: "b" }, { uid: "c", node: undefined }],
    NOW_MS,
    ["pod-uid"],
  ],
  ["not one that had ended", [{}, { ...finished(-9000), uid: "b" }], NOW_MS, ["pod-uid"]],
  ["every one, without the server's time", [later, { ...finished(-9000), uid: "b" }], undefined, ["pod-uid", "b"]],
  ["none, if all that we see came later", [later], NOW_MS, []],
  ["or had ended", [finished(-9000)], NOW_MS, []],
])("the Pods of a workload that can have made a renewal: %s", (_, seen, serverMs, expected) => {
  expect(uids(podsOfWorkload({ ...renewal, serverMs }, { seen: seen.map(pod), earlier: [] }))).toEqual(expected);
});

describe("the Pods of a for-life lock", () => {
  const owners = (uid, earlier, seen = []) => podsOfOwner(place, uid, { seen, earlier });

  test("its owner, by UID, whether or not we see it", () => {
    expect(owners("a", [], [pod()])).toEqual([noted("a")]);
    expect(owners("pod-uid", [], [pod()])).toMatchObject([{ uid: "pod-uid", containers: ["app#0"] }]);
  });

  test.each([
    ["b", [noted("a")], ["b", "a"]],
    ["a", [noted("a"), noted("b")], ["a", "b"]],
    [undefined, [noted("a"), noted("b", { isNamesake: true })], ["a"]],
    ["b", [noted("a"), noted("b", { isNamesake: true })], ["b", "a"]],
  ])("the owner %s, and earlier owners: %#", (uid, earlier, expected) => {
    expect(uids(owners(uid, earlier))).toEqual(expected);
  });

  test.each([
    [{}, NOW_MS, true],
    [later, NOW_MS, false],
    [later, undefined, true],
    [{ node: undefined }, undefined, false],
  ])("a namesake %j at a fence of %s may lead: %s", (fields, fencedMs, mayLead) => {
    const pods = withNamesakes([noted("a"), noted("b")], [pod({ uid: "a" }), pod(fields)], fencedMs);
    expect(pods.slice(2)).toMatchObject(mayLead ? [{ uid: "pod-uid", isNamesake: true, containers: ["app#0"] }] : []);
  });
});

describe("a marker", () => {
  const certain = { kind: "certain", place };
  const ran = noted("a", { containers: ["app#0"] });

  test("lists certain Pods, or none", () => {
    expect([podsInMarker({ pods: [ran] }), podsInMarker({ pod: ran })]).toEqual([[ran], []]);
  });

  test.each([
    ["is traced to the same Pod", ran, timed, certain, [ran]],
    ["is only probable now", ran, timed, { kind: "probable", place }, []],
    ["is traced elsewhere", { ...ran, namespace: "ops" }, timed, certain, []],
    ["has no UID", { ...ran, uid: undefined }, timed, certain, []],
    ["ran no container", noted("a"), timed, certain, []],
    ["is an owner", { ...place, uid: "a" }, forLife, certain, [noted("a")]],
    ["is missing", undefined, timed, certain, []],
  ])("of an earlier release, whose Pod %s", (_, old, lock, traced, expected) => {
    expect(podsInOldMarker({ pod: old }, lock, traced)).toEqual(expected);
  });

  test.each([
    [{ identity: `web-0_${UUID}`, pods: [{ name: "web-1" }, place] }, "web-0"],
    [{ identity: "web_0", pods: [{ name: "web_0" }] }, "web_0"],
    [{ identity: "node-a", pods: [place] }, undefined],
    [{ identity: "node-a", pod: place }, "web-0"],
  ])("names the holder's own Pod: %j", (displaced, expected) => {
    expect(podNameOf(displaced)).toBe(expected);
  });
});
