/** The identities that real programs write, and the Pods that must not pass for their holders. */

import { randomUUID } from "node:crypto";
import { describe, expect } from "vitest";
import { createApp } from "../bed/apps.ts";
import { microTime } from "../bed/locks.ts";
import { logServer } from "../bed/log-server.ts";
import { unique } from "../bed/names.ts";
import { Sandbox } from "../bed/sandbox.ts";
import { exits, ls, namesOf, refused, row } from "../e2e/checks.ts";
import { DAY_SECONDS, described, healthy } from "../e2e/diagnosis.ts";
import { test } from "../e2e/fixture.ts";

const held = (bed, name, holder, manager = undefined) =>
  bed.locks.lease(name, { holder, durationSeconds: 3600, manager });
const podsOf = async (bed) => Object.fromEntries((await ls(bed)).map(({ name, holder }) => [name, holder.pod?.name]));
const nameOf = ({ pods }, index = 0) => pods[index].metadata.name;

describe.concurrent("a holder that goes by its Node's name", () => {
  test("is the static Pod there that the lock is named after, and only probably", async ({ bed }) => {
    const nodes = [await bed.workloads.node(), await bed.workloads.node()];
    const scheduler = await createApp(bed, { kind: "static", name: "kube-scheduler", hostNetwork: true, nodes });
    await createApp(bed, { kind: "static", name: "etcd", hostNetwork: true, nodes });
    await bed.leader("leader", "kube-scheduler", { hostname: nodes[1].metadata.name });
    const name = nameOf(scheduler, 1);
    expect((await row(bed, "kube-scheduler")).holder).toMatchObject({ pod: { name }, certain: false });
    expect(exits(0, await bed.run("ls"))).toContain(` ${name}? `);
    const stderr = expect.stringContaining("only probable");
    expect(await bed.run("who kube-scheduler")).toMatchObject({ code: 0, stdout: `pod/${name}\n`, stderr });
    expect(exits(0, await bed.run("describe kube-scheduler"))).toMatch(/Pod: +probably /);
  });

  test("is told from its neighbours by the lock's name and its writer, and never is one of them", async ({ bed }) => {
    const [node, other] = [await bed.workloads.node(), await bed.workloads.node()];
    const host = node.metadata.name;
    const agent = await createApp(bed, { kind: "daemonset", name: "cilium", hostNetwork: true, nodes: [node, other] });
    const operator = await createApp(bed, { name: "cilium-operator", hostNetwork: true, nodes: [node] });
    const vip = await createApp(bed, {
      kind: "daemonset",
      name: "vip",
      containers: [{ name: "kube-vip" }],
      nodes: [node],
    });
    await held(bed, "cilium-l2announce-default-web", host);
    await held(bed, "cilium-operator-resource-lock", `${host}-kmpq92rsqt`);
    await held(bed, "plndr-cp-lock", host, "kube-vip");
    await held(bed, "cilium-operator-elsewhere", `${other.metadata.name}-kmpq92rsqt`);
    await held(bed, "nothing-fits", `${host}_${randomUUID()}`);
    expect(await podsOf(bed)).toEqual({
      "cilium-l2announce-default-web": nameOf(agent),
      "cilium-operator-resource-lock": nameOf(operator),
      "plndr-cp-lock": nameOf(vip),
      "cilium-operator-elsewhere": undefined,
      "nothing-fits": undefined,
    });
  });

  test("is found with dashes or a short name, and with no right to Nodes", async ({ bed }) => {
    const short = unique("ip-10-0-3");
    const node = await bed.workloads.node({ name: `${short}.eu-west-1.compute.internal` });
    const name = nameOf(await createApp(bed, { name: "csi", hostNetwork: true, nodes: [node] }));
    await held(bed, "dashed", `${short}-eu-west-1-compute-internal`);
    await held(bed, "short", short);
    expect(await podsOf(bed)).toEqual({ dashed: name, short: name });
    const { kubeconfig } = await bed.account({ verbs: ["get", "list"], resources: ["leases", "pods"] });
    expect((await row(bed, "short", { kubeconfig })).holder.pod.name).toBe(name);
  });

  test("is a Pod of another namespace that nothing else points to, if its log says so", async ({
    bed,
    elsewhere,
    onTestFinished,
  }) => {
    let leader = "";
    const kubelet = await logServer(bed, (pod) =>
      pod === leader ? `successfully acquired lease ${bed.namespace}/a1b2` : "",
    );
    onTestFinished(kubelet.close);
    const nodes = [await kubelet.node()];
    const app = await createApp(elsewhere, { name: "first", hostNetwork: true, nodes });
    await held(bed, "a1b2", `${nodes[0].metadata.name}_${randomUUID()}`);
    expect(await podsOf(bed)).toEqual({ a1b2: undefined });
    leader = nameOf(app);
    expect(await podsOf(bed)).toEqual({ a1b2: leader });
  });

  test("is no Pod that came after its last renewal, and none of kube-system by chance", async ({ bed }) => {
    const nodes = [await bed.workloads.node()];
    const holder = `${nodes[0].metadata.name}_${randomUUID()}`;
    await createApp(bed, { name: "op", hostNetwork: true, nodes });
    await bed.locks.lease("op", { holder, durationSeconds: 3600, renewedSecondsAgo: 60 });
    expect((await row(bed, "op")).holder).toMatchObject({ pod: null, node: nodes[0].metadata.name });

    const [system, lock] = [new Sandbox(bed.cluster, "kube-system"), unique("on-the-machine")];
    await createApp(system, { kind: "daemonset", name: unique("kube-proxy"), hostNetwork: true, nodes });
    await held(system, lock, holder);
    expect((await row(system, lock)).holder.pod).toBeNull();
    await system.close();
  });
});

describe.concurrent("a holder", () => {
  test("with a Pod's name or address anywhere in its identity is that Pod", async ({ bed, elsewhere }) => {
    const nodes = [await bed.workloads.node()];
    const agent = await createApp(elsewhere, { kind: "daemonset", name: "elastic-agent", nodes });
    const cart = await createApp(bed, { name: "cart", nodes });
    const db = nameOf(await createApp(bed, { kind: "statefulset", name: unique("db"), nodes }));
    await held(bed, "elastic", `elastic-agent-leader-${nameOf(agent)}`);
    await held(bed, "inside", `worker:${nameOf(agent)}:7`);
    await held(bed, "address", `http://${cart.pods[0].status.podIP}:8080`);
    await held(bed, "domain", `${db}.db.svc:5432`);
    await held(bed, "plain", db);
    await held(bed, "longer", `build-${db}`);
    const holders = (await ls(bed)).map(({ name, holder }) => [name, [holder.pod?.name, holder.certain]]);
    expect(Object.fromEntries(holders)).toEqual({
      elastic: [nameOf(agent), true],
      inside: [nameOf(agent), true],
      address: [nameOf(cart), false],
      domain: [db, false],
      plain: [db, true],
      longer: [undefined, false],
    });
    await createApp(elsewhere, { kind: "statefulset", name: db.slice(0, -2), nodes });
    expect((await row(bed, "plain")).holder).toMatchObject({ pod: { name: db }, certain: false });
  });

  test("that is CSI's provisioner started at that time, or says so in its log", async ({ bed, onTestFinished }) => {
    const said = new Map();
    const kubelet = await logServer(bed, (pod) => said.get(pod) ?? "");
    onTestFinished(kubelet.close);
    const [node, startMs] = [await kubelet.node(), Date.now() - 3_600_000];
    const shape = { name: "efs-csi", containers: [{ name: "csi-provisioner" }], nodes: [node, node, node] };
    const app = await createApp(bed, { ...shape, startedMs: [startMs, startMs + 600_000, startMs + 600_000] });
    await held(bed, "alone", `${startMs + 15}-382-efs-csi-aws-com`);
    await held(bed, "twins", `${startMs + 600_015}-382-efs-csi-aws-com`);
    await held(bed, "gone", `${startMs + 20_000}-382-efs-csi-aws-com`);
    expect(await podsOf(bed)).toEqual({ alone: nameOf(app), twins: undefined, gone: undefined });
    said.set(nameOf(app, 2), `successfully acquired lease ${bed.namespace}/twins`);
    expect((await podsOf(bed)).twins).toBe(nameOf(app, 2));
  });

  test.for([
    ["has no status yet", () => []],
    [
      "is still being created",
      (status) => [{ ...status, ready: false, state: { waiting: { reason: "ContainerCreating" } } }],
    ],
  ] as const)("that is CSI's provisioner is not traced by time beside a Pod that %s", async ([, lagging], { bed }) => {
    const [node, startMs] = [await bed.workloads.node(), Date.now() + 10_000];
    const shape = { name: "efs-csi", containers: [{ name: "csi-provisioner" }], nodes: [node, node] };
    const app = await createApp(bed, { ...shape, startedMs: [startMs] });
    await held(bed, "efs", `${startMs + 15}-382-efs-csi-aws-com`);
    expect(await podsOf(bed)).toEqual({ efs: nameOf(app) });
    const [, other] = app.pods;
    await bed.api.setStatus(other, { containerStatuses: lagging(other.status.containerStatuses[0]) });
    expect(await podsOf(bed)).toEqual({ efs: undefined });
  });

  test("that is a bare UUID is not identified, and no answer leaves it out in silence", async ({ bed }) => {
    const node = await bed.workloads.node();
    const app = await createApp(bed, { name: "flink", nodes: [node] });
    await held(bed, "flink-cluster", randomUUID());
    const note = /could not trace who holds lease\/flink-cluster/;
    expect(exits(0, await bed.run(`ls --node ${node.metadata.name}`))).toMatch(note);
    expect(exits(1, await bed.run(`who ${app.name}`))).toMatch(note);
    expect(exits(0, await bed.run(`describe ${app.name}`))).toMatch(note);
    expect(exits(0, await bed.run("describe"))).toMatch(/lease\/flink-cluster +Held.*tie 1 lock to no workload/s);
  });
});

describe.concurrent("a lock that is only read", () => {
  test("Pekko's is Held by the Pod with that address", async ({ bed }) => {
    const cart = await createApp(bed, { name: "cart", nodes: [await bed.workloads.node()] });
    const spec = { holderIdentity: `cart@${cart.pods[0].status.podIP}:17355`, acquireTime: microTime(new Date()) };
    await bed.api.create({ kind: "Lease", metadata: { namespace: bed.namespace, name: "cart" }, spec });
    expect(await ls(bed)).toMatchObject([{ style: "pekko", state: "Held", holder: { pod: { name: nameOf(cart) } } }]);
    expect(await refused(bed, "release cart --force --assume-stopped")).toContain("Pekko");
  });

  test("Spring's has an election for each role, with or without its labels", async ({ bed }) => {
    const node = await bed.workloads.node();
    const app = await createApp(bed, { name: "orders", nodes: [node, node] });
    const data = { "leader.id.mail": nameOf(app), "leader.id.world": nameOf(app, 1), other: "x" };
    await bed.api.create({ kind: "ConfigMap", metadata: { namespace: bed.namespace, name: "leaders" }, data });
    expect(await ls(bed)).toMatchObject([
      { style: "spring", role: "mail", state: "Held", holder: { pod: { name: nameOf(app) } } },
      { style: "spring", role: "world", state: "Held", holder: { pod: { name: nameOf(app, 1) } } },
    ]);
    expect((await described(bed, "leaders")).locks).toHaveLength(2);
    expect(await refused(bed, "release leaders --assume-stopped")).toContain("Spring");
    await healthy(bed);
  });
});

describe.concurrent("Leases that are no elections", () => {
  test("are left out of ls and check, and never pruned", async ({ bed }) => {
    const old = { renewedSecondsAgo: 60 * DAY_SECONDS };
    await bed.locks.lease("managed-cluster-lease", { holder: "managed-cluster-lease", ...old });
    await bed.locks.lease("member-a1", { holder: "a1", ...old });
    await bed.api.create({
      kind: "Lease",
      metadata: { namespace: bed.namespace, name: "state" },
      spec: { holderIdentity: "run-7" },
    });
    expect(await ls(bed)).toEqual([]);
    expect((await healthy(bed)).locks).toBe(0);
    expect((await ls(bed, "--show-all")).map(({ type }) => type)).toEqual(["heartbeat", "membership", "mutex"]);
    exits(0, await bed.run("prune --include-free --yes"));
    expect(await refused(bed, "release member-a1")).toContain("membership");
  });

  test("but an election among the nodes' heartbeats is listed, and watched", async ({ bed }) => {
    const heartbeats = new Sandbox(bed.cluster, "kube-node-lease");
    const [name, node, labels] = [unique("k0s-endpoint-reconciler"), unique("node"), { set: bed.namespace }];
    const lease = await heartbeats.locks.lease(name, { holder: "first", durationSeconds: 3600, metadata: { labels } });
    await heartbeats.locks.lease(node, { holder: node, metadata: { labels } });
    expect(namesOf(await ls(bed, `-A -l set=${bed.namespace}`))).toEqual([name]);
    const watching = bed.spawn(`ls -A -w -l set=${bed.namespace}`);
    await watching.printed(/first/);
    await bed.api.patch(lease, { spec: { holderIdentity: "second" } });
    await watching.printed(/second .*failover/);
    await heartbeats.close();
  });
});
