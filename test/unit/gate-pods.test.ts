import { describe, expect, test } from "vitest";
import { alive, couldCompete, followPods, isProved, listPods, mayLead } from "../../src/safety/gate-pods.ts";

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
const TERMINATING = { ...RUNNING, terminating: true };
const EXITED = { ...TERMINATING, phase: "Succeeded", containers: [{ ...MAIN, state: "terminated" }] };
const ENTRY = { name: "op-0", uid: "u-0", revision: "statefulset/op/old", node: "a", graceSeconds: 5, mayLead: true };
const SHUT = { ...ENTRY, shut: true };
const SETTLED_MS = 1000;

/** `pod` exists, `gone` is the last status of one that does not, and `entry` is what the gate lists. */
function sight({ pod, gone, entry = ENTRY, nowMs = SETTLED_MS, isNodeReady = true, locks = [], ...rest } = {}) {
  const history = { current: pod, departed: gone ? [gone] : [] };
  return {
    gate: { id: "g", step: 2, namespace: "shop", stage: "closing", pods: entry ? [entry] : [], ...rest.gate },
    view: {
      probe: { step: "g/2", inForceAtMs: 0 },
      pods: rest.isDisowned ? [] : [gone, pod].filter(Boolean),
      survey: { atMs: rest.surveyedAtMs ?? nowMs },
    },
    facts: {
      nowMs,
      serverNowMs: nowMs,
      history: (lock) => lock.history,
      pods: {
        history: ({ name }) => (name === "op-0" && !rest.isHidden ? history : undefined),
        isNodeReady: (name) => (name === "a" ? isNodeReady : undefined),
        holder: (_, identity) => ({
          pod: identity === "op-1" ? { kind: "found", pod: { hasGeneratedName: true } } : { kind: "absent" },
        }),
      },
    },
    options: { graceMs: 0, ...rest.options },
    locks,
  };
}

function lock({ style = "lease", holder = "op-0", durationSeconds = 10, ...history } = {}) {
  const record = { timed: style === "lease", parts: [{ holder }] };
  return {
    style,
    durationSeconds,
    history: { lock: record, leaders: [{ identity: holder, pods: [] }], rules: { graceMs: 0 }, ...history },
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
      tracked: { ...PLACE, containers: ["main#0"], graceSeconds: 5 },
      revision: ENTRY.revision,
      last: RUNNING,
      isPresent: true,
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
    expect(follow({ entry }, { entry: null, nowMs: 2000 })).toMatchObject({ ...noted, leavingSinceMs: SETTLED_MS });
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

  test("a Pod that was deleted by force is absent when its kubelet has had time, whatever the locks show", () => {
    const forced = { entry: { ...ENTRY, vanished: true }, locks: [lock()] };
    const proofAt = (nowMs) => proofAfter(forced, { ...forced, nowMs });
    expect([15_999, 16_000].map(proofAt)).toEqual([undefined, "absence"]);
  });

  test("so is one that we saw running, and did not see go", () => {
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
  const competes = (pod, ...times) => times.map((ms) => couldCompete(pod, { nowMs: SETTLED_MS + ms }));
  const tokenless = (pod) => ({ ...pod, hasToken: false });

  test.for([
    ["termination", false],
    ["absence", false],
    ["assumed", false],
    ["silence", true],
  ] as const)("a Pod with a proof by %s", ([kind, could]) => {
    expect(competes({ ...follow({ pod: RUNNING }), proof: { kind } }, 0)).toEqual([could]);
  });

  test("a Pod that has gone, for as long as the server remembers its token", () => {
    expect(competes(follow({ gone: RUNNING }), 9999, 10_000)).toEqual([true, false]);
  });

  test("a terminating Pod, until the server refuses its token", () => {
    expect(competes(follow({ pod: TERMINATING }), 74_999, 75_000)).toEqual([true, false]);
    expect(competes(follow({ pod: { ...TERMINATING, graceS: undefined }, entry: null }), 99_999, 100_000)).toEqual([
      true,
      false,
    ]);
  });

  test("a Pod that we cannot see, at any time", () => {
    expect(competes(follow({ isHidden: true }), 1e6)).toEqual([true]);
  });

  test("a Pod with other credentials, at any time while it may run", () => {
    expect(competes(follow({ pod: tokenless(TERMINATING) }), 1e6)).toEqual([true]);
    expect(competes(follow({ gone: tokenless(RUNNING) }), 1e6)).toEqual([true]);
    expect(competes(follow({ entry: { ...ENTRY, tokenless: true }, isNodeReady: false }), 1e6)).toEqual([false]);
  });
});

test.for([
  ["it is listed", {}, true],
  ["it is listed without the right", { pods: [{ ...ENTRY, mayLead: undefined }] }, false],
  ["only another is listed", { pods: [{ ...ENTRY, uid: "u-9" }] }, false],
  ["the gate is not yet in force", { pods: [], stage: "setting" }, true],
  ["a lock is shared", { pods: [], shared: {} }, true],
] as const)("whether a Pod may lead, if %s", ([, gate, may]) => {
  expect(mayLead(follow({ pod: RUNNING }), sight({ gate }).gate)).toBe(may);
});

describe("the gate's list", () => {
  const list = (pod, rights, around) => listPods([pod], sight(around), () => rights);

  test("it keeps what a later run could no longer see", () => {
    const entry = { ...SHUT, lost: true, vanished: true, tokenless: true };
    expect(list(follow({ entry }), { mayLead: true, shut: true })).toEqual([entry]);
  });

  test("a Pod that may not lead is listed without rights, while it could compete", () => {
    const rights = { mayLead: false, shut: true };
    expect(list(follow({ pod: RUNNING }), rights)).toEqual([{ ...ENTRY, mayLead: undefined }]);
    expect(list(follow({}), rights)).toEqual([]);
  });

  test("a Pod that may lead is dropped only when it has ended, and --grace is over", () => {
    const rights = { mayLead: true };
    expect(list(follow({}), rights)).toEqual([ENTRY]);
    expect(list(follow({ pod: EXITED }), rights, { options: { graceMs: 1 } })).toEqual([ENTRY]);
    expect(list(follow({ pod: EXITED }), rights)).toEqual([]);
  });
});
