/** From the API's objects to the little that we keep of them. The server has validated their shape. */

import type {
  V1Container,
  V1ContainerStatus,
  V1Namespace,
  V1Node,
  V1ObjectMeta,
  V1Pod,
  V1PodStatus,
} from "@kubernetes/client-node";
import { isGeneratedName } from "../lock/identity.ts";
import { fieldsIn } from "../lock/json.ts";
import type { LeaseSpec, LockObject, ManagedFields, ObjectKind } from "../lock/object.ts";
import { type Container, DEFAULT_GRACE_S, type Node, type Pod, UNKNOWN_HOSTNAME, type Workload } from "../lock/pod.ts";
import { parseTime } from "../lock/time.ts";

const GC_MANAGERS = ["kube-controller-manager", "PodGC"];

/** client-node's model, with times as they are sent. */
export type Wire<Model> = Model extends Date
  ? string
  : Model extends object
    ? { [Key in keyof Model]: Wire<Model[Key]> }
    : Model;

export interface WireObject {
  metadata?: Wire<V1ObjectMeta>;
}

interface WireLock extends WireObject {
  spec?: LeaseSpec;
  data?: Record<string, string>;
  binaryData?: object;
  subsets?: { addresses?: { ip: string }[] }[];
}

/** A Table's row: what `kubectl get` would print, and the object's metadata. */
export interface Row {
  cells: unknown[];
  /** A Pod that has ended has one, with its phase as the reason. */
  conditions?: { reason?: string }[];
  object?: WireObject;
}

// A listing decodes thousands of locks and Pods, and spreading one object into another would double that time.
export function decodeLock(kind: ObjectKind, content: WireLock): LockObject {
  const { metadata = {}, spec = {} } = content;
  return {
    kind,
    namespace: metadata.namespace ?? "",
    name: metadata.name ?? "",
    uid: metadata.uid ?? "",
    resourceVersion: metadata.resourceVersion ?? "",
    creationTimestamp: metadata.creationTimestamp ?? "",
    labels: metadata.labels ?? {},
    annotations: metadata.annotations ?? {},
    ownerReferences: metadata.ownerReferences ?? [],
    finalizers: metadata.finalizers,
    managedFields: (metadata.managedFields ?? []) as ManagedFields[],
    spec,
    data: content.data,
    addresses: content.subsets?.flatMap(({ addresses = [] }) => addresses.map(({ ip }) => ip)),
    holdsData: [content.data, content.binaryData, content.subsets].some((some) => some && Object.keys(some).length > 0),
  };
}

/** The second column counts a ConfigMap's keys, and lists an Endpoints' addresses. */
export function decodeLockRow(kind: ObjectKind, { cells: [, content], object = {} }: Row): LockObject {
  return Object.assign(decodeLock(kind, object), { holdsData: content !== 0 && content !== "<none>" });
}

export function decodePod({ metadata = {}, spec, status = {} }: Wire<V1Pod>): Pod {
  const labels = metadata.labels ?? {};
  const { name = "", generateName } = metadata;
  const workload = controllerOf(metadata);
  const container = (run: Wire<V1ContainerStatus>) => decodeContainer(run, spec);
  return {
    namespace: metadata.namespace ?? "",
    name,
    uid: metadata.uid ?? "",
    resourceVersion: metadata.resourceVersion ?? "",
    createdMs: parseTime(metadata.creationTimestamp) ?? 0,
    hasGeneratedName: isGeneratedName(name, workload?.kind === "statefulset" ? undefined : generateName),
    hostname: spec?.hostNetwork ? undefined : spec?.hostnameOverride || spec?.hostname || name,
    graceS: Math.max(spec?.terminationGracePeriodSeconds ?? DEFAULT_GRACE_S, metadata.deletionGracePeriodSeconds ?? 0),
    deletionMs: parseTime(metadata.deletionTimestamp),
    phase: status.phase ?? "Pending",
    isFailedByGC: status.phase === "Failed" && isFailedByGC(metadata, status),
    reason: status.reason,
    terminating: metadata.deletionTimestamp !== undefined,
    ready: isReady(status.conditions),
    readinessDelayS: spec?.containers.reduce(
      (most, it) => Math.max(most, it.readinessProbe?.initialDelaySeconds ?? 0),
      0,
    ),
    node: spec?.nodeName || undefined,
    serviceAccount: spec?.serviceAccountName || "default",
    hasToken: spec?.volumes?.some(({ projected }) => projected?.sources?.some(isApiToken)),
    workload,
    revision: labels["pod-template-hash"] ?? labels["controller-revision-hash"] ?? "",
    containers: (status.containerStatuses ?? []).map(container),
    otherContainers: (status.initContainerStatuses ?? [])
      .concat(status.ephemeralContainerStatuses ?? [])
      .map(container),
    address: status.podIP,
    isStatic: metadata.annotations?.["kubernetes.io/config.mirror"] !== undefined,
    programs: spec?.containers.flatMap(programsOf),
  };
}

/** One for a named audience is for another service, such as a cloud's. */
function isApiToken({ serviceAccountToken }: { serviceAccountToken?: { audience?: string } }): boolean {
  return serviceAccountToken !== undefined && !serviceAccountToken.audience;
}

/** The collector adds its condition only for a Node that has gone. For one that is out of service it just sets the phase. */
function isFailedByGC({ managedFields = [] }: Wire<V1ObjectMeta>, { conditions = [] }: Wire<V1PodStatus>): boolean {
  const setsPhase = (fields: unknown) => "f:phase" in fieldsIn(fields, "f:status");
  return (
    conditions.some(({ reason }) => reason === "DeletionByPodGC") ||
    managedFields.some(({ manager = "", fieldsV1 }) => GC_MANAGERS.includes(manager) && setsPhase(fieldsV1))
  );
}

/** The columns are NAME, READY, STATUS, RESTARTS, AGE, IP and NODE. `managedFields` tell which fields its spec has. */
export function decodePodRow({
  cells: [, ready, status, , , address, node],
  conditions,
  object: { metadata = {} } = {},
}: Row): Pod {
  const pod = decodePod({ metadata });
  const specs = (metadata.managedFields ?? []).map(({ fieldsV1 }) => fieldsIn(fieldsV1, "f:spec"));
  const has = (field: string) => specs.some((fields) => field in fields);
  const hasOtherHostname = has("f:hostnameOverride") || (has("f:hostname") && pod.workload?.kind !== "statefulset");
  pod.isOutline = true;
  pod.phase = conditions?.[0]?.reason ?? String(status);
  pod.ready = /^([1-9]\d*)\/\1$/.test(String(ready));
  pod.node = node === "<none>" ? undefined : String(node);
  pod.address = address === "<none>" ? undefined : String(address);
  pod.hostname = has("f:hostNetwork") ? undefined : hasOtherHostname ? UNKNOWN_HOSTNAME : pod.name;
  pod.programs = [];
  for (const fields of specs) {
    // Each key is like `k:{"name":"main"}`.
    for (const key in fieldsIn(fields, "f:containers")) pod.programs.push(key.split('"')[3] ?? "");
  }
  return pod;
}

function decodeContainer(status: Wire<V1ContainerStatus>, spec: Wire<V1Pod>["spec"]): Container {
  const { name, restartCount, state, lastState } = status;
  const exit = state?.terminated ?? lastState?.terminated;
  return {
    name,
    restarts: restartCount,
    state: state?.running ? "running" : state?.terminated ? "terminated" : "waiting",
    isInit: spec?.initContainers?.some((it) => it.name === name && it.restartPolicy !== "Always"),
    waitsFor: state?.waiting?.reason,
    isStarting: status.started === false,
    startedMs: parseTime(state?.running?.startedAt),
    finishedMs: parseTime(state?.terminated?.finishedAt),
    isLost: [state, lastState].some((run) => run?.terminated?.reason === "ContainerStatusUnknown"),
    programs: programsOf(spec?.containers.find((it) => it.name === name) ?? { name }),
    lastExit: exit && {
      reason: exit.reason ?? "Exited",
      code: exit.exitCode,
      startedMs: parseTime(exit.startedAt),
      finishedMs: parseTime(exit.finishedAt),
    },
  };
}

function programsOf({ name, image, command }: Wire<V1Container>): string[] {
  const lastPart = (path: string) => path.slice(path.lastIndexOf("/") + 1).replace(/[:@].*/s, "");
  return [name, ...[image, command?.[0]].flatMap((path) => (path ? lastPart(path) : []))];
}

/** A Deployment names its ReplicaSets after itself and the template's hash, which saves us looking them up. */
export function controllerOf({ namespace = "", labels, ownerReferences }: Wire<V1ObjectMeta>): Workload | undefined {
  const owner = ownerReferences?.find(({ controller }) => controller);
  if (!owner || owner.kind === "Node") return undefined;
  const suffix = `-${labels?.["pod-template-hash"]}`;
  return owner.kind === "ReplicaSet" && owner.name.endsWith(suffix)
    ? { kind: "deployment", namespace, name: owner.name.slice(0, -suffix.length) }
    : { kind: owner.kind.toLowerCase(), namespace, name: owner.name };
}

export function decodeNode({ metadata, spec, status }: Wire<V1Node>): Node {
  return { name: metadata?.name ?? "", ready: isReady(status?.conditions), isCordoned: spec?.unschedulable };
}

export function decodeNodeRow({ cells: [name, status] }: Row): Node {
  const states = String(status).split(",");
  return { name: String(name), ready: states.includes("Ready"), isCordoned: states.includes("SchedulingDisabled") };
}

export function decodeNamespace({ metadata }: Wire<V1Namespace>): { terminating: boolean } {
  return { terminating: metadata?.deletionTimestamp !== undefined };
}

function isReady(conditions: { type: string; status: string }[] = []): boolean {
  return conditions.some(({ type, status }) => type === "Ready" && status === "True");
}
