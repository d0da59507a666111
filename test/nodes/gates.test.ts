/** `migrate WORKLOAD`, at the usual timings. */

import { loadAll } from "js-yaml";
import { describe, expect } from "vitest";
import { helmBinary } from "../bed/binaries.ts";
import { PLUGIN_IMAGE } from "../bed/nodes/images.ts";
import { until } from "../bed/wait.ts";
import { exits } from "../e2e/checks.ts";
import { expectVersions } from "../e2e/rollout-fixture.ts";
import { NEW, OLD, test } from "./fixture.ts";
import { changesOf, expectNoGate, gatesIn, installGatePolicy, migrate, upgrade } from "./gate-fixture.ts";
import { killAt, STEPS } from "./kills.ts";

const helm = await helmBinary();
const KEPT = { ...OLD, version: "v2" };
const ONE = { replicas: 1 };
const RENAMED = { old: "left-behind", new: "new" };
const podOf = (leader) => leader.split("/")[1];

describe.concurrent("an upgrade and its rollback", () => {
  test("say what became of a lock that is kept, and of one that is renamed", async ({ bed }) => {
    await bed.deploy(OLD);
    const [first] = bed.judge.leaders;
    const kept = await upgrade(bed, KEPT);
    await expectVersions(bed.judge, "v1", "v2");
    expect(kept).toEqual({
      old: expect.objectContaining({ change: "kept", traced: true, leaderlessSeconds: expect.any(Number) }),
    });
    const [second] = bed.judge.leaders;
    expect([kept.old.previous.pod.name, kept.old.successor.pod.name]).toEqual([first, second].map(podOf));

    const renamed = await upgrade(bed, { ...NEW, version: "v3" });
    await expectVersions(bed.judge, "v1", "v2", "v3");
    expect(renamed).toMatchObject({
      old: { change: "left-behind", previous: { pod: { name: podOf(second) } }, successor: null },
      new: { change: "new", successor: { pod: { name: podOf(bed.judge.leaders[0]) } } },
    });
  });

  test("of three sidecars, one with a renamed lock and a holder that names no Pod", async ({ bed }) => {
    const app = (version, lock) => ({
      version,
      lock: "main",
      stopDelaySeconds: 5,
      sidecars: [
        { name: "attacher", lock: "attacher" },
        { name: "resizer", lock, identity: "x$RANDOM$RANDOM" },
      ],
    });
    await bed.deploy(app("v1", "old"));
    await Promise.all(["attacher", "resizer"].map((name) => bed.judgeOf(name).term(1)));
    const forward = await upgrade(bed, app("v2", "new"));
    expect(changesOf(forward)).toEqual({ main: "kept", attacher: "kept", ...RENAMED });
    await upgrade(bed, app("v1", "old"));
    for (const name of ["main", "attacher", "resizer"]) await expectVersions(bed.judgeOf(name), "v1", "v2", "v1");
  });

  test.for([
    ["a hostNetwork Deployment", { pod: { hostNetwork: true } }],
    ["a StatefulSet", { kind: "StatefulSet" }],
    ["a DaemonSet on two nodes", { kind: "DaemonSet" }],
  ] as const)("of %s", async ([, shape], { bed }) => {
    const [old, next] = [OLD, NEW].map((app) => ({ ...app, ...shape, stopDelaySeconds: 5 }));
    await bed.deploy(old);
    expect(changesOf(await upgrade(bed, next))).toEqual(RENAMED);
    await upgrade(bed, old);
    await expectVersions(bed.judge, "v1", "v2", "v1");
  });

  test("move a lock to another namespace", async ({ bed, elsewhere }) => {
    exits(0, await elsewhere.kubectl(`create role locks --verb=get,create,update --resource=leases`));
    exits(0, await elsewhere.kubectl(`create rolebinding locks --role=locks --serviceaccount=${bed.namespace}:op`));
    const old = { ...OLD, ...ONE, stopDelaySeconds: 5 };
    await bed.deploy(old);
    const locks = await upgrade(bed, { ...NEW, ...ONE, namespace: elsewhere.namespace });
    expect(locks.new).toMatchObject({ change: "new", namespace: elsewhere.namespace });
    await expectVersions(bed.judge, "v1", "v2");
  });

  test("replace the workload, with --to-workload", async ({ bed }) => {
    await bed.deploy({ ...OLD, ...ONE, stopDelaySeconds: 5 });
    await bed.exec([
      helm,
      "install",
      "op",
      bed.chart({ ...OLD, ...ONE, stopDelaySeconds: 5 }),
      "--take-ownership",
      "--server-side=false",
    ]);
    const next = { ...NEW, ...ONE, name: "next" };
    const command = [helm, "upgrade", "op", bed.chart(next)];
    expect(changesOf(await upgrade(bed, next, "deploy/op --to-workload=deploy/next", command))).toEqual(RENAMED);
    await expectVersions(bed.judge, "v1", "v2");
  });
});

describe.concurrent("a rollout that does not end by itself", () => {
  test.for([
    ["renamed", NEW],
    ["kept", KEPT],
  ] as const)("finishes when the new Pod needs its %s lock to be Ready", async ([, next], { bed }) => {
    const needy = { ...ONE, readyWhenLeading: true };
    await bed.deploy({ ...OLD, ...needy });
    await upgrade(bed, { ...next, ...needy });
    await bed.rolledOut({ ...next, ...needy });
    await expectVersions(bed.judge, "v1", "v2");
  });

  test.for([
    ["before", "10s", ["v1"]],
    ["after", "80s", ["v1", "v2", "v1"]],
  ] as const)(
    "ends with the old version leading when Helm gives up %s the handover",
    async ([, timeout, versions], { bed }) => {
      await bed.exec([helm, "install", "op", bed.chart({ ...OLD, ...ONE }), "--wait"]);
      await bed.judge.term(1);
      const broken = bed.chart({ ...NEW, ...ONE, readyAfterSeconds: Number.POSITIVE_INFINITY });
      const command = [helm, "upgrade", "op", broken, "--rollback-on-failure", `--timeout=${timeout}`];
      expect(exits(1, await migrate(bed, "deploy/op", command))).toContain("the upgrade command exited with 1");
      await expectVersions(bed.judge, ...versions);
      await expectNoGate(bed);
    },
  );

  test("D13: a chart with the hooks is upgraded without a rename and with one, rolled back and uninstalled", async ({
    bed,
  }) => {
    await installGatePolicy(bed);
    const hooks = await bed.run(`manifests job deploy/op --image ${PLUGIN_IMAGE} --hooks helm -n ${bed.namespace}`);
    const chart = (app) => bed.chart({ ...app, ...ONE, stopDelaySeconds: 5 }, ...loadAll(hooks.stdout));
    await bed.exec([helm, "install", "op", chart(OLD)]);
    await expectVersions(bed.judge, "v1");
    await bed.exec([helm, "upgrade", "op", chart(KEPT)]);
    await bed.exec([helm, "upgrade", "op", chart({ ...NEW, version: "v3" })]);
    await expectVersions(bed.judge, "v1", "v2", "v3");
    await bed.exec([helm, "rollback", "op"]);
    await expectVersions(bed.judge, "v1", "v2", "v3", "v2");
    await expectNoGate(bed);
    await bed.exec([helm, "uninstall", "op"]);
    const left = exits(0, await bed.kubectl("get serviceaccounts,roles,rolebindings,jobs -o name"));
    expect(left).toContain("serviceaccount/default");
    expect(left).not.toMatch(/leader/);
  });
});

describe.concurrent("killed once", () => {
  const [old, next] = [OLD, NEW].map((app) => ({ ...app, ...ONE, stopDelaySeconds: 4 }));
  const steps = Object.keys(STEPS);
  /** After a command that has ended, the gate is lifted with no need to admit anyone. */
  const commandFor = (bed, step) => [
    ...(step.includes("admitted") ? ["sh", "-c", '"$@" && exec sleep 40 >/dev/null 2>&1', "sh"] : []),
    ...bed.applying(next),
  ];

  test.for(steps)("%s, it is finished by the same line", async (step, { bed }) => {
    await bed.deploy(old);
    const id = await killAt(bed, STEPS[step], commandFor(bed, step));
    expect(await gatesIn(bed)).toHaveLength(1);
    await upgrade(bed, next);
    await expectVersions(bed.judge, "v1", "v2");
    await expectNoGate(bed, id);
  });

  test.for(steps)("%s, it is removed by --abort", async (step, { bed }) => {
    await bed.deploy(old);
    const id = await killAt(bed, STEPS[step], commandFor(bed, step));
    exits(0, await migrate(bed, "deploy/op --abort"));
    const hasRolled = steps.indexOf(step) >= steps.indexOf("it is closing");
    await expectVersions(bed.judge, "v1", ...(hasRolled ? ["v2"] : []));
    await expectNoGate(bed, id);
  });
});

test.concurrent("while a gate stands, heartbeats, other elections and the Pods' ordinary writes go on", async ({
  bed,
}) => {
  exits(0, await bed.kubectl("create role maps --verb=get,create,patch --resource=configmaps"));
  exits(0, await bed.kubectl(`create rolebinding maps --role=maps --serviceaccount=${bed.namespace}:op`));
  await bed.deploy({ ...OLD, ...ONE });
  exits(0, await bed.run("migrate deploy/op --reserve-only"));
  await bed.apply({ ...NEW, ...ONE, readyAfterSeconds: Number.POSITIVE_INFINITY });
  const outsider = await until("a Pod outside the gate", async () =>
    (await bed.api.list("Pod", bed.namespace)).find(({ metadata }) => metadata.labels.version === "v2"),
  );
  const { name } = outsider.metadata;
  const token = await bed.kubectl(`create token op --bound-object-kind=Pod --bound-object-name=${name}`);
  const asPod = (words) => bed.kubectl(`--token=${token.stdout.trim()} ${words}`);
  await until("its denial", async () =>
    (await bed.kubectl(`logs ${name}`)).stdout.includes("kubectl leader migrate deployment/op"),
  );
  exits(0, await asPod("create configmap settings --from-literal=a=b"));
  exits(0, await asPod("create configmap empty"));
  exits(0, await asPod(`patch configmap settings -p {"data":{"a":"c"}}`));

  // Its name begins like the gated one's, and it has the same account.
  await bed.apply({ version: "other", name: "op-web", lock: "web", ...ONE });
  await until("the other workload to lead", () => bed.judge.leaders.some((who) => who.startsWith("other/")));

  const heartbeats = async () => (await bed.api.list("Lease", "kube-node-lease")).map(({ spec }) => spec.renewTime);
  const before = await heartbeats();
  expect(before).toHaveLength(2);
  await until("every node's heartbeat", async () => (await heartbeats()).every((time) => !before.includes(time)));
  expect(bed.judge.leaders.map((who) => who.split("/")[0])).toEqual(["v1", "other"]);
  expect(await gatesIn(bed)).toHaveLength(1);
});
