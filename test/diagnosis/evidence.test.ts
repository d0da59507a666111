/** Outages whose cause stands in the elector's own log, or that show only as a long time with no leader. */

import { randomUUID } from "node:crypto";
import { describe, expect } from "vitest";
import { crashLooping, createApp, exited, runningSince, setContainer, timeAgo } from "../bed/apps.ts";
import { identityOf, microTime } from "../bed/locks.ts";
import { unique } from "../bed/names.ts";
import { installWebhook } from "../bed/webhook.ts";
import { ownerReference } from "../bed/workloads.ts";
import { exits } from "../e2e/checks.ts";
import { codesOf, described, follow, healthy, heldBy, nextSecond } from "../e2e/diagnosis.ts";
import { test } from "../e2e/fixture.ts";
import { appLogging, asks, ELECTS, electorAccount, error, leaderEvent, silentFor, verdict } from "./scenes.ts";

describe.concurrent("the elector says why", () => {
  test("35: its rate limiter has cost it four terms in 25 minutes", async ({ bed, onTestFinished }) => {
    const limited = `error retrieving resource lock ${bed.namespace}/op: client rate limiter Wait returned an error: context deadline exceeded`;
    const before = `${error(limited)}I0101 failed to renew lease ${bed.namespace}/op: timed out waiting for the condition\nF0101 leaderelection lost\n`;
    const log = (_, isPrevious) => asks(bed.namespace, "op") + (isPrevious ? before : "");
    const { pods, name } = await appLogging({ bed, onTestFinished }, log, { replicas: 2 });
    const holder = identityOf(pods[0]);
    const lease = await bed.locks.lease("op", { holder, durationSeconds: 60, transitions: 3 });
    for (const [index, secondsAgo] of [1500, 1000, 500].entries())
      await leaderEvent(bed, lease, secondsAgo, `${identityOf(pods[(index + 1) % 2])} became leader`);
    await leaderEvent(bed, lease, 100, `${holder} became leader`);
    await setContainer(bed, pods[1], "main", {
      restartCount: 2,
      state: runningSince(timeAgo(110)),
      lastState: exited(255, 115, 800),
    });
    await bed.api.patch(lease, { spec: { leaseDurationSeconds: 3600 } });

    const [finding] = await verdict(bed, name);
    expect(finding).toMatchObject({ code: "flapping", quote: { pod: pods[1].metadata.name, previous: true } });
    expect(finding.quote.text).toContain(limited);
    expect(finding.message).toMatch(/4 times in 25m.*its own client's rate limiter/);
    const [plain, text] = await Promise.all([bed.run("check"), bed.run(`describe ${name}`)]);
    expect(plain.stdout).not.toContain("Wait returned");
    expect(text.stdout.split("\n")[0]).toContain("rate limiter");
    expect(text.stdout).toContain(limited);
  });

  test("36: a webhook that never answers is named, and no restart is advised", async ({ bed, onTestFinished }) => {
    const slow = error(`Failed to update lock: Put "https://10.0.0.1/leases/op?timeout=5s": context deadline exceeded`);
    const { pod } = await appLogging({ bed, onTestFinished }, () => asks(bed.namespace, "op") + slow, {
      kind: "static",
    });
    await bed.locks.lease("op", silentFor(60, identityOf(pod)));
    onTestFinished(await installWebhook(bed, "never answers"));
    const { stdout } = await bed.run("check -o json");
    const [finding] = JSON.parse(stdout).findings;
    expect(finding.message).toMatch(/takes 1\ds, through the webhook locks.example.invalid/);
    expect(stdout).not.toMatch(/delete|--evict/);
    await follow(bed, finding.advice[0]);
    await bed.api.delete(pod);
  });

  test("37: its chart's Lease was never applied", async ({ bed, onTestFinished }) => {
    const { name: account } = await bed.account({ verbs: ["get", "update"], resources: ["leases"] });
    const log = () => 'Error: failed to get the lease: leases.coordination.k8s.io "op-write" not found\n';
    const { pod, name } = await appLogging({ bed, onTestFinished }, log, { account });
    await setContainer(bed, pod, "main", crashLooping());
    const [{ message, advice }] = await verdict(bed, name);
    expect(message).toContain("its lock op-write does not exist");
    expect(advice[0].purpose).toContain("create the lock op-write");
  });

  test("42: it may not create its lock in another namespace, while its old one is free", async ({
    bed,
    elsewhere,
    onTestFinished,
  }) => {
    const account = await electorAccount(bed);
    const denial = `leases.coordination.k8s.io is forbidden: User "system:serviceaccount:${bed.namespace}:${account}" cannot create resource "leases" in API group "coordination.k8s.io" in the namespace "${elsewhere.namespace}"`;
    const log = () =>
      asks(elsewhere.namespace, "op") + error(`error initially creating leader election record: ${denial}`);
    const { name } = await appLogging({ bed, onTestFinished }, log, { account });
    await bed.locks.lease("op", silentFor(300, ""));
    expect(codesOf({ findings: await verdict(bed, name) })).toEqual(["missing-rights"]);
  });

  test("46: its lock's namespace does not exist", async ({ bed, onTestFinished }) => {
    const missing = unique("fixed");
    const log = () =>
      asks(missing, "op") + error(`error initially creating leader election record: namespaces "${missing}" not found`);
    const { name } = await appLogging({ bed, onTestFinished }, log, { account: await electorAccount(bed) });
    const [{ message, advice }] = await verdict(bed, name);
    expect(message).toContain(`the namespace ${missing}, where it keeps its lock, does not exist`);
    await follow(bed, advice[0]);
  });

  test("47: every Pod panics over its timings, before there is a Lease", async ({ bed, onTestFinished }) => {
    const log = () =>
      "panic: leaseDuration must be greater than renewDeadline\n\ngoroutine 1 [running]:\nmain.main()\n";
    const { pods, name } = await appLogging({ bed, onTestFinished }, log, { replicas: 2 });
    for (const pod of pods) await setContainer(bed, pod, "main", { ...crashLooping(), restartCount: 2 });
    const [{ message, quote }] = await verdict(bed, name);
    expect(message).toContain("its timings cannot work");
    expect(quote.text).toBe("panic: leaseDuration must be greater than renewDeadline");
  });

  test("a line that we do not understand is quoted all the same, as text and without credentials", async ({
    bed,
    onTestFinished,
  }) => {
    const log = () =>
      "2026-01-01T10:00:00.123456789Z FATAL \u001b[2Jno database at postgres://op:hunter2@db password=hunter2\n".replace(
        "2026",
        "2999",
      );
    const { pod, name } = await appLogging({ bed, onTestFinished }, log, ELECTS);
    await setContainer(bed, pod, "main", crashLooping());
    const { stdout } = await bed.run(`describe ${name}`);
    expect(stdout).toContain("at 2999-01-01T10:00:00Z");
    expect(stdout).toContain("FATAL \\u001b[2Jno database at postgres://REDACTED@db password=REDACTED");
  });
});

describe.concurrent("who leads", () => {
  test("38: is not this workload, if its only Pod waits for a machine outside", async ({ bed, onTestFinished }) => {
    const { name } = await appLogging({ bed, onTestFinished }, () => asks(bed.namespace, "op"));
    await bed.locks.lease("op", { holder: `managed-7_${randomUUID()}`, durationSeconds: 3600 });
    expect(JSON.parse((await bed.run(`check ${name} -o json`)).stdout).findings).toMatchObject([
      { code: "shared-lock" },
    ]);
    const { stdout } = await bed.run(`describe ${name}`);
    expect(stdout.split("\n")[0]).toMatch(/managed-7_\S+ none of its Pods, holds/);
    expect(stdout).not.toContain("leader release");
    exits(1, await bed.run(`who ${name}`));
  });

  test("39: is nobody, behind a later version's ConfigMap, which only a deletion cures", async ({
    bed,
    onTestFinished,
  }) => {
    const log = () => '{"level":"info","msg":"Leader lock configmap must have exactly one owner reference."}\n';
    const { name } = await appLogging({ bed, onTestFinished }, log);
    await bed.locks.timed("configmap", "op-lock", silentFor(600, `gone_${randomUUID()}`));
    const [{ advice }] = await verdict(bed, name);
    expect(advice.map(({ argv }) => argv.slice(1, 3))).toEqual([["delete", "configmap/op-lock"]]);
    exits(0, await bed.run("release configmap/op-lock --wait=false"));
    exits(5, await bed.run("check"));
    await follow(bed, advice[0]);
  });

  test("40: may be two, if a cluster-wide operator is installed twice", async ({ bed, elsewhere }) => {
    const [role, lock] = [unique("op"), unique("op")];
    const subjects = [bed, elsewhere].map(({ namespace }) => ({ kind: "ServiceAccount", namespace, name: "op" }));
    await bed.api.create({
      kind: "ClusterRoleBinding",
      metadata: { name: role },
      subjects,
      roleRef: { kind: "ClusterRole", name: role },
    });
    for (const it of [bed, elsewhere]) {
      const { pods } = await createApp(it, { name: "op", account: "op", nodes: [await it.workloads.node()] });
      await heldBy(it, lock, pods[0]);
    }
    const { findings } = await described(bed, "deploy/op");
    expect(findings).toMatchObject([{ guess: true, message: expect.stringContaining(elsewhere.namespace) }]);
    await healthy(bed, "deploy/op");
  });

  test("41: has a clock that is far ahead", async ({ bed }) => {
    const lease = await heldBy(bed, "op", await bed.workloads.pod());
    const ahead = microTime(new Date(Date.now() + 7_200_500));
    await bed.api.patch(lease, { spec: { acquireTime: ahead, renewTime: ahead } });
    const { stdout } = await bed.run("describe op");
    expect(stdout).toMatch(/Clock: +its holder's is \S+ ahead of the API server's/);
    const acquired = /Acquired: .*\((.*)\)/.exec(stdout)[1];
    expect(Date.parse(acquired)).toBeLessThan(Date.now() + 60_000);
  });

  test("43: is nobody, where every Pod has crashed for minutes", async ({ bed }) => {
    const node = await bed.workloads.node();
    const containers = [{ name: "attacher", args: ["--leader-election"] }, { name: "driver" }];
    const { pods, name } = await createApp(bed, { name: "csi", nodes: [node, node], containers });
    await bed.locks.lease("external-attacher", silentFor(540, ""));
    for (const pod of pods) await setContainer(bed, pod, "attacher", crashLooping());
    expect(codesOf({ findings: await verdict(bed, name) })).toEqual(["no-leader"]);
  });

  test("43: is nobody, where one Pod keeps restarting behind a stale Lease", async ({ bed }) => {
    const { pods, name } = await createApp(bed, { name: "op", nodes: [await bed.workloads.node()] });
    await bed.locks.lease("op", silentFor(960, identityOf(pods[0]), { durationSeconds: 60 }));
    await setContainer(bed, pods[0], "main", {
      restartCount: 7,
      state: runningSince(timeAgo(2)),
      lastState: exited(1, 400, 30),
    });
    expect(await verdict(bed, name)).toHaveLength(1);
  });

  test("44: is the old Pod, beside a leftover and a new revision that crashes", async ({ bed }) => {
    const shape = { name: "op", nodes: [await bed.workloads.node()], ...ELECTS };
    const old = await createApp(bed, shape);
    await bed.locks.lease("op-former", silentFor(7200, "", { manager: "op" }));
    await heldBy(bed, "op", old.pods[0]);
    await setContainer(bed, (await createApp(bed, shape, old)).pods[0], "main", crashLooping());
    expect(await verdict(bed, old.name)).toEqual([]);
    const { stdout } = await bed.run(`describe ${old.name}`);
    expect(stdout).not.toContain("nobody leads");
    expect(stdout.split("\n")[0]).toContain(`pod ${old.pods[0].metadata.name} leads`);
  });

  test("45: are two ReplicaSets of one Rollout, under different locks", async ({ bed }) => {
    const rollout = {
      apiVersion: "argoproj.io/v1alpha1",
      kind: "Rollout",
      metadata: { name: "op", uid: randomUUID() },
    };
    for (const lock of ["old", "new"]) {
      const labels = { "rollouts-pod-template-hash": lock };
      const template = { metadata: { labels }, spec: { containers: [{ name: "main", image: "app" }] } };
      const owner = await bed.api.create({
        kind: "ReplicaSet",
        metadata: {
          namespace: bed.namespace,
          name: unique("op"),
          ownerReferences: [{ ...ownerReference(rollout), controller: true }],
        },
        spec: { selector: { matchLabels: labels }, template },
      });
      await heldBy(bed, lock, await bed.workloads.pod({ owner }));
      await nextSecond();
    }
    const { findings } = JSON.parse((await bed.run("check -o json")).stdout);
    expect(findings).toMatchObject([{ code: "two-leaders", object: { kind: "rollout", name: "op" } }]);
  });

  test("48: are all replicas, which pass one constant as their identity", async ({ bed, onTestFinished }) => {
    const log = () =>
      `INFO Start leader election with lock ${bed.namespace}/op\nINFO Successfully acquired lease, became leader\n`;
    const { name } = await appLogging({ bed, onTestFinished }, log, {
      replicas: 3,
      account: await electorAccount(bed),
    });
    await bed.locks.lease("op", { holder: "op", durationSeconds: 3600 });
    const [{ code, advice }] = await verdict(bed, name);
    expect([code, advice[0].purpose]).toEqual(["two-leaders", expect.stringContaining("an identity of its own")]);
  });

  test("49: has a new address, and its Endpoints routes to the old one", async ({ bed }) => {
    const { pods, name } = await createApp(bed, {
      kind: "statefulset",
      name: unique("db"),
      nodes: [await bed.workloads.node()],
    });
    const routing = (ip) => ({ subsets: [{ addresses: [{ ip }], ports: [{ port: 5432 }] }] });
    await bed.locks.timed("endpoints", "db", {
      holder: pods[0].metadata.name,
      durationSeconds: 3600,
      content: routing("10.1.2.3"),
    });
    const [{ code, message }] = await verdict(bed, name);
    expect([code, message]).toEqual(["stale-address", expect.stringContaining("10.1.2.3")]);
    await bed.api.patch(
      { kind: "Endpoints", metadata: { namespace: bed.namespace, name: "db" } },
      routing(pods[0].status.podIP),
    );
    await healthy(bed);
  });

  test("50: is late, which is a remark", async ({ bed }) => {
    await bed.locks.lease("op", silentFor(72, identityOf(await bed.workloads.pod()), { durationSeconds: 137 }));
    const stdout = exits(0, await bed.run("check"));
    expect(stdout).not.toContain("No problems");
    expect(stdout).toMatch(/its holder is late.*a standby takes over in \S+ to [23]m/);
  });

  test("51: was nobody between two terms, and under a seal", async ({ bed }) => {
    const lease = await bed.locks.lease("op", { holder: "c", durationSeconds: 3600 });
    await leaderEvent(bed, lease, 3000, "a became leader");
    await leaderEvent(bed, lease, 2700, "a stopped leading");
    await leaderEvent(bed, lease, 2400, "b became leader");
    await leaderEvent(bed, lease, 1800, "moved", { reason: "Migrated", source: { component: "kubectl-leader" } });
    await leaderEvent(bed, lease, 600, "c became leader");
    const [{ terms }] = (await described(bed, "op")).locks;
    expect(terms.map(({ gapSeconds }) => gapSeconds && Math.round(gapSeconds / 60))).toEqual([5, 20, null]);
    const { stdout } = await bed.run("describe op");
    expect(stdout).toMatch(/nobody for \S+, as a migration had closed the lock/);
    expect(stdout).toContain("the server has no earlier Event");
  });
});
