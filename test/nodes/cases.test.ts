/** The worked cases of the manual, and the README's first screen. Each test sets the scene, and the page does the rest. */

import { afterAll, beforeAll, describe, expect, inject, test } from "vitest";
import { helmBinary } from "../bed/binaries.ts";
import { podSpecOf } from "../bed/nodes/manifests.ts";
import { NodeSandbox } from "../bed/nodes/sandbox.ts";
import { staticSchedulers } from "../bed/nodes/static-pods.ts";
import { setPolicy } from "../bed/policy.ts";
import { until } from "../bed/wait.ts";
import { codesOf, follow, found } from "../e2e/diagnosis.ts";
import { expectVersions } from "../e2e/rollout-fixture.ts";
import { untilOthersHaveGone } from "./fixture.ts";
import { gatesIn } from "./gate-fixture.ts";
import { walkThrough } from "./manual.ts";

const page = "docs/cases.md";
const helm = await helmBinary();

async function namespace(name, onTestFinished) {
  const bed = await NodeSandbox.create(inject("cluster"), name);
  onTestFinished(() => bed.close());
  return bed;
}

/** An app, and its next version under another lock. */
function versionsOf(name, fields = {}) {
  const old = { name, version: "v1", lock: name, readyAfterSeconds: 2, ...fields };
  return [old, { ...old, version: "v2", lock: `${name}-v2` }];
}

function untilCheckFinds(bed, ...codes) {
  const findings = async () => codesOf(JSON.parse((await bed.run("check -o json")).stdout));
  return until(`check to find ${codes}`, async () => (await findings()).join() === codes.join(), 90_000);
}

beforeAll(() => setPolicy(inject("cluster"), "apply"));
afterAll(() => setPolicy(inject("cluster"), "delete"));

describe.concurrent("the worked case", () => {
  test("Nobody leads", async ({ task, onTestFinished }) => {
    const bed = await namespace("mail", onTestFinished);
    const [app] = versionsOf("mailer", {
      replicas: 1,
      timings: { leaseSeconds: 300, renewSeconds: 200, retrySeconds: 2 },
    });
    await bed.deploy(app);
    await bed.api.delete(await bed.leaderPod());
    await untilCheckFinds(bed, "stuck");
    await walkThrough(bed, { page, heading: task.name, exitCodes: [5, 0] });
    await bed.judge.term(2);
    expect(bed.judge.verdict().twoLeadersSeconds).toBe(0);
  });

  test("Two leaders", async ({ task, onTestFinished }) => {
    const bed = await namespace("search", onTestFinished);
    const [old, next] = versionsOf("indexer", { replicas: 1 });
    await bed.deploy(old);
    await bed.apply({ ...next, readyAfterSeconds: Number.POSITIVE_INFINITY });
    await untilCheckFinds(bed, "two-leaders");
    await walkThrough(bed, { page, heading: task.name, exitCodes: [5, 0] });
    expect(bed.judge.leaders).toEqual([expect.stringMatching(/^v2/)]);
  });

  test("An upgrade", async ({ task, onTestFinished }) => {
    const bed = await namespace("billing", onTestFinished);
    const [old, next] = versionsOf("invoicer");
    await bed.exec([helm, "install", "invoicer", bed.chart(old), "--wait"]);
    await bed.judge.term(1);
    await walkThrough(bed, { page, heading: task.name, exitCodes: [0], chart: bed.chart(next) });
    await expectVersions(bed.judge, "v1", "v2");
  });

  test("An interrupted migration", async ({ task, onTestFinished }) => {
    const bed = await namespace("reports", onTestFinished);
    const [old, next] = versionsOf("reporter");
    await bed.deploy(old);
    const upgrade = bed.spawn(["migrate", "deploy/reporter", "--", ...bed.applying(next)]);
    await upgrade.printed(/the upgrade command succeeded/);
    await upgrade.kill();
    await bed.rolledOut(next);
    await until("the gate to be reported", async () => /left-gate/.test((await bed.run("check")).stdout), 90_000);
    await walkThrough(bed, { page, heading: task.name, exitCodes: [5, 0] });
    expect(await gatesIn(bed)).toEqual([]);
    await expectVersions(bed.judge, "v1", "v2");
  });

  test("An alert", async ({ task, onTestFinished }) => {
    const bed = await namespace("payments", onTestFinished);
    const [app] = versionsOf("ledger", { replicas: 1, pod: { serviceAccountName: "ledger" } });
    await bed.grant("ledger", { verbs: ["list", "watch"], resources: ["nodes"], clusterWide: true });
    await bed.apply(app);
    await untilCheckFinds(bed, "missing-rights");
    await walkThrough(bed, { page, heading: task.name, exitCodes: [0, 5] });
    for (const step of (await found(bed, "missing-rights")).advice) await follow(bed, step);
    await bed.judge.term(1);
    await untilCheckFinds(bed);
  });
});

// Alone, since these look at the whole cluster.
test("the README's first screen, and a node's maintenance", async ({ onTestFinished }) => {
  const bed = await namespace("shop", onTestFinished);
  await untilOthersHaveGone(bed);
  const system = await staticSchedulers(bed, onTestFinished);
  const [app] = versionsOf("orders");
  await bed.scheduleOnlyOn("node-a");
  try {
    await bed.deploy({ ...app, replicas: 1 });
    await bed.scheduleOnlyOn("node-b");
    await bed.deploy(app);

    const { containers, ...spec } = podSpecOf({ version: "v1", lock: "" });
    const failed = await bed.api.create({
      kind: "Pod",
      metadata: { namespace: "shop", name: "backup-0" },
      spec: { ...spec, restartPolicy: "Never", containers: [{ ...containers[0], command: ["sh", "-c", "exit 1"] }] },
    });
    const stuck = await bed.locks.forLife("backup-lock", failed);
    await until("a stuck lock", async () => /Stuck/.test((await bed.run("ls")).stdout));
    await walkThrough(bed, { page: "README.md", exitCodes: [0] });

    await bed.api.delete(stuck);
    await bed.api.delete(failed);
    await bed.kubectl("uncordon node-a");
    await walkThrough(bed, { page, heading: "A node's maintenance", exitCodes: [0, 0, 0, 0] });
  } finally {
    await bed.kubectl("uncordon node-a node-b");
  }
  for (const { judge } of [bed, system]) {
    await judge.term(2);
    expect(judge.verdict().twoLeadersSeconds).toBe(0);
  }
});
