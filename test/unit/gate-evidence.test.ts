/** What it takes to share a lock, to count one as a mutex, and to call a gate idle. */

import { describe, expect, test } from "vitest";
import { readElectionLog } from "../../src/lock/election-log.ts";
import { KEPT_OUT } from "../../src/lock/gate-policy.ts";
import { isPermit, mayOpen } from "../../src/safety/permit.ts";

const NOW_MS = 100_000;
const timeOf = (ms) => new Date(ms).toISOString();
const idOf = (name, style = "lease") => ({ kind: "lease", namespace: "shop", name, style });

function lockOf(name, { style = "lease", ...part } = {}) {
  const record = { acquireMs: 0, renewMs: 15_000, durationS: 15 };
  const object = { creationTimestamp: timeOf(0) };
  const parts = [{ holder: "op-0", writtenAtMs: 15_000, object, ...part, record: { ...record, ...part.record } }];
  return { ...idOf(name, style), timed: style !== "for-life", parts };
}

function podOf(uid, revision, { last = {}, ...rest } = {}) {
  const pod = { uid, name: uid, createdMs: 1000, otherContainers: [], ...last };
  return { tracked: { uid }, revision, isStaying: true, runningSinceMs: NOW_MS, last: pod, ...rest };
}

const asks = (name) => `attempting to acquire leader lease shop/${name}...\n`;
const leads = (name) => `${asks(name)}successfully acquired lease shop/${name}\n`;
const logOf = (main, init?) => ({ atMs: NOW_MS, main: readElectionLog(main), init: init && readElectionLog(init) });

function ask(
  barrier,
  { pods = [podOf("op-0", "old")], traced = [lockOf("op")], leader = {}, logs = {}, ...rest } = {},
) {
  const { gate, unplaced = [], leases = [], surveyedAtMs = NOW_MS, details = [{ updated: "all" }] } = rest;
  const locks = rest.locks ?? [{ ...idOf("op"), revision: "old", durationSeconds: 15 }];
  const [lock] = [...traced, ...unplaced].filter(({ name }) => name === "op");
  const leaders = leader ? [{ identity: "op-0", pods: [{ uid: "op-0" }], ...leader }] : [];
  const reports = (some) => some.map((it) => ({ lock: it }));
  const ledger = {
    gate: { stage: "open", revision: "old", mutexes: [], pods: [], locks, ...gate },
    locks,
    view: {
      details,
      peerLocks: rest.peerLocks,
      survey: { atMs: surveyedAtMs, traced: reports(traced), unplaced: reports(unplaced), leases },
      logs: new Map(Object.entries({ "op-0": { atMs: NOW_MS }, ...logs }).filter(([, log]) => log)),
    },
    facts: { nowMs: NOW_MS, serverNowMs: NOW_MS, history: () => ({ lock, leaders }) },
    options: { graceMs: 0 },
  };
  const answer = mayOpen({ ...barrier, pods, ledger }, NOW_MS);
  return isPermit(answer) ? answer.gate : answer[0].why;
}

describe("a lock", () => {
  const [SOON, NEVER] = ["unsettled", "nothing-to-share"];
  const young = [lockOf("op", { record: { renewMs: 14_999 } })];
  const watched = (ms) => [podOf("op-0", "old", { runningSinceMs: NOW_MS - ms })];
  const known = [{ ...idOf("op"), holder: "op-0", durationSeconds: 15 }];
  const untraced = { pods: [], wrote: true };
  const forLife = (ageMs) => [
    lockOf("op", { style: "for-life", object: { creationTimestamp: timeOf(NOW_MS - ageMs) } }),
  ];

  test.for([
    ["an admitted Pod has held for a lease duration", {}],
    [
      "is a for-life one of that age",
      { traced: forLife(15_000), pods: [podOf("op-0", "old", { last: { createdMs: NOW_MS } })] },
    ],
    [
      "has a holder with a generated name, whatever its date",
      { pods: [podOf("op-0", "old", { last: { createdMs: NOW_MS, hasGeneratedName: true } })] },
    ],
    [
      "was in use before the gate, whose Pods we have since watched for as long",
      { traced: young, locks: known, pods: watched(15_000) },
    ],
    [
      "stores no time of acquisition, after as long",
      { traced: [lockOf("op", { record: { acquireMs: undefined } })], pods: watched(15_000) },
    ],
    [
      "is renewed, and that an admitted Pod has logged taking",
      { traced: [], unplaced: [lockOf("op")], leader: untraced, logs: { "op-0": logOf(leads("op")) } },
    ],
    [
      "stores its last renewal as the time of acquisition, after as long",
      { traced: [lockOf("op", { record: { acquireMs: 15_000 } })], pods: watched(15_000) },
    ],
    [
      "was in use before the gate, beside one that has gone",
      { traced: young, locks: [...known, idOf("gone")], pods: watched(15_000) },
    ],
    [
      "was in use before the gate, and one of whose Pods we have watched for as long",
      { traced: young, locks: known, pods: [...watched(15_000), podOf("op-1", "old")], logs: { "op-1": {} } },
    ],
    [
      "belongs to six Pods, five of whose logs we have read",
      {
        pods: [0, 1, 2, 3, 4, 5].map((n) => podOf(`op-${n}`, "old")),
        logs: { "op-1": {}, "op-2": {}, "op-3": {}, "op-4": {} },
      },
    ],
    ["a peer has held too", { peerLocks: [idOf("op")] }],
    [
      "alone is in its log, whatever a peer holds",
      { peerLocks: [idOf("other")], logs: { "op-0": logOf(leads("op")) } },
    ],
    ["stands beside a mutex", { traced: [lockOf("schema"), lockOf("op")], gate: { mutexes: ["shop/schema"] } }],
    ["stands beside one that an earlier revision left", { locks: [{ ...idOf("old"), revision: "earlier" }] }],
    ["was taken at a turn long enough ago", { gate: { opened: timeOf(NOW_MS - 18_000) } }],
  ] as const)("that %s is shared", ([, change]) => {
    expect(ask({ to: "share" }, change).shared).toMatchObject({ namespace: "shop", name: "op" });
  });

  test.for([
    ["has been held for less", { traced: young, pods: watched(15_000) }, SOON],
    ["was acquired later", { traced: [lockOf("op", { record: { acquireMs: 1 } })] }, SOON],
    ["we have watched for less", { traced: young, locks: known, pods: watched(14_999) }, SOON],
    [
      "we had watched for less at our last look",
      { traced: young, locks: known, pods: watched(15_000), surveyedAtMs: NOW_MS - 1 },
      SOON,
    ],
    [
      "was in use before the last turn",
      { traced: young, locks: known, pods: watched(15_000), gate: { opened: timeOf(0) } },
      SOON,
    ],
    ["is a younger for-life one", { traced: forLife(14_999) }, SOON],
    ["was held across a recent turn", { gate: { opened: timeOf(NOW_MS - 17_000) } }, SOON],
    [
      "we last looked at just after a turn",
      { gate: { opened: timeOf(NOW_MS - 18_000) }, surveyedAtMs: NOW_MS - 1 },
      SOON,
    ],
    ["has no leader just now", { leader: null }, SOON],
    ["belongs to a Pod whose log is still to be read", { logs: { "op-0": undefined } }, SOON],
    ["belongs to two Pods, one of whose logs is", { pods: [podOf("op-0", "old"), podOf("op-1", "old")] }, SOON],
    ["a log only asks for", { leader: untraced, logs: { "op-0": logOf(asks("op")) } }, SOON],
    ["a log claims, and nobody renews", { leader: { pods: [] }, logs: { "op-0": logOf(leads("op")) } }, SOON],
    ["stands beside a peer's, where no log tells", { peerLocks: [idOf("op"), idOf("other")] }, NEVER],
    ["has no certain holder", { leader: untraced }, NEVER],
    [
      "may be held by a Pod of another revision",
      { pods: [podOf("op-0", "old"), podOf("op-1", "new")], leader: { pods: [{ uid: "op-0" }, { uid: "op-1" }] } },
      NEVER,
    ],
    [
      "was written before its holder's namesake was created",
      { pods: [podOf("op-0", "old", { last: { createdMs: 15_000 } })] },
      NEVER,
    ],
    ["is an annotation", { traced: [lockOf("op", { style: "configmap" })] }, NEVER],
    ["is one of two", { traced: [lockOf("op"), lockOf("other")] }, NEVER],
    ["may be one of two", { unplaced: [lockOf("other")] }, NEVER],
    ["was one of two a moment ago", { locks: [{ ...idOf("other"), revision: "old" }] }, NEVER],
    ["is one of two by the log", { logs: { "op-0": logOf(leads("op") + asks("hidden")) } }, NEVER],
    ["we cannot see", { traced: [] }, NEVER],
    ["is behind a closing gate", { gate: { stage: "closing" } }, NEVER],
    ["is shared already", { gate: { shared: idOf("op") } }, NEVER],
  ] as const)("that %s is not shared", ([, change, why]) => {
    expect(ask({ to: "share" }, change)).toBe(why);
  });
});

describe("a Lease", () => {
  const initEndedAt = (finishedMs, revision = "old", isInit = true) => [
    podOf("op-0", revision, { last: { otherContainers: [{ isInit: true }, { isInit, finishedMs }] } }),
  ];
  const mutexes = (part, change = {}) =>
    ask({ to: "share" }, { traced: [], pods: initEndedAt(15_000), leases: [lockOf("schema", part)], ...change })
      .mutexes;

  test.for([
    ["an init container last wrote", {}, {}],
    ["it wrote within its last second", { record: { renewMs: 15_999 } }, {}],
    ["it wrote in the second of the Pod's creation", { writtenAtMs: 1000 }, {}],
    ["has only just expired", { writtenAtMs: NOW_MS - 15_000 }, {}],
    [
      "is free, and that its log names",
      { holder: "", writtenAtMs: NOW_MS },
      { logs: { "op-0": logOf("", leads("schema") + asks("other")) } },
    ],
  ] as const)("that %s is a mutex", ([, part, change]) => {
    expect(mutexes(part, change)).toEqual(["shop/schema"]);
  });

  test.for([
    ["was renewed after that container's end", { record: { renewMs: 16_000 } }, {}],
    ["was written before the Pod was created", { writtenAtMs: 999 }, {}],
    ["has not expired", { writtenAtMs: NOW_MS - 14_999 }, {}],
    ["had not expired at our last look", { writtenAtMs: NOW_MS - 15_000 }, { surveyedAtMs: NOW_MS - 1 }],
    ["names another Pod", { holder: "op-1" }, {}],
    ["is free, with no word of it in a log", { holder: "" }, {}],
    ["is free, beside a Pod whose log we have not read", { holder: "" }, { logs: { "op-0": undefined } }],
    ["a sidecar wrote before it restarted", {}, { pods: initEndedAt(15_000, "old", false) }],
    ["only another revision has taken", {}, { pods: initEndedAt(15_000, "new") }],
  ] as const)("that %s is none", ([, part, change]) => {
    expect(mutexes(part, change)).toBeUndefined();
  });
});

describe("a gate", () => {
  const isIdle = ({ isCommandRunning = false, ...change }) =>
    ask({ to: "withdraw", isCommandRunning }, change).stage === "lifted";
  const [OLD, NEW] = [podOf("op-0", "old"), podOf("op-1", "new", { runningSinceMs: NOW_MS - 15_000 })];
  const gone = { ...NEW, isStaying: false, tracked: { uid: "op-1", goneSinceMs: 0 } };
  const letIn = { pods: [{ uid: "op-1", mayLead: true }] };
  const proof = { kind: "silence", atMs: 0 };
  const mixed = (log, change = {}) => ({
    pods: [OLD, NEW],
    details: [{ updated: "some" }],
    logs: { "op-1": log && logOf(log) },
    ...change,
  });
  const denial = (resource, name) => `${resource} "${name}" is forbidden: a policy denied request: ${KEPT_OUT}\n`;
  const two = ["op", "other"].map((name) => ({ ...idOf(name), revision: "old", durationSeconds: 15 }));

  test.for([
    ["is still being set", { gate: { stage: "setting" }, details: [{}] }],
    ["has only the template's Pods", {}],
    ["has them, and no replacement yet", { details: [{ updated: "all" }, undefined] }],
    ["has proved every other stopped", { pods: [OLD, { ...gone, proof }], gate: letIn }],
    ["never let in another that has gone", { pods: [OLD, gone] }],
    [
      "keeps out a revision that asks for the same Lease",
      mixed(asks("op") + denial("leases.coordination.k8s.io", "op")),
    ],
    ["keeps out one that asks for the same two", mixed(asks("op") + asks("other"), { locks: two })],
    [
      "has denied it one of those two",
      mixed(asks("op") + asks("other") + denial("leases.coordination.k8s.io", "op"), { locks: two }),
    ],
    ["keeps out the whole of such a revision", mixed(asks("op"), { details: [{ updated: "all" }] })],
    [
      "keeps out one that does not ask for an earlier revision's Lease",
      mixed(asks("op"), { locks: [two[0], { ...two[1], revision: "earlier" }] }),
    ],
  ] as const)("that %s is idle", ([, change]) => {
    expect(isIdle(change)).toBe(true);
  });

  test.for([
    ["has a command running", { isCommandRunning: true }],
    ["is closing", { gate: { stage: "closing" } }],
    ["has a template with no Pods yet", { details: [{ updated: "all" }, { updated: "none" }] }],
    ["has a template that its controller has not seen", mixed(asks("op"), { details: [{ updated: "some" }, {}] })],
    ["has not proved another Pod stopped", { pods: [OLD, gone], gate: letIn }],
    ["has silenced one that is leaving, and still has its token", { pods: [OLD, { ...NEW, isStaying: false, proof }] }],
    ["has not read the other revision's log", mixed(undefined)],
    ["read it too soon", mixed(asks("op"), { pods: [OLD, { ...NEW, runningSinceMs: NOW_MS - 14_999 }] })],
    ["read it of a Pod that does not run", mixed(asks("op"), { pods: [OLD, { ...NEW, runningSinceMs: undefined }] })],
    ["has a third revision", mixed(asks("op"), { pods: [OLD, NEW, podOf("op-2", "third")] })],
    ["finds no lock in that log", mixed("starting")],
    ["knows of no lock in use", mixed("starting", { locks: [{ ...idOf("op"), revision: "earlier" }] })],
    ["finds another lock there", mixed(asks("op") + asks("new"))],
    ["finds only one of two there", mixed(asks("op"), { locks: two })],
    ["finds a for-life lock there", mixed(`${asks("op")}Not the leader. Waiting.`)],
    ["has denied it a ConfigMap of that name", mixed(asks("op") + denial("configmaps", "op"))],
    [
      "finds that its role forbids it a ConfigMap of that name",
      mixed('error retrieving resource lock shop/op: configmaps "op" is forbidden: no access in the namespace "shop"'),
    ],
    ["has denied it another Lease", mixed(asks("op") + denial("leases.coordination.k8s.io", "new"))],
    ["guards an annotation", mixed(asks("op"), { locks: [{ ...idOf("op", "configmap"), revision: "old" }] })],
    [
      "finds a hidden lock in the admitted Pod's log",
      mixed(asks("op"), { logs: { "op-0": logOf(asks("hidden")), "op-1": logOf(asks("op")) } }),
    ],
  ] as const)("that %s is not idle", ([, change]) => {
    expect(isIdle(change)).toBe(false);
  });

  test("that is not idle is relied on", () => {
    expect(ask({ to: "withdraw", isCommandRunning: true })).toBe("relied-on");
  });

  test("that is idle can be given a deadline instead", () => {
    expect(ask({ to: "withdraw", deadline: "then" })).toMatchObject({ stage: "open", deadline: "then" });
  });
});
