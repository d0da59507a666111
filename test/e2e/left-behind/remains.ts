/** What an earlier version of the plugin left in a cluster, and how to put that into another. */

import { setTimeout as sleep } from "node:timers/promises";
import type { Json } from "../../bed/api.ts";
import type { Sandbox } from "../../bed/sandbox.ts";

export interface Step {
  /** The role in each object's marker, or `plain`. The target comes last. */
  roles: string;
  at: string;
  pod: "running" | "terminating" | "ended";
  objects: Json[];
}

export interface Remains {
  style: string;
  /** All that is different in another cluster. */
  names: ReturnType<typeof namesOf>;
  podStarted: string;
  steps: Step[];
}

/** Not the far future of a fence, which stays as it is. */
const PRESENT_TIME = /20[0-8]\d-\d\d-\d\dT\d\d:\d\d:\d\d/g;

export function migration(style: string, flags = style === "for-life" ? "--now --evict" : "--now"): string {
  return `migrate ${style === "lease" ? "lease" : "configmap"}/old lease/new --wait=false ${flags}`;
}

export async function holderPod(bed: Sandbox): Promise<Json> {
  return bed.workloads.pod({ owner: await bed.workloads.replicaSet(await bed.workloads.deployment("op")) });
}

/** The Pod's name comes before the revision, which is a part of it. */
export function namesOf({ metadata }: Json) {
  const { namespace, name, uid, labels } = metadata;
  return { namespace, pod: name, uid, revision: labels["pod-template-hash"] };
}

/** Creates a step's locks and the Pod that they name, and returns that Pod. */
export async function recreate(bed: Sandbox, { names, podStarted }: Remains, step: Step): Promise<Json> {
  const pod = await holderPod(bed);
  // Every time keeps its distance from the Pod's start, so the Pod has to grow as old as it was.
  const shiftMs = Date.parse(pod.status.startTime) - Date.parse(podStarted);
  await sleep(Math.max(0, Date.parse(step.at) + shiftMs - Date.now()));

  const shift = (time: string) => new Date(Date.parse(`${time}Z`) + shiftMs).toISOString().slice(0, 19);
  let text = JSON.stringify(step.objects).replace(PRESENT_TIME, shift);
  for (const [key, name] of Object.entries(namesOf(pod)))
    text = text.replaceAll(names[key as keyof typeof names], name);
  for (const object of JSON.parse(text)) {
    await bed.api.create({ ...object, metadata: { ...object.metadata, namespace: bed.namespace } });
  }
  if (step.pod !== "running") await bed.api.delete(pod, 30);
  if (step.pod === "ended") await bed.workloads.endPod(pod);
  return pod;
}
