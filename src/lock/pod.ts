import type { Named } from "./object.ts";

/** A Deployment, StatefulSet, DaemonSet or other controller of Pods. `kind` is in lower case. */
export interface Workload extends Named {
  kind: string;
}

export interface Container {
  name: string;
  restarts: number;
  state: "waiting" | "running" | "terminated";
  startedMs: number | undefined;
}

export interface Pod extends Named {
  uid: string;
  resourceVersion: string;
  createdMs: number;
  phase: string;
  /** Such as "Evicted". */
  reason: string | undefined;
  terminating: boolean;
  ready: boolean;
  node: string | undefined;
  serviceAccount: string;
  workload: Workload | undefined;
  /** Tells one Pod template of the workload from another. */
  revision: string;
  containers: Container[];
  /** Init containers, which count because a sidecar among them can be the elector. */
  initContainers: Container[];
}

export interface Node {
  name: string;
  ready: boolean;
}

export function hasEnded(pod: Pod): boolean {
  return pod.phase === "Succeeded" || pod.phase === "Failed";
}

export function isLeaving(pod: Pod): boolean {
  return pod.terminating || hasEnded(pod);
}

export function isRunning(pod: Pod): boolean {
  return pod.phase === "Running" && !pod.terminating && pod.containers.every(({ state }) => state === "running");
}

export function runningContainers(pod: Pod): Container[] {
  return [...pod.initContainers, ...pod.containers].filter(({ state }) => state === "running");
}

/** Tells one run of a container from the next. */
export function containerKey({ name, restarts }: Container): string {
  return `${name}#${restarts}`;
}
