import { randomUUID } from "node:crypto";
import { describe, expect } from "vitest";
import { minorOf } from "../bed/binaries.ts";
import { identityOf } from "../bed/locks.ts";
import { unique } from "../bed/names.ts";
import { Sandbox } from "../bed/sandbox.ts";
import { ls, namesOf, row } from "./checks.ts";
import { test } from "./fixture.ts";

const DAY_SECONDS = 86_400;

describe.concurrent("the state of a lock", () => {
  test("no holder is Free", async ({ bed }) => {
    await bed.locks.lease("released", { holder: "" });
    await bed.api.create({ kind: "Lease", metadata: { namespace: bed.namespace, name: "never-held" } });
    expect(await ls(bed)).toMatchObject([
      { state: "Free", holder: null },
      { state: "Free", holder: null },
    ]);
  });

  test("long expired while its holder still runs is Expired, and says that the Pod hangs", async ({ bed }) => {
    const holder = identityOf(await bed.workloads.pod());
    await bed.locks.lease("op", { holder, renewedSecondsAgo: 3 * DAY_SECONDS });
    expect(await row(bed, "op")).toMatchObject({ state: "Expired", reason: expect.stringMatching(/it hangs/) });
  });

  test("expired for over a day with no running holder is Abandoned", async ({ bed }) => {
    await bed.locks.lease("old", { holder: unique("retired"), renewedSecondsAgo: 60 * DAY_SECONDS });
    await bed.locks.lease("recent", { holder: unique("retired"), renewedSecondsAgo: 3600 });
    expect((await row(bed, "old")).state).toBe("Abandoned");
    expect((await row(bed, "recent")).state).toBe("Expired");
  });

  test("a holder whose clock is hours behind is still Held", async ({ bed, skip }) => {
    skip(minorOf(bed.cluster.version) < 25, "the server keeps no time of a renewal");
    const holder = identityOf(await bed.workloads.pod());
    const lease = await bed.locks.lease("op", { holder, durationSeconds: 600 });
    await bed.api.patch(lease, { spec: { renewTime: "2020-01-01T00:00:00.000000Z" } });
    expect((await row(bed, "op")).state).toBe("Held");
  });

  test("a ConfigMap and a Lease with one name and one holder are one row", async ({ bed }) => {
    await bed.leader("leader", "op", { style: "configmap+lease" });
    expect(await ls(bed)).toMatchObject([{ name: "op", style: "configmap+lease", state: "Held" }]);
  });

  test("a long-silent ConfigMap beside a live Lease is a leftover, not half of a pair", async ({ bed }) => {
    await bed.leader("leader", "op");
    const holder = (await bed.locks.record("Lease", "op")).holderIdentity;
    await bed.locks.timed("configmap", "op", { holder, renewedSecondsAgo: 60 * DAY_SECONDS });
    const rows = (await ls(bed)).map((item) => `${item.style} ${item.state}`);
    expect(rows.sort()).toEqual(["configmap Abandoned", "lease Held"]);
  });

  test("an ownerless op-lock is a probable orphan, and other empty ConfigMaps are not locks", async ({ bed }) => {
    await bed.locks.forLife("op-lock");
    await bed.api.create({ kind: "ConfigMap", metadata: { namespace: bed.namespace, name: "placeholder" } });
    await bed.api.create({
      kind: "ConfigMap",
      metadata: { namespace: bed.namespace, name: "data-lock" },
      data: { a: "b" },
    });
    expect(await ls(bed)).toMatchObject([
      { name: "op-lock", style: "for-life", state: "Unknown", reason: expect.stringMatching(/orphan|no owner/i) },
    ]);
  });

  test("a for-life lock whose owner's name now belongs to another Pod is not Stuck", async ({ bed }) => {
    const first = await bed.workloads.pod();
    await bed.locks.forLife("op-lock", first);
    await bed.api.delete(first);
    expect((await row(bed, "op-lock")).state).toBe("Stuck");
    await bed.workloads.pod({ name: first.metadata.name });
    expect((await row(bed, "op-lock")).state).not.toBe("Stuck");
  });

  test.for(["Endpoints", "ConfigMap"])("Patroni's %s names its primary", async (kind, { bed }) => {
    const pod = await bed.workloads.pod({ name: `${unique("pg")}-0` });
    await bed.locks.patroni(kind, "pg", pod.metadata.name);
    expect(await ls(bed)).toMatchObject([
      {
        style: "patroni",
        state: "Held",
        holder: { pod: { name: pod.metadata.name } },
        leaseDurationSeconds: 30,
        transitions: 2,
      },
    ]);
  });
});

describe.concurrent("the holder of a lock", () => {
  test("a renewing holder outside the cluster is Held and not identified", async ({ bed }) => {
    await bed.leader("vm", "op", { hostname: unique("build-vm") });
    expect(await row(bed, "op")).toMatchObject({ state: "Held", holder: { pod: null, node: null, workload: null } });
  });

  test("an unidentified holder is never taken for dead", async ({ bed }) => {
    const holder = `${unique("build-vm")}_${randomUUID()}`;
    await bed.locks.lease("op", { holder, durationSeconds: 3600, renewedSecondsAgo: 900 });
    expect(["Held", "Unknown"]).toContain((await row(bed, "op")).state);
  });

  test("the Pod behind a lock in kube-system is found in its own namespace, given the rights", async ({ bed }) => {
    const system = new Sandbox(bed.cluster, "kube-system");
    const lock = unique("cert-manager");
    const pod = await bed.workloads.pod({ owner: await bed.workloads.replicaSet() });
    await bed.leader("leader", lock, { namespace: "kube-system", pod });
    expect((await row(system, lock)).holder.pod).toEqual({ namespace: bed.namespace, name: pod.metadata.name });

    const { kubeconfig } = await system.account({ verbs: ["get", "list"], resources: ["leases", "pods"] });
    expect(await row(system, lock, { kubeconfig })).toMatchObject({ state: "Held", holder: { pod: null } });
    await system.close();
  });

  test("each library's form of identity leads to its Pod", async ({ bed }) => {
    const pod = await bed.workloads.pod({ owner: await bed.workloads.replicaSet() });
    const { name } = pod.metadata;
    await bed.locks.lease("controller-runtime", { holder: identityOf(pod) });
    await bed.locks.lease("ingress-nginx", { holder: name });
    await bed.locks.lease("cert-manager", { holder: `${name}-external-cert-manager-controller` });
    await bed.locks.lease("provisioner", { holder: "1767225600123-4821-disk-csi-example-com" });
    await bed.locks.lease("flink", { holder: randomUUID() });
    const mapped = (await ls(bed)).filter((item) => item.holder.pod?.name === name);
    expect(namesOf(mapped)).toEqual(["cert-manager", "controller-runtime", "ingress-nginx"]);
  });

  test("a name that Pods of two other namespaces share proves nothing", async ({ bed, elsewhere }) => {
    const third = await Sandbox.create(bed.cluster);
    const name = `${unique("web")}-0`;
    await elsewhere.workloads.endPod(await elsewhere.workloads.pod({ name }));
    await third.workloads.pod({ name });
    await bed.locks.lease("op", { holder: name, durationSeconds: 3600, renewedSecondsAgo: 60 });
    const item = await row(bed, "op");
    expect(item.holder.pod).toBeNull();
    expect(item.state).not.toBe("Stuck");
    await third.close();
  });
});
