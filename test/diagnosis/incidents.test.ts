/** Outages from public reports, each with the finding that matches its cause. */

import { randomUUID } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import { describe, expect } from "vitest";
import { crashLooping, createApp, exited, runningSince, setContainer, timeAgo } from "../bed/apps.ts";
import { identityOf } from "../bed/locks.ts";
import { nodeWithLog } from "../bed/log-server.ts";
import { unique } from "../bed/names.ts";
import { until } from "../bed/wait.ts";
import { exits, expectHandover, ls, namesOf, row } from "../e2e/checks.ts";
import { codesOf, DAY_SECONDS, described, follow, found, healthy, heldBy, nextSecond } from "../e2e/diagnosis.ts";
import { test } from "../e2e/fixture.ts";
import { ELECTS, electorAccount, silentFor } from "./scenes.ts";

const sidecars = (...names) => names.map((name) => ({ name }));
const asks = (bed, lock) => `attempting to acquire leader lease ${bed.namespace}/${lock}...\n`;

async function app(bed, shape = {}) {
  const created = await createApp(bed, { name: "op", nodes: [shape.node ?? (await bed.workloads.node())], ...shape });
  return { ...created, pod: created.pods[0] };
}

/** A Pod whose init container ran for 30 s, until `secondsAgo`. */
async function withInitContainer(bed, secondsAgo) {
  const spec = { initContainers: [{ name: "setup", image: "example.invalid/app" }] };
  const state = exited(0, secondsAgo, 30, "Completed");
  const done = { name: "setup", image: "app", imageID: "", ready: true, restartCount: 0, state };
  return bed.api.setStatus(await bed.workloads.pod({ spec }), { initContainerStatuses: [done] });
}

async function logging(bed, onTestFinished, log) {
  const { node, close } = await nodeWithLog(bed, log);
  onTestFinished(close);
  return node;
}

async function foundEverywhere(bed, code) {
  const { findings } = JSON.parse((await bed.run("check -A -o json")).stdout);
  expect(codesOf({ findings: findings.filter(({ object }) => object.namespace === bed.namespace) })).toEqual([code]);
}

describe.concurrent("nobody leads", () => {
  test("19: after a boot, while a new standby outwaits an old Lease", async ({ bed }) => {
    const pod = await withInitContainer(bed, 45);
    await bed.locks.lease("op", silentFor(18 * DAY_SECONDS, identityOf(pod), { durationSeconds: 137 }));
    const lastState = exited(255, 60, 20 * DAY_SECONDS, "Unknown");
    await setContainer(bed, pod, "main", { restartCount: 1, state: runningSince(timeAgo(40)), lastState });
    await bed.elector("restarted", "op", { pod });
    const { message, advice } = await found(bed, "waiting-for-expiry");
    expect(message).toMatch(/waits out the stale lease of 2m17s in full.*A restart would begin the wait again/);
    expect(exits(0, await bed.run("describe op"))).not.toMatch(/kubectl delete|will not help/);
    await follow(bed, advice[0]);
    await expectHandover(bed, "restarted");
  });

  test("20: as a probe kills each process before it has waited out the Lease", async ({ bed }) => {
    const short = unique("worker");
    const { pod, name } = await app(bed, {
      hostNetwork: true,
      node: await bed.workloads.node({ name: `${short}.example.com` }),
    });
    await bed.locks.lease("leader", silentFor(3600, short, { durationSeconds: 60 }));
    await setContainer(bed, pod, "main", crashLooping(exited(137, 5, 20)));
    const { message, advice } = await found(bed, "restart-loop");
    expect(message).toMatch(/is killed after 20s .* before it has waited out the stale lease of 60s/);
    expect(codesOf(await described(bed, name))).toEqual(["restart-loop"]);
    await foundEverywhere(bed, "restart-loop");
    await follow(bed, advice[0], "--wait=false");
    expect((await row(bed, "leader")).state).toBe("Free");
  });

  test("21: as Camel's standbys wait for an evicted Pod", async ({ bed }) => {
    const node = await bed.workloads.node();
    const { pod } = await app(bed, { nodes: [node, node] });
    await bed.workloads.endPod(pod, { reason: "Evicted" });
    const metadata = { labels: { provider: "camel" } };
    await bed.locks.lease("leaders-lock", silentFor(3 * DAY_SECONDS, pod.metadata.name, { metadata }));
    const { message, advice } = await found(bed, "stuck");
    expect(message).toMatch(/^Stuck: .*Evicted.*Camel's standbys wait/);
    await follow(bed, advice[0], "--wait=false");
    expect((await row(bed, "leaders-lock")).state).toBe("Free");
  });

  test("22: once the binding for its lock in another namespace is deleted", async ({
    bed,
    elsewhere,
    onTestFinished,
  }) => {
    let elector;
    const node = await logging(bed, onTestFinished, () => elector?.stderr ?? "");
    const account = await bed.account({ verbs: ["list", "watch"], resources: ["nodes"], clusterWide: true });
    const metadata = { namespace: elsewhere.namespace, name: "election" };
    await bed.api.create({ kind: "Role", metadata, rules: [{ apiGroups: ["*"], resources: ["*"], verbs: ["*"] }] });
    const subjects = [{ kind: "ServiceAccount", namespace: bed.namespace, name: account.name }];
    const binding = await bed.api.create({
      kind: "RoleBinding",
      metadata,
      subjects,
      roleRef: { kind: "Role", name: "election" },
    });
    const { pod } = await app(bed, { node, account: account.name });
    const timings = { leaseSeconds: 20, renewSeconds: 18, retrySeconds: 1 };
    const options = { pod, namespace: elsewhere.namespace, kubeconfig: account.kubeconfig, timings };
    elector = await bed.leader("first", "op", options);
    await bed.api.delete(binding);
    await elector.printed(/forbidden/);
    // Across the cluster, only a holder whose renewal is late has its log read.
    await sleep((timings.leaseSeconds / 4 + 1) * 1000);
    await Promise.all([found(bed, "missing-rights"), foundEverywhere(bed, "missing-rights")]);

    await elector.ended;
    await bed.workloads.restartContainer(pod, "main");
    elector = await bed.elector("second", "op", { ...options, timings: undefined });
    await until("the lock to expire", async () => (await row(elsewhere, "op")).state === "Expired");
    const [{ advice }] = await Promise.all([found(bed, "missing-rights"), foundEverywhere(bed, "missing-rights")]);
    expect(advice[0].command).toContain(
      `-n ${elsewhere.namespace} --verb=get,update --resource=leases --resource-name=op`,
    );
    for (const step of advice) await follow(bed, step);
    await expectHandover(bed, "first", "second");
  });

  test("23: for want of rights to the ConfigMap that its log names", async ({ bed, onTestFinished }) => {
    let elector;
    const node = await logging(bed, onTestFinished, () => elector?.stderr ?? "");
    const account = await bed.account({ verbs: ["get", "create", "update"], resources: ["leases"] });
    const { pod, name } = await app(bed, { node, account: account.name });
    elector = await bed.elector("op", "op", { pod, style: "configmap", kubeconfig: account.kubeconfig });
    await elector.printed(/forbidden/);
    const { message, advice } = await found(bed, "missing-rights", name);
    expect(message).toContain("may not get, update, create configmaps");
    expect(exits(0, await bed.run("describe"))).toMatch(/deployment\/op .* missing-rights /);
    for (const step of advice) await follow(bed, step);
    await expectHandover(bed, "op");
  });

  test("28: under the lock of the one container in five that crashes", async ({ bed }) => {
    const node = await bed.workloads.node();
    const names = ["attacher", "resizer", "snapshotter", "monitor", "provisioner"];
    const { pods, pod, name } = await app(bed, { containers: sidecars(...names), nodes: [node, node] });
    for (const lock of names.slice(0, 4)) await heldBy(bed, lock, pod);
    await bed.locks.lease("provisioner", silentFor(600, identityOf(pod)));
    for (const each of pods) await setContainer(bed, each, "provisioner", crashLooping());
    const finding = await found(bed, "no-leader");
    expect(finding).toMatchObject({
      object: { name: "provisioner" },
      message: expect.stringContaining("container provisioner"),
    });
    expect(exits(0, await bed.run(`who ${name}`))).toBe(`pod/${pod.metadata.name}\n`);
    expect((await described(bed, "attacher")).locks).toMatchObject([
      { state: "Held", standbys: [{ name: pods[1].metadata.name }] },
    ]);
  });

  test("29: as the holder's node is not Ready", async ({ bed }) => {
    const node = await bed.workloads.node({ ready: false });
    await bed.locks.lease("op", silentFor(600, identityOf((await app(bed, { node })).pod)));
    const { message, advice } = await found(bed, "holder-unreachable");
    expect(message).toContain(`its node ${node.metadata.name} is not Ready`);
    expect(await follow(bed, advice.at(-1))).toContain("NodeStatusUnknown");
    expect(exits(0, await bed.run("describe op"))).not.toContain("still runs");
    expect(await follow(bed, advice[0])).toContain("deleted");
  });

  test.for([
    ["gone", "op-lock", "stuck"],
    ["missing", "op-lock", "no-owner"],
    ["missing", "unrelated-lock", "no-owner"],
  ])("31: under a for-life lock whose owner is %s, named %s", async ([owner, lock, code], { bed }) => {
    const node = await bed.workloads.node();
    const { pods, pod, name } = await app(bed, { nodes: [node, node] });
    await bed.locks.forLife(lock, owner === "gone" ? pod : undefined);
    await bed.api.delete(pod);
    await setContainer(bed, pods[1], "main", crashLooping());
    await Promise.all([found(bed, code), found(bed, code, name)]);
    expect(await described(bed, name)).toMatchObject({ locks: [{ name: lock }], findings: [{ code }] });
  });

  test("under a lock whose holder was never traced, while a log asks for it", async ({ bed, onTestFinished }) => {
    await app(bed, { node: await logging(bed, onTestFinished, () => asks(bed, "jobs")) });
    await bed.locks.lease("jobs", silentFor(600, randomUUID()));
    await Promise.all([found(bed, "no-leader"), foundEverywhere(bed, "no-leader")]);
  });

  test("under such a lock with no log to go by, if a workload beside it has its election on", async ({ bed }) => {
    await app(bed, { name: "web" });
    await bed.locks.lease("jobs", silentFor(600, randomUUID()));
    await healthy(bed);
    await app(bed, { ...ELECTS, account: await electorAccount(bed) });
    expect((await found(bed, "no-leader")).message).toContain("nobody leads deployment/op");
  });

  test("in a workload that should have Pods and has none, but not in one that is scaled down", async ({ bed }) => {
    const { pod, workload } = await app(bed);
    await bed.locks.lease("op", silentFor(600, identityOf(pod)));
    await bed.api.delete(pod);
    expect((await found(bed, "no-leader")).message).toContain("none of its Pods is running");
    await bed.api.patch(workload, { spec: { replicas: 0 } });
    await healthy(bed);
  });
});

describe.concurrent("nothing is found", () => {
  test("24: in a webhook with its controller's image, or where the log was rotated", async ({
    bed,
    onTestFinished,
  }) => {
    const node = await logging(bed, onTestFinished, () => "serving on :9443\n");
    const controller = await app(bed, { node, containers: [{ name: "main", args: ["--leader-elect"] }] });
    await heldBy(bed, "op", controller.pod);
    const webhook = await app(bed, { node, name: "webhook", containers: [{ name: "main", args: ["webhook"] }] });
    const silent = await app(bed, { name: "no-kubelet" });
    for (const scope of ["", controller.name, webhook.name, silent.name]) await healthy(bed, scope);
    expect((await described(bed, webhook.name)).findings).toEqual([]);
  });

  test("in a lock that its workload has left for another, or that an init container used", async ({ bed }) => {
    const old = await app(bed);
    await bed.locks.lease("left", silentFor(600, identityOf(old.pod)));
    await bed.api.delete(old.pod);
    await heldBy(bed, "op", (await createApp(bed, { name: "op", nodes: [await bed.workloads.node()] }, old)).pods[0]);

    await bed.locks.lease("schema", silentFor(600, identityOf(await withInitContainer(bed, 590))));
    expect((await healthy(bed)).locks).toBe(3);
  });
});

describe.concurrent("it is seen", () => {
  test("25: that a new revision renamed the provisioner's lock alone", async ({ bed }) => {
    const [nodes, containers] = [[await bed.workloads.node()], sidecars("csi-provisioner", "csi-attacher")];
    const provisioning = (lock, startMs) =>
      bed.locks.lease(lock, {
        holder: `${startMs + 15}-382-${lock}`,
        durationSeconds: 3600,
        manager: "csi-provisioner",
      });
    const [oldMs, newMs] = [Date.now() - 3_600_000, Date.now() - 1000];
    const old = await createApp(bed, { name: "csi", nodes, containers, startedMs: [oldMs] });
    await provisioning("old-example-com", oldMs);
    await bed.locks.lease("attacher", {
      holder: old.pods[0].metadata.name,
      durationSeconds: 3600,
      manager: "csi-attacher",
    });
    await nextSecond();
    await createApp(bed, { name: "csi", nodes, containers, startedMs: [newMs] }, old);
    await provisioning("new-example-com", newMs);
    expect((await found(bed, "two-leaders")).advice[0].command).toContain(
      "migrate lease/old-example-com lease/new-example-com",
    );
  });

  test("27: that a workload waits for a second lock, and who has it", async ({ bed, onTestFinished }) => {
    const node = await logging(bed, onTestFinished, () => asks(bed, "first") + asks(bed, "second"));
    const [mine, theirs] = [await app(bed, { node }), await app(bed, { name: "other" })];
    await heldBy(bed, "first", mine.pod);
    await heldBy(bed, "second", theirs.pod);
    const { locks, findings } = await described(bed, mine.name);
    expect(namesOf(locks)).toEqual(["first", "second"]);
    expect(findings).toMatchObject([
      { message: expect.stringContaining(`${theirs.pod.metadata.name} of deployment/other holds`) },
    ]);
  });

  test("30: that the leader keeps changing, and how each term ended", async ({ bed }) => {
    const node = await bed.workloads.node();
    const { pods } = await app(bed, { nodes: [node, node] });
    const holders = [0, 1, 0, 1, 0].map((index) => identityOf(pods[index]));
    const lease = await bed.locks.lease("op", { holder: holders[4], durationSeconds: 3600, transitions: 4 });
    await bed.api.patch(lease, { spec: { acquireTime: lease.spec.renewTime } });
    for (const [index, holder] of holders.entries()) {
      const { namespace } = bed;
      const event = {
        reason: "LeaderElection",
        message: `${holder} became leader`,
        lastTimestamp: timeAgo(120 - 28 * index),
      };
      const involvedObject = { kind: "Lease", namespace, name: "op" };
      await bed.api.create({ kind: "Event", metadata: { namespace, name: `op.${index}` }, involvedObject, ...event });
    }
    const restarted = (lastState) => ({ restartCount: 2, state: runningSince(timeAgo(15)), lastState });
    await setContainer(bed, pods[0], "main", restarted(exited(137, 50, 40, "OOMKilled")));
    await setContainer(bed, pods[1], "main", restarted(exited(1, 20, 40)));
    const text = exits(0, await bed.run("describe op"));
    expect(text).toMatch(/Terms: +\d\d:\d\d:\d\dZ to \d\d:\d\d:\d\dZ: pod op-/);
    expect(text).toMatch(/exited with 137 \(OOMKilled\)\n +nobody for .*\n.*exited with 1 \(Error\)\n.*\n.* to now: /);
    expect((await found(bed, "flapping")).advice[0].command).toContain("--previous");
  });

  test.for([
    ["slog text", (lock) => `level=INFO msg="Attempting to acquire leader lease..." lock=${lock}`],
    ["JSON", (lock) => JSON.stringify({ lock, msg: "Attempting to acquire leader lease..." })],
  ])("33: which lock a log in %s asks for", async ([, lineFor], { bed, elsewhere, onTestFinished }) => {
    await heldBy(elsewhere, "op", await elsewhere.workloads.pod());
    const { name } = await app(bed, {
      node: await logging(bed, onTestFinished, () => lineFor(`${elsewhere.namespace}/op`)),
    });
    expect((await described(bed, name)).locks).toMatchObject([{ namespace: elsewhere.namespace, name: "op" }]);
  });

  test("34: that a Lease has been free for long, and --include-free deletes it", async ({ bed }) => {
    await bed.locks.lease("released", silentFor(60 * DAY_SECONDS, ""));
    await bed.locks.lease("recent", silentFor(3600, ""));
    expect(exits(0, await bed.run("prune --yes"))).toMatch(/1 lock with no holder.*\n.*--include-free/);
    expect(await bed.writes()).toEqual([]);
    exits(0, await bed.run("prune --include-free --older-than 1m --yes"));
    expect(namesOf(await ls(bed))).toEqual(["recent"]);
  });
});
