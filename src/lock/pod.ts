import { type Named, sameRef } from "./object.ts";

/** A Deployment, StatefulSet, DaemonSet or other controller of Pods. `kind` is in lower case. */
export interface Workload extends Named {
  kind: string;
}

export interface WorkloadDetails extends Workload {
  annotations: Record<string, string>;
  serviceAccount: string;
  images: string[];
  /** Its containers' commands and arguments, and their variables as `NAME=value`. They may hold credentials. */
  words: string[];
}

/** One Pod template in a workload's history. */
export interface Revision {
  createdMs: number;
  number: number;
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

/** What a Table's row tells of a Pod. */
export interface PodOutline extends Named {
  /** Only if it is running and Ready. It lacks its containers and its service account, so it proves nothing. */
  healthy: Pod | undefined;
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

/** For how long every container has run. */
export function runningForMs(pod: Pod, serverNowMs: number): number {
  return serverNowMs - Math.max(pod.createdMs, ...pod.containers.map(({ startedMs }) => startedMs ?? 0));
}

export function isPodOf(workload: Workload, pod: Pod): boolean {
  return pod.workload !== undefined && sameRef(pod.workload, workload);
}

export function runningContainers(pod: Pod): Container[] {
  return [...pod.initContainers, ...pod.containers].filter(({ state }) => state === "running");
}

/** Tells one run of a container from the next. */
export function containerKey({ name, restarts }: Container): string {
  return `${name}#${restarts}`;
}
