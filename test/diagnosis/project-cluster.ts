/** A healthy cluster of six Nodes that runs every project of `projects.ts`. */

import { randomBytes, randomInt, randomUUID } from "node:crypto";
import { createApp } from "../bed/apps.ts";
import type { Cluster } from "../bed/control-plane.ts";
import { clientGoRecord, ELECTION_ANNOTATION, microTime } from "../bed/locks.ts";
import { logServer } from "../bed/log-server.ts";
import { suffix } from "../bed/names.ts";
import { Sandbox } from "../bed/sandbox.ts";
import { ownerReference } from "../bed/workloads.ts";
import { NOT_ELECTIONS, PROJECTS } from "./projects.ts";

/** Nothing renews the locks but Pekko's, which stores no duration. */
const DURATION_SECONDS = 86_400;
const KUBE_PROXY = {
  namespace: "kube-system",
  workloads: [
    { kind: "daemonset", name: "kube-proxy", hostNetwork: true, containers: [{ name: "kube-proxy", locks: [] }] },
  ],
};

export async function fillWithProjects(cluster: Cluster) {
  const system = new Sandbox(cluster, "kube-system");
  const logs = new Map<string, string>();
  const state = { hasLogs: true };
  const kubelet = await logServer(system, (pod, container) =>
    state.hasLogs ? (logs.get(`${pod}/${container}`) ?? "started\n") : "a later line of a rotated log\n",
  );
  const masters = await Promise.all(["cp1", "cp2", "cp3"].map(kubelet.node));
  const workers = await Promise.all([17, 18, 19].map((n) => kubelet.node(`ip-10-0-3-${n}.eu-west-1.compute.internal`)));
  const beds = new Map<string, Sandbox>();
  const bedOf = async (namespace: string) => {
    if (!beds.has(namespace))
      beds.set(namespace, await Sandbox.create(cluster, namespace).catch(() => new Sandbox(cluster, namespace)));
    return beds.get(namespace);
  };

  const [expected, workloads, renewals] = [[], [], []];
  const bootMs = Date.now() - 3_600_000;
  let turn = 0;
  for (const { namespace, workloads: shapes } of [...PROJECTS, KUBE_PROXY]) {
    const bed = await bedOf(namespace);
    for (const shape of shapes) {
      const isOnMasters = shape.kind === "static" || shape.name.includes("cloud-controller");
      const pair = [workers[turn % 3], workers[(turn + 1) % 3]];
      const nodes = isOnMasters ? masters : shape.kind === "daemonset" ? [...masters, ...workers] : pair;
      // As after a boot: everything started within the same few seconds.
      const startedMs = nodes.map((_, index) => bootMs + ((turn * 700 + index * 2500) % 6000));
      const app = shape.kind === "host" ? undefined : await createApp(bed, { ...shape, nodes, startedMs });
      if (app?.workload) workloads.push({ namespace, name: app.name });
      for (const container of shape.containers) {
        for (const lock of container.locks) {
          const at = turn++ % nodes.length;
          const pod = app?.pods[at];
          const home = await bedOf(lock.namespace ?? namespace);
          const holder = filled(lock.identity, { pod, node: nodes[at].metadata.name, startMs: startedMs[at] + 300 });
          const object = await home.api.create(objectOf(lock, home.namespace, holder, pod), lock.manager);
          if (lock.style === "pekko")
            renewals.push(() => home.api.patch(object, { spec: { acquireTime: microTime(new Date()) } }));
          expected.push({
            namespace: home.namespace,
            name: lock.name,
            pod: pod?.metadata.name,
            isHost: shape.hostNetwork,
          });
          for (const each of lock.log === "none" ? [] : (app?.pods ?? [])) {
            const key = `${each.metadata.name}/${container.name}`;
            logs.set(key, (logs.get(key) ?? "") + logLines(lock, home.namespace, each === pod));
          }
        }
      }
    }
  }
  for (const { namespace, name, holder, seconds, renews, labels, project } of NOT_ELECTIONS) {
    const values = { node: "cp1", uuid: randomUUID() };
    const spec = {
      holderIdentity: filled(holder, values) || undefined,
      leaseDurationSeconds: seconds && DURATION_SECONDS,
    };
    const owner = { apiVersion: "longhorn.io/v1beta2", kind: "ShareManager", name: "volume", uid: randomUUID() };
    const ownerReferences = project === "longhorn" ? [owner] : undefined;
    const metadata = {
      namespace,
      name: filled(name, values),
      labels: JSON.parse(filled(JSON.stringify(labels), values)),
      ownerReferences,
    };
    await (await bedOf(namespace)).api.create({
      kind: "Lease",
      metadata,
      spec: { ...spec, renewTime: renews ? microTime(new Date()) : undefined },
    });
  }

  const timer = setInterval(() => void Promise.all(renewals.map((renew) => renew())), 12_000);
  const close = async () => {
    clearInterval(timer);
    kubelet.close();
    for (const bed of [system, ...beds.values()]) await bed.close();
  };
  return { system, state, expected, workloads, namespaces: [...beds.keys()], close };
}

function filled(template: string, { pod = undefined, node, startMs = 0, uuid = randomUUID() }): string {
  const host = !pod || pod.spec.hostNetwork ? node : pod.metadata.name;
  const fixed = {
    host,
    dashedHost: host.replaceAll(".", "-"),
    pod: pod?.metadata.name,
    node,
    ip: pod?.status.podIP,
    uuid,
    startMs,
  };
  const random = { rand: suffix, num: (n) => randomInt(10 ** n), hex: (n) => randomBytes(n / 2).toString("hex") };
  return template.replace(/\{([a-zA-Z]+)(\d*)\}/g, (_, name, length) =>
    length ? random[name](Number(length)) : fixed[name],
  );
}

function objectOf({ name, style, labels, role }, namespace: string, holder: string, pod) {
  const metadata = { namespace, name, labels };
  const options = { holder, durationSeconds: DURATION_SECONDS };
  const now = microTime(new Date());
  const annotated = (kind: string, annotations) => ({ kind, metadata: { ...metadata, annotations } });
  const { leaderTransitions: _, ...spec } = clientGoRecord(options, microTime);
  return {
    lease: { kind: "Lease", metadata, spec },
    pekko: { kind: "Lease", metadata, spec: { holderIdentity: holder, acquireTime: now } },
    configmap: annotated("ConfigMap", { [ELECTION_ANNOTATION]: JSON.stringify(clientGoRecord(options)) }),
    endpoints: annotated("Endpoints", { [ELECTION_ANNOTATION]: JSON.stringify(clientGoRecord(options)) }),
    patroni: annotated("Endpoints", { leader: holder, ttl: `${DURATION_SECONDS}`, acquireTime: now, renewTime: now }),
    spring: { kind: "ConfigMap", metadata, data: { [`leader.id.${role}`]: holder } },
    "for-life": { kind: "ConfigMap", metadata: { ...metadata, ownerReferences: pod && [ownerReference(pod)] } },
  }[style];
}

function logLines({ name, log }, namespace: string, leads: boolean): string {
  const lock = `${namespace}/${name}`;
  const said = [
    `attempting to acquire leader lease ${lock}...`,
    ...(leads ? [`successfully acquired lease ${lock}`] : []),
  ];
  return said
    .map(
      (msg) => `${log === "json" ? JSON.stringify({ level: "info", msg }) : `I1225 leaderelection.go:257] ${msg}`}\n`,
    )
    .join("");
}
