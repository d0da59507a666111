/**
 * A gate lets only some of a workload's Pods take part in elections. It is all the state that an upgrade keeps, and it
 * outlives the release that wrote it: a change to this schema must still read everything that it reads today.
 */

import * as v from "valibot";
import { parseJsonObject } from "./json.ts";
import { type Named, nameOf, OBJECT_KINDS } from "./object.ts";
import type { Pod, Workload } from "./pod.ts";
import { STYLE_NAMES } from "./style.ts";

export const GATE_VERSION = 1;
/** The label that carries a gate's id, and the annotation that carries the gate. */
export const GATE_KEY = "kubectl-leader/gate";

const lockId = {
  kind: v.picklist(OBJECT_KINDS),
  namespace: v.string(),
  name: v.string(),
  style: v.picklist(STYLE_NAMES),
};

const gatedPod = v.object({
  name: v.string(),
  uid: v.string(),
  revision: v.string(),
  node: v.optional(v.string()),
  graceSeconds: v.optional(v.number()),
  /** The gate has let it lead, and it has not been proved stopped since. */
  mayLead: v.optional(v.boolean()),
  /** It may no longer renew a lock. */
  shut: v.optional(v.boolean()),
  /** It has no token that would end with it. */
  tokenless: v.optional(v.boolean()),
  /** As in a marker. */
  lost: v.optional(v.boolean()),
  vanished: v.optional(v.boolean()),
});

const gatedLock = v.object({
  ...lockId,
  /** The largest that it has stored. */
  durationSeconds: v.optional(v.number()),
  /** Who held it when the gate was set. Left out for a lock that came later. */
  holder: v.optional(v.string()),
  /** Its holder was one of the workload's Pods. Any other lock here only may be theirs. */
  traced: v.boolean(),
});

/** `stamp` changes with its spec, and is "" while it does not exist. */
const gatedWorkload = v.object({ kind: v.string(), name: v.string(), stamp: v.string() });

const schema = v.object({
  version: v.literal(GATE_VERSION),
  id: v.string(),
  /** The run that attends to it, and the server's time when that last did. */
  run: v.string(),
  attended: v.string(),
  namespace: v.string(),
  /** The workload, and the one that replaces it. */
  workloads: v.tupleWithRest([gatedWorkload], gatedWorkload),
  stage: v.picklist(["setting", "open", "closing", "lifted"]),
  /** Rises with each write that takes a right away, so that a probe can tell when that is in force. */
  step: v.number(),
  /** The one that is admitted. */
  revision: v.string(),
  /** The first revision's only lock, for which every Pod may compete. */
  shared: v.optional(v.object(lockId)),
  pods: v.array(gatedPod),
  locks: v.array(gatedLock),
  /** It has an admission policy of its own, which goes when it does. */
  ownsPolicy: v.boolean(),
});

export type Gate = v.InferOutput<typeof schema>;
export type GatedPod = v.InferOutput<typeof gatedPod>;
export type GatedLock = v.InferOutput<typeof gatedLock>;

/** The object that carries a gate. */
export interface GateObject extends Named {
  uid: string;
  resourceVersion: string;
}

export type StoredGate = GateObject & { gate: Gate };
export type UnreadableGate = GateObject & { problem: string };

export function gateNameOf({ kind, name }: Pick<Workload, "kind" | "name">): string {
  return `kubectl-leader-gate.${kind}.${name}`;
}

export function readGate(object: GateObject, text: string | undefined): StoredGate | UnreadableGate {
  const fields = parseJsonObject(text ?? "");
  const parsed = v.safeParse(schema, fields);
  // A copy, such as a restore makes in another namespace, would name Pods that are not there.
  if (parsed.success && parsed.output.namespace === object.namespace) return { ...object, gate: parsed.output };
  const isNewer = typeof fields?.version === "number" && fields.version > GATE_VERSION;
  return { ...object, problem: isNewer ? "was written by a newer kubectl-leader" : "is damaged" };
}

export function workloadsOf({ namespace, workloads: [first, ...rest] }: Gate): [Workload, ...Workload[]] {
  const placed = ({ kind, name }: Pick<Workload, "kind" | "name">) => ({ kind, namespace, name });
  return [placed(first), ...rest.map(placed)];
}

/** Tells a Pod template from every other, across the workloads of one gate. */
export function revisionOf({ workload, revision }: Pod): string {
  return `${workload ? nameOf(workload) : ""}/${revision}`;
}

/** Names the gate as of its last tightening. */
export function stepOf({ id, step }: Gate): string {
  return `${id}/${step}`;
}

/** The arguments of `kubectl` that go on from a gate. */
export function gateCommand(gate: Gate, ...flags: string[]): string[] {
  const [workload, replacement] = workloadsOf(gate);
  const replaced = replacement ? [`--to-workload=${nameOf(replacement)}`] : [];
  return ["leader", "migrate", nameOf(workload), "-n", gate.namespace, ...replaced, ...flags];
}
