import { type Named, sameRef } from "./object.ts";

/** What Kubernetes gives a Pod to stop in, unless its spec says otherwise. */
export const DEFAULT_GRACE_S = 30;
/** An outline shows that a Pod has a hostname of its own, but not which. */
export const UNKNOWN_HOSTNAME = "";

/** A Deployment, StatefulSet, DaemonSet or other controller of Pods. `kind` is in lower case. */
export interface Workload extends Named {
  kind: string;
}

export interface ListedWorkload extends Workload {
  /** Rises with each change to its spec. */
  generation?: number;
}

export interface WorkloadDetails extends Workload {
  labels?: Record<string, string>;
  annotations: Record<string, string>;
  serviceAccount: string;
  /** How many Pods it should have. Undefined for a DaemonSet. */
  replicas?: number;
  images: string[];
  graceS?: number;
  /** The Node that its Pods are bound to, and the selector of those that they may run on. */
  nodeName?: string;
  nodeSelector?: string;
  /** Labels that each of its Pods has. */
  podSelector?: string;
  /** Its containers' commands and arguments, and their variables as `NAME=value`. They may hold credentials. */
  words: string[];
  /** Changes with its spec, and when it is created anew. */
  stamp?: string;
  /** Changes with its Pod template alone. */
  template?: string;
  /** How far its controller is with that spec. Once it is done, it makes no more Pods of an earlier one. */
  rollout?: "unseen" | "under way" | "paused" | "on delete" | "partitioned" | "done";
  /** How many of its Pods are of that template, once its controller has seen it. */
  updated?: "none" | "some" | "all";
}

/** One Pod template in a workload's history. */
export interface Revision {
  createdMs: number;
  number: number;
  /** What it is a revision of. */
  owner?: Workload;
}

export interface Container {
  name: string;
  restarts: number;
  state: "waiting" | "running" | "terminated";
  /** It runs to its end before the Pod's own containers start, as no sidecar does. */
  isInit?: boolean;
  /** Why it is waiting, such as "ImagePullBackOff". */
  waitsFor?: string;
  /** Its start-up probe has not passed yet. */
  isStarting?: boolean;
  /** Both by the node's clock. */
  startedMs: number | undefined;
  finishedMs?: number;
  /** The kubelet has lost track of this run or the one before (`ContainerStatusUnknown`), which may go on. */
  isLost?: boolean;
  /** Its name, its image's and its command's. */
  programs?: string[];
  /** The latest run that has ended. */
  lastExit?: Exit;
}

export interface Exit {
  /** Such as "Error" or "OOMKilled". */
  reason: string;
  code: number;
  startedMs: number | undefined;
  finishedMs: number | undefined;
}

export interface Pod extends Named {
  uid: string;
  resourceVersion: string;
  createdMs: number;
  /** Its name ends in a random suffix, so no other Pod has had it or will. */
  hasGeneratedName: boolean;
  /** What its processes take for their host's name. Undefined under hostNetwork, where that is the Node's. */
  hostname: string | undefined;
  /** For how long it may work on once it is deleted. */
  graceS: number;
  /** When that time ends, by the server's clock. */
  deletionMs?: number;
  phase: string;
  /** The Pod garbage collector set its phase, without a word from the kubelet. */
  isFailedByGC: boolean;
  /** Such as "Evicted". */
  reason: string | undefined;
  terminating: boolean;
  ready: boolean;
  /** The longest initial delay of its readiness probes. */
  readinessDelayS?: number;
  node: string | undefined;
  serviceAccount: string;
  /** It has a token that names it, and that is meant for the API server. */
  hasToken?: boolean;
  workload: Workload | undefined;
  /** Tells one Pod template of the workload from another. */
  revision: string;
  containers: Container[];
  /** Init and ephemeral containers, which count because any of them can be the elector. */
  otherContainers: Container[];
  address?: string;
  /** The kubelet runs it from a file, and names it after its Node. */
  isStatic?: boolean;
  /** The names that its containers go by. */
  programs?: string[];
  /**
   * It is from a Table's row, with no containers and no service account, so it proves nothing. Until it has ended, `phase` is
   * the row's STATUS, where any trouble takes the place of "Running".
   */
  isOutline?: boolean;
}

export interface Node {
  name: string;
  ready: boolean;
  isCordoned?: boolean;
}

/** Every Pod that we have seen under one name. */
export interface PodHistory {
  current: Pod | undefined;
  /** Those that we saw go, each with its last status. */
  departed: Pod[];
}

/** What its phase says, whoever set that. `hasTerminated` is the proof. */
export function hasFinalPhase(pod: Pod): boolean {
  return pod.phase === "Succeeded" || pod.phase === "Failed";
}

export function isLeaving(pod: Pod): boolean {
  return pod.terminating || hasFinalPhase(pod);
}

export function isRunning(pod: Pod): boolean {
  return pod.phase === "Running" && !pod.terminating && pod.containers.every(({ state }) => state === "running");
}

/** Something in it runs, though another container may be failing. */
export function isUp(pod: Pod): boolean {
  return pod.phase === "Running" && !pod.terminating && pod.containers.some(({ state }) => state === "running");
}

/** For how long every container has run. */
export function runningForMs(pod: Pod, serverNowMs: number): number {
  return serverNowMs - Math.max(pod.createdMs, ...pod.containers.map(({ startedMs }) => startedMs ?? 0));
}

/** For how long it has been there. The kubelet's pauses between restarts double, from ten seconds. */
export function presentForMs({ createdMs, containers }: Pod, serverNowMs: number): number {
  const starts = containers.flatMap(({ startedMs, lastExit }) => [startedMs ?? [], lastExit?.startedMs ?? []].flat());
  const pausesMs = containers.map(({ restarts }) => 10_000 * (2 ** Math.min(restarts - 1, 10) - 1));
  return Math.max(serverNowMs - Math.min(createdMs, ...starts), ...pausesMs);
}

/** Whether it runs or is meant to. */
export function isMeantToRun(pod: Pod): boolean {
  return !isLeaving(pod);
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

export function workloadKey({ kind, namespace, name }: Workload): string {
  return `${kind}/${namespace}/${name}`;
}

/** The kubelet's word that nothing in the Pod runs, or will. */
export function hasTerminated(pod: Pod): boolean {
  // The kubelet gives a reason when it ends a Pod early. Otherwise a waiting container is a status that went stale.
  const isStale = pod.reason === undefined && pod.containers.some(({ state }) => state === "waiting");
  return hasFinalPhase(pod) && !pod.isFailedByGC && !isStale && runningContainers(pod).length === 0;
}
