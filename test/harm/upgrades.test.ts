/** Upgrades that go badly for reasons of their own. Each is played without the plugin too, where that says anything. */

import { setTimeout as sleep } from "node:timers/promises";
import { loadAll } from "js-yaml";
import { describe, expect } from "vitest";
import { helmBinary } from "../bed/binaries.ts";
import { PLUGIN_IMAGE } from "../bed/nodes/images.ts";
import { workloadOf } from "../bed/nodes/manifests.ts";
import { until } from "../bed/wait.ts";
import { exits } from "../e2e/checks.ts";
import { follow } from "../e2e/diagnosis.ts";
import { NEW, node, OLD, stopKubelet, test } from "../nodes/fixture.ts";
import { expectNoGate, gatesIn, installGatePolicy, migrate, teamOf, upgrade } from "../nodes/gate-fixture.ts";
import { killAt, STEPS } from "../nodes/kills.ts";
import { both, expectNoWorse, ONE, TWO_LOCKS, untilLeads, upgradeBoth, versionsOf } from "./compare.ts";

const helm = await helmBinary();
const V1 = { ...OLD, ...ONE };
const KEPT = { ...V1, version: "v2" };
const RENAMED = { ...NEW, ...ONE };
const LEASE_SECONDS = 15;

const list = (...items) => JSON.stringify({ apiVersion: "v1", kind: "List", items });
const asAdmin = (bed, app) => [...bed.applying(app), `--kubeconfig=${bed.kubeconfig}`];
const podsIn = (bed) => bed.api.list("Pod", bed.namespace);

async function team(bed) {
  await installGatePolicy(bed);
  return teamOf(bed, "deploy/op");
}

/** Lets the Pods of `bed` keep their locks in a namespace that its team cannot see. */
async function hiddenNamespace(bed) {
  const namespace = `${bed.namespace}-locks`;
  exits(0, await bed.kubectl(`create namespace ${namespace}`));
  exits(0, await bed.kubectl(`create role locks -n ${namespace} --verb=get,create,update --resource=leases`));
  exits(
    0,
    await bed.kubectl(`create rolebinding locks -n ${namespace} --role=locks --serviceaccount=${bed.namespace}:op`),
  );
  return namespace;
}

async function deleteLeader(bed) {
  await until("a leader", () => bed.judge.leaders.length > 0, 120_000);
  const terms = bed.judge.terms.length;
  await bed.api.delete(await bed.leaderPod(), 30);
  await bed.judge.term(terms + 1, 120_000);
}

describe.concurrent("an upgrade", () => {
  test("at 137/107/26 s", async ({ bed, elsewhere, annotate }) => {
    const beds = [bed, elsewhere];
    const timings = { leaseSeconds: 137, renewSeconds: 107, retrySeconds: 26 };
    await both(beds, (it) => it.deploy({ ...V1, timings }));
    exits(0, await upgradeBoth(beds, { ...KEPT, timings }));
    await both(beds, (it) => untilLeads(it.judge, "v2"));
    await expectNoWorse(beds, annotate);
  });

  test("G1: to a version that takes 120 s to start", async ({ bed, elsewhere, annotate }) => {
    const beds = [bed, elsewhere];
    await both(beds, (it) => it.deploy(V1));
    expect(exits(0, await upgradeBoth(beds, { ...KEPT, startSeconds: 120 }))).not.toContain("deposing");
    await both(beds, (it) => untilLeads(it.judge, "v2"));
    await expectNoWorse(beds, annotate);
  });

  test("G2: to one that is never Ready, and crashes 5 s after it leads", async ({ bed, elsewhere, annotate }) => {
    const beds = [bed, elsewhere];
    await both(beds, (it) => it.deploy(V1));
    const run = await upgradeBoth(beds, { ...KEPT, crashAfterSeconds: 5 }, { words: "deploy/op --timeout=150s" });
    expect(exits(1, run).match(/deposing/g)).toHaveLength(1);
    expect(JSON.parse(run.stdout).outcome).toBe("went-back");
    expect(run.stderr).not.toContain("admitted revision");
    expect(bed.judge.terms.map(({ who }) => who.split("/")[0])).toEqual(["v1", "v2", "v1"]);
    expect(bed.judge.leaders).toHaveLength(1);
    await expectNoWorse(beds, annotate, { extraSeconds: LEASE_SECONDS });
  });

  test.for([
    ["its only lock", {}, 0],
    ["two locks", TWO_LOCKS, LEASE_SECONDS + 10],
  ] as const)(
    "G3: that keeps %s, while a sidecar takes 90 s to stop",
    async ([, locks, extraSeconds], { bed, elsewhere, annotate }) => {
      const beds = [bed, elsewhere];
      await both(beds, (it) => it.deploy({ ...V1, ...locks, lingerSeconds: 90 }));
      exits(0, await upgradeBoth(beds, { ...KEPT, ...locks }));
      await both(beds, (it) => untilLeads(it.judge, "v2"));
      await expectNoWorse(beds, annotate, { extraSeconds });
    },
  );

  test("G5: whose command fails after it has applied two kept locks", async ({ bed, elsewhere, annotate }) => {
    const beds = [bed, elsewhere];
    const next = { ...KEPT, ...TWO_LOCKS, readyAfterSeconds: 45 };
    await both(beds, (it) => it.deploy({ ...V1, ...TWO_LOCKS }));
    const command = ["sh", "-c", '"$@"; exit 1', "sh", ...bed.applying(next)];
    expect(exits(1, await upgradeBoth(beds, next, { command }))).not.toContain("deposing");
    for (const container of ["main", "attacher"]) {
      await both(beds, (it) => untilLeads(it.judgeOf(container), "v2"));
      await expectNoWorse(beds, annotate, { container });
    }
    await expectNoGate(bed);
  });

  test.for(["two locks", "a hidden lock"])(
    "G6: that left its gate, on %s, lets a replacement lead",
    async (shape, { bed, elsewhere, annotate }) => {
      const beds = [bed, elsewhere];
      await both(beds, async (it) =>
        it.deploy({ ...V1, ...(shape === "two locks" ? TWO_LOCKS : { namespace: await hiddenNamespace(it) }) }),
      );
      exits(0, await bed.run("migrate deploy/op --reserve-only", await team(bed)));
      await both(beds, deleteLeader);
      await expectNoWorse(beds, annotate);
      expect(await gatesIn(bed)).toHaveLength(1);
    },
  );

  test("G7: whose init container takes a mutex", async ({ bed, elsewhere, annotate }) => {
    const beds = [bed, elsewhere];
    await both(beds, (it) => it.deploy({ ...V1, mutex: "schema" }));
    expect(exits(0, await upgradeBoth(beds, { ...KEPT, mutex: "schema" }))).not.toContain("deposing");
    await both(beds, (it) => untilLeads(it.judge, "v2"));
    await expectNoWorse(beds, annotate);
  });

  test("whose leader releases its lock on exit", async ({ bed, elsewhere, annotate }) => {
    const beds = [bed, elsewhere];
    const shape = {
      script: "trap exit TERM; sleep 999999 & wait",
      sidecars: [{ name: "polite", lock: "old", releases: true }],
      readyAfterSeconds: 0,
    };
    await both(beds, async (it) => it.apply({ ...V1, ...shape }).then(() => it.judgeOf("polite").term(1)));
    exits(0, await upgradeBoth(beds, { ...KEPT, ...shape }));
    await both(beds, (it) => untilLeads(it.judgeOf("polite"), "v2"));
    await expectNoWorse(beds, annotate, { container: "polite" });
  });

  test("G8: of an OnDelete StatefulSet says what it waits for, and --abort removes its gate", async ({ bed }) => {
    const shape = { kind: "StatefulSet", updateStrategy: { type: "OnDelete" } } as const;
    await bed.deploy({ ...V1, ...shape });
    const run = bed.spawn(["migrate", "sts/op", "--", ...bed.applying({ ...RENAMED, ...shape })]);
    await run.printed(/its update strategy is OnDelete/, 90_000);
    run.signal("SIGINT");
    exits(4, await run.finished());
    expect(exits(0, await migrate(bed, "sts/op --abort"))).toContain("its rollout has not ended");
    await expectNoGate(bed);
  });

  test("of a StatefulSet ends at its partition", async ({ bed }) => {
    const shape = { kind: "StatefulSet", replicas: 2, updateStrategy: { rollingUpdate: { partition: 1 } } } as const;
    await bed.deploy({ ...V1, ...shape });
    exits(0, await migrate(bed, "sts/op", bed.applying({ ...KEPT, ...shape })));
    await expectNoGate(bed);
  });

  test("G9: that someone else starts is not mistaken for a scale or an annotation", async ({
    bed,
    elsewhere,
    annotate,
  }) => {
    const beds = [bed, elsewhere];
    await both(beds, (it) => it.deploy({ ...V1, stopDelaySeconds: 10 }));
    const run = bed.spawn("migrate deploy/op");
    await run.printed(/set a gate/);
    exits(0, await bed.kubectl("annotate deploy/op note=1"));
    await bed.deploy({ ...V1, stopDelaySeconds: 10, replicas: 2 });
    await sleep(15_000);
    expect(run.running).toBe(true);
    await both(beds, (it) => it.apply(RENAMED));
    exits(0, await run.finished(200_000));
    await expectNoWorse(beds, annotate, { extraSeconds: LEASE_SECONDS });
    expect(elsewhere.judge.verdict().twoLeadersSeconds).toBeGreaterThan(0);
  });

  test("G10: of two Deployments that compete for one lock turns them together", async ({
    bed,
    elsewhere,
    annotate,
  }) => {
    const beds = [bed, elsewhere];
    const labels = { release: "op" };
    const [slow, fast] = [
      { name: "slow", labels },
      { name: "fast", labels },
    ];
    await both(beds, (it) => it.deploy({ ...V1, ...slow }).then(() => it.deploy({ ...V1, ...fast })));
    const next = [
      { ...RENAMED, ...slow, readyAfterSeconds: 25 },
      { ...RENAMED, ...fast },
    ];
    const command = [...bed.applying(next[0]), ...bed.applying(next[1]).slice(-2)];
    const [run] = await Promise.all([
      migrate(bed, "-l release=op", command),
      ...next.map((app) => elsewhere.apply(app)),
    ]);
    exits(0, run);
    await expectNoWorse(beds, annotate, { extraSeconds: LEASE_SECONDS });
    expect(elsewhere.judge.verdict().twoLeadersSeconds).toBeGreaterThan(0);
  });

  test("G11, G18: by a team does not succeed while its Recreate Pod crashes, and names that Pod", async ({ bed }) => {
    const strategy = { type: "Recreate" };
    await bed.deploy({ ...V1, strategy });
    const run = await migrate(
      bed,
      "deploy/op --timeout=90s",
      asAdmin(bed, { ...KEPT, strategy, script: "exit 1" }),
      await team(bed),
    );
    exits(4, run);
    expect(run.stderr).toMatch(/^waiting for the rollout of deployment\/op: pod op-\S+ is in CrashLoopBackOff/m);
    await expectNoGate(bed);
  });

  test("G11: by a team says that it cannot see the lock, and which role can", async ({ bed }) => {
    const namespace = await hiddenNamespace(bed);
    await bed.deploy({ ...V1, namespace });
    const said = exits(0, await migrate(bed, "deploy/op", asAdmin(bed, { ...KEPT, namespace }), await team(bed)));
    for (const words of ["may not list those of other namespaces", "manifests rbac read -A"])
      expect(said).toContain(words);
    await untilLeads(bed.judge, "v2");
  });

  test.for([
    ["binding", ({ id }) => `validatingadmissionpolicybinding/kubectl-leader-gate-${id}`, "no longer enforced"],
    ["record", () => "serviceaccount/kubectl-leader-gate.deployment.op", "deleted by someone else"],
  ] as const)("G12: notices that its %s is deleted, and leaves nothing", async ([, objectOf, words], { bed }) => {
    await bed.deploy(V1);
    const run = bed.spawn(["migrate", "deploy/op", "--", ...bed.applying({ ...RENAMED, readyAfterSeconds: 40 })]);
    await run.printed(/upgrade command succeeded/, 90_000);
    const [gate] = await gatesIn(bed);
    exits(0, await bed.kubectl(`delete ${objectOf(gate)}`));
    expect(exits(1, await run.finished())).toContain(words);
    await expectNoGate(bed, gate.id);
  });

  test("G13: reports an old standby that restarts with the new name", async ({ bed }) => {
    const name = (lock) =>
      bed.kubectl(
        "apply -f -",
        list({ apiVersion: "v1", kind: "ConfigMap", metadata: { name: "op" }, data: { lock } }),
      );
    await name("old");
    await bed.deploy({ ...OLD, lockFrom: "op" });
    const run = bed.spawn("migrate deploy/op");
    await run.printed(/set a gate/);
    await name("new");
    const { metadata: leader } = await bed.leaderPod();
    await bed.api.delete(
      (await podsIn(bed)).find(({ metadata }) => metadata.name !== leader.name),
      30,
    );
    await until("two leaders", () => bed.judge.leaders.length === 2);
    await bed.apply({ ...NEW, lockFrom: "op" });
    expect(exits(1, await run.finished(200_000))).toContain("took lease/new beside the lock that it replaces");
  });

  test("G13: reports a manifest that empties the live Lease", async ({ bed }) => {
    await bed.deploy({ ...OLD, timings: { leaseSeconds: 30, renewSeconds: 25, retrySeconds: 8 } });
    const run = bed.spawn("migrate deploy/op");
    await run.printed(/set a gate/);
    const empty = () => bed.kubectl(`patch lease/old --type=merge -p {"spec":{"holderIdentity":""}}`);
    await until(
      "two leaders",
      () =>
        empty()
          .then(() => sleep(1500))
          .then(() => bed.judge.terms.length > 1),
      200_000,
    );
    await bed.apply({ ...KEPT, replicas: 2 });
    expect(exits(1, await run.finished(200_000))).toContain("someone emptied lease/old under its leader");
  });

  test("G13: does not succeed if the new version holds no election", async ({ bed }) => {
    await bed.deploy(V1);
    const run = await migrate(
      bed,
      "deploy/op",
      bed.applying({ ...KEPT, script: "trap exit TERM; sleep 999999 & wait" }),
    );
    expect(exits(4, run)).toContain("if they hold no election, they have worked beside the old leader");
  });

  test("G16: warns of another workload of its release, and says how to cover both", async ({ bed }) => {
    const labels = { "app.kubernetes.io/instance": "op" };
    await bed.deploy({ ...V1, labels });
    await bed.apply({ ...V1, labels, name: "web", lock: "web" });
    await bed.judge.term(2);
    const { warnings } = JSON.parse((await migrate(bed, "deploy/op --dry-run", ["true"])).stdout);
    expect(warnings[0].message).toContain("deployment/web of the same release holds a lock too");
    const plan = await bed.run(warnings[0].advice[0].argv.slice(warnings[0].advice[0].argv.indexOf("migrate")));
    expect(exits(0, plan)).toMatch(/set a gate on deployment\/op.*set a gate on deployment\/web/s);
  });

  test("G17: refuses a name that is another controller's, even on a first install", async ({ bed }) => {
    // As an Argo Rollout names its ReplicaSets.
    exits(
      0,
      await bed.kubectl(
        "apply -f -",
        list({ ...workloadOf(V1), kind: "ReplicaSet", metadata: { name: "op-6c9f7d58b4" } }),
      ),
    );
    await bed.judge.term(1);
    expect(exits(3, await migrate(bed, "deploy/op --reserve-only --ignore-not-found"))).toContain(
      "belongs to replicaset/op-6c9f7d58b4",
    );
  });

  test("G19: by a Job runs each time that the Job is applied", async ({ bed }) => {
    await installGatePolicy(bed);
    await bed.deploy(V1);
    const job = exits(0, await bed.run(`manifests job deploy/op --image ${PLUGIN_IMAGE} -n ${bed.namespace}`));
    for (const next of [RENAMED, { ...V1, version: "v3" }]) {
      expect(exits(0, await bed.kubectl("apply -f -", job))).toContain("job.batch/leader-op created");
      await until("its gate", async () => (await gatesIn(bed))[0]?.stage === "open", 60_000);
      await bed.apply(next);
      await until("the Job to go", async () => (await bed.kubectl("get job/leader-op")).code !== 0, 200_000);
    }
    expect(versionsOf(bed.judge)).toEqual(["v1", "v2", "v3"]);
    expect(bed.judge.verdict().twoLeadersSeconds).toBe(0);
  });

  test("G18, G20: by hooks tries a bad image once, and Helm shows why it failed", async ({ bed }) => {
    await installGatePolicy(bed);
    const hooks = await bed.run(
      `manifests job deploy/op --image ${PLUGIN_IMAGE} --hooks argocd --timeout=45s -n ${bed.namespace}`,
    );
    const chart = (app) => bed.chart(app, ...loadAll(hooks.stdout));
    await bed.exec([helm, "install", "op", chart(V1)]);
    await bed.judge.term(1);
    const tries = new Set();
    const upgrading = bed.start([helm, "upgrade", "op", chart({ ...KEPT, hasBadImage: true })]);
    await until(
      "Helm to give up",
      async () => {
        for (const { metadata } of await podsIn(bed))
          if (metadata.labels["job-name"] === "leader-op") tries.add(metadata.name);
        return !upgrading.running;
      },
      200_000,
    );
    expect(exits(1, await upgrading.finished())).toMatch(/pod op-\S+ is in ErrImageNeverPull/);
    expect(tries.size).toBe(1);
    await deleteLeader(bed);
  });

  test("G21: that merges two sidecars' jobs waits for the one that lingers", async ({ bed }) => {
    await bed.deploy({ ...V1, sidecars: [{ name: "attacher", lock: "attacher", stopDelaySeconds: 25 }] });
    await bed.judgeOf("attacher").term(1);
    await upgrade(bed, KEPT);
    const merged = bed.judge.terms.find(({ who }) => who.startsWith("v2/"));
    for (const { toMs } of bed.judgeOf("attacher").terms) expect(toMs).toBeLessThan(merged.fromMs);
  });

  test("G21: that renames, and is killed while the old leader leads on, keeps one leader past --lapse", async ({
    bed,
  }) => {
    await bed.deploy(V1);
    const next = { ...RENAMED, readyAfterSeconds: 600 };
    const run = bed.spawn(["migrate", "deploy/op", "--lapse=20s", "--", ...bed.applying(next)]);
    await run.printed(/upgrade command succeeded/, 90_000);
    await run.kill();
    await sleep(45_000);
    expect(await podsIn(bed)).toHaveLength(2);
    expect(bed.judge.verdict()).toMatchObject({ leaders: [expect.stringMatching(/^v1/)], noLeaderSeconds: 0 });
  });

  test("that is killed while it waits for a change lapses, and check says how to tidy up", async ({ bed }) => {
    await bed.deploy(V1);
    const run = bed.spawn("migrate deploy/op --lapse=20s");
    await run.printed(/set a gate/);
    await run.kill();
    await sleep(20_000);
    await bed.apply(RENAMED);
    await untilLeads(bed.judge, "v2", 60_000);
    await bed.rolledOut(RENAMED);
    const { findings } = JSON.parse((await bed.run("describe deploy/op -o json")).stdout);
    await follow(bed, findings.find(({ code }) => code === "left-gate").advice[0]);
    await expectNoGate(bed);
  });

  test.for(Object.keys(STEPS))(
    "that keeps its lock, and is killed once %s, fails over by itself",
    async (step, { bed, elsewhere, annotate }) => {
      const beds = [bed, elsewhere];
      await both(beds, (it) => it.deploy({ ...V1, stopDelaySeconds: 4 }));
      const waits = step.includes("admitted") ? ["sh", "-c", '"$@" && exec sleep 40 >/dev/null 2>&1', "sh"] : [];
      await killAt(bed, STEPS[step], [...waits, ...bed.applying(KEPT)]);
      if ((await podsIn(bed)).some(({ metadata }) => metadata.labels.version === "v2")) {
        await elsewhere.apply(KEPT);
        await both(beds, (it) => untilLeads(it.judge, "v2"));
      }
      await both(beds, deleteLeader);
      await expectNoWorse(beds, annotate, { jitter: 2 * 4.4 });
    },
  );
});

test("G4: a team's upgrade ends, although a standby's node is dead", async ({
  bed,
  elsewhere,
  annotate,
  onTestFinished,
}) => {
  const beds = [bed, elsewhere];
  const apart = { labelSelector: { matchLabels: { version: "v1" } }, topologyKey: "kubernetes.io/hostname" };
  const old = {
    ...OLD,
    pod: { affinity: { podAntiAffinity: { requiredDuringSchedulingIgnoredDuringExecution: [apart] } } },
  };
  await bed.api.patch(node, { spec: { unschedulable: true } });
  await both(beds, (it) => it.deploy({ ...old, ...ONE }));
  await bed.api.patch(node, { spec: { unschedulable: false } });
  await both(beds, (it) => it.deploy(old));
  const options = await team(bed);
  stopKubelet(bed, onTestFinished);

  const next = { ...KEPT, replicas: 2, pod: { nodeName: "node-a" } };
  exits(0, await upgradeBoth(beds, next, { command: asAdmin(bed, next), options }));
  await both(beds, (it) => untilLeads(it.judge, "v2"));
  await expectNoWorse(beds, annotate);
  await expectNoGate(bed);
});
