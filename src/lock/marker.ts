/**
 * The annotation that goes with every fence. It is all the state that a run keeps, and it outlives the release
 * that wrote it: a change to these schemas must still read everything that they read today.
 */

import * as v from "valibot";
import { hostOf } from "./identity.ts";
import { parseJsonObject } from "./json.ts";
import { type LockObject, type Named, OBJECT_KINDS } from "./object.ts";
import { STYLE_NAMES } from "./style.ts";

export const MARKER_ANNOTATION = "kubectl-leader/fence";
export const MARKER_VERSION = 1;

const named = { namespace: v.string(), name: v.string() };
const seconds = v.optional(v.pipe(v.number(), v.minValue(1)));

const trackedPod = v.object({
  ...named,
  /** Left out for a Pod that had gone before any run saw it. */
  uid: v.optional(v.string()),
  /** Those that ran at the holder's last write, as `name#restarts`. */
  containers: v.array(v.string()),
  node: v.optional(v.string()),
  graceSeconds: v.optional(v.number()),
  /** Its kubelet lost track of a container, which may still run. */
  lost: v.optional(v.boolean()),
  /** A run saw it go while it ran. */
  vanished: v.optional(v.boolean()),
});

const displaced = v.object({
  /** Empty for the unknown author of a record that names nobody. */
  identity: v.string(),
  /** Server time after which a process that starts cannot be this one. */
  since: v.optional(v.string()),
  /** The holder is one of these, for certain. */
  pods: v.optional(v.array(trackedPod)),
  /** What earlier releases wrote in place of `pods`. They went by a matching name, so it has to be traced again. */
  pod: v.optional(v.object({ ...named, uid: v.optional(v.string()), containers: v.optional(v.array(v.string())) })),
});

const rollout = v.object({
  workload: v.object({ kind: v.string(), ...named }),
  oldRevisions: v.array(v.string()),
  /** Some old Pods that we saw, so that a later run knows these names for Pods when they have gone. */
  oldPods: v.array(v.string()),
  toWorkload: v.optional(v.object({ kind: v.string(), name: v.string(), namespaces: v.array(v.string()) })),
  /** On the way back, the Pods that the fields above call old are the new ones. */
  reversed: v.boolean(),
});

const schema = v.object({
  version: v.literal(MARKER_VERSION),
  /** Of the run that wrote it. */
  id: v.string(),
  role: v.picklist(["releasing", "reserved", "fenced", "sealed"]),
  /** The lock's own, and the largest duration seen on it. A fence would hide both. */
  style: v.picklist(STYLE_NAMES),
  durationSeconds: seconds,
  displaced: v.array(displaced),
  /** The id of the library that its electors use, if the lock showed it. A fence would hide that. */
  library: v.optional(v.string()),
  /** The other lock of a migration. */
  partner: v.optional(
    v.object({
      kind: v.picklist(OBJECT_KINDS),
      ...named,
      style: v.picklist(STYLE_NAMES),
      durationSeconds: seconds,
      holder: v.optional(displaced),
    }),
  ),
  rollout: v.optional(rollout),
  /** The move undoes a migration. Where this is missing, `rollout.reversed` tells. */
  wayBack: v.optional(v.boolean()),
  /** The Node, workload or other lock that a release chose this one for. The same command finds it again by these. */
  chosenFor: v.optional(v.array(v.object({ kind: v.string(), ...named }))),
  /** A migration created this ConfigMap. */
  created: v.optional(v.boolean()),
  /** The election annotation that a barred record replaced, with its holder blanked. */
  record: v.optional(v.string()),
});

export type Marker = v.InferOutput<typeof schema>;
export type Role = Marker["role"];
export type Displaced = v.InferOutput<typeof displaced>;
export type TrackedPod = v.InferOutput<typeof trackedPod>;
export type Rollout = v.InferOutput<typeof rollout>;

/** An unreadable marker is not an absent one: it may list leaders that still run. */
export function readMarker(object: LockObject | undefined): { marker?: Marker; unreadable?: string } {
  const text = object?.annotations[MARKER_ANNOTATION];
  if (text === undefined) return {};
  const fields = parseJsonObject(text);
  const parsed = v.safeParse(schema, fields);
  if (parsed.success) return { marker: parsed.output };
  const isNewer = typeof fields?.version === "number" && fields.version > MARKER_VERSION;
  return {
    unreadable: isNewer
      ? "its marker was written by a newer kubectl-leader"
      : `its ${MARKER_ANNOTATION} annotation is damaged`,
  };
}

export function isWayBack({ wayBack, rollout }: Marker): boolean {
  return wayBack ?? rollout?.reversed ?? false;
}

/** The holder that a run's fences name. It never quotes a real holder: Flink searches the record for its own name. */
export function fenceHolder(runId: string): string {
  return `kubectl-leader/${runId}`;
}

/** The name of the holder's own Pod, as opposed to the other Pods of a workload that it is among. */
export function podNameOf({ identity, pods = [], pod }: Omit<Displaced, "pods"> & { pods?: readonly Named[] }) {
  return (pods.find(({ name }) => name === identity || name === hostOf(identity)) ?? pod)?.name;
}
