import { type Api, type Json, pathOf } from "./api.ts";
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
  /** A name that can recur. By default the Pod has a generated one. */
  name?: string;
  /** A ReplicaSet, whose Pods this one is named and labelled like. */
  owner?: Json;
  /** By default a new, Ready one. */
  node?: Json;
  containers?: string[];
  /** Further fields of its spec. */
  spec?: Json;
}

/** What a kubelet reports as it stops a container of a deleted Pod. It outlasts the Pod by an hour. */
export function killingEvent({ metadata, spec }: Json, container: string, time = new Date()): Json {
  const { namespace, name, uid, resourceVersion } = metadata;
  const fieldPath = `spec.containers{${container}}`;
  return {
    kind: "Event",
    metadata: { namespace, name: `${name}.${suffix(16)}` },
    involvedObject: { apiVersion: "v1", kind: "Pod", namespace, name, uid, resourceVersion, fieldPath },
    type: "Normal",
    reason: "Killing",
    message: `Stopping container ${container}`,
    source: { component: "kubelet", host: spec.nodeName },
    reportingComponent: "kubelet",
    reportingInstance: spec.nodeName,
    firstTimestamp: time.toISOString(),
    lastTimestamp: time.toISOString(),
    count: 1,
  };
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

  /** A Node whose Lease is renewed every second, as its kubelet would, until the test is over. */
  async nodeInTouch(onTestFinished): Promise<Json> {
    const node = await this.node();
    const { name } = node.metadata;
    const beat = () => ({
      spec: { holderIdentity: name, leaseDurationSeconds: 40, renewTime: now().replace("Z", "000Z") },
    });
    const lease = await this.api.create({ kind: "Lease", metadata: { namespace: "kube-node-lease", name }, ...beat() });
    const timer = setInterval(() => this.api.patch(lease, beat()).catch(() => {}), 1000);
    onTestFinished(() => clearInterval(timer));
    return node;
  }

  /** Not ready means unreachable: the status that the node controller writes when heartbeats stop. */
  setNodeReady(node: Json, ready: boolean): Promise<Json> {
    const condition = ready
      ? { status: "True", reason: "KubeletReady" }
      : { status: "Unknown", reason: "NodeStatusUnknown" };
    const times = { lastHeartbeatTime: now(), lastTransitionTime: now() };
    return this.api.setStatus(node, { conditions: [{ type: "Ready", ...condition, ...times }] });
  }

  deployment(name = unique("app"), podSpec: Json = {}): Promise<Json> {
    const labels = { app: name };
    return this.api.create({
      kind: "Deployment",
      metadata: { namespace: this.namespace, name, annotations: { "deployment.kubernetes.io/revision": "1" } },
      spec: {
        selector: { matchLabels: labels },
        template: { metadata: { labels }, spec: { containers: containersNamed(["main"]), ...podSpec } },
      },
    });
  }

  /** One revision of a Deployment, by default of a new one. */
  async replicaSet(deployment?: Json, revision = 1, hash = suffix(10)): Promise<Json> {
    const owner = deployment ?? (await this.deployment());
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
  async pod({ owner, name, node, containers = ["main"], spec }: PodOptions = {}): Promise<Json> {
    const stem = owner?.metadata.name ?? unique("pod");
    const pod = await this.api.create({
      kind: "Pod",
      metadata: {
        namespace: this.namespace,
        name: name ?? unique(stem),
        generateName: owner || !name ? `${stem}-` : undefined,
        labels: owner?.spec.selector.matchLabels,
        ownerReferences: owner && controlledBy(owner),
      },
      spec: { nodeName: (node ?? (await this.node())).metadata.name, containers: containersNamed(containers), ...spec },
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

  /** A Pod that was deleted a while ago, and of which only the kubelet's Event is left. */
  async deletedPod(options: PodOptions, secondsAgo: number): Promise<Json> {
    const pod = await this.pod(options);
    await this.api.create(killingEvent(pod, "main", new Date(Date.now() - secondsAgo * 1000)));
    await this.api.delete(await this.endPod(pod));
    return pod;
  }

  /** Reports one container as ended, in a Pod that goes on. */
  async endContainer(pod: Json, name: string, details: Json = {}): Promise<Json> {
    const { status } = await this.api.get(pod);
    const ended = (container: Json) => {
      const state = { terminated: { ...terminated(container, 0).terminated, ...details } };
      return { ...container, ready: false, started: false, state };
    };
    return this.api.setStatus(pod, {
      conditions: [{ type: "Ready", status: "False" }],
      containerStatuses: status.containerStatuses.map((it: Json) => (it.name === name ? ended(it) : it)),
    });
  }

  /** Adds a running container, as `kubectl debug` does. */
  async addEphemeralContainer(pod: Json, name: string): Promise<Json> {
    const spec = { ephemeralContainers: containersNamed([name]) };
    await this.api.request("PATCH", `${pathOf(pod)}/ephemeralcontainers`, { spec }, "application/merge-patch+json");
    return this.api.setStatus(pod, { ephemeralContainerStatuses: [{ ...running(name), ready: false }] });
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
