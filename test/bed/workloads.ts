import type { Api, Json } from "./api.ts";
import { suffix, unique } from "./names.ts";

export const ownerReference = ({ apiVersion, kind, metadata }: Json) => ({
  apiVersion,
  kind,
  name: metadata.name,
  uid: metadata.uid,
});

const controlledBy = (owner: Json) => [{ ...ownerReference(owner), controller: true }];
const containersNamed = (names: string[]) => names.map((name) => ({ name, image: "example.invalid/app" }));
const now = () => new Date().toISOString();

export interface PodOptions {
  name?: string;
  /** A ReplicaSet, whose Pods this one is named and labelled like. */
  owner?: Json;
  /** By default a new, Ready one. */
  node?: Json;
  containers?: string[];
}

/** Builds Nodes, workloads and Pods. No kubelet or controller runs, so their status is whatever is written here. */
export class Workloads {
  constructor(
    private readonly api: Api,
    private readonly namespace: string,
  ) {}

  async node({ name = unique("node"), ready = true } = {}): Promise<Json> {
    return this.setNodeReady(await this.api.create({ kind: "Node", metadata: { name } }), ready);
  }

  /** Not ready means unreachable: the status that the node controller writes when heartbeats stop. */
  setNodeReady(node: Json, ready: boolean): Promise<Json> {
    const condition = ready
      ? { status: "True", reason: "KubeletReady" }
      : { status: "Unknown", reason: "NodeStatusUnknown" };
    const times = { lastHeartbeatTime: now(), lastTransitionTime: now() };
    return this.api.setStatus(node, { conditions: [{ type: "Ready", ...condition, ...times }] });
  }

  deployment(name = unique("app")): Promise<Json> {
    const labels = { app: name };
    return this.api.create({
      kind: "Deployment",
      metadata: { namespace: this.namespace, name, annotations: { "deployment.kubernetes.io/revision": "1" } },
      spec: {
        selector: { matchLabels: labels },
        template: { metadata: { labels }, spec: { containers: containersNamed(["main"]) } },
      },
    });
  }

  /** One revision of a Deployment, by default of a new one. */
  async replicaSet(deployment?: Json, revision = 1): Promise<Json> {
    const owner = deployment ?? (await this.deployment());
    const hash = suffix(10);
    const labels = { ...owner.spec.selector.matchLabels, "pod-template-hash": hash };
    return this.api.create({
      kind: "ReplicaSet",
      metadata: {
        namespace: this.namespace,
        name: `${owner.metadata.name}-${hash}`,
        labels,
        annotations: { "deployment.kubernetes.io/revision": String(revision) },
        ownerReferences: controlledBy(owner),
      },
      spec: { selector: { matchLabels: labels }, template: { metadata: { labels }, spec: owner.spec.template.spec } },
    });
  }

  /** A running, Ready Pod. */
  async pod({ owner, name, node, containers = ["main"] }: PodOptions = {}): Promise<Json> {
    const pod = await this.api.create({
      kind: "Pod",
      metadata: {
        namespace: this.namespace,
        name: name ?? unique(owner?.metadata.name ?? unique("pod")),
        generateName: owner && `${owner.metadata.name}-`,
        labels: owner?.spec.selector.matchLabels,
        ownerReferences: owner && controlledBy(owner),
      },
      spec: { nodeName: (node ?? (await this.node())).metadata.name, containers: containersNamed(containers) },
    });
    return this.api.setStatus(pod, {
      phase: "Running",
      startTime: now(),
      conditions: [{ type: "Ready", status: "True" }],
      containerStatuses: containers.map(running),
    });
  }

  /** Reports every container as ended. */
  async endPod(pod: Json, { phase = "Failed", reason = "" } = {}): Promise<Json> {
    const { status } = await this.api.get(pod);
    return this.api.setStatus(pod, {
      phase,
      reason,
      conditions: [{ type: "Ready", status: "False" }],
      containerStatuses: status.containerStatuses.map((container: Json) => ({
        ...container,
        ready: false,
        started: false,
        state: terminated(container, phase === "Failed" ? 137 : 0),
      })),
    });
  }

  async restartContainer(pod: Json, name: string): Promise<Json> {
    const { status } = await this.api.get(pod);
    return this.api.setStatus(pod, {
      containerStatuses: status.containerStatuses.map((container: Json) =>
        container.name === name
          ? { ...running(name), restartCount: container.restartCount + 1, lastState: terminated(container, 1) }
          : container,
      ),
    });
  }

  /** A budget over a ReplicaSet's Pods, with the status that the disruption controller would give it. */
  async disruptionBudget(owner: Json, disruptionsAllowed: number): Promise<Json> {
    const { preferredVersion } = await this.api.request("GET", "/apis/policy");
    const path = `/apis/${preferredVersion.groupVersion}/namespaces/${this.namespace}/poddisruptionbudgets`;
    const spec = { minAvailable: 1, selector: owner.spec.selector };
    const { metadata } = await this.api.request("POST", path, { metadata: { name: unique("budget") }, spec });
    const healthy = 1 + disruptionsAllowed;
    const counts = { disruptionsAllowed, currentHealthy: healthy, desiredHealthy: 1, expectedPods: healthy };
    const status = { observedGeneration: metadata.generation, ...counts };
    return this.api.request("PATCH", `${path}/${metadata.name}/status`, { status }, "application/merge-patch+json");
  }
}

function running(name: string) {
  return {
    name,
    image: "example.invalid/app",
    imageID: "",
    containerID: `containerd://${suffix(12)}`,
    ready: true,
    started: true,
    restartCount: 0,
    state: { running: { startedAt: now() } },
  };
}

function terminated({ containerID, state }: Json, exitCode: number) {
  return { terminated: { exitCode, containerID, startedAt: state.running?.startedAt, finishedAt: now() } };
}
