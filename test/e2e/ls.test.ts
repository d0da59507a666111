import { load } from "js-yaml";
import { describe, expect } from "vitest";
import { identityOf, microTime } from "../bed/locks.ts";
import { unique } from "../bed/names.ts";
import { ownerReference } from "../bed/workloads.ts";
import { exits, ls, namesOf, row, STYLES } from "./checks.ts";
import { test } from "./fixture.ts";

const ESCAPE = "\u001b";
const linesOf = (text) => text.trimEnd().split("\n");

describe.concurrent("what ls lists", () => {
  test("a lock of each style, and no heartbeat or plain object", async ({ bed }) => {
    const { namespace } = bed;
    const node = await bed.workloads.node();
    const pod = await bed.workloads.pod({ node });
    for (const style of STYLES) await bed.leader(style, style.replace("+", "-"), { style });
    await bed.locks.forLife("op-lock", pod);
    await bed.locks.patroni("Endpoints", "pg", pod.metadata.name);
    await bed.api.create({ kind: "ConfigMap", metadata: { namespace, name: "settings" }, data: { leader: "me" } });
    await bed.api.create({ kind: "Endpoints", metadata: { namespace, name: "web" } });
    await bed.api.create({
      kind: "Lease",
      metadata: { namespace: "kube-node-lease", name: node.metadata.name, ownerReferences: [ownerReference(node)] },
      spec: { holderIdentity: node.metadata.name, leaseDurationSeconds: 40, renewTime: microTime(new Date()) },
    });

    const all = await ls(bed, "-A");
    const ours = all.filter((item) => item.namespace === namespace);
    expect(Object.fromEntries(ours.map((item) => [item.name, `${item.style} ${item.state}`]))).toEqual({
      lease: "lease Held",
      configmap: "configmap Held",
      endpoints: "endpoints Held",
      "configmap-lease": "configmap+lease Held",
      "endpoints-lease": "endpoints+lease Held",
      "op-lock": "for-life Held",
      pg: "patroni Held",
    });
    expect(ours).toHaveLength(7);
    expect(namesOf(all)).not.toContain(node.metadata.name);
    expect(namesOf(all).filter((name) => /^(kube-)?apiserver-/.test(name))).toEqual([]);

    const table = await bed.run("ls -A");
    expect(exits(0, table)).not.toContain(ESCAPE);
    expect(linesOf(table.stdout)[0]).toMatch(/^NAMESPACE +NAME +STYLE +STATE +HOLDER/);
    expect(linesOf(table.stdout).filter((line) => line.startsWith(namespace))).toHaveLength(7);
    expect(await bed.writes()).toEqual([]);
  });

  test("a real elector's Pod, node and workload", async ({ bed }) => {
    const deployment = await bed.workloads.deployment();
    const pod = await bed.workloads.pod({ owner: await bed.workloads.replicaSet(deployment) });
    await bed.leader("leader", "orders", { pod });
    const lease = await bed.locks.get("Lease", "orders");
    const item = await row(bed, "orders");
    expect(item).toMatchObject({
      namespace: bed.namespace,
      style: "lease",
      state: "Held",
      reason: expect.stringContaining("renewed"),
      holder: {
        identity: lease.spec.holderIdentity,
        pod: { namespace: bed.namespace, name: pod.metadata.name },
        node: pod.spec.nodeName,
        workload: `deployment/${deployment.metadata.name}`,
      },
      ownerReferences: [],
      leaseDurationSeconds: 4,
      transitions: 0,
      creationTimestamp: lease.metadata.creationTimestamp,
    });
    expect(Math.abs(Date.parse(item.acquireTime) - Date.parse(lease.spec.acquireTime))).toBeLessThan(1000);
    expect(Date.parse(item.renewTime)).toBeGreaterThan(Date.parse(lease.spec.renewTime) - 1000);
  });

  test("a lock's owner references", async ({ bed }) => {
    const pod = await bed.workloads.pod();
    await bed.locks.forLife("op-lock", pod);
    expect((await row(bed, "op-lock")).ownerReferences).toMatchObject([{ kind: "Pod", name: pod.metadata.name }]);
  });

  test("nothing, in an empty namespace", async ({ bed }) => {
    const run = await bed.run("ls");
    exits(0, run);
    expect(run.stdout).toBe("");
    expect(run.stderr).toMatch(new RegExp(`No leader-election locks found in .*${bed.namespace}`));
    expect(JSON.parse((await bed.run("ls -o json")).stdout)).toMatchObject({ kind: "LockList", items: [] });
  });
});

describe.concurrent("the flags of ls", () => {
  test("-n, --context and --kubeconfig choose where to look", async ({ bed, elsewhere }) => {
    await bed.locks.lease("here", { holder: "" });
    await elsewhere.locks.lease("there", { holder: "" });
    expect(namesOf(await ls(bed, "--context bed"))).toEqual(["here"]);
    expect(namesOf(await ls(bed, `-n ${elsewhere.namespace}`))).toEqual(["there"]);
    expect(namesOf(await ls(bed, `--kubeconfig ${elsewhere.kubeconfig}`))).toEqual(["there"]);
  });

  test("-l selects by label, in every kind", async ({ bed }) => {
    const labelled = (team) => ({ holder: "", metadata: { labels: { team } } });
    await bed.locks.timed("lease", "a", labelled("shop"));
    await bed.locks.timed("configmap", "b", labelled("shop"));
    await bed.locks.timed("endpoints", "c", labelled("bank"));
    expect(namesOf(await ls(bed, "-l team=shop"))).toEqual(["a", "b"]);
    expect(namesOf(await ls(bed, "-l team!=shop"))).toEqual(["c"]);
  });

  test("--state selects by state", async ({ bed }) => {
    await bed.locks.lease("free", { holder: "" });
    await bed.locks.lease("expired", { holder: "vm", renewedSecondsAgo: 600 });
    await bed.locks.forLife("held-lock", await bed.workloads.pod());
    expect(namesOf(await ls(bed, "--state Free"))).toEqual(["free"]);
    expect(namesOf(await ls(bed, "--state Held,Expired"))).toEqual(["expired", "held-lock"]);
  });

  test("--node finds what a drain would disturb: its Pods' locks, and those held in its own name", async ({ bed }) => {
    const node = await bed.workloads.node();
    await bed.leader("vip", "by-node-name", { hostname: node.metadata.name });
    await bed.locks.lease("by-bare-node-name", { holder: node.metadata.name });
    await bed.locks.lease("by-pod", { holder: identityOf(await bed.workloads.pod({ node })) });
    await bed.locks.lease("on-another-node", { holder: identityOf(await bed.workloads.pod()) });
    expect(namesOf(await ls(bed, `--node ${node.metadata.name}`))).toEqual([
      "by-bare-node-name",
      "by-node-name",
      "by-pod",
    ]);
  });

  test("the table fits 120 columns, and -o wide adds node, workload and identity", async ({ bed }) => {
    const deployment = await bed.workloads.deployment(unique("orders"));
    const pod = await bed.workloads.pod({ owner: await bed.workloads.replicaSet(deployment) });
    const holder = identityOf(pod);
    await bed.locks.lease("orders-operator", { holder, durationSeconds: 137 });

    const plain = exits(0, await bed.run("ls"));
    expect(linesOf(plain)[0]).toMatch(/^NAME +STYLE +STATE +HOLDER/);
    expect(plain).toContain(pod.metadata.name);
    expect(plain).not.toContain(holder);
    for (const line of linesOf(plain)) expect(line.length).toBeLessThanOrEqual(120);

    const wide = exits(0, await bed.run("ls -o wide"));
    for (const cell of [holder, pod.spec.nodeName, `deployment/${deployment.metadata.name}`])
      expect(wide).toContain(cell);
  });

  test("--no-headers leaves only the rows", async ({ bed }) => {
    await bed.locks.lease("op", { holder: "" });
    expect(linesOf(exits(0, await bed.run("ls --no-headers")))).toEqual([expect.stringMatching(/^op +lease +Free/)]);
  });

  test("-o yaml holds what -o json does", async ({ bed }) => {
    await bed.locks.lease("op", { holder: "" });
    const { reason: _, ...item } = await row(bed, "op");
    expect(load(exits(0, await bed.run("ls -o yaml")))).toMatchObject({ kind: "LockList", items: [item] });
  });

  test("-o name prints names that the other commands take", async ({ bed }) => {
    for (const style of STYLES) await bed.locks.timed(style, style.replace("+", "-"), { holder: "" });
    const names = linesOf(exits(0, await bed.run("ls -o name")));
    expect(names).toHaveLength(STYLES.length);
    expect(names).toEqual(expect.arrayContaining(["lease/lease", "configmap/configmap", "endpoints/endpoints"]));
    for (const name of names) exits(0, await bed.run(["release", name]));
  });
});

describe.concurrent("ls in hard places", () => {
  test("with rights to Leases alone, it lists them and says what it could not see", async ({ bed }) => {
    const pod = await bed.workloads.pod({ owner: await bed.workloads.replicaSet() });
    await bed.locks.lease("visible", { holder: identityOf(pod), durationSeconds: 3600, renewedSecondsAgo: 60 });
    await bed.locks.timed("configmap", "hidden", { holder: "" });
    const { kubeconfig } = await bed.account({ verbs: ["get", "list"], resources: ["leases"] });

    const run = await bed.run("ls -o json", { kubeconfig });
    exits(0, run);
    const { items } = JSON.parse(run.stdout);
    expect(items).toMatchObject([{ name: "visible", holder: { pod: null } }]);
    expect(items[0].state).not.toBe("Stuck");
    for (const unseen of [/configmaps/i, /endpoints/i, /pods/i]) expect(run.stderr).toMatch(unseen);
  });

  test.for([
    ["cut short", '{"holderIdentity":"a'],
    ["that is not an object", "[1,2]"],
    ["with fields of the wrong type", '{"holderIdentity":{"a":1},"leaseDurationSeconds":[],"renewTime":7}'],
  ])("a record %s is Unknown and hides no other lock", async ([, text], { bed }) => {
    await bed.locks.annotated("ConfigMap", "broken", text);
    await bed.locks.lease("sound", { holder: "" });
    const states = (await ls(bed)).map((item) => `${item.name} ${item.state}`);
    expect(states.sort()).toEqual(["broken Unknown", "sound Free"]);
  });

  test("control characters in a holder never reach the terminal", async ({ bed }) => {
    const holder = `a${ESCAPE}[2J\u0007\u009b31m\r\nforged-row\u202e`;
    await bed.locks.lease("op", { holder, durationSeconds: 3600 });
    for (const args of ["ls --no-headers", "ls --no-headers -o wide"]) {
      expect(exits(0, await bed.run(args))).toMatch(/^[^\p{Cc}\p{Cf}]+\n$/u);
    }
    for (const args of ["ls -o json", "ls -o yaml", "release op --timeout 1s"]) {
      const { stdout, stderr } = await bed.run(args);
      expect((stdout + stderr).replaceAll("\n", ""), args).not.toMatch(/\p{Cc}/u);
    }
    expect((await row(bed, "op")).holder.identity).toBe(holder);
  });
});
