import type { ElectionRecord, Format } from "./format.ts";
import { lease } from "./formats/lease.ts";
import { isJsonObject } from "./json.ts";
import { type Library, libraryNamed, libraryWriting } from "./library.ts";
import { fenceHolder, MARKER_ANNOTATION, type Marker, readMarker } from "./marker.ts";
import { FIELD_MANAGER, type LockObject, type ObjectRef, refOf } from "./object.ts";
import { type Purpose, purposeOfLease } from "./purpose.ts";
import { STYLES, type Style } from "./style.ts";
import { parseTime } from "./time.ts";

/** Names a lock, whether or not it exists. A pair goes by its annotated half. */
export interface LockId extends ObjectRef {
  style: Style;
}

/** One object of a lock. */
export interface Part {
  ref: ObjectRef;
  format: Format;
  object: LockObject | undefined;
  record: ElectionRecord;
  marker: Marker | undefined;
  /** Why we cannot read the marker, if there is such a one. */
  markerProblem: string | undefined;
  /** The record is the fence that the marker describes. With a marker and without this, the fence was breached. */
  fenced: boolean;
  /** The elector that the record names: empty for a free lock and for a fence. */
  holder: string;
  /** When the record was last written, by the server's clock where it says so. Fit for a state, never for a proof. */
  renewedAtMs: number | undefined;
  /** The server's own time of that write, where we can rely on it. For a for-life lock, that of our last write. */
  writtenAtMs: number | undefined;
  writtenByUs: boolean;
  library: Library | undefined;
  /** The field manager of the last renewal, which is usually the name of the holder's program. */
  manager: string | undefined;
}

export interface Lock extends LockId {
  timed: boolean;
  /** The annotated half of a pair comes first. */
  parts: [Part, ...Part[]];
  marker: Marker | undefined;
}

const NO_RECORD: ElectionRecord = { holder: "", fingerprint: "no object" };

export function idOf({ kind, namespace, name, style }: LockId): LockId {
  return { kind, namespace, name, style };
}

export function objectRefsOf(id: LockId): ObjectRef[] {
  return STYLES[id.style].pair ? [refOf(id), { ...refOf(id), kind: "lease" }] : [refOf(id)];
}

/** Reads the lock `id` from its objects, in the order of `objectRefsOf`. */
export function readLock(id: LockId, objects: (LockObject | undefined)[]): Lock {
  const { format } = STYLES[id.style];
  const parts: Lock["parts"] = [readPart(refOf(id), format, objects[0])];
  const [, leaseHalf] = objectRefsOf(id);
  if (leaseHalf) parts.push(readPart(leaseHalf, lease, objects[1]));
  return { ...idOf(id), timed: format.timed, parts, marker: parts.find((part) => part.marker)?.marker };
}

export function readPart(ref: ObjectRef, format: Format, object: LockObject | undefined): Part {
  const record = object ? format.read(object) : NO_RECORD;
  const { marker, unreadable } = readMarker(object);
  const fenced = marker !== undefined && record.holder === (format.timed ? fenceHolder(marker.id) : "");
  const renewal = format.timed ? lastEntryOwning(object, format.renewalPath) : undefined;
  const write = format.timed ? renewal : object?.managedFields.find(({ manager }) => manager === FIELD_MANAGER);
  const serverMs = parseTime(renewal?.time);
  const holderMs = record.renewMs ?? (format.timed ? record.acquireMs : undefined);
  const isInDoubt = renewal?.mayBeStale && serverMs !== undefined && holderMs !== undefined;
  return {
    ref,
    format,
    object,
    record,
    marker,
    markerProblem: unreadable,
    fenced,
    holder: fenced ? "" : record.holder,
    renewedAtMs: isInDoubt ? Math.max(serverMs, holderMs) : (serverMs ?? holderMs),
    writtenAtMs: write?.mayBeStale ? undefined : parseTime(write?.time),
    writtenByUs: renewal?.manager === FIELD_MANAGER,
    manager: renewal?.manager,
    library: fenced ? libraryNamed(marker?.library) : libraryWriting(renewal?.manager),
  };
}

export function lastEntryOwning(object: LockObject | undefined, path: string[]) {
  const descend = (fields: unknown, key: string) => (isJsonObject(fields) ? fields[key] : undefined);
  return object?.managedFields
    .filter((entry) => path.reduce(descend, entry.fieldsV1) !== undefined)
    .sort((a, b) => (parseTime(b.time) ?? 0) - (parseTime(a.time) ?? 0))[0];
}

export function exists(lock: Lock): boolean {
  return lock.parts.some((part) => part.object);
}

/** What it is, if it is no election. A marker makes any Lease ours to show. */
export function purposeOf({ style }: Pick<Lock, "style">, object: LockObject | undefined): Purpose | undefined {
  return style === "lease" && object && !(MARKER_ANNOTATION in object.annotations) ? purposeOfLease(object) : undefined;
}

export function purposeOfLock(lock: Lock): Purpose | undefined {
  return purposeOf(lock, lock.parts[0].object);
}

/** The part that names the holder, if any does. */
export function mainPart({ parts }: Lock): Part {
  return parts.find(({ holder }) => holder) ?? parts[0];
}

/** The duration that its electors go by, as far as we can tell. */
export function durationOf(lock: Lock): number | undefined {
  const { record, format } = mainPart(lock);
  return record.durationS ?? format.usualDurationS;
}

export function createdMsOf({ parts }: Lock): number {
  return Math.min(...parts.map(({ object }) => parseTime(object?.creationTimestamp) ?? 0));
}

/** The elector that the lock names, or "". */
export function holderOf(lock: Lock): string {
  return lock.parts.find((part) => part.holder)?.holder ?? "";
}

/** The lock's marker, if a migration wrote it. */
export function migrationMarker(lock: Lock): Marker | undefined {
  return lock.parts.find((part) => part.marker && part.marker.role !== "releasing")?.marker;
}
