/** What a history keeps from one observation to the next. */

import { describe, expect, test } from "vitest";
import { blankHistory } from "../../src/safety/ledger.ts";
import { observe } from "../../src/safety/observe.ts";
import { afterRead, NO_WRITES } from "../../src/safety/own-writes.ts";
import { clusterOf, historyOf, leader, lockOf, momentOf, RULES } from "./history-samples.ts";
import { annotated, fenced, leaseObject, marker, NOW_MS, object, partOf, pod, timeAt } from "./lock-samples.ts";

const PAIR = "configmap+lease";
const renewed = (atS, spec = {}, fields = {}) => leaseObject({ renewTime: timeAt(atS), ...spec }, fields);
const fenceOf = (id, fields = {}) => fenced(leaseObject(), marker("releasing", "lease", { id, ...fields }));

/** An object gets a new version whenever it differs from the last. */
const read =
  (atS, ...objects) =>
  ({ lock }) => ({
    kind: "read",
    lock: lockOf(lock.style, ...objects.map((it) => it && { ...it, resourceVersion: JSON.stringify(it) })),
    startedMs: atS * 1000,
    endedMs: atS * 1000,
    serverNowMs: NOW_MS + atS * 1000,
  });
const applied =
  (intent, kind = "lease") =>
  () => ({ kind: "applied", intent, change: { ref: { kind } } });
const proved = () => ({ kind: "proved", identity: "web-0", proof: { kind: "silence", atMs: 0 } });
const noNamespace = () => ({ kind: "no-namespace" });

const goOn = (history, ...steps) => steps.reduce((before, step) => observe(before, step(before)), history);
const leaseAfter = (...steps) => goOn(blankHistory(lockOf("lease"), RULES), ...steps);
const pairAfter = (...steps) => goOn(blankHistory(lockOf(PAIR), RULES), ...steps);
const names = ({ leaders }) => leaders.map(({ identity }) => identity);

describe("our own write", () => {
  test("is a fence that has stood only if it was a fence", () => {
    const hasStood = (intent) => leaseAfter(read(0, leaseObject()), applied(intent)).fencedByUs;
    expect(["fence", "mark", "open"].map(hasStood)).toEqual([true, false, false]);
  });

  test("opens only the half of a pair that it went to", () => {
    expect(pairAfter(applied("open")).ownWrites).toEqual([NO_WRITES, { ...NO_WRITES, opened: true }]);
  });

  test("dates a fence from when it was sent", () => {
    const change = { verb: "create", ref: partOf(leaseObject()).ref, edit: {} };
    const sending = () => ({ kind: "sending", intent: "fence", change, nowMs: 7 });
    expect(leaseAfter(read(0), sending).ownWrites[0].fencedAtMs).toBe(7);
  });

  test("has not opened a lock that lost its marker, if all that we sent was a fence", () => {
    const own = { ...NO_WRITES, inFlight: [{ intent: "fence", fingerprint: "fence" }] };
    const taken = partOf(leaseObject({}, { resourceVersion: "42" }));
    expect(afterRead(own, partOf(fenceOf("run1")), taken).own.opened).toBe(false);
  });
});

describe("a holder that took the Lease of a pair before we opened the other half", () => {
  const [closed, open] = [fenced(annotated(), marker("releasing", PAIR)), annotated({ holderIdentity: "" })];
  const opened = () =>
    pairAfter(
      applied("open"),
      read(0, closed, leaseObject()),
      applied("open", "configmap"),
      read(1, open, leaseObject()),
    );

  test("stays a possible leader when the opening clears the list", () => {
    expect(opened().opening).toBeDefined();
    expect(names(opened())).toContain("web-0");
  });

  test("is not taken to have written again at each later read", () => {
    const { leaders } = goOn(opened(), proved, read(2, open, leaseObject()));
    expect(leaders.find(({ identity }) => identity === "web-0").proof).toBeDefined();
  });
});

describe("a missing namespace", () => {
  test("counts only for a lock that is missing too", () => {
    const counts = (stored) => leaseAfter(read(0, stored), noNamespace).hasNoNamespace;
    expect([undefined, leaseObject()].map(counts)).toEqual([true, false]);
  });

  test("is remembered until the lock exists", () => {
    const isMissing = (stored) => leaseAfter(read(0), noNamespace, read(1, stored)).hasNoNamespace;
    expect([undefined, leaseObject()].map(isMissing)).toEqual([true, false]);
  });

  test("does not follow from a missing lock", () => {
    expect(leaseAfter(read(0), read(1)).hasNoNamespace).toBeFalsy();
  });
});

describe("a leader's Pods", () => {
  test("are none until they have been looked up", () => {
    const before = leaseAfter(read(0, leaseObject()));
    const found = { trace: { kind: "certain" }, seen: [pod()], serverNowMs: NOW_MS };
    const located = observe(before, { kind: "located", identity: "web-0", ...found });
    expect(before.leaders[0].pods).toEqual([]);
    expect(located.leaders).toMatchObject([{ pods: [{ uid: "pod-uid" }], lookup: undefined }]);
  });

  test("have no UID to go by under an untimed lock that has no owner", () => {
    const stored = object("configmap", { data: { "leader.id.orders": "web-0" } });
    const { leaders } = goOn(blankHistory(lockOf("spring"), RULES), read(0, stored));
    expect(leaders).toMatchObject([{ identity: "web-0", lookup: { after: "owner", uid: undefined } }]);
  });

  test("are followed, so that it is known since when they are gone", () => {
    const before = historyOf(lockOf("lease", leaseObject()), { leaders: [leader()] });
    const followed = observe(before, { kind: "pods", ...momentOf(clusterOf()), nowMs: 7 });
    expect(followed).toEqual({ ...before, leaders: [leader({ pods: [{ ...leader().pods[0], goneSinceMs: 7 }] })] });
  });
});

describe("a marker", () => {
  test("of another run takes back no proof for as long as its fence stays the same", () => {
    expect(leaseAfter(read(0, fenceOf("run0")), proved, read(1, fenceOf("run0"))).leaders[0].proof).toBeDefined();
  });

  test("of our own adds nobody, as we know all that it says", () => {
    const listed = (id) => names(leaseAfter(read(0, fenceOf(id, { displaced: [{ identity: "web-1" }] }))));
    expect([listed("run0").includes("web-1"), listed("run1").includes("web-1")]).toEqual([true, false]);
  });
});

test("the last change is dated by the read before it, however many follow", () => {
  const changed = [read(0, leaseObject()), read(1, leaseObject()), read(2, renewed(2))];
  expect(leaseAfter(...changed, read(3, renewed(2)), read(4, renewed(2))).changedAfterMs).toBe(1000);
});

test("a holder that stores a duration has promised to renew", () => {
  expect(leaseAfter(read(0, leaseObject())).lacksDuration).toBe(false);
});

test("the unknown author of a lock that was deleted before the first read has the empty identity", () => {
  expect(names(goOn(blankHistory(lockOf("lease", leaseObject()), RULES), read(0)))).toEqual(["web-0", ""]);
});

test.each([
  [139.999, ["web-0"]],
  [140, ["web-0", ""]],
])("a deletion is its holder's for two thirds of the lock's own duration after a change: %s", (atS, expected) => {
  const long = (atS) => read(atS, renewed(atS, { leaseDurationSeconds: 60 }));
  expect(names(leaseAfter(long(100), long(101), read(atS)))).toEqual(expected);
});

describe("the silence that a lock's stored times show", () => {
  const written = { manager: "op", time: timeAt(-61), fieldsV1: { "f:spec": { "f:renewTime": {} } } };
  const stale = renewed(-61, {}, { managedFields: [written] });
  const fence = fenceOf("run1");

  /** As if this had been sent, so that the next read knows it for ours. */
  const sent = (history, ...objects) => ({
    ...history,
    ownWrites: objects.map((it) => ({
      ...NO_WRITES,
      inFlight: [{ intent: "fence", fingerprint: partOf(it).record.fingerprint }],
    })),
  });

  test("grows with the server's clock while there is no fence", () => {
    const silentMs = (...more) => leaseAfter(read(0, stale), ...more).storedSilentMs;
    expect([silentMs(), silentMs(read(2, stale)), silentMs(read(20, stale))]).toEqual([60_000, 62_000, 80_000]);
  });

  test("goes on under our fence, for as long as we watch", () => {
    const silentMs = (atS) => goOn(sent(leaseAfter(read(0, stale)), fence), read(atS, fence)).storedSilentMs;
    expect([2, 20].map(silentMs)).toEqual([62_000, 60_000]);
  });

  test("goes on under our fence on one half of a pair", () => {
    const half = fenced(annotated(), marker("releasing", PAIR));
    const before = { ...pairAfter(read(0, annotated(), stale)), storedSilentMs: 60_000 };
    expect(goOn(sent(before, half, stale), read(2, half, stale)).storedSilentMs).toBe(62_000);
  });

  test("does not begin under our fence", () => {
    expect(goOn(sent(leaseAfter(read(0, leaseObject())), fence), read(2, fence)).storedSilentMs).toBe(0);
  });

  test("ends at another run's fence", () => {
    expect(leaseAfter(read(0, stale), read(2, fenceOf("run0"))).storedSilentMs).toBe(0);
  });
});
