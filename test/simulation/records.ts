/** Records as the electors read and write them. This shares no code with the product's formats, to check those. */

import { ELECTION_ANNOTATION } from "../../src/lock/formats/annotation.ts";
import type { LockId } from "../../src/lock/lock.ts";
import type { LockObject, ObjectRef } from "../../src/lock/object.ts";
import type { Workload } from "../../src/lock/pod.ts";

export const MARKER = "kubectl-leader/fence";
export const PREFERENCE = "kubectl-leader/successor";

/** As much of a marker as the judge and the user read. */
export interface Marker {
  id: string;
  role: string;
  style: string;
  displaced: Displaced[];
  partner?: { holder?: Displaced };
  rollout?: { workload: Workload; oldRevisions: string[]; oldPods: string[]; reversed: boolean };
}

interface Displaced {
  identity: string;
  pods?: { name: string; uid?: string }[];
}

export function markerOf(object: LockObject | undefined): Marker | undefined {
  const text = object?.annotations[MARKER];
  return text === undefined ? undefined : JSON.parse(text);
}

export function isFenceHolder(holder: string | undefined): boolean {
  return holder?.startsWith("kubectl-leader/") === true;
}

export interface LeaderRecord {
  holderIdentity: string;
  leaseDurationSeconds: number;
  acquireTime: string;
  renewTime: string;
  leaderTransitions: number;
}

/** Undefined if it cannot be parsed. */
export function recordOf(object: LockObject): LeaderRecord | undefined {
  if (object.kind === "lease") {
    const { holderIdentity = "", leaseDurationSeconds = 0, acquireTime = "", renewTime = "" } = object.spec;
    return {
      holderIdentity,
      leaseDurationSeconds,
      acquireTime,
      renewTime,
      leaderTransitions: object.spec.leaseTransitions ?? 0,
    };
  }
  const text = object.annotations[ELECTION_ANNOTATION];
  return text?.endsWith("}") ? JSON.parse(text) : undefined;
}

export function withRecord(object: LockObject, record: LeaderRecord): LockObject {
  if (object.kind !== "lease") {
    return { ...object, annotations: { ...object.annotations, [ELECTION_ANNOTATION]: JSON.stringify(record) } };
  }
  const { holderIdentity, leaseDurationSeconds, acquireTime, renewTime, leaderTransitions } = record;
  return {
    ...object,
    spec: { holderIdentity, leaseDurationSeconds, acquireTime, renewTime, leaseTransitions: leaderTransitions },
  };
}

export function blankObject({ kind, namespace, name }: ObjectRef): LockObject {
  const metadata = { uid: "", resourceVersion: "", creationTimestamp: "", labels: {}, annotations: {} };
  return { kind, namespace, name, ...metadata, ownerReferences: [], managedFields: [], spec: {}, holdsData: false };
}

export function leaseHalfOf(lock: LockId): ObjectRef | undefined {
  return lock.style.includes("+") ? { kind: "lease", namespace: lock.namespace, name: lock.name } : undefined;
}

/** A model of the policy on successors, for a Pod with a token. */
export function turnsAway(stored: LockObject, { holderIdentity, renewTime }: LeaderRecord, uid: string): boolean {
  const [from, until, rule, ...names] = stored.annotations[PREFERENCE]?.split(" ") ?? [];
  const takesIt = holderIdentity !== "" && holderIdentity !== recordOf(stored)?.holderIdentity;
  if (!rule || !takesIt || renewTime < from || renewTime >= until) return false;
  const isNamed = names.includes(`pod/${uid}`);
  return rule === "only" ? !isNamed : isNamed || names.includes(`host/${holderIdentity.split("_")[0]}`);
}
