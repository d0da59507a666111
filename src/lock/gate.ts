/**
 * A gate lets only some of a workload's Pods take part in elections. It is all the state that an upgrade keeps, and it
 * outlives the release that wrote it: a change to this schema must still read everything that it reads today.
 */

import * as v from "valibot";
import { parseJsonObject } from "./json.ts";
import { keyOf, type Named, nameOf, OBJECT_KINDS, type ObjectRef, sameRef } from "./object.ts";
import type { Pod, Workload } from "./pod.ts";
import { STYLE_NAMES } from "./style.ts";
import { parseTime, SECOND_MS } from "./time.ts";

export const GATE_VERSION = 2;
/** The label that carries a gate's id, and the annotation that carries the gate. */
export const GATE_KEY = "kubectl-leader/gate";
/** A watcher's Deployment and Pods have this label, and no watcher selects a workload that has. */
export const WATCHER_LABEL = "kubectl-leader/watcher";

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
  /** It may write no lock. */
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
  /** The revision that was admitted when we last saw it in use. */
  revision: v.optional(v.string()),
});

/** `stamp` changes with its spec, and `template` with its Pod template. Both are "" while it does not exist. */
const gatedWorkload = v.object({ kind: v.string(), name: v.string(), stamp: v.string(), template: v.string() });

/** `id` is its process's, `pod` is where that runs, and it attends this often. */
const watcher = v.object({
  id: v.string(),
  pod: v.optional(v.object({ namespace: v.string(), name: v.string() })),
  everySeconds: v.number(),
});

const schema = v.object({
  version: v.literal(GATE_VERSION),
  id: v.string(),
  /** The run that attends to it, and the server's time when that last did. */
  run: v.string(),
  attended: v.string(),
  /** That run is part of a `migrate --watch`. */
  watcher: v.optional(watcher),
  namespace: v.string(),
  /** The workload, and the one that replaces it. */
  workloads: v.tupleWithRest([gatedWorkload], gatedWorkload),
  stage: v.picklist(["setting", "open", "closing", "lifted"]),
  /** Rises with each change to what the policy is told, so that a probe can tell when that is in force. */
  step: v.number(),
  /** The steps at which it last took a right away, and at which it last closed. */
  tightened: v.number(),
  closed: v.number(),
  /** The one that is admitted, and the one that a closing gate is going to admit. */
  revision: v.string(),
  next: v.optional(v.string()),
  /** The server's time when it last went from closing to open. */
  opened: v.optional(v.string()),
  /** The admitted revision's only lock, for which other revisions may compete. */
  shared: v.optional(v.object(lockId)),
  /** The Leases that only init containers take, as NAMESPACE/NAME. Any Pod may. */
  mutexes: v.array(v.string()),
  /** The server's time after which an idle gate holds nobody back. */
  deadline: v.optional(v.string()),
  /** An earlier one, which the policy may still go by until a probe shows otherwise. */
  formerDeadline: v.optional(v.string()),
  pods: v.array(gatedPod),
  locks: v.array(gatedLock),
  /** It has an admission policy of its own, which goes when it does. */
  ownsPolicy: v.boolean(),
});

export type Gate = v.InferOutput<typeof schema>;
export type Watcher = v.InferOutput<typeof watcher>;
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
  const parsed = v.safeParse(schema, fields?.version === 1 ? fromVersion1(fields) : fields);
  // A copy, such as a restore makes in another namespace, would name Pods that are not there.
  if (parsed.success && parsed.output.namespace === object.namespace) return { ...object, gate: parsed.output };
  const isNewer = typeof fields?.version === "number" && fields.version > GATE_VERSION;
  return { ...object, problem: isNewer ? "was written by a newer kubectl-leader" : "is damaged" };
}

/** It had no deadline, and its stamp says nothing of the Pod template, so any template passes for a changed one. */
function fromVersion1(fields: Record<string, unknown>): object {
  const { step, workloads } = fields;
  const withTemplates = Array.isArray(workloads) && workloads.map((it) => ({ ...it, template: "unknown" }));
  const added = { tightened: step, closed: step, mutexes: [], opened: fields.attended };
  return { ...fields, ...added, version: GATE_VERSION, workloads: withTemplates };
}

/** Our idea of the server's time can trail by a second, and a change takes as long again to reach every server. */
const LAPSE_MARGIN_MS = 3 * SECOND_MS;

/** Whether the policy may have let anyone lead. */
export function hasLapsed({ deadline, formerDeadline }: Gate, serverNowMs: number): boolean {
  const isPast = (time: string | undefined) =>
    time !== undefined && (parseTime(time) ?? 0) <= serverNowMs + LAPSE_MARGIN_MS;
  return isPast(deadline) || isPast(formerDeadline);
}

/** Whether a run can go on from it. Any other is set afresh. */
export function stands(gate: Gate, serverNowMs: number): boolean {
  return gate.stage !== "lifted" && !hasLapsed(gate, serverNowMs);
}

/** How often a run writes its gate. */
export function attendMsOf({ watcher }: Pick<Gate, "watcher">): number {
  return (watcher?.everySeconds ?? 3) * SECOND_MS;
}

/** Its run has not yet missed two writes. */
export function isAttended(gate: Gate, serverNowMs: number): boolean {
  return quietMsOf(gate, serverNowMs) < 2 * attendMsOf(gate) + 4 * SECOND_MS;
}

export function quietMsOf({ attended }: Gate, serverNowMs: number): number {
  return serverNowMs - (parseTime(attended) ?? 0);
}

export function isShared({ shared }: Gate, lock: ObjectRef): boolean {
  return shared !== undefined && sameRef(shared, lock);
}

export function isMutex({ mutexes }: Pick<Gate, "mutexes">, lock: ObjectRef): boolean {
  return lock.kind === "lease" && mutexes.includes(keyOf(lock));
}

export function workloadsOf({ namespace, workloads: [first, ...rest] }: Gate): [Workload, ...Workload[]] {
  const placed = ({ kind, name }: Pick<Workload, "kind" | "name">) => ({ kind, namespace, name });
  return [placed(first), ...rest.map(placed)];
}

/** Tells a Pod template from every other, across the workloads of one gate. */
export function revisionOf({ workload, revision }: Pod): string {
  return `${workload ? nameOf(workload) : ""}/${revision}`;
}

/** Names what the policy has been told. */
export function stepOf({ id, step }: Gate): string {
  return `${id}/${step}`;
}

/** The arguments of `kubectl` that go on from a gate. */
export function gateCommand(gate: Gate, ...flags: string[]): string[] {
  const [workload, replacement] = workloadsOf(gate);
  const replaced = replacement ? [`--to-workload=${nameOf(replacement)}`] : [];
  return ["leader", "migrate", nameOf(workload), "-n", gate.namespace, ...replaced, ...flags];
}
