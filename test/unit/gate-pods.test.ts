import { describe, expect, test } from "vitest";
import {
  alive,
  couldCompete,
  couldHaveLed,
  findLeak,
  followPods,
  isProved,
  listPods,
} from "../../src/safety/gate-pods.ts";

const MAIN = { name: "main", state: "running", restarts: 0 };
const PLACE = { namespace: "shop", name: "op-0", uid: "u-0", node: "a" };
const RUNNING = {
  ...PLACE,
  workload: { kind: "statefulset", name: "op" },
  revision: "old",
  phase: "Running",
  terminating: false,
  containers: [MAIN],
  otherContainers: [],
  hasToken: true,
  graceS: 5,
};
const TERMINATING = { ...RUNNING, terminating: true, deletionMs: 6000 };
const EXITED = { ...TERMINATING, phase: "Succeeded", containers: [{ ...MAIN, state: "terminated" }] };
const ENTRY = { name: "op-0", uid: "u-0", revision: "statefulset/op/old", node: "a", graceSeconds: 5, mayLead: true };
const SHUT = { ...ENTRY, shut: true };
const SETTLED_MS = 1000;

const HOLDERS = { "op-1": { kind: "found", pod: { name: "op-1", hasGeneratedName: true } }, uuid: { kind: "unseen" } };

/** `pod` exists, `gone` is the last status of one that does not, and `entry` is what the gate lists. */
function sight({ pod, gone, entry = ENTRY, nowMs = SETTLED_MS, isNodeReady = true, locks = [], ...rest } = {}) {
  const history = { current: pod, departed: gone ? [gone] : [] };
  return {
    gate: {
      id: "g",
      step: 2,
      tightened: 2,
      closed: 2,
      namespace: "shop",
      stage: "closing",
      revision: ENTRY.revision,
      pods: entry ? [entry] : [],
      ...rest.gate,
    },
    view: {
      inForce: [{ step: 2, atMs: 0 }],
      pods: rest.isDisowned ? [] : [gone, pod].filter(Boolean),
      readAtMs: nowMs,
      hasNoGate: rest.hasNoGate,
      survey: { atMs: rest.surveyedAtMs ?? nowMs },
    },
    facts: {
      nowMs,
      serverNowMs: nowMs,
      history: (lock) => lock.history,
      pods: {
        history: ({ name }) => (name === "op-0" && !rest.isHidden ? history : undefined),
        isNodeReady: (name) => (name === "a" ? isNodeReady : undefined),
        lastHeardMs: (name) => (name === "a" && isNodeReady ? nowMs : undefined),
        competesAgain: () => false,
        holder: (_, identity) => ({ pod: HOLDERS[identity] ?? { kind: "absent", place: { name: identity } } }),
      },
    },
    options: { graceMs: 0, ...rest.options },
    locks,
  };
}

function lock({
  style = "lease",
  holder = "op-0",
  durationSeconds = 10,
  traced = true,
  offLimits = undefined,
  ...history
} = {}) {
  const record = { timed: style === "lease", parts: [{ holder, format: { offLimits } }] };
  return {
    style,
    durationSeconds,
    traced,
    history: {
      lock: record,
      silentMs: 1e9,
      ledUntilMs: 0,
      leaders: [{ identity: holder, pods: [] }],
      rules: { graceMs: 0 },
      ...history,
    },
  };
}

/** The Pod as one run knows it after these sights. */
function follow(...sights) {
  return sights.reduce((pods, each) => followPods(pods, sight(each)), [])[0];
}

function proofAfter(...sights) {
  return follow(...sights).proof?.kind;
}

describe("what a run notes of a Pod", () => {
  test("one that runs", () => {
    expect(follow({ pod: RUNNING, entry: null })).toEqual({
      tracked: { ...PLACE, containers: ["main#0"], graceSeconds: 5, runsOn: true },
      revision: ENTRY.revision,
      last: RUNNING,
      isPresent: true,
      isStaying: true,
      isTokenless: false,
      wasLost: false,
      runningSinceMs: SETTLED_MS,
    });
  });

  test("one that only the gate lists, and still after the gate has dropped it", () => {
    const entry = { ...ENTRY, lost: true, vanished: true, tokenless: true };
    const tracked = { ...PLACE, containers: [], lost: true, vanished: true, goneSinceMs: SETTLED_MS };
    const noted = { tracked, revision: ENTRY.revision, isPresent: false, isTokenless: true, wasLost: true };
    expect(follow({ entry })).toMatchObject(noted);
    expect(follow({ entry }, { entry: null, nowMs: 2000 })).toMatchObject({ ...noted, isStaying: false });
  });

  test("one that waits for a Node, and is not listed", () => {
    expect(follow({ pod: { ...RUNNING, node: undefined }, entry: null }).tracked.node).toBeUndefined();
  });

  test("its last status, when the view no longer has it", () => {
    expect(follow({ pod: RUNNING }, {}).last).toBe(RUNNING);
  });

  test("a namesake is another Pod", () => {
    const pods = followPods([], sight({ pod: { ...RUNNING, uid: "u-9" } }));
    expect(pods.map(({ isPresent }) => isPresent)).toEqual([false, true]);
    expect(alive(pods).map(({ tracked }) => tracked.uid)).toEqual(["u-9"]);
  });

  test("the containers that ran before it began to leave", () => {
    const restarted = { ...RUNNING, containers: [{ ...MAIN, restarts: 1 }] };
    expect(follow({ pod: RUNNING }, { pod: restarted }, { pod: EXITED }).tracked.containers).toEqual(["main#1"]);
    expect(follow({ pod: TERMINATING }).tracked.containers).toEqual(["main#0"]);
  });

  test.for([
    ["the same containers run on", { ...RUNNING }, SETTLED_MS],
    ["one has restarted", { ...RUNNING, containers: [{ ...MAIN, restarts: 1 }] }, 2000],
    [
      "one of two has not passed its start-up probe",
      { ...RUNNING, containers: [MAIN, { ...MAIN, name: "proxy", isStarting: true }] },
      undefined,
    ],
    ["it is leaving", TERMINATING, undefined],
  ] as const)("since when it runs, if %s", ([, pod, sinceMs]) => {
    expect(follow({ pod: RUNNING }, { pod, nowMs: 2000 }).runningSinceMs).toBe(sinceMs);
  });

  test("that it is shut, from when that has settled until the gate lets it renew again", () => {
    const shut = { pod: RUNNING, entry: SHUT };
    expect(follow({ ...shut, nowMs: SETTLED_MS - 1 }).shutSinceMs).toBeUndefined();
    expect(follow({ pod: RUNNING }, shut).shutSinceMs).toBe(SETTLED_MS);
    expect(follow(shut, { ...shut, nowMs: 2000, gate: { step: 3 } }).shutSinceMs).toBe(SETTLED_MS);
    expect(follow(shut, { pod: RUNNING }).shutSinceMs).toBeUndefined();
  });
});

describe("termination", () => {
  test.for([
    ["has exited", [{ pod: EXITED }], "termination"],
    ["was deleted before it had a Node", [{ pod: { ...TERMINATING, node: undefined } }], "termination"],
    ["waits for a Node", [{ pod: { ...RUNNING, node: undefined } }], undefined],
    ["is terminating", [{ pod: TERMINATING }], undefined],
    ["has left the workload, and exited", [{ pod: EXITED, isDisowned: true, locks: [lock()] }], "termination"],
    ["was deleted by force", [{ pod: RUNNING }, { gone: RUNNING }], undefined],
    ["exited and went while a lock is in doubt", [{ gone: EXITED, locks: [lock()] }], "termination"],
  ] as const)("a Pod that %s", ([, sights, proof]) => {
    expect(proofAfter(...sights)).toBe(proof);
  });

  test("a restart proves nothing, as the Pod may take a lock again", () => {
    const restarted = { ...TERMINATING, containers: [{ ...MAIN, restarts: 1, startedMs: 9000 }] };
    expect(proofAfter({ pod: RUNNING }, { pod: restarted })).toBeUndefined();
  });

  test("it is withdrawn if the Pod is reported running again, and stands once the Pod has gone", () => {
    expect(proofAfter({ pod: EXITED }, { pod: TERMINATING })).toBeUndefined();
    expect(proofAfter({ pod: EXITED }, { gone: EXITED }, { isHidden: true })).toBe("termination");
    expect(follow({ pod: EXITED }, { gone: EXITED }).isPresent).toBe(false);
  });

  test("--grace counts from the first sight of the proof", () => {
    const pod = follow({ pod: EXITED }, { pod: EXITED, nowMs: 1400 });
    const isProvedAt = (nowMs) => isProved(pod, sight({ nowMs, options: { graceMs: 500 } }));
    expect([1499, 1500].map(isProvedAt)).toEqual([false, true]);
  });
});

describe("absence", () => {
  const stopped = [{ identity: "op-0", proof: { kind: "silence" } }];

  test.for([
    ["there is no lock", {}, true],
    ["its Node is lost", { isNodeReady: false }, false],
    ["a lock's holder has no Pod", { locks: [lock()] }, false],
    ["so has that of one lock in two", { locks: [lock({ holder: "op-1" }), lock()] }, false],
    ["the holder is another Pod", { locks: [lock({ holder: "op-1" })] }, true],
    ["the holder is proved stopped", { locks: [lock({ leaders: stopped })] }, true],
    ["only an earlier holder is", { locks: [lock({ holder: "x", leaders: [...stopped, { identity: "x" }] })] }, false],
    ["the lock names nobody", { locks: [lock({ holder: "" })] }, true],
    ["the lock has no leader", { locks: [lock({ leaders: [] })] }, true],
    ["the lock is for life", { locks: [lock({ style: "for-life" })] }, true],
    ["someone has written since the gate settled", { locks: [lock({ changedAfterMs: SETTLED_MS })] }, true],
    ["the last write may be older", { locks: [lock({ changedAfterMs: SETTLED_MS - 1 })] }, false],
    ["the gate is open", { gate: { stage: "open" }, locks: [lock({ changedAfterMs: SETTLED_MS })] }, false],
  ] as const)("a Pod went while nobody watched, and %s", ([, around, isAbsent]) => {
    expect(proofAfter(around)).toBe(isAbsent ? "absence" : undefined);
  });

  test("P1: a Pod that was deleted by force is never absent, though its Node is heard from", () => {
    const forced = { entry: { ...ENTRY, vanished: true } };
    expect(proofAfter(forced, { ...forced, nowMs: 1e6 })).toBeUndefined();
  });

  test("a Pod is absent once its kubelet has had time, if it is one that we saw running, and did not see go", () => {
    const later = { locks: [lock()], nowMs: 16_000 };
    expect(proofAfter({ pod: RUNNING }, { locks: [lock()] }, later)).toBe("absence");
  });
});

describe("silence", () => {
  const shut = { pod: RUNNING, entry: SHUT, locks: [lock()] };

  test.for([
    ["its lock", [lock()], 20_000],
    ["the longest of its locks", [lock(), lock({ durationSeconds: 60 })], 120_000],
    ["the default, if no lock is known", [], 30_000],
    ["the default, if it has stored none yet", [{ ...lock(), durationSeconds: undefined }], 30_000],
    [
      "the timed lock, beside another's for-life one",
      [lock(), lock({ style: "for-life", holder: "op-1", lacksDuration: true })],
      20_000,
    ],
  ] as const)("a shut Pod has stopped after two durations of %s", ([, locks, ms]) => {
    const proofAt = (sinceMs) => proofAfter({ ...shut, locks, nowMs: SETTLED_MS + sinceMs });
    expect([ms - 1, ms].map(proofAt)).toEqual([undefined, "silence"]);
  });

  test.for([
    ["it is not shut", { entry: ENTRY }],
    ["the locks were last surveyed before it was shut", { surveyedAtMs: SETTLED_MS - 1 }],
    ["a holder stored no duration", { locks: [lock(), lock({ lacksDuration: true })] }],
    ["it holds a lock for life", { locks: [lock({ style: "for-life", holder: "op-1" }), lock({ style: "for-life" })] }],
    [
      "it has gone, and may have held a lock for life",
      { pod: undefined, isNodeReady: false, locks: [lock({ style: "for-life", holder: "op-1" })] },
    ],
  ] as const)("no time proves a Pod stopped if %s", ([, change]) => {
    const long = { ...shut, nowMs: 1e6, surveyedAtMs: SETTLED_MS };
    expect([proofAfter(long), proofAfter({ ...long, ...change })]).toEqual(["silence", undefined]);
  });

  test("a Pod that vanished, and may have held a lock for life, needs its kubelet's time as well", () => {
    const forced = {
      entry: { ...SHUT, vanished: true, graceSeconds: 30 },
      locks: [lock(), lock({ style: "for-life" })],
    };
    const proofAt = (ms) => proofAfter(forced, { ...forced, nowMs: SETTLED_MS + ms });
    expect([39_999, 40_000].map(proofAt)).toEqual([undefined, "silence"]);
  });

  test("a write to a for-life lock is no renewal, and does not put that off", () => {
    const forced = { entry: { ...SHUT, vanished: true }, locks: [lock(), lock({ style: "for-life", silentMs: 0 })] };
    expect(proofAfter(forced, { ...forced, nowMs: 1e6 })).toBe("silence");
  });

  const among = (...uids) => ({ leaders: [{ identity: "op-0", pods: uids.map((uid) => ({ uid })) }] });

  test.for([
    ["its certain holder", among("u-0"), true],
    ["a holder among several Pods", among("u-9", "u-0"), true],
    ["a holder of its name", {}, true],
    ["a holder that we cannot place", { holder: "uuid" }, true],
    ["the same, on a lock that may be anyone's", { holder: "uuid", traced: false }, false],
    ["its namesake", among("u-9"), false],
    ["another Pod", { holder: "op-1" }, false],
    ["nobody that the lock names", { holder: "" }, false],
  ] as const)("P2: a write by %s", ([, writer, voids]) => {
    const proofWith = (silentMs) => proofAfter({ ...shut, nowMs: 1e6, locks: [lock({ ...writer, silentMs })] });
    expect([19_999, 20_000].map(proofWith)).toEqual([voids ? undefined : "silence", "silence"]);
  });

  test.for([
    ["may lead", { mayLead: true }, "silence"],
    ["is shut too", { mayLead: true, shut: true }, undefined],
    ["was never let in", {}, undefined],
  ] as const)("a write by a holder that we cannot place, beside another Pod that %s", ([, rights, proof]) => {
    const gate = { pods: [SHUT, { name: "op-1", uid: "u-1", revision: ENTRY.revision, ...rights }] };
    expect(proofAfter({ ...shut, gate, nowMs: 1e6, locks: [lock({ holder: "uuid", silentMs: 0 })] })).toBe(proof);
  });

  test("P6: a leader that runs on gets its grace period after that", () => {
    const leaders = [{ identity: "op-0", pods: [{ ...PLACE, runsOn: true, graceSeconds: 5 }] }];
    const proofAt = (ms) => proofAfter({ ...shut, locks: [lock({ leaders })], nowMs: SETTLED_MS + ms });
    expect([24_999, 25_000].map(proofAt)).toEqual([undefined, "silence"]);
  });

  const exited = (proof = {}, pods = [{ uid: "u-9" }, PLACE]) => ({
    identity: "op-0",
    pods,
    proof: { kind: "termination", atMs: SETTLED_MS, ...proof },
  });

  test.for([
    ["its leader has exited", [lock({ leaders: [exited({}, []), exited()] })], true],
    ["its leader exited, and we opened the lock", [lock({ leaders: [], opening: { deposed: [exited()] } })], true],
    ["its leader exited before it was shut", [lock({ leaders: [exited({ atMs: SETTLED_MS - 1 })] })], false],
    ["its leader is only assumed to have stopped", [lock({ leaders: [exited({ kind: "assumed" })] })], false],
    ["the leader that exited was another Pod's", [lock({ leaders: [exited({}, [{ uid: "u-9" }])] })], false],
    ["another lock may still have a leader", [lock({ leaders: [exited()] }), lock()], false],
  ] as const)("the wait for a shut Pod, if %s", ([, locks, isCutShort]) => {
    expect(proofAfter({ ...shut, locks })).toBe(isCutShort ? "silence" : undefined);
  });
});

describe("P2: a gate leaks", () => {
  const certain = { leaders: [{ identity: "op-0", pods: [PLACE] }] };
  const OTHER = { ...ENTRY, name: "op-1", uid: "u-1" };

  function leakAfter({ written = {}, ...around }) {
    const shut = { pod: RUNNING, entry: SHUT, ...around };
    const later = sight({ ...shut, nowMs: 3000, locks: [lock({ changedAfterMs: SETTLED_MS, ...written })] });
    const leak = findLeak(followPods(followPods([], sight(shut)), later), later);
    return leak && (leak.pod ?? "some Pod");
  }

  test.for([
    ["a shut Pod has written", { written: certain }, "op-0"],
    [
      "a Pod of another revision has",
      { written: certain, entry: null, gate: { stage: "open", revision: "other" } },
      "op-0",
    ],
    ["even under a shared lock, once it closes", { written: certain, gate: { shared: {} } }, "op-0"],
    ["one of its Pods has, and all are shut", { written: { holder: "uuid" } }, "some Pod"],
    ["not if one of them may write", { written: { holder: "uuid" }, gate: { pods: [SHUT, OTHER] } }, undefined],
    ["or the writer is no Pod of it", { written: { holder: "op-1" } }, undefined],
    ["or is of the admitted revision, and not listed", { written: certain, entry: null }, undefined],
    ["or is not shut", { written: certain, entry: ENTRY }, undefined],
    ["or every Pod may compete", { written: certain, gate: { stage: "open", shared: {} }, entry: null }, undefined],
    ["or the gate is being set", { written: certain, gate: { stage: "setting" } }, undefined],
    ["or is lifted", { written: certain, gate: { stage: "lifted" } }, undefined],
    ["or has not settled", { written: certain, gate: { tightened: 3, revision: "other" } }, undefined],
    ["or is only in our memory", { written: certain, hasNoGate: true }, undefined],
    ["or does not know that election", { written: { ...certain, offLimits: "Patroni's" } }, undefined],
    ["not if the write may be older", { written: { ...certain, changedAfterMs: SETTLED_MS - 1 } }, undefined],
    ["or we saw none", { written: { ...certain, changedAfterMs: undefined } }, undefined],
  ] as const)("if %s", ([, around, who]) => {
    expect(leakAfter(around)).toBe(who);
  });
});

describe("since when a Pod is known to be denied", () => {
  const pod = { ...RUNNING, hasGeneratedName: true };
  const sinceMs = (before, around) =>
    followPods(before, sight({ entry: null, ...around, gate: { revision: "other", ...around.gate } })).at(-1)
      .deniedSinceMs;
  const others = [{ tracked: { name: "op-1", uid: "u-1", containers: [] } }];

  test.for([
    ["for ever, if it came during the run", others, { pod }, Number.NEGATIVE_INFINITY],
    ["not if its name can recur", others, { pod: RUNNING }, SETTLED_MS],
    ["even at an open gate", others, { pod: RUNNING, gate: { stage: "open" } }, SETTLED_MS],
    ["nor if only the gate lists it", others, { entry: SHUT }, SETTLED_MS],
    ["since the run began, at a gate that was open then", [], { pod, gate: { stage: "open" } }, 0],
    ["since it settled, at one that was closing", [], { pod }, SETTLED_MS],
  ] as const)("%s", ([, before, around, ms]) => {
    expect(sinceMs(before, around)).toBe(ms);
  });
});

describe("--assume-stopped", () => {
  const options = { assumeStopped: true };
  const lost = { pod: TERMINATING, isNodeReady: false };

  test.for([
    ["is leaving on a lost Node", lost, "assumed"],
    ["has gone, and left a lock in doubt", { locks: [lock()] }, "assumed"],
    ["is leaving on a Node that is Ready", { pod: TERMINATING }, undefined],
    ["is meant to run on a lost Node", { ...lost, pod: RUNNING }, undefined],
    ["the gate does not list", { ...lost, entry: null }, undefined],
  ] as const)("a Pod that %s", ([, around, proof]) => {
    expect(proofAfter({ ...around, options })).toBe(proof);
    expect(proofAfter(around)).toBeUndefined();
  });

  test("it covers no Pod that is lost after the run began", () => {
    expect(proofAfter({ pod: RUNNING, options }, { ...lost, options })).toBeUndefined();
  });
});

describe("who could compete without the gate", () => {
  const competes = (pod, ...times) => times.map((ms) => couldCompete(pod, sight({ nowMs: SETTLED_MS + ms }).facts));
  const tokenless = (pod) => ({ ...pod, hasToken: false });

  test.for([
    ["termination", false],
    ["absence", true],
    ["assumed", false],
    ["silence", true],
  ] as const)("a Pod with a proof by %s", ([kind, could]) => {
    expect(competes({ ...follow({ pod: RUNNING }), proof: { kind } }, 0)).toEqual([could]);
  });

  test("a Pod that has gone, for as long as the server remembers its token", () => {
    expect(competes(follow({ gone: RUNNING }), 9999, 10_000)).toEqual([true, false]);
  });

  test("P4: a terminating Pod, until the server refuses its token, by the time of its deletion", () => {
    expect(competes(follow({ pod: TERMINATING }), 75_999, 76_000)).toEqual([true, false]);
    expect(competes(follow({ pod: { ...TERMINATING, deletionMs: 601_000 } }), 670_999, 671_000)).toEqual([true, false]);
  });

  test("a Pod that we cannot see, at any time", () => {
    expect(competes(follow({ isHidden: true }), 1e6)).toEqual([true]);
  });

  test("a Pod with other credentials, at any time while it may run", () => {
    expect(competes(follow({ pod: tokenless(TERMINATING) }), 1e6)).toEqual([true]);
    expect(competes(follow({ gone: tokenless(RUNNING) }), 14_999, 15_000)).toEqual([true, false]);
    expect(competes(follow({ entry: { ...ENTRY, tokenless: true }, isNodeReady: false }), 1e6)).toEqual([false]);
  });
});

test.for([
  ["it is listed", {}, true],
  ["it is listed without the right", { pods: [{ ...ENTRY, mayLead: undefined }] }, false],
  ["only another is listed", { pods: [{ ...ENTRY, uid: "u-9" }] }, false],
  ["its revision is admitted", { pods: [], revision: ENTRY.revision }, true],
  ["the gate is not yet in force", { pods: [], stage: "setting" }, true],
  ["a lock is shared", { pods: [], shared: {} }, true],
] as const)("whether a Pod may lead, if %s", ([, gate, may]) => {
  expect(couldHaveLed(follow({ pod: RUNNING }), sight({ gate: { revision: "other", ...gate } }).gate)).toBe(may);
});

describe("the gate's list", () => {
  const list = (pod, rights, around) => listPods([pod], sight(around), () => rights);

  test("it keeps what a later run could no longer see", () => {
    const entry = { ...SHUT, lost: true, vanished: true, tokenless: true };
    expect(list(follow({ entry }), { mayLead: true, shut: true })).toEqual([entry]);
  });

  test("a Pod that may not lead is listed without rights, while it could compete", () => {
    const rights = { mayLead: false };
    expect(list(follow({ pod: RUNNING }), rights)).toEqual([{ ...ENTRY, mayLead: undefined }]);
    expect(list(follow({}), rights, { nowMs: SETTLED_MS + 10_000 })).toEqual([]);
  });

  test("a Pod that is shut stays listed, so that its silence still counts", () => {
    expect(list(follow({}), { shut: true }, { nowMs: SETTLED_MS + 10_000 })).toMatchObject([{ shut: true }]);
  });

  test("a Pod that may lead is dropped only when it has ended, and --grace is over", () => {
    const rights = { mayLead: true };
    expect(list(follow({}), rights)).toEqual([ENTRY]);
    expect(list(follow({ pod: EXITED }), rights, { options: { graceMs: 1 } })).toEqual([ENTRY]);
    expect(list(follow({ pod: EXITED }), rights)).toEqual([]);
  });
});
