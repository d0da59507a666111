/** What `migrate --watch` selects, whom it yields to, and what it rides out. Its Deployment is in `test/nodes/`. */

import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { afterAll, test as base, beforeAll, describe, expect } from "vitest";
import { writeKubeconfig } from "../bed/access.ts";
import { startControlPlane } from "../bed/control-plane.ts";
import { identityOf } from "../bed/locks.ts";
import { answer, startProxy } from "../bed/proxy.ts";
import { startRolloutPlane } from "../bed/rollouts/plane.ts";
import { RolloutSandbox } from "../bed/rollouts/sandbox.ts";
import { Sandbox } from "../bed/sandbox.ts";
import { until } from "../bed/wait.ts";
import { accountFor, gatesIn, installGatePolicy, manifestsOf, untilAtRest, untilGate } from "../bed/watcher.ts";
import { exits } from "../e2e/checks.ts";
import { described, follow, found, healthy } from "../e2e/diagnosis.ts";
import { expectVersions } from "../e2e/rollout-fixture.ts";
import { deployOnOwnPlane } from "../harm/own-plane.ts";
import { migrate } from "../nodes/gate-fixture.ts";

let plane;
afterAll(() => plane?.stop());
beforeAll(async () => {
  plane = await startRolloutPlane();
});

// biome-ignore lint/correctness/noEmptyPattern: vitest reads a fixture's dependencies from this pattern
async function freshSandbox({}, use) {
  const bed = await RolloutSandbox.create(plane.cluster);
  await bed.grant("op", { verbs: ["get", "create", "update"], resources: ["leases"] });
  await use(bed);
  await bed.close();
}
const test = base.extend<{ bed: RolloutSandbox }>({ bed: freshSandbox });

const OLD = { version: "v1", runs: "elector old", replicas: 1, account: "op", stopDelaySeconds: 2 };
const NEW = { ...OLD, version: "v2", runs: "elector new" };
const WEB = { ...OLD, name: "web", runs: { web: "elector web" } };
const gated = async (bed) => (await gatesIn(bed)).map(({ workloads }) => workloads[0].name).sort();
const untilGated = (bed, ...names) => until(`gates on ${names}`, async () => `${await gated(bed)}` === `${names}`);

/** Under the role that `manifests rbac watch` prints. */
async function startWatcher(bed, words = "", cluster = bed.cluster) {
  const { token } = await accountFor(bed, "watch");
  const kubeconfig = writeKubeconfig(cluster, { token, namespace: bed.namespace });
  const watcher = bed.spawn(`migrate --watch ${words}`, { kubeconfig });
  await watcher.printed(/ watching /);
  return watcher;
}

async function watched(bed, words = "", cluster = bed.cluster) {
  await Promise.all([bed.deploy(OLD), installGatePolicy(bed)]);
  const watcher = await startWatcher(bed, words, cluster);
  await untilAtRest(bed, "old");
  return watcher;
}

async function rename(bed, watcher) {
  await bed.apply(NEW);
  await expectVersions(bed.judge, "v1", "v2");
  await watcher.printed(/another revision took over: under lease\/new, which replaces lease\/old, pod op-\S+ leads/);
}

describe.concurrent("a watcher", () => {
  test("takes up each workload that comes to hold a lock, and lets go of one that is deleted", async ({ bed }) => {
    const watcher = await watched(bed);
    await bed.apply({ ...OLD, name: "idle", runs: { idle: "idle" } });
    await bed.apply(WEB);
    await untilGated(bed, "op", "web");
    exits(0, await bed.kubectl("delete deploy/web"));
    await untilGated(bed, "op");
    expect(watcher.stderr).not.toContain("warning");
  });

  test("follows labels, and never selects a watcher", async ({ bed }) => {
    await Promise.all([bed.deploy(OLD), installGatePolicy(bed)]);
    await bed.apply(WEB);
    exits(0, await bed.kubectl("label deploy/web watched=yes kubectl-leader/watcher=other"));
    await startWatcher(bed, "-l watched=yes");
    exits(0, await bed.kubectl("label deploy/op watched=yes"));
    await untilAtRest(bed, "old");
    expect(await gated(bed)).toEqual(["op"]);
    exits(0, await bed.kubectl("label deploy/op watched-"));
    await untilGated(bed);
  });

  test("shows in ls and describe, and check finds it once it has gone quiet", async ({ bed }) => {
    const watcher = await watched(bed, "deploy/op --lapse 20s");
    expect((await bed.run("ls")).stderr).toContain("A watcher attends to deployment/op.");
    expect(await described(bed, "deploy/op")).toMatchObject({ watched: true, findings: [] });
    await healthy(bed);
    // Longer than the lapse, so the deadline has been moved at rest.
    await sleep(25_000);
    await healthy(bed);

    exits(0, await watcher.kill("SIGTERM"));
    await until("the finding", async () => (await bed.run("check")).code === 5);
    const { advice } = await found(bed, "quiet-watcher");
    await follow(bed, advice[1]);
    await healthy(bed);
  });

  test("whose gate has lapsed holds no rename back", async ({ bed }) => {
    await (await watched(bed, "--lapse 20s")).kill();
    await bed.apply(NEW);
    await until("the new leader", () => bed.judge.leaders.some((who) => who.startsWith("v2/")));
  });

  test("yields to a run of migrate, and sets a gate again after it", async ({ bed }) => {
    const watcher = await watched(bed, "--lapse 30s");
    exits(0, await migrate(bed, "deploy/op", bed.applying(NEW)));
    await expectVersions(bed.judge, "v1", "v2");
    expect(watcher.stderr).toContain("a run of migrate attends to the gate");
    await untilAtRest(bed, "new");
  });

  test("yields to another watcher, until that is quiet", async ({ bed }) => {
    const first = await watched(bed, "--lapse 60s");
    const second = await startWatcher(bed, "--lapse 20s");
    await second.printed(/another watcher attends/);
    await rename(bed, first);
    const { id } = await untilAtRest(bed, "new");
    await first.kill();
    await second.printed(/took over its gate/);
    await bed.apply({ ...OLD, version: "v3" });
    await expectVersions(bed.judge, "v1", "v2", "v3");
    expect(await gatesIn(bed)).toMatchObject([{ id }]);
  });

  test("with no policy says so once, and still opens a lock", async ({ bed }) => {
    await bed.deploy(OLD);
    const watcher = await startWatcher(bed);
    await watcher.printed(/no gate, only the fast failover: no admission policy .* manifests policy --gates-in/);
    expect(await gatesIn(bed)).toEqual([]);
    await bed.apply({ ...OLD, version: "v2" });
    await watcher.printed(/opened lease\/old/);
    await expectVersions(bed.judge, "v1", "v2");
    expect(watcher.stderr.match(/warning/g)).toHaveLength(1);
  });

  test("sets no gate between two revisions, and one as soon as a rollout has ended", async ({ bed }) => {
    await Promise.all([bed.deploy(OLD), installGatePolicy(bed)]);
    await bed.apply({ ...OLD, version: "v2", readyAfterSeconds: 600 });
    await until("both", async () => (await bed.api.list("Pod", bed.namespace)).length === 2);
    const watcher = await startWatcher(bed);
    await watcher.printed(/only the fast failover: .* more than one revision/);
    expect(await gatesIn(bed)).toEqual([]);
    exits(0, await bed.kubectl("rollout undo deploy/op"));
    await untilAtRest(bed, "old");
  });

  test("deposes nobody for a stalled Pod whose log it cannot read", async ({ bed }) => {
    await watched(bed);
    await bed.apply({ ...NEW, readyWhenLeading: true });
    await sleep(50_000);
    await expectVersions(bed.judge, "v1");
    expect(await gatesIn(bed)).toMatchObject([{ stage: "open" }]);
  });

  test("turns two workloads together that compete for one lock", async ({ bed }) => {
    await Promise.all([bed.deploy(OLD), installGatePolicy(bed)]);
    const twin = { name: "twin", stopDelaySeconds: 0 };
    await bed.apply({ ...OLD, ...twin });
    await startWatcher(bed, "deploy/op deploy/twin");
    await untilGate(bed, "is the twin's", ({ workloads, stage }) => workloads[0].name === "twin" && stage === "open");
    await untilAtRest(bed, "old");
    await bed.apply({ ...NEW, readyAfterSeconds: 12 });
    await bed.apply({ ...NEW, ...twin });
    await expectVersions(bed.judge, "v1", "v2");
  });

  test("drops a Pod that was deleted by force from its gate, once it is proved stopped", async ({ bed }) => {
    await watched(bed);
    const [{ metadata }] = await bed.api.list("Pod", bed.namespace);
    exits(0, await bed.kubectl(`delete pod ${metadata.name} --force --grace-period=0`));
    await untilGate(bed, "shuts it", ({ pods }) => pods.some(({ uid, shut }) => uid === metadata.uid && shut));
    await untilGate(bed, "has dropped it", ({ pods }) => pods.every(({ uid }) => uid !== metadata.uid));
    expect(bed.judge.verdict().twoLeadersSeconds).toBe(0);
  });

  test("backs off while it is throttled, and goes on after expired watches", async ({ bed, onTestFinished }) => {
    const [watches, refused] = [new Set<{ destroy(): void }>(), []];
    let trouble: number | undefined;
    const proxy = await startProxy(bed.cluster, (call) => {
      const isWatch = call.url.searchParams.has("watch");
      if (trouble === 429) refused.push(call.url.pathname);
      if (trouble === 429 || (trouble && isWatch)) return answer(call, trouble, "not now");
      if (isWatch) watches.add(call.response);
      return call.relay();
    });
    onTestFinished(proxy.close);
    const watcher = await watched(bed, "", proxy.cluster);
    for (const [code, ms] of [
      [429, 20_000],
      [410, 6000],
    ]) {
      trouble = code;
      for (const watch of watches) watch.destroy();
      await sleep(ms);
    }
    trouble = undefined;
    // Five watches, and five attempts for each request.
    expect(refused.length).toBeLessThan(200);
    await rename(bed, watcher);
  });

  test("rides out a restart of the API server, and a new token", async ({ onTestFinished }) => {
    const own = await startControlPlane();
    const bed = await Sandbox.create(own.cluster);
    onTestFinished(() => bed.close().then(own.stop));
    const pod = await bed.workloads.pod({
      owner: await bed.workloads.replicaSet(await bed.workloads.deployment("op"), 1, "7d4b9c6f5"),
    });
    await bed.locks.lease("old", { holder: identityOf(pod), durationSeconds: 600 });
    await installGatePolicy(bed);
    const [first, second] = [await accountFor(bed, "watch"), await accountFor(bed, "watch")];
    const tokenFile = join(bed.cluster.dir, "watcher-token");
    const config = JSON.parse(readFileSync(first.kubeconfig, "utf8"));
    writeFileSync(tokenFile, first.token);
    writeFileSync(first.kubeconfig, JSON.stringify({ ...config, users: [{ name: "bed", user: { tokenFile } }] }));
    const watcher = bed.spawn("migrate --watch deploy/op", { kubeconfig: first.kubeconfig });
    await untilGate(bed, "is open", ({ stage }) => stage === "open");

    writeFileSync(tokenFile, second.token);
    exits(0, await bed.kubectl(`delete serviceaccount ${first.name}`));
    await own.stopApiServer();
    await own.startApiServer();
    await bed.workloads.endPod(pod);
    await watcher.printed(/opened lease\/old/);
  });

  test("with -A leaves kube-system ungated, unless it is chosen", async ({ onTestFinished }) => {
    const bed = await deployOnOwnPlane(OLD, onTestFinished);
    const system = new RolloutSandbox(bed.cluster, "kube-system");
    onTestFinished(() => system.close());
    await system.grant("op", { verbs: ["get", "create", "update"], resources: ["leases"] });
    await Promise.all([system.deploy(OLD), installGatePolicy(bed).then(() => installGatePolicy(system))]);
    const { kubeconfig } = await accountFor(bed, "watch -A");
    const watcher = bed.spawn("migrate --watch -A", { kubeconfig });
    await watcher.printed(/deployment\/op in kube-system: no gate, only the fast failover/);
    await untilAtRest(bed, "old");
    await rename(bed, watcher);
    expect(await gatesIn(system)).toEqual([]);
    bed.spawn("migrate --watch deploy/op -n kube-system", { kubeconfig });
    await untilAtRest(system, "old");
  });

  test.for([
    ["--watch -- true", "runs no command"],
    ["--watch --evict", "--evict does not go with --watch"],
    ["--watch --dry-run", "--dry-run does not go with --watch"],
    ["--watch -A deploy/op", "a name is in one namespace"],
    ["--watch old new", "give either workloads or locks"],
    ["--watch -n nowhere", "there is no namespace nowhere"],
    ["--watch --health-port 99999", "it must be a port"],
    ["deploy/op -A", "-A needs --watch"],
  ])("refuses migrate %s", async ([words, message], { bed }) => {
    const run = await bed.run(`migrate ${words}`);
    exits(1, run);
    expect(run.stderr).toContain(message);
    expect(await bed.writes()).toEqual([]);
  });

  test("that may list nothing exits, and does not pass for one at work", async ({ bed }) => {
    const run = await bed.run("migrate --watch", await bed.account());
    exits(1, run);
    expect(run.stderr).toContain("cannot list");
  });

  test("has no right to policies, evictions or other namespaces", async ({ bed }) => {
    const objects = await manifestsOf(bed, "watcher -n shop --image example.com/leader:1");
    expect(objects.map(({ kind }) => kind)).toEqual(["ServiceAccount", "Role", "RoleBinding", "Deployment"]);
    expect(JSON.stringify(objects[1].rules)).not.toMatch(/admission|eviction|delete/);
    const wide = await manifestsOf(bed, "watcher -A -n shop --image example.com/leader:1");
    expect(JSON.stringify(wide[1].rules)).not.toMatch(/admission|eviction|delete/);
  });
});
