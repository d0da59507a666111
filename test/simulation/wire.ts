/** Pods as the API server sends them, so that the product's own decoder decides what it keeps of them. */

import type { V1ContainerStatus, V1Pod, V1PodStatus } from "@kubernetes/client-node";
import type { Wire } from "../../src/kube/decode.ts";
import type { Workload } from "../../src/lock/pod.ts";
import { timeText } from "./server.ts";

export type WirePod = Wire<V1Pod>;
export type PodStatus = Wire<V1PodStatus>;
export type ContainerStatus = Wire<V1ContainerStatus>;
export type ContainerState = NonNullable<ContainerStatus["state"]>;

export const GRACE_PERIOD_S = 10;
export const UNKNOWN = "ContainerStatusUnknown";
const TOKEN_VOLUMES = [{ name: "token", projected: { sources: [{ serviceAccountToken: { path: "token" } }] } }];

interface Blueprint {
  workload: Workload;
  revision: string;
  name: string;
  uid: string;
  createdMs: number;
  node: string;
  hostNetwork?: boolean;
  gracePeriodS?: number;
  hasToken?: boolean;
  isStatic?: boolean;
}

/** A Pod as its controller creates it. */
export function newPod(blueprint: Blueprint): WirePod {
  const { workload, revision, name, uid, createdMs, node, hostNetwork, gracePeriodS = GRACE_PERIOD_S } = blueprint;
  const isStateful = workload.kind === "statefulset";
  const owner = isStateful ? workload.name : `${workload.name}-${revision}`;
  const kind = isStateful ? "StatefulSet" : "ReplicaSet";
  return {
    metadata: {
      namespace: workload.namespace,
      name,
      generateName: `${owner}-`,
      uid,
      creationTimestamp: timeText(createdMs),
      labels: isStateful
        ? { "controller-revision-hash": `${owner}-${revision}`, "statefulset.kubernetes.io/pod-name": name }
        : { "pod-template-hash": revision },
      ownerReferences: [{ apiVersion: "apps/v1", kind, name: owner, uid: `uid-${owner}`, controller: true }],
      ...(blueprint.isStatic && {
        generateName: undefined,
        labels: {},
        annotations: { "kubernetes.io/config.mirror": "hash" },
        ownerReferences: [{ apiVersion: "v1", kind: "Node", name: node, uid: `node-${node}`, controller: true }],
      }),
    },
    spec: {
      containers: [{ name: "main" }],
      nodeName: node,
      serviceAccountName: workload.name,
      hostname: isStateful ? name : undefined,
      hostNetwork,
      volumes: blueprint.hasToken ? TOKEN_VOLUMES : undefined,
      terminationGracePeriodSeconds: gracePeriodS,
    },
    status: { phase: "Pending" },
  };
}

export function markedDeleted(pod: WirePod, nowMs: number, graceS: number): WirePod {
  const deletionTimestamp = timeText(nowMs + 1000 * graceS);
  return { ...pod, metadata: { ...pod.metadata, deletionTimestamp, deletionGracePeriodSeconds: graceS } };
}

export function containerStatus(
  name: string,
  restartCount: number,
  state: ContainerState,
  lastState: ContainerState = {},
): ContainerStatus {
  return { name, restartCount, state, lastState, ready: state.running !== undefined, image: "op", imageID: "" };
}

export function running(clockMs: number): ContainerState {
  return { running: { startedAt: timeText(clockMs) } };
}

export function exited(before: ContainerState, clockMs: number): ContainerState {
  const startedAt = before.running?.startedAt;
  return { terminated: { exitCode: 0, reason: "Completed", startedAt, finishedAt: timeText(clockMs) } };
}

/** What the kubelet says of a container that it cannot find. It gives no times. */
export function notFound(): ContainerState {
  return { terminated: { exitCode: 137, reason: UNKNOWN } };
}

export function readiness(isReady: boolean) {
  return { type: "Ready", status: isReady ? "True" : "False" };
}
