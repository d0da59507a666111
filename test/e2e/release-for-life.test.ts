import { describe, expect } from "vitest";
import type { PodOptions } from "../bed/workloads.ts";
import { competeForLife, evicted, exits, fenced, refused, row } from "./checks.ts";
import { test, through } from "./fixture.ts";

const lockOf = (bed) => bed.locks.get("ConfigMap", "op-lock");

async function ownedLock(bed, podOptions: PodOptions = {}) {
  const owner = await bed.workloads.replicaSet(await bed.workloads.deployment(undefined, podOptions.spec));
  const pod = await bed.workloads.pod({ owner, ...podOptions });
  await bed.locks.forLife("op-lock", pod);
  return { owner, pod };
}

describe.concurrent("releasing a for-life lock", () => {
  test("of an evicted Pod deletes it, and names the replica that takes over", async ({ bed }) => {
    const { owner, pod } = await ownedLock(bed);
    await bed.workloads.endPod(pod, { reason: "Evicted" });
    const replica = await bed.workloads.pod({ owner });
    expect(await row(bed, "op-lock")).toMatchObject({ style: "for-life", state: "Stuck" });

    const [run] = await Promise.all([bed.run("release op-lock"), competeForLife(bed, "op-lock", replica)]);
    exits(0, run);
    expect(run.stdout).toContain(replica.metadata.name);
    expect((await lockOf(bed)).metadata.ownerReferences).toMatchObject([{ name: replica.metadata.name }]);
    expect(await bed.api.get(pod)).toBeDefined();
  });

  test("whose owner has gone fences it before it deletes it", async ({ bed }) => {
    const { pod } = await ownedLock(bed);
    await bed.api.delete(pod);
    exits(0, await bed.run("release op-lock --wait=false"));
    expect(await lockOf(bed)).toBeUndefined();
    expect((await bed.writes()).filter((write) => write.includes("configmaps"))).toEqual([
      expect.stringMatching(/^(update|patch) /),
      "delete configmaps/op-lock",
    ]);
  });

  test.for(["op-lock", "--node NODE"])(
    "keeps it closed if its owner is deleted by force just after release %s has looked",
    async (subject, { bed, onTestFinished }) => {
      const { pod } = await ownedLock(bed, { spec: { terminationGracePeriodSeconds: 300 } });
      let deletion: Promise<unknown> | undefined;
      const options = await through(bed, onTestFinished, async ({ url, forward, relay }) => {
        const reply = await forward();
        if (url.pathname.includes("/pods") && !url.search.includes("Failed")) deletion ??= bed.api.delete(pod);
        await deletion;
        await relay(reply);
      });
      const command = `release ${subject.replace("NODE", pod.spec.nodeName)} --wait=false --timeout=8s`;
      const run = await bed.run(command, options);
      expect(deletion).toBeDefined();
      expect(exits(4, run)).toContain(`no proof yet that pod ${pod.metadata.name} stopped`);
      // A rerun goes by this.
      const { displaced } = JSON.parse(await bed.locks.marker("ConfigMap", "op-lock"));
      expect(displaced).toMatchObject([{ pods: [{ vanished: true, graceSeconds: 300 }] }]);
    },
  );

  test.for(["", "--force"])("whose owner runs is refused with flags '%s'", async (flags, { bed }) => {
    const { pod } = await ownedLock(bed);
    const refusal = await refused(bed, `release op-lock ${flags}`);
    expect(refusal).toContain(pod.metadata.name);
    expect(refusal).toMatch(/kubectl leader release .*--evict/);
  });

  test("whose owner is Terminating on an unreachable node needs --assume-stopped", async ({ bed }) => {
    const { pod } = await ownedLock(bed, { node: await bed.workloads.node({ ready: false }) });
    await bed.api.delete(pod, 30);
    expect((await row(bed, "op-lock")).state).toBe("Unknown");
    for (const flags of ["", "--force"]) {
      expect(await refused(bed, `release op-lock ${flags}`)).toContain("--assume-stopped");
    }
    exits(0, await bed.run("release op-lock --assume-stopped --wait=false"));
    expect(await lockOf(bed)).toBeUndefined();
  });

  test("that a restore left without an owner needs --assume-stopped", async ({ bed }) => {
    await bed.locks.forLife("op-lock");
    expect(await refused(bed, "release op-lock")).toContain("--assume-stopped");
    exits(0, await bed.run("release op-lock --assume-stopped --wait=false"));
    expect(await lockOf(bed)).toBeUndefined();
  });

  test("whose owner it may not see is refused", async ({ bed }) => {
    const { pod } = await ownedLock(bed);
    await bed.api.delete(pod);
    const { kubeconfig } = await bed.account({ verbs: ["*"], resources: ["configmaps", "leases", "endpoints"] });
    await refused(bed, "release op-lock", { kubeconfig });
  });

  test("never deletes a ConfigMap that holds data", async ({ bed }) => {
    const { pod } = await ownedLock(bed);
    await bed.workloads.endPod(pod);
    const before = await bed.api.patch(await lockOf(bed), { data: { state: "precious" } });
    exits(1, await bed.run("release configmap/op-lock --force --assume-stopped"));
    expect(await lockOf(bed)).toEqual(before);
  });

  test.for(["client", "server"])("in a %s dry run leaves it as it is", async (mode, { bed }) => {
    const { pod } = await ownedLock(bed);
    await bed.workloads.endPod(pod);
    const before = await lockOf(bed);
    expect(exits(0, await bed.run(`release op-lock --dry-run=${mode}`))).toMatch(/dry.run/i);
    expect(await lockOf(bed)).toEqual(before);
  });
});

describe.concurrent("evicting the owner of a for-life lock", () => {
  test("keeps the lock closed until the Pod has ended", async ({ bed }) => {
    const { owner, pod } = await ownedLock(bed);
    const replica = await bed.workloads.pod({ owner });
    const release = bed.spawn("release op-lock --evict");
    await evicted(bed, release, pod);
    await fenced(bed, release, "ConfigMap", "op-lock");
    expect((await row(bed, "op-lock")).state).toBe("Fenced");
    expect((await lockOf(bed)).metadata.ownerReferences).toBeUndefined();

    await bed.workloads.endPod(pod, { phase: "Succeeded" });
    await competeForLife(bed, "op-lock", replica);
    expect(exits(0, await release.finished())).toContain(replica.metadata.name);
  });

  test("that outstays --timeout exits 4, and the same command finishes later", async ({ bed }) => {
    const { pod } = await ownedLock(bed);
    const command = "release op-lock --evict --wait=false --timeout 10s";
    expect(exits(4, await bed.run(command))).toContain("kubectl leader release");
    expect((await row(bed, "op-lock")).state).toBe("Fenced");

    await bed.workloads.endPod(pod);
    exits(0, await bed.run(command));
    expect(await lockOf(bed)).toBeUndefined();
  });

  test("stops at a disruption budget, and leaves the lock with its owner", async ({ bed }) => {
    const { owner, pod } = await ownedLock(bed);
    await bed.workloads.disruptionBudget(owner, 0);
    const before = await lockOf(bed);
    const run = await bed.run("release op-lock --evict --timeout 15s");
    expect([3, 4], run.stderr).toContain(run.code);
    expect(run.stderr).toMatch(/disruption ?budget/i);
    expect((await bed.api.get(pod)).metadata.deletionTimestamp).toBeUndefined();
    expect(await lockOf(bed)).toEqual(before);
  });
});
