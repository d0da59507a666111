import { describe, expect, test } from "vitest";
import { NO_WRITES } from "../../src/safety/own-writes.ts";
import { isPermit, isSealed, mayOpen, openChange, openRehearsal } from "../../src/safety/permit.ts";
import { historyOf, leader, lockOf } from "./history-samples.ts";
import {
  annotated,
  fenced,
  forLifeObject,
  GUARDED,
  leaseObject,
  MARKER,
  marker,
  NOW_MS,
  object,
  partOf,
} from "./lock-samples.ts";

const lease = (role, id = "run1") => fenced(leaseObject(), marker(role, "lease", { id }));
const breached = (role) => ({ ...lease(role), spec: leaseObject().spec });
const single = (object, fields = {}) => historyOf(lockOf("lease", object), fields);
const pair = (first, second, opened = []) =>
  historyOf(
    lockOf(
      "configmap+lease",
      first ? fenced(annotated(), marker(first, "configmap+lease")) : annotated(),
      second ? lease(second) : leaseObject(),
    ),
    { ownWrites: [0, 1].map((index) => ({ ...NO_WRITES, opened: opened.includes(index) })) },
  );
const damaged = leaseObject({}, { annotations: { [MARKER]: "?" } });
const proved = leader({ proof: { kind: "silence", atMs: 1000 } });

/** The kind of object that may be opened, or what blocks it. */
function ask(request, nowMs = 1000) {
  const answer = mayOpen(request, nowMs);
  return isPermit(answer) ? answer.part.ref.kind : answer.map(({ why }) => `not: ${why}`).join(", ");
}

describe("a release", () => {
  test.each([
    ["everyone is proved stopped", single(leaseObject(), { leaders: [proved] }), "lease"],
    ["one of two is not", single(lease("releasing"), { leaders: [proved, leader()] }), "not: unproved"],
    ["the grace period runs", single(leaseObject(), { leaders: [proved], rules: { graceMs: 1 } }), "not: unproved"],
    ["a migration has it", single(lease("sealed")), "not: not-ours"],
    ["its marker is unreadable", single(damaged), "not: not-ours"],
    ["that of one half is", historyOf(lockOf("configmap+lease", annotated(), damaged)), "not: not-ours"],
    ["it is missing", single(undefined), "not: open-already"],
    ["a for-life lock has its owner", historyOf(lockOf("for-life", forLifeObject())), "not: unfenced"],
    [
      "that is fenced",
      historyOf(lockOf("for-life", fenced(forLifeObject(), marker("releasing", "for-life")))),
      "configmap",
    ],
    ["it is a pair", pair("releasing", "releasing"), "lease"],
    ["whose Lease we have opened", pair("releasing", undefined, [1]), "configmap"],
    ["and its other half", pair(undefined, undefined, [0, 1]), "not: open-already"],
  ])("when %s", (_, lock, expected) => {
    expect(ask({ to: "release", lock })).toBe(expected);
  });
});

describe("a handover", () => {
  const [sealed, reserved] = [single(lease("sealed")), single(lease("reserved"))];

  test.each([
    ["from our seal to our reservation", sealed, reserved, "lease"],
    ["with a leader under the source", single(lease("sealed"), { leaders: [leader()] }), reserved, "not: unproved"],
    ["with a leader under the target", sealed, single(lease("reserved"), { leaders: [leader()] }), "not: unproved"],
    ["from a fence that is no seal", single(lease("fenced")), reserved, "not: unfenced"],
    ["from another run's seal", single(lease("sealed", "run2")), reserved, "not: unfenced"],
    ["from a broken seal", single(breached("sealed")), reserved, "not: unfenced"],
    ["from half a seal", pair("sealed", undefined), reserved, "not: unfenced"],
    ["to another run's reservation", sealed, single(lease("reserved", "run2")), "not: unfenced"],
    ["to a broken one", sealed, single(breached("reserved")), "not: unfenced"],
    ["to a seal", sealed, sealed, "not: unfenced"],
    ["from a lock that has gone with its namespace", single(undefined, { hasNoNamespace: true }), reserved, "lease"],
    [
      "whose leader may still run",
      single(undefined, { hasNoNamespace: true, leaders: [leader()] }),
      reserved,
      "not: unproved",
    ],
    ["from a lock that is only missing", single(undefined), reserved, "not: unfenced"],
    ["to a pair", sealed, pair("reserved", "reserved"), "lease"],
    ["whose Lease we have opened", sealed, pair("reserved", undefined, [1]), "configmap"],
    ["whose Lease someone has taken", sealed, pair("reserved", undefined), "not: unfenced"],
    ["whose annotated half someone has taken", sealed, pair(undefined, "reserved"), "not: unfenced"],
  ])("%s", (_, source, lock, expected) => {
    expect(ask({ to: "hand-over", source, lock })).toBe(expected);
  });

  test("says which lock and which leader are in the way", () => {
    const source = single(lease("fenced"), { leaders: [leader()] });
    expect(mayOpen({ to: "hand-over", source, lock: reserved }, 0)).toEqual([
      { why: "unproved", lock: source.lock, leader: leader() },
      { why: "unfenced", lock: source.lock },
    ]);
  });
});

test.each([
  ["any run's seal", single(lease("sealed", "run2")), "lease"],
  ["a reservation", single(lease("reserved")), "not: unfenced"],
  ["a broken seal", single(breached("sealed")), "not: unfenced"],
  ["a seal with a leader under it", single(lease("sealed"), { leaders: [leader()] }), "not: unproved"],
])("unsealing %s", (_, lock, expected) => {
  expect(ask({ to: "unseal", lock })).toBe(expected);
});

test("a Lease with a strategy never gets a null holder", () => {
  const holderFor = (spec) => {
    const part = { ...partOf(leaseObject(spec)), library: { needsNullHolder: true } };
    return openChange({ part }, NOW_MS).edit.spec.holderIdentity;
  };
  expect([holderFor({}), holderFor({ strategy: "OldestEmulationVersion" })]).toEqual([null, ""]);
});

test("opening a lock of a style that we never write leaves its record alone", () => {
  const [part] = lockOf("patroni", object("configmap", { annotations: { leader: "db-0" } })).parts;
  expect(openChange({ part }, NOW_MS).edit).toEqual({ labels: { [GUARDED]: null }, annotations: { [MARKER]: null } });
});

test("a lock is sealed once all of it is, or once nobody can create it", () => {
  const locks = [pair("sealed", "sealed"), pair("sealed", "fenced"), single(undefined, { hasNoNamespace: true })];
  expect(locks.map(isSealed)).toEqual([true, false, true]);
});

test("the rehearsal of an opening is that write, marked as a dry run", () => {
  const part = partOf(lease("reserved"));
  expect(openRehearsal(part, NOW_MS)).toEqual({ ...openChange({ part }, NOW_MS), isRehearsal: true });
});
