/** Fills a control plane with objects of the shape and size that real clusters hold. */

import { randomBytes, randomUUID } from "node:crypto";
import { Api, type Json } from "../../test/bed/api.ts";
import type { Cluster } from "../../test/bed/control-plane.ts";
import { identityOf, Locks } from "../../test/bed/locks.ts";
import { suffix, unique } from "../../test/bed/names.ts";
import { Workloads } from "../../test/bed/workloads.ts";

export interface Size {
  namespaces: number;
  nodes: number;
  heartbeats: number;
  locks: number;
  pods: number;
  configMaps: number;
  endpoints: number;
}

export const SMALL: Size = { namespaces: 4, nodes: 3, heartbeats: 0, locks: 20, pods: 40, configMaps: 0, endpoints: 0 };
export const LARGE: Size = {
  namespaces: 50,
  nodes: 1000,
  heartbeats: 1000,
  locks: 300,
  pods: 2000,
  configMaps: 2000,
  endpoints: 500,
};

type Holder = "named" | "unready" | "host" | "uuid" | "machine" | "stopped";
/** Of twenty holders, 14 are traced by name, 3 have hostNetwork, 2 match no Pod and 1 has stopped. */
const MIX: Holder[] = [...Array(13).fill("named"), "unready", "host", "host", "host", "uuid", "machine", "stopped"];

const LANES = 8;
/** Nothing renews the locks, which must stay Held for as long as the benchmark runs. */
const DURATION_SECONDS = 24 * 3600;

/** Adds to what is there, and resolves to the new namespaces. */
export async function fill(cluster: Cluster, size: Size): Promise<string[]> {
  const api = new Api(cluster);
  const named = (kind: string) => () => api.create({ kind, metadata: { name: unique(unique(kind.toLowerCase())) } });
  const namespaces = (await times(size.namespaces, named("Namespace"))).map(({ metadata }) => metadata.name);
  const nodes = (await times(size.nodes, () => api.create(node()))).map(({ metadata }) => metadata.name);
  const place = (index: number) => ({ namespace: namespaces[index % namespaces.length], name: `app-${index}` });

  await times(size.heartbeats, (index) =>
    new Locks(api, "kube-node-lease").lease(nodes[index], { holder: nodes[index] }),
  );
  await times(size.pods, async (index) => {
    const { namespace, name } = place(index);
    const holder = index < size.locks ? (MIX[index % MIX.length] as Holder) : "named";
    const node = nodes[index % nodes.length];
    const pod = await api.create(podOf(namespace, name, node, holder === "host"));
    await api.setStatus(pod, podStatus(holder !== "unready"));
    if (index >= size.locks) return;
    const workloads = new Workloads(api, namespace);
    const deployment = await workloads.deployment(name);
    const identities = {
      host: `${node}_${randomUUID()}`,
      uuid: randomUUID(),
      machine: `build-${index}_${randomUUID()}`,
    };
    const record = {
      holder: identities[holder] ?? identityOf(pod),
      durationSeconds: DURATION_SECONDS,
      manager: "manager",
    };
    const style = index % 10 === 9 && size.configMaps > 0 ? "configmap" : "lease";
    if (holder !== "stopped") return new Locks(api, namespace).timed(style, `${name}-leader`, record);
    await api.patch(deployment, { spec: { replicas: 0 } });
    await (index % 40 < 20 ? workloads.endPod(pod, { reason: "Evicted" }) : api.delete(pod));
    await new Locks(api, namespace).timed(style, `${name}-leader`, {
      ...record,
      durationSeconds: 15,
      renewedSecondsAgo: 3600,
    });
  });
  await times(size.configMaps, async (index) => {
    await api.create({
      kind: "ConfigMap",
      metadata: place(index),
      data: { config: randomBytes(4096).toString("hex") },
    });
  });
  const subsets = [{ addresses: [{ ip: "10.1.0.1" }, { ip: "10.1.0.2" }], ports: [{ name: "http", port: 8080 }] }];
  await times(size.endpoints, (index) => api.create({ kind: "Endpoints", metadata: place(index), subsets }));
  api.close();
  return namespaces;
}

/** Adds Deployments that each have a Lease, which a Pod that has gone last renewed 60 days ago. */
export async function fillWithDead(cluster: Cluster, count: number): Promise<void> {
  const api = new Api(cluster);
  const namespaces = await times(50, () => api.create({ kind: "Namespace", metadata: { name: unique("dead") } }));
  await times(count, async (index) => {
    const [namespace, name] = [namespaces[index % namespaces.length].metadata.name, `app-${index}`];
    await new Workloads(api, namespace).deployment(name);
    const holder = `${name}-${suffix(10)}-${suffix(5)}_${randomUUID()}`;
    await new Locks(api, namespace).lease(`${name}-leader`, { holder, renewedSecondsAgo: 60 * 86_400 });
  });
  api.close();
}

async function times(count: number, make: (index: number) => Promise<Json>): Promise<Json[]> {
  const made: Json[] = [];
  let next = 0;
  const lane = async () => {
    while (next < count) made.push(await make(next++));
  };
  await Promise.all(Array.from({ length: LANES }, lane));
  return made;
}

function conditions(status: string, ...types: string[]) {
  return types.map((type) => ({ type, status, lastTransitionTime: new Date().toISOString() }));
}

function node() {
  const name = `node-${suffix(10)}`;
  const capacity = { cpu: "8", memory: "32Gi", pods: "110" };
  return {
    kind: "Node",
    metadata: { name, labels: { "kubernetes.io/hostname": name, "kubernetes.io/os": "linux" } },
    status: {
      capacity,
      allocatable: capacity,
      addresses: [{ type: "Hostname", address: name }],
      conditions: [
        ...conditions("False", "MemoryPressure", "DiskPressure", "PIDPressure"),
        ...conditions("True", "Ready"),
      ],
    },
  };
}

function podOf(namespace: string, app: string, nodeName: string, hostNetwork: boolean) {
  const hash = suffix(10);
  const probe = { httpGet: { path: "/healthz", port: 8081 } };
  const container = {
    name: "main",
    image: `example.invalid/${app}:v1`,
    args: ["--leader-elect", "--metrics-bind-address=:8080"],
    env: ["LOG_LEVEL", "REGION", "CONFIG"].map((name) => ({ name, value: suffix(12) })),
    ports: [{ name: "http", containerPort: 8080 }],
    resources: { requests: { cpu: "100m", memory: "128Mi" }, limits: { memory: "256Mi" } },
    livenessProbe: probe,
    readinessProbe: probe,
    volumeMounts: [{ name: "config", mountPath: "/etc/app" }],
  };
  const owner = { apiVersion: "apps/v1", kind: "ReplicaSet", name: `${app}-${hash}`, uid: randomUUID() };
  return {
    kind: "Pod",
    metadata: {
      namespace,
      name: unique(owner.name),
      generateName: `${owner.name}-`,
      labels: { app, "pod-template-hash": hash },
      ownerReferences: [{ ...owner, controller: true }],
    },
    spec: { nodeName, hostNetwork, containers: [container], volumes: [{ name: "config", configMap: { name: app } }] },
  };
}

function podStatus(ready: boolean) {
  const startedAt = new Date().toISOString();
  const digest = () => randomBytes(32).toString("hex");
  const ids = { image: "example.invalid/app", imageID: `sha256:${digest()}`, containerID: `containerd://${digest()}` };
  return {
    phase: "Running",
    startTime: startedAt,
    hostIP: "10.2.0.1",
    podIP: "10.1.0.1",
    conditions: [
      ...conditions("True", "Initialized", "PodScheduled"),
      ...conditions(ready ? "True" : "False", "Ready", "ContainersReady"),
    ],
    containerStatuses: [
      { name: "main", ...ids, ready, started: true, restartCount: 0, state: { running: { startedAt } } },
    ],
  };
}
