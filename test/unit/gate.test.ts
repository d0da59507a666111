import { expect, test } from "vitest";
import { hasLapsed, readGate } from "../../src/lock/gate.ts";
import { gateAnnotations, isGatedName, ownPolicy } from "../../src/lock/gate-policy.ts";

const object = { namespace: "shop", name: "kubectl-leader-gate.deployment.op", uid: "u", resourceVersion: "1" };

/**
 * Gates outlive the release that wrote them, so every later release must read these whole.
 * Add to them, but never edit or remove one: if one fails, the reader is wrong.
 */
const VERSION_1 = {
  closing: `{"version":1,"id":"a1b2c3d4","run":"b2c3d4e5","attended":"2026-03-04T05:06:07Z","namespace":"shop",
    "workloads":[{"kind":"deployment","name":"op","stamp":"u-9/4"},{"kind":"statefulset","name":"next","stamp":""}],
    "stage":"closing","step":3,"revision":"deployment/op/6c9f7d",
    "shared":{"kind":"lease","namespace":"ops","name":"old","style":"lease"},
    "pods":[
      {"name":"op-6c9f7d-bcdfg","uid":"u-1","revision":"deployment/op/6c9f7d","node":"a","graceSeconds":30,"mayLead":true},
      {"name":"op-6c9f7d-hjklm","uid":"u-2","revision":"deployment/op/6c9f7d","mayLead":true,"shut":true,
        "tokenless":true,"lost":true,"vanished":true},
      {"name":"next-0","uid":"u-3","revision":"statefulset/next/next-7d4b9c"}],
    "locks":[{"kind":"lease","namespace":"ops","name":"old","style":"lease","durationSeconds":15,
      "holder":"op-6c9f7d-bcdfg_1","traced":true}],
    "ownsPolicy":true}`,

  open: `{"version":1,"id":"c3d4e5f6","run":"c3d4e5f6","attended":"2026-03-04T05:06:07Z","namespace":"shop",
    "workloads":[{"kind":"statefulset","name":"db","stamp":"u-9/1"}],
    "stage":"open","step":1,"revision":"statefulset/db/db-6c9f7d",
    "pods":[{"name":"db-0","uid":"u-1","revision":"statefulset/db/db-6c9f7d","mayLead":true}],
    "locks":[{"kind":"configmap","namespace":"shop","name":"db-lock","style":"for-life","traced":false}],
    "ownsPolicy":false}`,
};

test.for(Object.entries(VERSION_1))("a gate of version 1 that is %s is read whole", ([, text]) => {
  const stored = JSON.parse(text);
  const { gate } = readGate(object, text);
  expect(gate).toMatchObject({ ...stored, version: 2, tightened: stored.step, closed: stored.step, mutexes: [] });
  expect(gate.deadline).toBeUndefined();
});

const VERSION_2 = `{"version":2,"id":"a1b2c3d4-0","run":"a1b2c3d4","attended":"2026-12-31T05:06:07Z","namespace":"shop",
  "workloads":[{"kind":"deployment","name":"op","stamp":"u-9/4","template":"0123456789abcdef"}],
  "stage":"closing","step":7,"tightened":6,"closed":5,"revision":"deployment/op/6c9f7d","next":"deployment/op/7d4b9c",
  "opened":"2026-12-31T05:05:00Z","shared":{"kind":"lease","namespace":"shop","name":"op","style":"lease"},
  "mutexes":["shop/schema"],"deadline":"2026-12-31T05:11:07Z","formerDeadline":"2026-12-31T05:10:07Z",
  "pods":[{"name":"op-6c9f7d-bcdfg","uid":"u-1","revision":"deployment/op/6c9f7d","mayLead":true,"shut":true}],
  "locks":[{"kind":"lease","namespace":"shop","name":"op","style":"lease","traced":true,"revision":"deployment/op/6c9f7d"}],
  "ownsPolicy":true}`;

test("a gate of version 2 is read whole", () => {
  expect(readGate(object, VERSION_2)).toEqual({ ...object, gate: JSON.parse(VERSION_2) });
});

test("a gate has lapsed from just before the earlier of its deadlines", () => {
  const lapsedAt = (time) => hasLapsed(JSON.parse(VERSION_2), Date.parse(`2026-12-31T${time}Z`));
  expect(["05:10:03", "05:10:04"].map(lapsedAt)).toEqual([false, true]);
});

test.for([
  ['{"version":3}', "was written by a newer kubectl-leader"],
  ['{"version":1}', "is damaged"],
  ["{", "is damaged"],
  [undefined, "is damaged"],
  [VERSION_1.open.replace('"namespace":"shop"', '"namespace":"restored-from"'), "is damaged"],
])("gate %# cannot be read", ([text, problem]) => {
  expect(readGate(object, text)).toEqual({ ...object, problem });
});

test.for([
  [
    "closing",
    {
      step: "a1b2c3d4/3",
      prefixes: "deployment/op- statefulset/next-",
      "may-take": "",
      "may-renew": "u-1 op-6c9f7d-bcdfg",
      "shared-lock": "leases/ops/old",
      "may-share": "u-1 op-6c9f7d-bcdfg",
    },
  ],
  ["open", { prefixes: "statefulset/db-", "may-take": "u-1", "may-renew": "u-1", "shared-lock": "" }],
] as const)("an installed policy gets what it expects of a gate that is %s", ([stage, words]) => {
  const expected = Object.entries(words).map(([key, value]) => [`kubectl-leader/gate-${key}`, value]);
  expect(gateAnnotations(readGate(object, VERSION_1[stage]).gate)).toMatchObject(Object.fromEntries(expected));
});

test("a gate's own policy has no parameter, and nothing in it that is no name", () => {
  const gate = JSON.parse(VERSION_2);
  const forged = { ...gate, mutexes: ["shop/schema", "a' || true || '"] };
  expect(ownPolicy(forged)).toEqual(ownPolicy(gate));
  expect(JSON.stringify(ownPolicy(gate))).not.toMatch(/param/);
});

test("only a whole template hash tells a revision by its Pods' names", () => {
  const mayTake = (name) =>
    gateAnnotations({ ...JSON.parse(VERSION_2), stage: "open", revision: `deployment/${name}/6c9f7d` })[
      "kubectl-leader/gate-may-take"
    ];
  expect([50, 51].map((length) => mayTake("o".repeat(length)))).toEqual([`${"o".repeat(50)}-6c9f7d-`, ""]);
});

test.for([
  ["deployment", "op", "op-6c9f7d58b4-x2k4p", true],
  ["deployment", "op", "op-web-6c9f7d58b4-x2k4p", false],
  ["deployment", "op", "op-x2k4p", false],
  ["deployment", "o".repeat(54), `${"o".repeat(54)}-6c9x2k4p`, true],
  ["deployment", "o.p", "oxp-6c9f7d58b4-x2k4p", false],
  ["statefulset", "db", "db-12", true],
  ["statefulset", "db", "db-1-0", false],
  ["daemonset", "agent", "agent-x2k4p", true],
  ["daemonset", "agent", "agent-proxy", false],
] as const)("%s %s takes the Pod %s for its own: %s", ([kind, name, pod, isGated]) => {
  expect(isGatedName(pod, { kind, name })).toBe(isGated);
});
