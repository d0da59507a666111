/** Which Pods of an upgrade use the source, and which the target. */

import type { Rollout } from "./marker.ts";
import { sameRef } from "./object.ts";
import type { Pod, Workload } from "./pod.ts";
import { SECOND_MS } from "./time.ts";

export function sideOf(pod: Pod, { workload, oldRevisions, toWorkload, reversed }: Rollout): "old" | "new" | undefined {
  if (!pod.workload) return undefined;
  const [first, second] = reversed ? (["new", "old"] as const) : (["old", "new"] as const);
  if (sameRef(pod.workload, workload)) return oldRevisions.includes(pod.revision) ? first : second;
  const replaces = pod.workload.kind === toWorkload?.kind && pod.workload.name === toWorkload.name;
  return replaces && toWorkload.namespaces.includes(pod.namespace) ? second : undefined;
}

/** Whether the rollout is of this workload, or replaces another with it. */
export function isWorkloadOf({ workload: followed, toWorkload }: Rollout, workload: Workload): boolean {
  const replacing = toWorkload?.namespaces.map((namespace) => ({ ...toWorkload, namespace })) ?? [];
  return [followed, ...replacing].some((known) => sameRef(known, workload));
}

export function reverse(rollout: Rollout): Rollout {
  return { ...rollout, reversed: !rollout.reversed };
}

export function namespacesOf({ workload, toWorkload }: Rollout): string[] {
  return [...new Set([workload.namespace, ...(toWorkload?.namespaces ?? [])])];
}

/** A new Pod that has run for this long without becoming Ready is taken to be waiting for the lock. */
export const STALL_MS = 30 * SECOND_MS;
