/** Who leads, and why nobody does, by what real kubelets report and log. */

import { setTimeout as sleep } from "node:timers/promises";
import { describe, expect } from "vitest";
import { PROGRAMS } from "../bed/nodes/layout.ts";
import { ACCOUNT } from "../bed/nodes/manifests.ts";
import { staticSchedulers } from "../bed/nodes/static-pods.ts";
import { crashLeader } from "../bed/nodes/watcher.ts";
import { until } from "../bed/wait.ts";
import { installWebhook } from "../bed/webhook.ts";
import { exits } from "../e2e/checks.ts";
import { codesOf, described, follow, found, healthy } from "../e2e/diagnosis.ts";
import { OLD, test } from "./fixture.ts";

describe.concurrent("who names the Pod", () => {
  test("of a static kube-scheduler", async ({ bed, onTestFinished }) => {
    const system = await staticSchedulers(bed, onTestFinished);
    const { holderIdentity } = await until("a leader", () => system.locks.record("Lease", "kube-scheduler"));
    const run = await until("its mirror", () => system.run("who kube-scheduler").then((it) => it.code === 0 && it));
    expect(run).toMatchObject({
      stdout: `pod/kube-scheduler-${holderIdentity.split("_")[0]}\n`,
      stderr: expect.stringContaining("only probable"),
    });
  });

  test("of a hostNetwork Deployment, even beside its twin on one Node", async ({ bed }) => {
    await bed.deploy({ ...OLD, replicas: 3, pod: { hostNetwork: true } });
    const stdout = `pod/${(await bed.leaderPod()).metadata.name}\n`;
    for (const subject of ["old", "deploy/op"])
      expect(await bed.run(`who ${subject}`)).toMatchObject({ code: 0, stdout });
  });
});

// Apart from the rest: their silent webhook would slow `check -A`, which must answer before the elector exits.
describe("check finds", () => {
  test.concurrent("22: the deleted binding of a lock in kube-system, before and after the restart", async ({ bed }) => {
    const metadata = { namespace: "kube-system", name: bed.namespace };
    await bed.api.create({
      kind: "Role",
      metadata,
      rules: [{ apiGroups: ["*"], resources: ["leases", "events"], verbs: ["*"] }],
    });
    const subjects = [{ kind: "ServiceAccount", namespace: bed.namespace, name: ACCOUNT }];
    const binding = await bed.api.create({
      kind: "RoleBinding",
      metadata,
      subjects,
      roleRef: { kind: "Role", name: metadata.name },
    });
    const timings = { leaseSeconds: 30, renewSeconds: 25, retrySeconds: 2 };
    await bed.deploy({ version: "v1", lock: bed.namespace, namespace: "kube-system", replicas: 1, timings });
    const pod = await bed.leaderPod();
    const restarts = async () => (await bed.api.get(pod)).status.containerStatuses[0].restartCount;
    const everywhere = async () => {
      const { findings } = JSON.parse((await bed.run("check -A -o json")).stdout);
      return (
        codesOf({ findings: findings.filter(({ object }) => object.namespace === bed.namespace) }).join() ===
        "missing-rights"
      );
    };

    await bed.api.delete(binding);
    await until("check -A to find it", everywhere);
    await found(bed, "missing-rights");
    expect(await restarts()).toBe(0);
    await until("the restart", restarts);
    await until("check -A to find it again", everywhere);
    const { advice } = await found(bed, "missing-rights");
    expect(advice[0].command).toContain(`--resource-name=${bed.namespace}`);
    for (const step of advice) await follow(bed, step);
    await bed.judge.term(2);
  });

  test.concurrent("25: that a new revision renames the provisioner's lock alone", async ({ bed }) => {
    const provisioner = (lock) => [{ name: "csi-provisioner", lock, identity: `$(date +%s)999-382-${lock}` }];
    const app = { ...OLD, replicas: 1, sidecars: provisioner("old-example-com") };
    await bed.deploy(app);
    await bed.apply({
      ...app,
      version: "v2",
      sidecars: provisioner("new-example-com"),
      readyAfterSeconds: Number.POSITIVE_INFINITY,
    });
    await until("two leaders", () => bed.judgeOf("csi-provisioner").leaders.length === 2);
    await until("the new Pod's status", async () => exits(0, await bed.run("ls")).match(/ op-\S+\? /g)?.length === 2);
    expect((await found(bed, "two-leaders")).message).toMatch(/old-example-com.*new-example-com/);
  });
});

describe.concurrent("check quotes", () => {
  const quoted = async (bed, what, pattern) => {
    const finding = async () => JSON.parse((await bed.run("check --quote -o json")).stdout).findings;
    return until(what, async () => (await finding()).find(({ message }) => pattern.test(message)), 200_000);
  };

  test("35 and 36: an elector that a silent webhook keeps from renewing", async ({ bed, onTestFinished }) => {
    await bed.deploy({ ...OLD, replicas: 1 });
    const remove = await installWebhook(bed, "never answers");
    onTestFinished(remove);
    const { quote, advice } = await quoted(bed, "the webhook", /through the webhook locks.example.invalid/);
    expect(quote).toMatchObject({ container: "main", time: expect.any(String), text: expect.stringMatching(/lock/) });
    expect(JSON.stringify(advice)).not.toMatch(/delete|evict/);

    remove();
    await bed.judge.term(2, 120_000);
    await until("its account of the loss", async () => {
      const { findings } = await described(bed, "deploy/op");
      return findings.some(({ code, quote }) => code === "lost-lock" && quote.previous);
    });
  });

  test("37: an operator that exits without the Lease that its chart should have brought", async ({ bed }) => {
    await bed.grant("reader", { verbs: ["get", "update"], resources: ["leases"] });
    const pod = { serviceAccountName: "reader" };
    await bed.apply({ ...OLD, replicas: 1, pod, precondition: `${PROGRAMS}/kubectl get lease old` });
    const { quote, advice } = await quoted(bed, "the missing Lease", /its lock old does not exist/);
    expect(quote.text).toContain('"old" not found');
    expect(advice[0].purpose).toContain("create the lock old");
    exits(5, await bed.run("check deploy/op"));

    await bed.api.create({ kind: "Lease", metadata: { namespace: bed.namespace, name: "old" } });
    await bed.judge.term(1, 120_000);
  });

  test("43: the last words of Pods that all crash, behind a stale Lease", async ({ bed }) => {
    const app = { ...OLD, strategy: { type: "Recreate" } };
    await bed.deploy(app);
    await bed.apply({ ...app, version: "v2", precondition: "{ echo 'panic: no such driver'; false; }" });
    const { code, quote } = await quoted(bed, "the outage", /nobody/);
    expect([code, quote.text]).toEqual(["no-leader", "panic: no such driver"]);
    expect(bed.judge.leaders).toEqual([]);
    exits(5, await bed.run("check deploy/op"));
  });

  test("47: the exit of an elector whose timings cannot work", async ({ bed }) => {
    await bed.apply({ ...OLD, timings: { leaseSeconds: 5, renewSeconds: 10, retrySeconds: 2 } });
    const { quote } = await quoted(bed, "the timings", /its timings cannot work/);
    expect(quote.text).toMatch(/must be greater than/);
  });
});

test.concurrent("check finds nothing at any moment of a rollout, a failover and a scale to zero", async ({ bed }) => {
  const app = { ...OLD, sidecars: [{ name: "attacher", lock: "attacher", releases: true }] };
  await bed.deploy(app);
  let [isOver, looks] = [false, 0];
  const watching = async () => {
    for (; !isOver; looks++) await Promise.all([healthy(bed), sleep(1000)]);
  };
  const changing = async () => {
    const next = { ...app, version: "v2" };
    await bed.apply(next);
    await bed.rolledOut(next);
    await until("v2 to lead", () => bed.judge.leaders[0]?.startsWith("v2/"));
    await crashLeader(bed);
    await bed.judge.term(bed.judge.terms.length + 1);
    await bed.apply({ ...next, replicas: 0 });
    await bed.rolledOut({ ...next, replicas: 0 });
    await sleep(20_000);
    isOver = true;
  };
  await Promise.all([watching(), changing()]);
  expect(looks).toBeGreaterThan(5);
});
