import { describe, expect, test } from "vitest";
import { recognise } from "../../src/lock/style.ts";
import {
  annotated,
  fenced,
  forLifeObject,
  leaseObject,
  marker,
  NOW_MS,
  object,
  opened,
  POD_OWNER,
  partOf,
  recordOf,
  timeAt,
  withRecordText,
} from "./lock-samples.ts";

const patroni = { leader: "pg-0", ttl: "30", renewTime: "2026-03-04T05:06:07.000000+00:00", transitions: "2" };
const inKubeSystem = (labels) => leaseObject({}, { namespace: "kube-system", labels });
const orphan = (fields) => object("configmap", { name: "web-lock", ...fields });

test.each([
  ["a Lease with no fields", object("lease"), "lease"],
  ["an annotated ConfigMap with data", { ...annotated(), holdsData: true }, "configmap"],
  ["an annotated ConfigMap that a Pod owns", { ...annotated(), ownerReferences: [POD_OWNER] }, "configmap"],
  ["an annotated Endpoints", annotated({}, "endpoints"), "endpoints"],
  ["Patroni's ConfigMap", object("configmap", { annotations: patroni }), "patroni"],
  ["Patroni's Endpoints", object("endpoints", { annotations: patroni }), "patroni"],
  ["an empty ConfigMap that a Pod owns", forLifeObject(), "for-life"],
  ["a restored for-life lock", orphan({}), "for-life"],
  ["a node heartbeat", leaseObject({}, { namespace: "kube-node-lease", name: "web-0" }), undefined],
  ["an election among the node heartbeats", leaseObject({}, { namespace: "kube-node-lease" }), "lease"],
  ["a membership", leaseObject({ leaseTransitions: 0 }, { name: "member-web-0" }), undefined],
  ["an election that is named like its latest holder", leaseObject({}, { name: "member-web-0" }), "lease"],
  ["an API server heartbeat", inKubeSystem({ "apiserver.kubernetes.io/identity": "kube-apiserver" }), undefined],
  ["an older API server heartbeat", inKubeSystem({ "k8s.io/component": "kube-apiserver" }), undefined],
  ["a Longhorn heartbeat", leaseObject({}, { ownerReferences: [{ ...POD_OWNER, kind: "ShareManager" }] }), undefined],
  ["a Pod's ConfigMap with data", forLifeObject({ holdsData: true }), undefined],
  ["a Job's ConfigMap", forLifeObject({ ownerReferences: [{ ...POD_OWNER, kind: "Job" }] }), undefined],
  ["a chart's ConfigMap", orphan({ labels: { "app.kubernetes.io/managed-by": "Helm" } }), undefined],
  ["an empty ConfigMap", object("configmap"), undefined],
  ["an unrelated ttl annotation", object("configmap", { annotations: { ttl: "1h" } }), undefined],
])("style: %s", (_, stored, style) => {
  expect(recognise(stored)).toBe(style);
});

test.each([
  [
    "Lease",
    leaseObject(),
    { holder: "web-0", durationS: 15, acquireMs: NOW_MS - 60_000, renewMs: NOW_MS, transitions: 3 },
  ],
  ["Lease with no fields", object("lease"), { holder: "", durationS: undefined, renewMs: undefined }],
  ["Patroni", object("endpoints", { annotations: patroni }), { holder: "pg-0", durationS: 30, renewMs: NOW_MS }],
  ["Patroni, bad ttl", object("endpoints", { annotations: { ...patroni, ttl: "x" } }), { durationS: undefined }],
  ["for-life", forLifeObject(), { holder: "web-0", acquireMs: NOW_MS - 3_600_000 }],
  ["null holder", annotated({ holderIdentity: null }), { holder: "", durationS: 15 }],
  ["long fabric8 duration", annotated({ leaseDuration: "PT1H2M3.5S" }), { durationS: 3724 }],
  ["negative duration", annotated({ leaseDurationSeconds: -1 }), { holder: "web-0", durationS: undefined }],
])("reading: %s", (_, stored, record) => {
  expect(partOf(stored).record).toMatchObject(record);
  expect(partOf(stored).record.unreadable).toBeUndefined();
});

test.each(['{"holderIdentity":"web-0"', "[]", "null", "web-0", '{"holderIdentity":7}'])("%s is unreadable", (text) => {
  expect(partOf(withRecordText(text)).record).toMatchObject({ holder: "", unreadable: expect.any(String) });
});

test.each([
  [{ holderIdentity: "web-1" }, true],
  [{ renewTime: timeAt(0.001) }, true],
  [{ leaseDurationSeconds: 16 }, true],
  [{ strategy: "OldestEmulationVersion", preferredHolder: "web-1" }, false],
])("%j on a Lease is an elector's write: %s", (spec, expected) => {
  expect(partOf(leaseObject(spec)).record.fingerprint !== partOf(leaseObject()).record.fingerprint).toBe(expected);
});

test("Patroni's lock is never written", () => {
  const { format } = partOf(object("endpoints", { annotations: patroni }));
  expect(format.write).toBeUndefined();
  expect(format.offLimits).toContain("patronictl switchover");
});

test.each([
  [15, 1],
  ["15", "1"],
])("a record with both durations, one of them %j, has both rewritten", (before, after) => {
  const open = opened(annotated({ leaseDurationSeconds: before, leaseDuration: "PT15S" }));
  expect(recordOf(open)).toMatchObject({ leaseDurationSeconds: after, leaseDuration: "PT1S" });
});

const seconds = (count) => ({ leaseDurationSeconds: count, leaderTransitions: 3 });

describe.each([
  ["client-go", "2026-03-04T05:06:07Z", seconds],
  ["Istio", "2026-03-04T05:06:07Z", (count) => ({ ...seconds(count), holderKey: "default" })],
  ["Java", "2026-03-04T05:06:07.000Z", (count) => ({ ...seconds(count), ownerReference: POD_OWNER })],
  ["C#", "2026-03-04T05:06:07.000000Z", seconds],
  ["fabric8 before 6.13", "2026-03-04T05:06:07.000000Z", (count) => ({ leaseDuration: count, leaderTransitions: 3 })],
  ["fabric8", "2026-03-04T05:06:07.000000Z", (count) => ({ leaseDuration: `PT${count}S`, leaderTransitions: 3 })],
  ["Python", "2026-03-04 05:06:07.000000", (count) => ({ leaseDurationSeconds: `${count}` })],
])("the annotation of %s", (_, now, rest) => {
  const record = (holderIdentity, durationS, time) => ({
    holderIdentity,
    acquireTime: time,
    renewTime: time,
    ...rest(durationS),
  });
  const stored = withRecordText(JSON.stringify(record("web-0", 15, now.replace(":07", ":02"))));
  const releasing = marker("releasing", "configmap", { durationSeconds: 15 });

  test("is read", () => {
    const writtenMs = NOW_MS - 5000;
    const expected = { holder: "web-0", durationS: 15, acquireMs: writtenMs, renewMs: writtenMs };
    expect(partOf(stored).record).toMatchObject(expected);
  });

  test("is fenced and opened in its dialect", () => {
    expect(recordOf(fenced(stored, releasing))).toEqual(record("kubectl-leader/run1", 17, now));
    expect(recordOf(opened(fenced(stored, releasing)))).toEqual(record("", 1, now));
  });

  test("gets its dialect back after a seal, and after another run's fence over that", () => {
    const sealed = fenced(stored, marker("sealed", "configmap", { displaced: [] }));
    const reserved = fenced(sealed, marker("reserved", "configmap", { id: "run2", displaced: [] }));
    const refenced = fenced(reserved, marker("fenced", "configmap", { id: "run3" }));
    for (const closed of [sealed, reserved, refenced]) expect(recordOf(opened(closed))).toEqual(record("", 1, now));
  });
});
