/** Objects, Pods and records for the tests of `src/lock`. */

import { styleOf } from "../../src/lock/assemble.ts";
import { fenceChange } from "../../src/lock/fence.ts";
import { readPart } from "../../src/lock/lock.ts";
import { applyChange, refOf } from "../../src/lock/object.ts";
import { STYLES } from "../../src/lock/style.ts";
import { openChange } from "../../src/safety/permit.ts";

// Spelled out, because electors, the admission policy and older releases depend on these very names.
export const ELECTION = "control-plane.alpha.kubernetes.io/leader";
export const MARKER = "kubectl-leader/fence";
export const GUARDED = "kubectl-leader/guarded";

export const UUID = "0b9d6c1e-52f7-4a83-9c04-7e1f2a3b4c5d";
export const NOW_MS = Date.UTC(2026, 2, 4, 5, 6, 7);
export const POD_OWNER = { apiVersion: "v1", kind: "Pod", name: "web-0", uid: "pod-uid" };

export const timeAt = (offsetS) => new Date(NOW_MS + offsetS * 1000).toISOString();

export const object = (kind, fields = {}) => ({
  kind,
  namespace: "shop",
  name: "orders",
  uid: "lock-uid",
  resourceVersion: "41",
  creationTimestamp: timeAt(-3600),
  labels: {},
  annotations: {},
  ownerReferences: [],
  managedFields: [],
  spec: {},
  holdsData: false,
  ...fields,
});

const held = { holderIdentity: "web-0", leaseDurationSeconds: 15, acquireTime: timeAt(-60), renewTime: timeAt(0) };

export const leaseObject = (spec = {}, fields = {}) =>
  object("lease", { spec: { ...held, leaseTransitions: 3, ...spec }, ...fields });

export const withRecordText = (text, kind = "configmap") => object(kind, { annotations: { [ELECTION]: text } });

export const annotated = (record = {}, kind = "configmap") =>
  withRecordText(JSON.stringify({ ...held, leaderTransitions: 3, ...record }), kind);

export const forLifeObject = (fields = {}) => object("configmap", { ownerReferences: [POD_OWNER], ...fields });

export const marker = (role, style, fields = {}) => ({
  version: 1,
  id: "run1",
  role,
  style,
  displaced: [{ identity: "web-0" }],
  ...fields,
});

export const partOf = (stored) => readPart(refOf(stored), STYLES[styleOf(stored)].format, stored);

export const fenced = (stored, fenceMarker, serverNowMs = NOW_MS) =>
  applyChange(
    stored,
    fenceChange(partOf(stored), {
      marker: fenceMarker,
      serverNowMs,
      lastsS: fenceMarker.role === "releasing" ? 17 : undefined,
    }),
  );

export const opened = (stored, serverNowMs = NOW_MS) =>
  applyChange(stored, openChange({ part: partOf(stored) }, serverNowMs));

export const recordOf = (stored) => JSON.parse(stored.annotations[ELECTION]);

export const container = (name, fields = {}) => ({
  name,
  restarts: 0,
  state: "running",
  startedMs: NOW_MS - 60_000,
  ...fields,
});

export const pod = (fields = {}) => ({
  namespace: "shop",
  name: "web-0",
  uid: "pod-uid",
  resourceVersion: "7",
  createdMs: NOW_MS - 90_000,
  phase: "Running",
  terminating: false,
  ready: true,
  node: "node-a",
  serviceAccount: "default",
  revision: "1",
  containers: [container("app")],
  otherContainers: [],
  hasGeneratedName: false,
  hostname: "web-0",
  graceS: 30,
  isFailedByGC: false,
  ...fields,
});
