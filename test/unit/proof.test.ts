import { describe, expect, test } from "vitest";
import { hasTerminated } from "../../src/lock/pod.ts";
import {
  fencedSilenceMs,
  followPod,
  fullSilenceMs,
  isAbsenceDue,
  lingerMs,
  proveByPods,
  storedSilenceMs,
  watchedSilenceMs,
} from "../../src/safety/proof.ts";
import { container, NOW_MS, pod } from "./lock-samples.ts";

/** As we noted it at the holder's last write. */
const noted = { namespace: "shop", name: "web-0", uid: "pod-uid", node: "node-a", containers: ["app#0", "proxy#0"] };
const neverSeen = { ...noted, containers: [] };

const [app, proxy] = [container("app"), container("proxy")];
const ended = (name, fields = {}) => container(name, { state: "terminated", ...fields });
const restarted = (name, afterMs = 5000) => container(name, { restarts: 1, startedMs: NOW_MS + afterMs });
const exited = [ended("app"), ended("proxy")];
const waiting = [ended("app"), container("proxy", { state: "waiting" })];
const lostApp = [ended("app", { isLost: true }), ended("proxy")];
const there = (fields, ...departed) => ({ current: pod({ containers: [app, proxy], ...fields }), departed });
const gone = (...lastSeen) => ({ current: undefined, departed: lastSeen.map(pod) });
const namesake = { uid: "other-uid" };

/** The Node is Ready, and was heard from just now. */
function evidenceOf(history, { nowMs = 0, ...pods } = {}) {
  const lookup = {
    history: () => history,
    isNodeReady: () => true,
    lastHeardMs: () => NOW_MS,
    competesAgain: () => false,
  };
  return { nowMs, serverNowMs: NOW_MS, pods: { ...lookup, ...pods } };
}

function prove(tracked, history, { timed = true, ...fields } = {}) {
  const sinceMs = "sinceMs" in fields ? fields.sinceMs : NOW_MS;
  return proveByPods([tracked], { timed, sinceMs }, evidenceOf(history, fields));
}

describe.each([true, false])("the Pod of a lock that is timed: %s", (timed) => {
  test.each([
    ["Succeeded", there({ phase: "Succeeded", containers: exited })],
    ["Failed before any container had a status", there({ phase: "Failed", containers: [] })],
    ["Failed, after its kubelet had lost a container", there({ phase: "Failed", containers: lostApp })],
    ["evicted while a container waited", there({ phase: "Failed", reason: "Evicted", containers: waiting })],
    ["every container ended", there({ containers: exited })],
    ["every container restarted", there({ containers: [restarted("app"), restarted("proxy", 1001)] })],
    ["Failed as it was deleted", gone({ phase: "Failed", containers: exited })],
    ["deleted with its containers ended, but no final phase", gone({ containers: exited })],
    ["ended, and a namesake took its place", there(namesake, pod({ phase: "Succeeded", containers: exited }))],
  ])("termination: %s", (_, history) => {
    expect(prove(noted, history, { timed })).toBe("termination");
  });

  test.each([
    ["no Pod has the name", gone()],
    ["a namesake has it", there(namesake)],
    ["a namesake came and went", gone(namesake)],
  ])("a Pod that no run saw running is absent only for life: %s", (_, history) => {
    expect(prove(neverSeen, history, { timed })).toBe(timed ? undefined : "absence");
  });

  test.each([
    ["we cannot see it", undefined],
    ["it runs", there({})],
    ["it is terminating", there({ terminating: true })],
    ["it is Failed with a container running", there({ phase: "Failed" })],
    ["PodGC failed it", there({ phase: "Failed", isFailedByGC: true, containers: exited })],
    ["its kubelet lost a container", there({ containers: lostApp })],
    ["one sidecar restarted", there({ containers: [app, restarted("proxy")] })],
    ["an init or ephemeral container runs on", there({ containers: [ended("app")], otherContainers: [proxy] })],
    ["a restart before the fence is reported late", there({ containers: [restarted("app", -2000), ended("proxy")] })],
    ["a restart is within rounding of the fence", there({ containers: [restarted("app", 1000), ended("proxy")] })],
    ["a restart has no time", there({ containers: [container("app", { restarts: 1, startedMs: undefined })] })],
    ["the same container has a late time", there({ containers: [container("app", { startedMs: NOW_MS + 5000 })] })],
    ["it has no container status", there({ containers: [] })],
    ["it vanished while it ran", gone({})],
    ["it vanished with no container status", gone({ containers: [] })],
    [
      "it vanished with a container waiting",
      gone({ containers: [ended("app"), container("proxy", { state: "waiting" })] }),
    ],
    ["it vanished with a sidecar running", gone({ containers: [ended("app")], otherContainers: [proxy] })],
    ["it vanished with a container lost", gone({ containers: lostApp })],
    ["it vanished, and a namesake took its place", there(namesake, pod())],
    ["an earlier run saw it running, and it has only just gone", gone()],
  ])("nothing: %s", (_, history) => {
    expect(prove(noted, history, { timed })).toBeUndefined();
  });

  test("a final phase with no reason and a container still waiting is not the kubelet's", () => {
    expect(prove(neverSeen, there({ phase: "Failed", containers: waiting }), { timed })).toBeUndefined();
  });

  test("a restart proves nothing without the time of the fence, or after a lost container", () => {
    const history = there({ containers: exited });
    expect(prove(noted, history, { timed, sinceMs: undefined })).toBeUndefined();
    expect(prove({ ...noted, lost: true }, history, { timed })).toBeUndefined();
  });

  test("the exit of a container that we never saw running may be followed by an unreported restart", () => {
    expect(prove(neverSeen, there({ containers: exited }), { timed })).toBeUndefined();
    expect(prove(neverSeen, gone({ containers: exited }), { timed })).toBeUndefined();
    expect(prove(neverSeen, there({ containers: [restarted("app")] }), { timed })).toBe("termination");
  });

  test("a first run is no restart, however late its node's clock dates it", () => {
    const first = container("app", { startedMs: NOW_MS + 5000 });
    expect(prove(neverSeen, there({ containers: [first, restarted("proxy")] }), { timed })).toBeUndefined();
  });
});

describe("a Pod that has gone", () => {
  const [MISSED, VANISHED] = [
    { ...noted, goneSinceMs: 0 },
    { ...noted, vanished: true, goneSinceMs: 0 },
  ];
  const killed = (agoMs) => ({ ...neverSeen, killedMs: NOW_MS - agoMs });
  const heard = (agoMs) => ({ lastHeardMs: (node) => (node === "node-a" ? NOW_MS - agoMs : undefined) });
  const UNHEARD = { lastHeardMs: () => undefined };
  const goneFor = (nowMs, more = {}) => ({ nowMs, ...more });

  test.each([
    ["P5: within its grace period and 10 s of its Event", killed(39_999), {}, false, true],
    ["after that", killed(40_000), heard(0), true, true],
    ["P5: but its Node was last heard from before", killed(45_000), heard(5001), false, true],
    ["or just then", killed(45_000), heard(5000), true, true],
    ["P5: or we may not ask", killed(1e6), UNHEARD, false, true],
    ["with a longer grace period", { ...killed(40_000), graceSeconds: 31 }, {}, false, true],
    ["seen running by an earlier run, too lately", MISSED, goneFor(39_999), false, false],
    ["or long enough ago", MISSED, goneFor(40_000), true, true],
    ["or with a short grace period", { ...MISSED, graceSeconds: 5 }, goneFor(15_000), true, true],
    [
      "or on a Node that we cannot hear",
      MISSED,
      goneFor(40_000, { ...UNHEARD, isNodeReady: () => undefined }),
      false,
      true,
    ],
    ["or on one that is lost", MISSED, goneFor(40_000, { ...UNHEARD, isNodeReady: () => false }), false, false],
    ["P1: that vanished while it ran", VANISHED, goneFor(40_000), false, true],
    ["too lately", VANISHED, goneFor(39_999), false, false],
    ["on a Node that is Ready, and cut off", VANISHED, goneFor(60_000, heard(30_000)), false, false],
  ])("%s", (_, tracked, fields, underTimed, forLife) => {
    const isAbsent = (timed) => prove(tracked, gone(), { ...fields, timed }) === "absence";
    expect([isAbsent(true), isAbsent(false)]).toEqual([underTimed, forLife]);
  });

  test.each([
    [MISSED, heard(24_999), true],
    [MISSED, heard(25_000), false],
    [MISSED, UNHEARD, false],
    [VANISHED, heard(0), false],
    [noted, heard(0), false],
  ])("is worth waiting for while its Node is heard from: %#", (tracked, fields, isDue) => {
    expect(isAbsenceDue(tracked, evidenceOf(gone(), fields))).toBe(isDue);
  });
});

describe("P6: the time that a deposed leader gets to exit", () => {
  const leaving = (containers) => there({ containers, terminating: true });

  test.each([
    ["while all its containers run on", there({}), {}, 30_000],
    ["on a Node that we cannot see", there({}), { isNodeReady: () => undefined }, 30_000],
    ["while any runs on in a Pod that is leaving", leaving([app, ended("proxy")]), {}, 30_000],
    ["none once all have exited", leaving(exited), {}, 0],
    ["or one has restarted", there({ containers: [restarted("app"), proxy] }), {}, 0],
    ["or it competes again", there({}), { competesAgain: () => true }, 0],
    ["or its status is stale", there({}), { isNodeReady: () => false }, 0],
    ["or it has gone", gone(), {}, 0],
  ])("%s", (_, history, fields, ms) => {
    expect(lingerMs([followPod({ ...noted, runsOn: true }, evidenceOf(history, fields))])).toBe(ms);
  });

  test("is the longest among several Pods, and none if one of them has exited", () => {
    const running = (graceSeconds) => ({ runsOn: true, graceSeconds });
    expect([[running(5), running(60)], [running(5), {}], []].map(lingerMs)).toEqual([60_000, 0, 0]);
  });
});

test.each([
  [[], undefined],
  [["ended", "ended"], "termination"],
  [["ended", "absent"], "absence"],
  [["ended", "running"], undefined],
  [["absent", "running"], undefined],
])("a holder among the Pods %j: %s", (names, proof) => {
  const histories = { ended: there({ phase: "Failed", containers: exited }), absent: gone(), running: there({}) };
  const pods = names.map((name) => ({ ...neverSeen, name }));
  const evidence = evidenceOf(undefined, { history: ({ name }) => histories[name] });
  expect(proveByPods(pods, { timed: false }, evidence)).toBe(proof);
});

describe("a Pod that is Failed with no reason, on a Node that is not Ready", () => {
  const failed = { phase: "Failed", containers: exited };
  const lostNode = { isNodeReady: (name) => name !== pod().node };

  test.each([
    ["there", there(failed)],
    ["deleted", gone(failed)],
  ])("proves nothing if no container was running at the last write: %s", (_, history) => {
    expect(prove(neverSeen, history, lostNode)).toBeUndefined();
    expect(prove(neverSeen, history)).toBe("termination");
    expect(prove(neverSeen, history, { isNodeReady: () => undefined })).toBe("termination");
  });

  test.each([
    ["we saw it running since", noted, failed],
    ["its kubelet gave a reason", neverSeen, { ...failed, reason: "Evicted" }],
    ["its phase is one that PodGC never sets", neverSeen, { ...failed, phase: "Succeeded" }],
  ])("has stopped if %s", (_, tracked, status) => {
    expect(prove(tracked, there(status), lostNode)).toBe("termination");
  });
});

describe("following a Pod", () => {
  const follow = (tracked, history, nowMs) =>
    followPod(tracked, evidenceOf(history, { nowMs, competesAgain: () => true }));

  test("notes when it went, and that it ran then", () => {
    const followed = follow(noted, gone({}), 1000);
    expect(followed).toEqual({ ...noted, vanished: true, goneSinceMs: 1000 });
    expect(follow(followed, gone({}), 2000)).toEqual(followed);
  });

  test("counts afresh from the news that it vanished", () => {
    const missed = follow(noted, gone(), 1000);
    expect(follow(missed, gone(), 2000)).toEqual({ ...noted, goneSinceMs: 1000 });
    expect(follow(missed, gone({}), 2000)).toEqual({ ...noted, vanished: true, goneSinceMs: 2000 });
  });

  test("remembers a lost container that a later status hides", () => {
    const followed = follow(noted, there({ containers: lostApp }), 0);
    expect(follow(followed, there({}), 0)).toEqual({ ...noted, lost: true });
  });

  test("concludes nothing where we cannot see, and forgets a wrong time of its going", () => {
    expect(follow(noted, undefined, 1000)).toEqual(noted);
    expect(follow({ ...noted, goneSinceMs: 0 }, there({}), 1000)).toEqual(noted);
  });
});

test("how long silence lasts at a lease of 15 s", () => {
  const fenced = [2000, 60_000, undefined].map((retryMs) => fencedSilenceMs(15, retryMs));
  expect([watchedSilenceMs(15), ...fenced, fullSilenceMs(15)]).toEqual([16_000, 18_000, 31_000, 31_000, 30_000]);
});

const part = (writtenAgoMs, renewedAgoMs, fenced = false) => ({
  fenced,
  writtenAtMs: writtenAgoMs && NOW_MS - writtenAgoMs,
  record: { renewMs: renewedAgoMs && NOW_MS - renewedAgoMs },
});

test.each([
  ["the server's time, which is rounded down", [part(60_000, 90_000)], 59_000],
  ["the record's, if that is later", [part(60_000, 20_000)], 20_000],
  ["the later half of a pair", [part(60_000, 90_000), part(30_000, 90_000)], 29_000],
  ["nothing without the server's", [part(undefined, 90_000)], 0],
  ["nothing without the record's", [part(60_000, undefined)], 0],
  ["nothing under a fence", [part(60_000, 90_000, true)], 0],
])("stored silence counts from %s", (_, parts, expected) => {
  expect(storedSilenceMs({ parts }, NOW_MS)).toBe(expected);
});

test("a Pod that the kubelet ended early has stopped, even if a container never started", () => {
  expect(
    hasTerminated(pod({ phase: "Failed", reason: "Evicted", containers: [container("app", { state: "waiting" })] })),
  ).toBe(true);
});

test.each([
  ["went after that had exited", [pod({ containers: [container("app", { state: "terminated" })] })], "termination"],
  ["ran when an earlier run last saw it", [], undefined],
])("a Pod with one container that %s", (_, departed, expected) => {
  const tracked = { namespace: "shop", name: "web-0", uid: "pod-uid", containers: ["app#0"] };
  expect(prove(tracked, { departed })).toBe(expected);
});
