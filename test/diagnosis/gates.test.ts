/** What a gate refuses, whom it reaches, and how one that was left shows. Upgrades themselves are in `test/nodes/`. */

import { randomUUID } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import { afterAll, test as base, beforeAll, describe, expect } from "vitest";
import { OLD_VERSION } from "../bed/binaries.ts";
import { startControlPlane } from "../bed/control-plane.ts";
import { identityOf, microTime } from "../bed/locks.ts";
import { startRolloutPlane } from "../bed/rollouts/plane.ts";
import { RolloutSandbox } from "../bed/rollouts/sandbox.ts";
import { Sandbox } from "../bed/sandbox.ts";
import { until } from "../bed/wait.ts";
import { exits } from "../e2e/checks.ts";
import { codesOf, described, follow, found, healthy } from "../e2e/diagnosis.ts";
import { expectVersions } from "../e2e/rollout-fixture.ts";
import {
  changesOf,
  expectNoGate,
  gatesIn,
  installGatePolicy,
  migrate,
  teamOf,
  upgrade,
} from "../nodes/gate-fixture.ts";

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
const test = base.extend<{ bed: RolloutSandbox; elsewhere: RolloutSandbox }>({
  bed: freshSandbox,
  elsewhere: freshSandbox,
});

const OLD = { version: "v1", runs: "elector old", replicas: 1, account: "op", stopDelaySeconds: 2 };
const KEPT = { ...OLD, version: "v2" };
const NEW = { ...KEPT, runs: "elector new" };
const RENAMED = { old: "left-behind", new: "new" };
const IDLE = { version: "v1", runs: "idle", replicas: 1, account: "op" };
const podsIn = (bed) => bed.api.list("Pod", bed.namespace);

async function deployIdle(bed, app = {}) {
  await bed.apply({ ...IDLE, ...app });
  await bed.rolledOut({ ...IDLE, ...app });
  return podsIn(bed);
}

/** `op`, and `web`, which no test changes. */
async function deployRelease(bed, app) {
  await bed.deploy(app);
  await bed.apply({ ...OLD, name: "web", runs: { web: "elector web" } });
  await bed.judgeOf("web").term(1);
  exits(0, await bed.kubectl("label deploy --all release=op"));
}

/** The refusal of an upgrade, whose command must not have run. */
async function refusal(bed, workload = "deploy/op", options = {}) {
  const command = [`${bed.cluster.bin}/kubectl`, "--kubeconfig", bed.kubeconfig, "create", "configmap", "ran"];
  const run = await bed.run(["migrate", workload, "--", ...command], options);
  exits(3, run);
  expect(await bed.api.list("ConfigMap", bed.namespace)).toEqual([]);
  await expectNoGate(bed);
  return run.stderr;
}

function expectWaysOn(text, cause) {
  for (const part of [cause, "name it and its successor", "--same-locks"]) expect(text).toContain(part);
}

describe.concurrent("no gate can be set", () => {
  base("before Kubernetes 1.30", async ({ onTestFinished }) => {
    const old = await startControlPlane({ version: OLD_VERSION });
    const bed = await Sandbox.create(old.cluster);
    onTestFinished(() => bed.close().then(old.stop));
    await bed.workloads.deployment("op");
    const run = await bed.run("migrate deploy/op -- true");
    expectWaysOn(exits(3, run), "gates need Kubernetes 1.30");
    expect(await bed.writes()).toEqual([]);
  });

  test("without the rights", async ({ bed }) => {
    await deployIdle(bed);
    const resources = ["pods", "deployments", "leases", "configmaps", "endpoints"];
    const { kubeconfig } = await bed.account({ verbs: ["get", "list", "watch"], resources });
    expectWaysOn(await refusal(bed, "deploy/op", { kubeconfig }), "manifests rbac gate");
  });

  test("by a team for which no policy is installed", async ({ bed }) => {
    await deployIdle(bed);
    expectWaysOn(await refusal(bed, "deploy/op", await teamOf(bed)), `manifests policy --gates-in=${bed.namespace}`);
  });

  test("on a workload with a lock for each node", async ({ bed }) => {
    for (const pod of await deployIdle(bed, { kind: "DaemonSet", replicas: 2 })) {
      await bed.locks.lease(`volumes-${pod.spec.nodeName}`, { holder: identityOf(pod), durationSeconds: 3600 });
    }
    expectWaysOn(await refusal(bed, "ds/op"), "a lock for each node");
  });

  test.for([
    ["no token", { account: undefined }],
    ["P3: a token only for another service", { audience: "sts.example.com" }],
  ] as const)("on Pods that their holder does not tell apart, with %s", async ([, token], { bed }) => {
    const [pod] = await deployIdle(bed, { kind: "StatefulSet", ...token });
    await bed.locks.lease("old", { holder: identityOf(pod), durationSeconds: 3600 });
    expectWaysOn(await refusal(bed, "sts/op"), "no token that names them");
  });

  test("beside a Pod that only has a name like the workload's", async ({ bed }) => {
    await deployIdle(bed, { kind: "StatefulSet" });
    await bed.api.create({
      kind: "Pod",
      metadata: { namespace: bed.namespace, name: "op-7" },
      spec: { containers: [{ name: "main", image: "idle:v1" }] },
    });
    expectWaysOn(await refusal(bed, "sts/op"), "pod op-7 is not its own");
  });

  test("in the middle of a rollout", async ({ bed }) => {
    await deployIdle(bed);
    await bed.apply({ ...IDLE, version: "v2", readyAfterSeconds: 600 });
    await until("both revisions", async () => (await podsIn(bed)).length === 2);
    expect(await refusal(bed)).toContain("more than one revision");
  });
});

describe.concurrent("an upgrade", () => {
  test("P2: admits nobody while a Pod that the policy does not know goes on renewing", async ({ bed }) => {
    const [pod] = await deployIdle(bed);
    // With credentials that name no Pod, the policy goes by the holder, and knows only `POD` and `POD_…`.
    const lease = await bed.locks.lease("old", { holder: `${pod.metadata.name}-${randomUUID()}`, durationSeconds: 4 });
    const renew = () => bed.api.patch(lease, { spec: { renewTime: microTime(new Date()) } });
    const run = bed.spawn(["migrate", "deploy/op", "--", ...bed.applying({ ...NEW, readyWhenLeading: true })]);
    const renewUntil = (what, isDone) => run.until(what, () => sleep(500).then(renew).then(isDone), 120_000);
    await renewUntil("the old Pods to be deposed", () => run.stderr.includes("deposing"));
    const endMs = performance.now() + 45_000;
    await renewUntil("its silence and grace period", () => performance.now() > endMs || bed.judge.leaders.length > 0);
    expect(bed.judge.terms).toEqual([]);
    run.signal("SIGINT");
    expect(exits(1, await run.finished())).toContain(`leaks: pod ${pod.metadata.name} has written lease/old`);
  });

  test.for([
    ["any workload", "", 1],
    ["that workload", "deploy/op", 0],
  ])(
    "by a team with the role for %s leaves another team's namesake alone",
    async ([, named, left], { bed, elsewhere }) => {
      await installGatePolicy(bed);
      const team = await teamOf(bed, named);
      await bed.deploy(OLD);
      exits(0, await bed.run("migrate deploy/op --reserve-only", team));
      expect(await gatesIn(bed)).toMatchObject([{ ownsPolicy: false }]);
      await elsewhere.deploy(NEW);

      await bed.apply(NEW);
      exits(0, await bed.run("migrate deploy/op", team));
      await expectVersions(bed.judge, "v1", "v2");
      await expectNoGate(bed);

      const asAdmin = `--kubeconfig=${bed.kubeconfig}`;
      // A role that may delete no account leaves an empty one, which the next gate uses and the workload takes with it.
      const accounts = async () =>
        (await bed.api.list("ServiceAccount", bed.namespace)).filter(({ metadata }) => metadata.name.includes("gate"));
      exits(
        0,
        await bed.run(["migrate", "deploy/op", "--", ...bed.applying({ ...OLD, version: "v3" }), asAdmin], team),
      );
      await expectVersions(bed.judge, "v1", "v2", "v3");
      await healthy(bed);
      expect(await accounts()).toHaveLength(left);
      exits(0, await bed.kubectl("delete deploy/op"));
      await until("the account to go", async () => (await accounts()).length === 0);
    },
  );

  test("by label keeps one workload's gate in force after another's has gone", async ({ bed }) => {
    await deployRelease(bed, { ...OLD, stopDelaySeconds: 6 });
    const run = await migrate(bed, "-l release=op", bed.applying(NEW));
    exits(0, run);
    expect(JSON.parse(run.stdout).workloads).toMatchObject([
      { name: "op", changed: true, gate: null },
      { name: "web", changed: false, gate: null },
    ]);
    await expectVersions(bed.judge, "v1", "v2");
    expect(bed.judgeOf("web").verdict()).toMatchObject({ leaders: [expect.any(String)], noLeaderSeconds: 0 });
    await expectNoGate(bed);
  });

  test("with --same-locks sets no gate, and fails if a lock is new", async ({ bed }) => {
    await bed.deploy(OLD);
    expect(changesOf(await upgrade(bed, KEPT, "deploy/op --same-locks"))).toEqual({ old: "kept" });
    await expectVersions(bed.judge, "v1", "v2");
    const run = await migrate(bed, "deploy/op --same-locks", bed.applying({ ...NEW, version: "v3" }));
    expect(exits(1, run)).toContain("lease/new is new, against --same-locks");
    expect((await bed.writes()).filter((write) => write.includes("serviceaccount"))).toEqual([]);
  });

  test("that is interrupted keeps its gate, and says how to go on", async ({ bed }) => {
    await bed.deploy(OLD);
    const upgrade = bed.applying({ ...NEW, startDelaySeconds: 8 });
    const run = bed.spawn(["migrate", "deploy/op", "-o", "json", "--", ...upgrade]);
    await run.until("a new Pod", async () => (await podsIn(bed)).length === 2);
    run.signal("SIGINT");
    const ending = await run.finished();
    exits(4, ending);
    expect(await gatesIn(bed)).toHaveLength(1);
    const [{ argv }] = JSON.parse(ending.stdout).advice;
    await follow(bed, { argv: argv.flatMap((word) => (word === "REDACTED" ? upgrade.slice(1) : word)) });
    await expectVersions(bed.judge, "v1", "v2");
    await expectNoGate(bed);
  });

  test("with no command follows a rollout that someone else starts, of only one workload", async ({ bed }) => {
    await deployRelease(bed, OLD);
    const run = bed.spawn("migrate -l release=op -o json");
    await run.printed(/(set a gate.*){2}/s);
    await bed.apply(NEW);
    const ending = await run.finished();
    exits(0, ending);
    expect(changesOf(JSON.parse(ending.stdout).workloads[0].locks)).toEqual(RENAMED);
    await expectVersions(bed.judge, "v1", "v2");
  });

  test("as a dry run writes nothing", async ({ bed }) => {
    await deployIdle(bed);
    for (const flag of ["--dry-run", "--dry-run=server"]) {
      expect(exits(0, await bed.run(`migrate deploy/op ${flag} -- false`))).toContain("nothing was changed");
    }
    expect(await bed.writes()).toEqual(["create deployments"]);
  });
});

describe.concurrent("a gate that was left", () => {
  test("shows in ls, describe and check, whose advice removes it", async ({ bed }) => {
    await bed.deploy(OLD);
    exits(0, await bed.run("migrate deploy/op --reserve-only"));
    await until(
      "the gate to count as left",
      async () => (await bed.run("ls")).stderr.includes("left its gate"),
      60_000,
    );
    expect(codesOf(await described(bed, "deploy/op"))).toEqual(["left-gate"]);
    const { advice } = await found(bed, "left-gate");
    await follow(bed, advice[1]);
    await expectNoGate(bed);
    await healthy(bed);
    await expectVersions(bed.judge, "v1");
  });

  test("by a newer release is reported, and never written", async ({ bed }) => {
    await deployIdle(bed);
    const key = "kubectl-leader/gate";
    const marks = { labels: { [key]: "a" }, annotations: { [key]: '{"version":3}' } };
    const metadata = { namespace: bed.namespace, name: "kubectl-leader-gate.deployment.op", ...marks };
    await bed.api.create({ kind: "ServiceAccount", metadata });
    expect((await found(bed, "left-gate")).message).toContain("newer kubectl-leader");
    expect(exits(3, await bed.run("migrate deploy/op -- true"))).toContain("newer kubectl-leader");
    expect(await bed.writes()).toEqual(["create deployments"]);
  });
});
