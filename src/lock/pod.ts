import { type Named, sameRef } from "./object.ts";

/** What Kubernetes gives a Pod to stop in, unless its spec says otherwise. */
export const DEFAULT_GRACE_S = 30;

/** A Deployment, StatefulSet, DaemonSet or other controller of Pods. `kind` is in lower case. */
export interface Workload extends Named {
  kind: string;
}

export interface ListedWorkload extends Workload {
  /** Rises with each change to its spec. */
  generation?: number;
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
  /** Both by the node's clock. */
  startedMs: number | undefined;
  finishedMs?: number;
  /** The kubelet has lost track of this run or the one before (`ContainerStatusUnknown`), which may go on. */
  isLost?: boolean;
}

export interface Pod extends Named {
  uid: string;
  resourceVersion: string;
  createdMs: number;
  /** Its name ends in a random suffix, so no other Pod has had it or will. */
  hasGeneratedName: boolean;
  /** What its processes take for their host's name. Undefined under hostNetwork, where that is the Node's. */
  hostname: string | undefined;
  graceS: number;
  phase: string;
  /** The Pod garbage collector set its phase, without a word from the kubelet. */
  isFailedByGC: boolean;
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
  /** Init and ephemeral containers, which count because any of them can be the elector. */
  otherContainers: Container[];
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

/** Every Pod that we have seen under one name. */
export interface PodHistory {
  current: Pod | undefined;
  /** Those that we saw go, each with its last status. */
  departed: Pod[];
}

/** What its phase says, whoever set that. `hasStopped` is the proof. */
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

export function allContainers(pod: Pod): Container[] {
  return [...pod.otherContainers, ...pod.containers];
}

export function runningContainers(pod: Pod): Container[] {
  return allContainers(pod).filter(({ state }) => state === "running");
}

/** Tells one run of a container from the next. */
export function containerKey({ name, restarts }: Container): string {
  return `${name}#${restarts}`;
}
