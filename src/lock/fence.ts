/** The change that fences a lock. The one that opens it needs a permit, and is built in `plan/permit.ts`. */

import { keepAnnotations } from "./deployers.ts";
import { annotation } from "./formats/annotation.ts";
import type { Lock, Part } from "./lock.ts";
import { fenceHolder, MARKER_ANNOTATION, type Marker } from "./marker.ts";
import { type Change, type Edit, FIELD_MANAGER } from "./object.ts";
import { SECOND_MS } from "./time.ts";

/** Selects a migration's fences for the admission policy. */
export const GUARDED_LABEL = "kubectl-leader/guarded";
/** What the policy answers, and how we know it from any other. Installed policies say this, so it must not change. */
export const GUARDED_MESSAGE = "this lock is fenced by a migration; `kubectl leader ls` shows its state";
/** The lease duration that we assume of a lock that was only ever seen empty: client-go's usual one. */
export const DEFAULT_DURATION_S = 15;

const MAX_DURATION_S = 2 ** 31 - 1;
/** Holds back electors that add their own duration to `renewTime`, and still leaves room for ours in any date library. */
const FAR_FUTURE_MS = Date.UTC(2099, 0, 1);

export interface Fence {
  marker: Marker;
  serverNowMs: number;
  /** How long a release's fence lasts if it is left alone. A migration's lasts for good. */
  lastsS?: number;
  /** Labels and annotations for an object that the fence has to create. */
  whenCreated?: Edit;
  /** Keeps the record readable, for electors that must wait on it and would crash on a bar. */
  keepReadable?: boolean;
}

/** Over a live leader a fence may not be a bar: that leader could wipe it. */
function isBar(part: Part, { marker, keepReadable }: Fence): boolean {
  const resting = marker.role === "reserved" || marker.role === "sealed";
  return part.format.bar !== undefined && resting && marker.displaced.length === 0 && !keepReadable;
}

/** Whether some electors would break into that fence if we stopped refreshing it. */
export function needsRefresh(part: Part, fence: Fence): boolean {
  return part.format.timed && !isBar(part, fence);
}

/** Whether a migration's fence stands here that some electors would break into, left unattended. */
export function isExposed({ fenced, format, marker, record }: Part): boolean {
  return fenced && format.timed && marker?.partner !== undefined && !record.barred;
}

/** Electors of every style take a ConfigMap that is missing, and only some take one that is empty. */
export function isOpenedByDeletion({ format, marker, object }: Part): boolean {
  if (!object || object.holdsData) return false;
  const isOnlyOurs =
    !object.finalizers?.length && object.managedFields.every(({ manager }) => manager === FIELD_MANAGER);
  return !format.timed || (marker?.created === true && isOnlyOurs);
}

/** Whether a migration creates this lock, or has, and will delete it to open it. Only its electors tell its style. */
export function isCreatedByUs({ style, parts: [{ object, marker }] }: Lock): boolean {
  return style === "configmap" && (!object || marker?.created === true);
}

export function templateOf({ object, format, marker }: Part): string | undefined {
  return (object && format.template?.(object)) ?? marker?.record;
}

/** The marker as `part` would store it. */
export function markerText(part: Part, fence: Fence): string {
  const { marker } = fence;
  return JSON.stringify({ ...marker, record: isBar(part, fence) ? (templateOf(part) ?? marker.record) : undefined });
}

/** Places, changes or refreshes a fence. Record and marker go in one write, so neither is ever there alone. */
export function fenceChange(part: Part, fence: Fence): Change {
  const { marker, serverNowMs, whenCreated, lastsS = MAX_DURATION_S } = fence;
  const { ref, object, format } = part;
  const migrating = marker.role !== "releasing";
  const holder = fenceHolder(marker.id);
  const ours = part.record.holder === holder ? part.record : undefined;

  const record = isBar(part, fence)
    ? format.bar?.(holder)
    : format.write?.(object, {
        holder,
        durationS: Math.min(lastsS, MAX_DURATION_S),
        acquireMs: ours?.acquireMs ?? serverNowMs,
        // client-go compares records by whole seconds, so a smaller step would not count as a refresh.
        renewMs: Math.max(migrating ? FAR_FUTURE_MS : serverNowMs, (ours?.renewMs ?? 0) + SECOND_MS),
        template: templateOf(part) ?? marker.record,
      });
  const extra = object ? undefined : whenCreated;
  const kept = migrating && object ? keepAnnotations(object) : undefined;
  // Whoever comes for a ConfigMap that we create may elect by annotation after all.
  const bar = migrating && !object && !format.timed ? annotation.bar?.(holder).annotations : undefined;
  // The garbage collector would take a migration's fence away with the old Pod that owns it.
  const podOwned = migrating && object?.ownerReferences.some((owner) => owner.kind === "Pod");
  const edit: Edit = {
    ...(podOwned && { ownerReferences: object?.ownerReferences.filter((owner) => owner.kind !== "Pod") }),
    ...record,
    labels: { ...extra?.labels, ...(migrating && { [GUARDED_LABEL]: "true" }) },
    annotations: {
      ...extra?.annotations,
      ...kept,
      ...bar,
      ...record?.annotations,
      [MARKER_ANNOTATION]: markerText(part, fence),
    },
  };
  return object ? { verb: "patch", ref, resourceVersion: object.resourceVersion, edit } : { verb: "create", ref, edit };
}
