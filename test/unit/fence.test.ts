import { expect, test } from "vitest";
import { fenceChange, needsRefresh } from "../../src/lock/fence.ts";
import { readLock } from "../../src/lock/lock.ts";
import { refOf } from "../../src/lock/object.ts";
import { openChange } from "../../src/safety/permit.ts";
import {
  annotated,
  ELECTION,
  fenced,
  forLifeObject,
  GUARDED,
  leaseObject,
  MARKER,
  marker,
  NOW_MS,
  object,
  opened,
  POD_OWNER,
  partOf,
  recordOf,
} from "./lock-samples.ts";

const NOW = "2026-03-04T05:06:07.000000Z";
const FAR = "2099-01-01T00:00:00.000000Z";
const MAX = 2147483647;

test.each([
  ["releasing", 17, NOW, {}],
  ["reserved", MAX, FAR, { [GUARDED]: "true" }],
  ["fenced", MAX, FAR, { [GUARDED]: "true" }],
  ["sealed", MAX, FAR, { [GUARDED]: "true" }],
])("a %s fence on a Lease lasts %i s from %s", (role, lasts, renewTime, labels) => {
  const fence = marker(role, "lease", { durationSeconds: 15 });
  const closed = fenced(leaseObject(), fence);
  expect(closed.spec).toEqual({
    holderIdentity: "kubectl-leader/run1",
    leaseDurationSeconds: lasts,
    acquireTime: NOW,
    renewTime,
    leaseTransitions: 3,
  });
  expect(closed.labels).toEqual(labels);
  expect(partOf(closed)).toMatchObject({ fenced: true, holder: "" });
  expect(partOf(closed).marker).toEqual(fence);
});

test.each([
  ["releasing", 200, 1000],
  ["releasing", -5000, 1000],
  ["releasing", 4000, 4000],
  ["sealed", 200, 1000],
])("refreshing a %s fence after %i ms moves renewTime by %i ms", (role, afterMs, stepMs) => {
  const first = fenced(leaseObject(), marker(role, "lease"));
  const { record } = partOf(fenced(first, marker(role, "lease"), NOW_MS + afterMs));
  expect(record).toMatchObject({ acquireMs: NOW_MS, renewMs: partOf(first).record.renewMs + stepMs });
});

test.each([
  ["releasing", 0, false],
  ["fenced", 0, false],
  ["reserved", 1, false],
  ["sealed", 1, false],
  ["reserved", 0, true],
  ["sealed", 0, true],
])("a %s annotation with %i displaced is barred: %s", (role, count, barred) => {
  const fence = marker(role, "configmap", count === 0 ? { displaced: [] } : {});
  const closed = fenced(annotated(), fence);
  if (barred) expect(recordOf(closed)).toEqual(["barredBy", "kubectl-leader/run1"]);
  else expect(recordOf(closed).holderIdentity).toBe("kubectl-leader/run1");
  expect(closed.annotations[ELECTION]).not.toContain("web-0");
  expect(partOf(closed).fenced).toBe(true);
  expect(needsRefresh(partOf(closed), { marker: fence })).toBe(!barred);
});

test.each(["web-1", ""])("a fence whose holder became %j is breached", (holderIdentity) => {
  const closed = fenced(leaseObject(), marker("sealed", "lease"));
  const part = partOf({ ...closed, spec: { ...closed.spec, holderIdentity } });
  expect(part).toMatchObject({ fenced: false, holder: holderIdentity, marker: { role: "sealed" } });
});

test.each([
  ["lease", leaseObject()],
  ["configmap", annotated()],
  ["endpoints", annotated({}, "endpoints")],
])("%s: writes are conditional, and opening leaves only what was there", (style, plain) => {
  const stored = { ...plain, labels: { app: "web" }, annotations: { ...plain.annotations, note: "keep" } };
  const fence = marker("sealed", style, { displaced: [] });
  const conditional = { verb: "patch", ref: refOf(stored), resourceVersion: "41" };
  expect(fenceChange(partOf(stored), { marker: fence, serverNowMs: NOW_MS })).toMatchObject(conditional);
  expect(openChange({ part: partOf(stored) }, NOW_MS)).toMatchObject(conditional);

  const open = opened(fenced(stored, fence));
  expect(open.labels).toEqual({ app: "web" });
  expect({ ...open.annotations, [ELECTION]: undefined }).toEqual({ note: "keep" });
  expect(partOf(open).record).toMatchObject({ holder: "", durationS: 1, renewMs: NOW_MS, transitions: 3 });
});

test("an opened Lease has every field, even those that it lacked", () => {
  expect(opened(object("lease")).spec).toEqual({
    holderIdentity: "",
    leaseDurationSeconds: 1,
    acquireTime: NOW,
    renewTime: NOW,
    leaseTransitions: 0,
  });
});

test.each([
  ["releasing", ["Pod", "Deployment"]],
  ["sealed", ["Deployment"]],
])("a %s fence keeps the owners %j", (role, kinds) => {
  const stored = leaseObject({}, { ownerReferences: [POD_OWNER, { ...POD_OWNER, kind: "Deployment" }] });
  expect(fenced(stored, marker(role, "lease")).ownerReferences.map(({ kind }) => kind)).toEqual(kinds);
});

test("only a fence that creates its lock adds labels", () => {
  const ref = refOf(leaseObject());
  const [missing] = readLock({ ...ref, style: "lease" }, []).parts;
  const fence = { marker: marker("reserved", "lease"), serverNowMs: NOW_MS, whenCreated: { labels: { app: "web" } } };
  expect(fenceChange(missing, fence)).toMatchObject({ verb: "create", ref, edit: { labels: { app: "web" } } });
  expect(fenceChange(partOf(leaseObject()), fence).edit.labels).toEqual({ [GUARDED]: "true" });
});

test("a for-life lock is fenced by losing its owner, and opened by a conditional delete", () => {
  const fence = marker("releasing", "for-life");
  const closed = fenced(forLifeObject(), fence);
  expect(closed.ownerReferences).toEqual([]);
  expect([partOf(closed).fenced, needsRefresh(partOf(closed), { marker: fence })]).toEqual([true, false]);
  const deletion = { verb: "delete", ref: refOf(closed), resourceVersion: "41", uid: "lock-uid" };
  expect(openChange({ part: partOf(closed) }, NOW_MS)).toEqual(deletion);
});

test("a for-life lock that has gained data is not deleted", () => {
  const open = opened({ ...fenced(forLifeObject(), marker("releasing", "for-life")), holdsData: true });
  expect(open.holdsData).toBe(true);
  expect(open.annotations[MARKER]).toBeUndefined();
});

test.each([
  ["Kubernetes Java Client", null],
  ["manager", ""],
])("a lock that %s wrote is opened with the holder %j", (manager, holderIdentity) => {
  const managedFields = [{ manager, fieldsV1: { "f:spec": { "f:renewTime": {} } } }];
  expect(opened(leaseObject({}, { managedFields })).spec.holderIdentity).toBe(holderIdentity);
});

test("a fence never lasts longer than a Lease can say", () => {
  const fence = { marker: marker("releasing", "lease"), serverNowMs: NOW_MS, lastsS: 2 * MAX };
  expect(fenceChange(partOf(leaseObject()), fence).edit.spec.leaseDurationSeconds).toBe(MAX);
});
