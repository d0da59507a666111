/** Which Pods of an upgrade use the source, and which the target. */

import type { Rollout } from "./marker.ts";
import { sameRef } from "./object.ts";
import type { Pod } from "./pod.ts";

export function sideOf(pod: Pod, { workload, oldRevisions, toWorkload, reversed }: Rollout): "old" | "new" | undefined {
  if (!pod.workload) return undefined;
  const [first, second] = reversed ? (["new", "old"] as const) : (["old", "new"] as const);
  if (sameRef(pod.workload, workload)) return oldRevisions.includes(pod.revision) ? first : second;
  const replaces = pod.workload.kind === toWorkload?.kind && pod.workload.name === toWorkload.name;
  return replaces && toWorkload.namespaces.includes(pod.namespace) ? second : undefined;
}

export function reverse(rollout: Rollout): Rollout {
  return { ...rollout, reversed: !rollout.reversed };
}

export function namespacesOf({ workload, toWorkload }: Rollout): string[] {
  return [...new Set([workload.namespace, ...(toWorkload?.namespaces ?? [])])];
}
