/** Workloads as real projects shape them: of any kind, with several containers, on the host's network or not. */

import { randomInt } from "node:crypto";
import type { Json } from "./api.ts";
import { suffix } from "./names.ts";
import type { Sandbox } from "./sandbox.ts";
import { ownerReference } from "./workloads.ts";

export interface AppShape {
  kind?: "deployment" | "statefulset" | "daemonset" | "static";
  name: string;
  hostNetwork?: boolean;
  account?: string;
  containers?: { name: string; image?: string; args?: string[] }[];
  /** It gets a Pod on each. */
  nodes: Json[];
  /** When each Pod's containers started. By default an hour ago. */
  startedMs?: number[];
}

export interface App {
  /** Such as `deployment/op`. */
  name: string;
  workload: Json;
  pods: Json[];
}

const KINDS = { deployment: "Deployment", statefulset: "StatefulSet", daemonset: "DaemonSet" };
export const timeAgo = (seconds: number): string => new Date(Date.now() - seconds * 1000).toISOString();

export const runningSince = (startedAt: string) => ({ running: { startedAt } });

/** A run that ended `secondsAgo`, after it had lasted `seconds`. */
export function exited(exitCode: number, secondsAgo: number, seconds: number, reason = "Error") {
  return {
    terminated: { exitCode, reason, startedAt: timeAgo(secondsAgo + seconds), finishedAt: timeAgo(secondsAgo) },
  };
}

/** With `revisionOf`, it adds a revision to that app's Deployment. */
export async function createApp(bed: Sandbox, shape: AppShape, revisionOf?: App): Promise<App> {
  const { kind = "deployment", name, hostNetwork, account, nodes, startedMs = [] } = shape;
  const { api, namespace } = bed;
  const containers = (shape.containers ?? [{ name: "main" }]).map((container) => ({
    name: container.name,
    image: `example.invalid/${container.image ?? "app"}:v1`,
    args: container.args,
  }));
  const spec = { hostNetwork, serviceAccountName: account, containers };
  const labels = { app: name };
  const replicas = kind === "daemonset" ? undefined : nodes.length;
  const manifest = {
    kind: KINDS[kind],
    metadata: { namespace, name },
    spec: { replicas, selector: { matchLabels: labels }, template: { metadata: { labels }, spec } },
  };
  const workload = revisionOf?.workload ?? (kind === "static" ? undefined : await api.create(manifest));
  const owner = kind === "deployment" ? await bed.workloads.replicaSet(workload, revisionOf ? 2 : 1) : workload;

  const pods = nodes.map(async (node, index) => {
    const stem = `${owner?.metadata.name ?? name}-`;
    const ending = { statefulset: `${index}`, static: node.metadata.name }[kind];
    const metadata = {
      namespace,
      name: ending ? stem + ending : stem.slice(0, 58) + suffix(5),
      generateName: kind === "static" ? undefined : stem,
      labels: owner?.spec.selector.matchLabels,
      annotations: kind === "static" ? { "kubernetes.io/config.mirror": suffix(32) } : undefined,
      ownerReferences: [{ ...ownerReference(owner ?? node), controller: true }],
    };
    const pod = await api.create({ kind: "Pod", metadata, spec: { ...spec, nodeName: node.metadata.name } });
    const state = runningSince(new Date(startedMs[index] ?? Date.now() - 3_600_000).toISOString());
    return api.setStatus(pod, {
      phase: "Running",
      podIP: hostNetwork ? addressOf(node) : `10.${randomInt(128, 256)}.${randomInt(256)}.${randomInt(1, 255)}`,
      conditions: [{ type: "Ready", status: "True" }],
      containerStatuses: containers.map(({ name, image }) => ({
        name,
        image,
        imageID: "",
        ready: true,
        restartCount: 0,
        state,
      })),
    });
  });
  return { name: `${kind}/${name}`, workload, pods: await Promise.all(pods) };
}

function addressOf({ metadata: { uid } }: Json): string {
  return `10.0.${Number.parseInt(uid.slice(0, 2), 16)}.${Number.parseInt(uid.slice(2, 4), 16)}`;
}

/** Changes one container's status, as its kubelet would. */
export async function setContainer(bed: Sandbox, pod: Json, name: string, change: Json): Promise<Json> {
  const { status } = await bed.api.get(pod);
  const ready = change.state?.running !== undefined;
  return bed.api.setStatus(pod, {
    conditions: [{ type: "Ready", status: ready ? "True" : "False" }],
    containerStatuses: status.containerStatuses.map((it: Json) =>
      it.name === name ? { ...it, ready, ...change } : it,
    ),
  });
}

/** The status of a container that the kubelet will restart after a pause. */
export function crashLooping(lastState = exited(1, 10, 1)) {
  return { restartCount: 5, state: { waiting: { reason: "CrashLoopBackOff" } }, lastState };
}
