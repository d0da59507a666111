/** Every command against every library. A suite is a row of the matrix, and a test is a cell. */

import { setTimeout as sleep } from "node:timers/promises";
import { describe, expect } from "vitest";
import { until } from "../bed/wait.ts";
import { exits, row } from "../e2e/checks.ts";
import { expectVersions, versionsLed } from "../e2e/rollout-fixture.ts";
import { campaigning, guardedTest, podNameOf, test } from "./fixture.ts";
import { LEASE_SECONDS, LIBRARIES } from "./libraries.ts";

const TAKES_A_CLOSED_LOCK = /warning: .* client, which takes a closed lock/;
const giveElectorsTheirChance = () => sleep(2 * LEASE_SECONDS * 1000);
/** The other side of a migration. */
const other = (version, lock) => ({ version, runs: `controller-runtime ${lock}`, replicas: 1 });

for (const { title, image, style, hasOwnDuration } of LIBRARIES) {
  const app = (version, args, replicas = 1) => ({ version, runs: `${image} ${args}`, replicas });
  const kind = style === "lease" ? "lease" : "configmap";
  const isForLife = style === "for-life";
  const now = ["--now", "--wait=false", "--allow-unguarded", ...(isForLife ? ["--evict"] : [])];

  describe.concurrent(title, () => {
    test("ls", async ({ bed }) => {
      await bed.deploy(app("v1", "op"));
      expect(await row(bed, "op")).toMatchObject({
        style,
        state: "Held",
        holder: { pod: { name: podNameOf(bed.judge.leaders[0]) }, workload: "deployment/op" },
        leaseDurationSeconds: isForLife ? null : LEASE_SECONDS,
      });
    });

    // The lease is an hour long, so only the release can bring a successor.
    test("release", async ({ bed }) => {
      await bed.deploy(app("v1", "op 3600 30 1"));
      await bed.kubelet.fail(podNameOf(bed.judge.leaders[0]));
      await campaigning(bed, "v1");
      expect((await row(bed, "op")).state).toBe("Stuck");
      const run = await bed.run("release op -o json");
      exits(0, run);
      const [{ proof, successor }] = JSON.parse(run.stdout).handovers;
      expect([proof, successor?.pod.name]).toEqual(["termination", podNameOf(await bed.judge.term(2))]);
      expect(bed.judge.verdict().twoLeadersSeconds).toBe(0);
    });

    for (const flag of ["--force", "--evict"]) {
      test(flag, async ({ bed, task }) => {
        await bed.deploy(app("v1", "op", 2));
        await campaigning(bed, "v1", 2);
        const isRefused = isForLife && flag === "--force";
        task.meta.isRefused = isRefused;
        exits(isRefused ? 3 : 0, await bed.run(`release op ${flag}`));
        await bed.judge.term(isRefused ? 1 : 2);
        expect(bed.judge.verdict().twoLeadersSeconds).toBe(0);
      });
    }

    // The first Pod that is chosen takes over. The second never competes, so the standby is turned away for a lease.
    guardedTest("--to", async ({ bed, task }) => {
      await bed.deploy(app("v1", "op", 2));
      const standby = async () => {
        const leader = podNameOf(bed.judge.leaders[0]);
        await campaigning(bed, "v1", 2);
        const pods = await bed.api.list("Pod", bed.namespace);
        return pods.find(
          ({ metadata }) => metadata.name.startsWith("op-") && !metadata.deletionTimestamp && metadata.name !== leader,
        ).metadata.name;
      };
      const chosen = await standby();
      task.meta.isRefused = isForLife;
      exits(isForLife ? 3 : 0, await bed.run(`release op --evict --to ${chosen}`));
      if (isForLife) return;
      expect(podNameOf(await bed.judge.term(2))).toBe(chosen);

      const turnedAway = bed.kubelet.container(await standby());
      await bed.apply({ name: "idle", version: "v0", runs: "idle", replicas: 1 });
      const isIdle = ({ metadata, status }) => metadata.name.startsWith("idle-") && status.phase === "Running";
      const idle = await until("an idle Pod", async () => (await bed.api.list("Pod", bed.namespace)).find(isIdle));
      expect(exits(1, await bed.run(`release op --evict --to ${idle.metadata.name}`))).toContain("did not take");
      await bed.judge.term(3);
      const [, before, after] = bed.judge.terms;
      expect(after.fromMs - before.toMs).toBeGreaterThan((LEASE_SECONDS * 1000) / 3);
      expect(turnedAway.status.restartCount).toBe(0);
      expect(bed.judge.verdict().twoLeadersSeconds).toBe(0);
    });

    async function upgrade(bed, old, next, ...args) {
      await bed.deploy(old);
      exits(0, await bed.run(["migrate", ...args, "--", ...bed.applying(next)]));
      await expectVersions(bed.judge, "v1", "v2");
      expect((await row(bed, "old")).state).toBe("Sealed");
    }
    /** The old leader works on in its terminating Pod for longer than a new elector needs to start. */
    const slowToStop = (old) => ({ ...old, stopDelaySeconds: 15 });

    test("from", ({ bed }) => upgrade(bed, slowToStop(app("v1", "old")), other("v2", "new"), "old", "lease/new"));

    test("to", ({ bed }) => upgrade(bed, slowToStop(other("v1", "old")), app("v2", "new"), "old", `${kind}/new`));

    test("rename", async ({ bed }) => {
      await upgrade(bed, slowToStop(app("v1", "old")), app("v2", "new"), "old", `${kind}/new`);
      const [successor] = await campaigning(bed, "v2");
      expect(successor.status.restartCount).toBe(0);
    });

    // From the library to controller-runtime and back, each time under a new name.
    test("gate", async ({ bed }) => {
      const rights = {
        verbs: ["get", "create", "update", "patch"],
        resources: ["leases", "configmaps", "events", "pods"],
      };
      await bed.grant("op", rights, { verbs: ["get"], resources: ["nodes"], clusterWide: true });
      const [first, ...later] = [app("v1", "a"), other("v2", "b"), app("v3", "c")].map((it) => ({
        ...slowToStop(it),
        account: "op",
      }));
      await bed.deploy(first);
      for (const next of later) exits(0, await bed.run(["migrate", "deploy/op", "--", ...bed.applying(next)]));
      await expectVersions(bed.judge, "v1", "v2", "v3");
    });

    for (const [cell, suffix] of [
      [test, ""],
      [guardedTest, "+policy"],
    ] as const) {
      const falls = hasOwnDuration && style === "lease" && cell === test;

      cell(`reserved${suffix}`, async ({ bed }) => {
        await bed.deploy(app("v1", "old"));
        const output = exits(0, await bed.run(`migrate old ${kind}/new --reserve-only --allow-unguarded`));
        await bed.apply({ ...app("v2", "new"), name: "next" });
        await campaigning(bed, "v2");
        if (falls) return expectWarnedOfTwoLeaders(bed, output);

        await giveElectorsTheirChance();
        expect(versionsLed(bed.judge), output).toEqual(["v1"]);
        expect(output).not.toMatch(TAKES_A_CLOSED_LOCK);
        exits(0, await bed.run(["migrate", "old", `${kind}/new`, ...now]));
        await expectVersions(bed.judge, "v1", "v2");
      });

      // The old Deployment stays, so its elector comes back as a straggler.
      cell(`sealed${suffix}`, async ({ bed }) => {
        await bed.deploy(app("v1", "old"));
        const [{ process: deposed }] = await campaigning(bed, "v1");
        const output = exits(0, await bed.run(["migrate", "old", "lease/new", ...now]));
        await bed.apply({ ...other("v2", "new"), name: "next" });
        await until("a straggler", async () => (await campaigning(bed, "v1"))[0].process !== deposed);
        if (falls) return expectWarnedOfTwoLeaders(bed, output);

        await giveElectorsTheirChance();
        await expectVersions(bed.judge, "v1", "v2");
        expect((await row(bed, "old")).state).toBe("Sealed");
      });
    }
  });
}

async function expectWarnedOfTwoLeaders(bed, output) {
  await until("two leaders", () => bed.judge.verdict().twoLeadersSeconds > 0);
  const [beforeAnyWrite] = output.split(/^reserved /m);
  expect(beforeAnyWrite).toMatch(TAKES_A_CLOSED_LOCK);
}
