/** From a Deployment, StatefulSet or DaemonSet to the little that we keep of it. */

import { createHash } from "node:crypto";
import type { V1DaemonSetStatus, V1Deployment, V1ObjectMeta, V1StatefulSetSpec } from "@kubernetes/client-node";
import type { ListedWorkload, WorkloadDetails } from "../lock/pod.ts";
import type { Wire, WireObject } from "./decode.ts";

export function decodeWorkload(kind: string, { metadata = {} }: WireObject): ListedWorkload {
  return { kind, ...placeOf(metadata), generation: metadata.generation };
}

/** The fields that we read are the same in every kind of workload. */
export function decodeWorkloadDetails(kind: string, workload: Wire<V1Deployment>): WorkloadDetails {
  const { containers = [], nodeName, nodeSelector = {} } = workload.spec?.template.spec ?? {};
  return {
    kind,
    ...placeOf(workload.metadata ?? {}),
    replicas: workload.spec?.replicas,
    graceS: workload.spec?.template.spec?.terminationGracePeriodSeconds,
    nodeName,
    nodeSelector: selectorOf(nodeSelector),
    podSelector: selectorOf(workload.spec?.selector?.matchLabels),
    images: containers.flatMap(({ image }) => image ?? []),
    words: containers.flatMap(({ command = [], args = [], env = [] }) => [
      ...command,
      ...args,
      ...env.flatMap(({ name, value }) => (value ? `${name}=${value}` : [])),
    ]),
    labels: workload.metadata?.labels,
    annotations: workload.metadata?.annotations ?? {},
    serviceAccount: workload.spec?.template.spec?.serviceAccountName || "default",
    stamp: `${workload.metadata?.uid}/${workload.metadata?.generation}`,
    template: createHash("sha256")
      .update(JSON.stringify([workload.metadata?.uid, workload.spec?.template]))
      .digest("hex")
      .slice(0, 16),
    ...progressOf(workload),
  };
}

function selectorOf(labels: Record<string, string> = {}): string | undefined {
  const terms = Object.entries(labels).map((label) => label.join("="));
  return terms.join() || undefined;
}

/** A DaemonSet has its own names for the counts. */
function progressOf({ metadata, spec, status = {} }: Wire<V1Deployment>): Pick<WorkloadDetails, "rollout" | "updated"> {
  if ((status.observedGeneration ?? 0) < (metadata?.generation ?? 0)) return { rollout: "unseen" };
  const daemons = status as Partial<V1DaemonSetStatus>;
  const { type, rollingUpdate } = (spec as Partial<V1StatefulSetSpec> | undefined)?.updateStrategy ?? {};
  const existing = status.replicas ?? daemons.currentNumberScheduled ?? 0;
  const wanted = Math.max(spec?.replicas ?? daemons.desiredNumberScheduled ?? 0, existing);
  const fresh = status.updatedReplicas ?? daemons.updatedNumberScheduled ?? 0;
  if (fresh >= wanted) return { rollout: "done", updated: "all" };

  const updated = fresh === 0 ? "none" : fresh < existing ? "some" : "all";
  if (spec?.paused || type === "OnDelete") return { rollout: spec?.paused ? "paused" : "on delete", updated };
  return { rollout: fresh >= wanted - (rollingUpdate?.partition ?? 0) ? "partitioned" : "under way", updated };
}

function placeOf({ namespace = "", name = "" }: Wire<V1ObjectMeta>) {
  return { namespace, name };
}
