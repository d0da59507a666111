import { randomUUID } from "node:crypto";
import { describe, expect } from "vitest";
import { writesIn } from "../bed/audit.ts";
import { minorOf } from "../bed/binaries.ts";
import { identityOf, KINDS, microTime } from "../bed/locks.ts";
import { unique } from "../bed/names.ts";
import { Sandbox } from "../bed/sandbox.ts";
import { exits, expectHandover, expectOpen, proofOf, refused, row, STYLES } from "./checks.ts";
import { test } from "./fixture.ts";

const HOUR = { durationSeconds: 3600, renewedSecondsAgo: 60 };
const CONTENT = {
  ConfigMap: { data: { "job-graph": "s3://jobs/1" }, binaryData: { blob: "AAEC" } },
  Endpoints: { subsets: [{ addresses: [{ ip: "10.1.2.3" }], ports: [{ port: 80, protocol: "TCP" }] }] },
};

async function failedHolder(bed) {
  return identityOf(await bed.workloads.endPod(await bed.workloads.pod()));
}

describe.concurrent("releasing", () => {
  test.for(STYLES)("a %s of a Failed Pod opens it at once, and touches nothing else", async (style, { bed }) => {
    const metadata = {
      labels: { team: "shop" },
      annotations: { "example.com/note": "keep" },
      finalizers: ["example.com/keep"],
    };
    const content = CONTENT[KINDS[style][0]];
    await bed.locks.timed(style, "op", { holder: await failedHolder(bed), ...HOUR, transitions: 7, metadata, content });
    const before = await Promise.all(KINDS[style].map((kind) => bed.locks.get(kind, "op")));
    expect((await row(bed, "op")).state).toBe("Stuck");

    exits(0, await bed.run("release op --wait=false"));
    await expectOpen(bed, style, "op");
    expect(await bed.api.get(before[0])).toMatchObject(content ?? {});
    for (const object of before) {
      const after = await bed.api.get(object);
      expect(after.metadata).toMatchObject({ ...metadata, uid: object.metadata.uid });
      expect(after.metadata.labels).toEqual(metadata.labels);
    }
    expect((await row(bed, "op")).transitions).toBeGreaterThanOrEqual(7);
  });
});

describe.concurrent("releasing a timed lock that nobody renews", () => {
  test("frees the Lease of a Deployment's deleted Pod early, and its replacement leads", async ({
    bed,
    onTestFinished,
  }) => {
    const [owner, node] = [await bed.workloads.replicaSet(), await bed.workloads.nodeInTouch(onTestFinished)];
    const holder = identityOf(await bed.workloads.deletedPod({ owner, node }, 15));
    await bed.locks.lease("op", { holder, durationSeconds: 137, renewedSecondsAgo: 20 });
    const replacement = await bed.workloads.pod({ owner });
    await bed.elector("replacement", "op", { pod: replacement });
    expect(await row(bed, "op")).toMatchObject({
      state: "Stuck",
      reason: expect.stringMatching(/\b(in|for|another) \d+[ms]/),
    });

    expect(exits(0, await bed.spawn("release op --timeout 90s").finished(100_000))).toContain(
      replacement.metadata.name,
    );
    await expectHandover(bed, "replacement");
  });

  test("P5: takes the kubelet's Event for no proof while its Node is not heard from", async ({ bed }) => {
    const holder = identityOf(await bed.workloads.deletedPod({ owner: await bed.workloads.replicaSet() }, 15));
    await bed.locks.lease("op", { holder, durationSeconds: 3600, renewedSecondsAgo: 20 });
    const run = await bed.run("release op --timeout 60s --wait=false");
    expect(exits(3, run)).toContain("cannot prove");
    expect((await bed.locks.record("Lease", "op")).holderIdentity).toBe(holder);
  });

  test("takes a name that only fits a Deployment for no proof", async ({ bed }) => {
    const owner = await bed.workloads.replicaSet();
    const holder = `${unique(owner.metadata.name)}_${randomUUID()}`;
    await bed.locks.lease("op", { holder, durationSeconds: 137, renewedSecondsAgo: 20 });
    await bed.workloads.pod({ owner });
    expect(await row(bed, "op")).toMatchObject({ state: "Held", reason: expect.stringContaining("probably gone") });
    expect(await refused(bed, "release op --timeout 4s")).toContain("--assume-stopped");
  });

  test("needs no watch where the server's own time of the last write shows the silence", async ({ bed, skip }) => {
    skip(minorOf(bed.cluster.version) < 25, "the server keeps no time of a renewal");
    const ages = { renewedSecondsAgo: 7300, writtenSecondsAgo: 7300 };
    const { metadata } = await bed.locks.lease("op", { holder: unique("vm"), durationSeconds: 3600, ...ages });
    expect(Date.now() - Date.parse(metadata.managedFields[0].time)).toBeGreaterThan(7_200_000);
    expect(proofOf(await bed.run("release op --wait=false -o json"))).toBe("silence");
    await expectOpen(bed, "lease", "op");
  });

  test("waits out the silence of a holder that it cannot identify", async ({ bed }) => {
    await bed.locks.lease("op", { holder: unique("vm"), durationSeconds: 4 });
    const startMs = performance.now();
    exits(0, await bed.run("release op --wait=false"));
    expect(performance.now() - startMs).toBeGreaterThan(5000);
    await expectOpen(bed, "lease", "op");
  });

  test("does not take an old renewTime for silence", async ({ bed }) => {
    await bed.locks.lease("op", { holder: unique("vm"), durationSeconds: 3600, renewedSecondsAgo: 7200 });
    expect(await refused(bed, "release op")).toContain("--assume-stopped");
  });

  test("refuses a holder on an unreachable node", async ({ bed }) => {
    const pod = await bed.workloads.pod({ node: await bed.workloads.node({ ready: false }) });
    await bed.api.delete(pod, 30);
    await bed.locks.lease("op", { holder: identityOf(pod), ...HOUR });
    expect((await row(bed, "op")).state).toBe("Unknown");
    expect(await refused(bed, "release op")).toContain("--assume-stopped");
  });

  test("takes a Pod that it may not see for alive", async ({ bed }) => {
    await bed.locks.lease("op", { holder: await failedHolder(bed), ...HOUR });
    const { kubeconfig } = await bed.account({
      verbs: ["get", "list", "watch", "update", "patch"],
      resources: ["leases"],
    });
    expect(await refused(bed, "release op", { kubeconfig })).toContain("--assume-stopped");
  });

  test("sends a server dry run to the server, and a client one nowhere", async ({ bed }) => {
    const before = await bed.locks.lease("op", { holder: await failedHolder(bed), ...HOUR });
    exits(0, await bed.run("release op --dry-run=client"));
    expect(await writesIn(bed.cluster.dir, bed.namespace)).toEqual([]);
    exits(0, await bed.run("release op --dry-run=server"));
    expect(await writesIn(bed.cluster.dir, bed.namespace)).toContainEqual(
      expect.stringMatching(/leases\/op \(dry run\)/),
    );
    expect(await bed.api.get(before)).toEqual(before);
  });

  test("takes kubectl's spellings of a kind", async ({ bed }) => {
    for (const style of ["lease", "configmap", "endpoints"]) await bed.locks.timed(style, `a-${style}`, { holder: "" });
    const references = [
      "leases/a-lease",
      "Lease/a-lease",
      "cm/a-configmap",
      "ConfigMaps/a-configmap",
      "ep/a-endpoints",
    ];
    for (const reference of references) exits(0, await bed.run(["release", reference]));
  });
});

describe.concurrent("what is not an election is refused, whatever the flags", () => {
  const FLAGS = "--force --assume-stopped";

  test("a node's heartbeat", async ({ bed }) => {
    const heartbeats = new Sandbox(bed.cluster, "kube-node-lease");
    const { name } = (await bed.workloads.node()).metadata;
    await heartbeats.locks.lease(name, { holder: name, durationSeconds: 40 });
    expect(await refused(heartbeats, `release lease/${name} ${FLAGS}`)).toMatch(/heartbeat/i);
    await heartbeats.close();
  });

  test("an API server's identity", async ({ bed }) => {
    const system = new Sandbox(bed.cluster, "kube-system");
    const name = unique("apiserver");
    await bed.api.create({
      kind: "Lease",
      metadata: { namespace: "kube-system", name, labels: { "apiserver.kubernetes.io/identity": "kube-apiserver" } },
      spec: { holderIdentity: `${name}_${randomUUID()}`, leaseDurationSeconds: 3600, renewTime: microTime(new Date()) },
    });
    expect(await refused(system, `release lease/${name} ${FLAGS}`)).toMatch(/API.server/i);
    await system.close();
  });

  test("Patroni's leader key, which has its own switchover", async ({ bed }) => {
    await bed.locks.patroni("Endpoints", "pg", "pg-0");
    expect(await refused(bed, `release pg ${FLAGS}`)).toMatch(/switchover/);
  });
});
