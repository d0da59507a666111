/** The Kubernetes objects that can carry a lock, and the changes that we make to them. */

export const OBJECT_KINDS = ["lease", "configmap", "endpoints"] as const;
export type ObjectKind = (typeof OBJECT_KINDS)[number];

export const FIELD_MANAGER = "kubectl-leader";

export interface Named {
  namespace: string;
  name: string;
}

export interface ObjectRef extends Named {
  kind: ObjectKind;
}

export interface OwnerReference {
  apiVersion: string;
  kind: string;
  name: string;
  uid: string;
  controller?: boolean;
}

export interface LeaseSpec {
  holderIdentity?: string | null;
  leaseDurationSeconds?: number;
  acquireTime?: string;
  renewTime?: string;
  leaseTransitions?: number;
  strategy?: string;
}

export interface ManagedFields {
  manager?: string;
  /** Left out where the server does not advance it with each renewal. */
  time?: string;
  /** We could not find out whether the server advances `time`. */
  mayBeStale?: boolean;
  fieldsV1?: unknown;
}

export interface LockObject extends ObjectRef {
  uid: string;
  resourceVersion: string;
  creationTimestamp: string;
  labels: Record<string, string>;
  annotations: Record<string, string>;
  ownerReferences: OwnerReference[];
  /** Each keeps the object in place after a deletion. */
  finalizers?: string[];
  managedFields: ManagedFields[];
  /** Empty unless this is a Lease. */
  spec: LeaseSpec;
  /** A ConfigMap's data or an Endpoints' addresses. */
  holdsData: boolean;
  /** A ConfigMap's, unless it comes from a listing. */
  data?: Record<string, string>;
  /** Where an Endpoints routes to, unless it comes from a listing. */
  addresses?: string[];
}

/** A merge patch, where null removes a key. It has no way to name data, so no write of ours can change any. */
export interface Edit {
  labels?: Record<string, string | null>;
  annotations?: Record<string, string | null>;
  ownerReferences?: OwnerReference[];
  spec?: LeaseSpec;
}

/** Every change is conditional: on the version that it was decided on, or on there being no object. */
export type Change =
  | { verb: "create"; ref: ObjectRef; edit: Edit }
  | { verb: "patch"; ref: ObjectRef; resourceVersion: string; edit: Edit }
  | { verb: "delete"; ref: ObjectRef; resourceVersion: string; uid: string };

/** A change that the server only ever checks. It has no version, so that no renewal gets in its way. */
export type Rehearsal = Change & { isRehearsal: true };

export function refOf({ kind, namespace, name }: ObjectRef): ObjectRef {
  return { kind, namespace, name };
}

export function sameName(a: Named, b: Named): boolean {
  return a.namespace === b.namespace && a.name === b.name;
}

export function sameRef(a: Named & { kind: string }, b: Named & { kind: string }): boolean {
  return a.kind === b.kind && sameName(a, b);
}

export function keyOf({ namespace, name }: Named): string {
  return `${namespace}/${name}`;
}

/** `lease/orders`, as kubectl names things. */
export function nameOf({ kind, name }: { kind: string; name: string }): string {
  return `${kind}/${name}`;
}

export function pluralOf(kind: string): string {
  return kind.endsWith("s") ? kind : `${kind}s`;
}

/** The object as it will be once `change` is applied, apart from what the server fills in. */
export function applyChange(object: LockObject | undefined, change: Change): LockObject | undefined {
  if (change.verb === "delete") return undefined;
  const { edit } = change;
  return {
    uid: "",
    resourceVersion: "",
    creationTimestamp: "",
    managedFields: [],
    holdsData: false,
    ...object,
    ...change.ref,
    labels: merge(object?.labels, edit.labels),
    annotations: merge(object?.annotations, edit.annotations),
    ownerReferences: edit.ownerReferences ?? object?.ownerReferences ?? [],
    spec: { ...object?.spec, ...edit.spec },
  };
}

function merge(base: Record<string, string> = {}, patch: Record<string, string | null> = {}): Record<string, string> {
  const entries = Object.entries({ ...base, ...patch });
  return Object.fromEntries(entries.filter((entry): entry is [string, string] => entry[1] !== null));
}

/** A lock, a workload or any other object. */
export interface Subject extends Named {
  kind: string;
}
