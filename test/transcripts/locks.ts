/** Lock objects as electors and other programs write them. None of this uses the plugin's own reading of a lock. */

import type { Edit, Named, ObjectKind, ObjectRef } from "../../src/lock/object.ts";
import { parsePlace, placeText } from "./names.ts";
import type { WireLock } from "./store.ts";
import type { Traits } from "./traits.ts";
import type { World } from "./world.ts";

export const ELECTION = "control-plane.alpha.kubernetes.io/leader";
export const MARKER = "kubectl-leader/fence";
export const GUARDED = "kubectl-leader/guarded";
export const HELM_RELEASE = { "meta.helm.sh/release-name": "op", "meta.helm.sh/release-namespace": "shop" };

const MANAGERS = { Java: "Kubernetes Java Client", Python: "OpenAPI-Generator" };
const LOCK_AGE_MS = 3_600_000;

export interface ScriptedLock extends Named {
  text: string;
  forLife: boolean;
  /** The annotated half of a pair comes first. */
  refs: ObjectRef[];
}

export interface ElectionRecord {
  holderIdentity?: string | null;
  leaseDurationSeconds?: number;
  acquireTime?: string;
  renewTime?: string;
  transitions?: number;
}

export type ForeignEdit = Edit & { data?: object };

/** `lease/op`, `configmap/op`, `endpoints/op`, `configmap+lease/op` or `for-life/op-lock`, with `@namespace` or not. */
export function parseScriptedLock(text: string): ScriptedLock {
  const [style, rest] = text.split("/");
  const place = parsePlace(rest);
  const kinds = (style === "for-life" ? ["configmap"] : style.split("+")) as ObjectKind[];
  return { ...place, text, forLife: style === "for-life", refs: kinds.map((kind) => ({ kind, ...place })) };
}

export function refText(ref: Named & { kind: string }): string {
  return `${ref.kind}/${placeText(ref)}`;
}

export function findLock(world: World, ref: ObjectRef): WireLock | undefined {
  return world.store.find(ref.kind, ref)?.wire as WireLock | undefined;
}

/** "unreadable" is what an elector makes of an annotation that is no JSON object. */
export function recordOf(wire: WireLock | undefined): ElectionRecord | "unreadable" | undefined {
  if (wire?.spec) return { ...wire.spec, transitions: wire.spec.leaseTransitions };
  const text = wire?.metadata.annotations?.[ELECTION];
  if (text === undefined) return undefined;
  const fields = text.startsWith("{") ? JSON.parse(text) : undefined;
  return fields ? { ...fields, transitions: fields.leaderTransitions } : "unreadable";
}

export function managerOf(traits: Traits): string {
  return MANAGERS[traits.word("using *")] ?? "op";
}

export interface Claim {
  holder: string;
  durationS: number | undefined;
  manager: string;
  agoMs?: number;
  /** How far the writer's clock is behind the server's. */
  slowMs?: number;
  /** For how long a first holder has had it. */
  heldMs?: number;
}

export function writeRecord(world: World, ref: ObjectRef, claim: Claim): void {
  const { holder, durationS, manager, agoMs = 0, slowMs = 0, heldMs } = claim;
  const found = recordOf(findLock(world, ref));
  const before = found === "unreadable" ? undefined : found;
  const exactTime = new Date(world.serverNowMs - agoMs - slowMs).toISOString().replace("Z", "000Z");
  const renewTime = ref.kind === "lease" ? exactTime : world.stamp(agoMs + slowMs);
  const isTaken = before !== undefined && holder !== "" && before.holderIdentity !== holder;
  const transitions = (before?.transitions ?? 0) + Number(isTaken);
  const acquireTime = isTaken
    ? renewTime
    : (before?.acquireTime ?? (heldMs ? world.stamp(agoMs + slowMs + heldMs) : renewTime));
  const record = { holderIdentity: holder, leaseDurationSeconds: durationS, acquireTime, renewTime };
  const edit =
    ref.kind === "lease"
      ? { spec: { ...record, leaseTransitions: transitions } }
      : { annotations: { [ELECTION]: JSON.stringify({ ...record, leaderTransitions: transitions }) } };
  editLock(world, ref, edit, manager, agoMs);
}

export function writeOwner(world: World, ref: ObjectRef, { name, uid }: { name: string; uid: string }): void {
  editLock(world, ref, { ownerReferences: [{ apiVersion: "v1", kind: "Pod", name, uid }] }, "op");
}

/** Applies a merge patch, or creates the object. */
export function editLock(world: World, ref: ObjectRef, edit: ForeignEdit, manager: string, agoMs = 0): void {
  const before = findLock(world, ref);
  const { kind, namespace, name } = ref;
  const writesRecord = kind === "lease" ? edit.spec?.renewTime : edit.annotations?.[ELECTION];
  const fieldsV1 =
    kind === "lease"
      ? { "f:spec": { "f:renewTime": {} } }
      : { "f:metadata": { "f:annotations": { [`f:${ELECTION}`]: {} } } };
  world.store.put(kind, {
    metadata: {
      namespace,
      name,
      creationTimestamp: before?.metadata.creationTimestamp ?? world.stamp(world.hasBegun ? 0 : LOCK_AGE_MS + agoMs),
      ...before?.metadata,
      labels: merge(before?.metadata.labels, edit.labels),
      annotations: merge(before?.metadata.annotations, edit.annotations),
      ...(edit.ownerReferences && { ownerReferences: edit.ownerReferences }),
      ...(writesRecord && { managedFields: [{ manager, operation: "Update", time: world.stamp(agoMs), fieldsV1 }] }),
    },
    spec: kind === "lease" ? merge(before?.spec, edit.spec) : undefined,
    data: edit.data ?? before?.data,
  });
}

/** What a lock object carries besides its record. */
export function furnish(world: World, { refs: [ref] }: ScriptedLock, traits: Traits): void {
  const pair = (text: string | undefined) => text && Object.fromEntries([text.split("=")]);
  const edits = [
    traits.has("with a strategy") && { spec: { strategy: "OldestEmulationVersion" } },
    traits.has("with data") && { data: { colour: "blue" } },
    traits.has("owned by Helm") && { annotations: HELM_RELEASE },
    traits.word("labelled *") && { labels: pair(traits.word("labelled *")) },
    traits.word("annotated *") && { annotations: pair(traits.word("annotated *")) },
  ];
  for (const edit of edits) if (edit) editLock(world, ref, edit as ForeignEdit, "someone");
}

function merge(base: object = {}, patch: object = {}) {
  const merged = { ...base, ...patch };
  for (const key in patch) if (patch[key] === null || patch[key] === undefined) delete merged[key];
  return merged;
}
