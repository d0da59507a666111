import { setTimeout as sleep } from "node:timers/promises";
import { afterAll, beforeAll, describe, expect, inject } from "vitest";
import { writeKubeconfig } from "../bed/access.ts";
import { minorOf, OLD_VERSION } from "../bed/binaries.ts";
import { startControlPlane } from "../bed/control-plane.ts";
import { FAST } from "../bed/elector.ts";
import { isDeniedByPolicy, setPolicy, withPolicy } from "../bed/policy.ts";
import { startProxy } from "../bed/proxy.ts";
import { Sandbox } from "../bed/sandbox.ts";
import { exits, expectHandover, refused } from "./checks.ts";
import { test } from "./fixture.ts";

const OWN_DURATION = { version: OLD_VERSION };
const WARNING = /will not hold back client-go before 0\.27/;
const giveElectorsTheirChance = () => sleep(2.5 * FAST.leaseSeconds * 1000);
const { version } = inject("cluster");

describe.concurrent.skipIf(minorOf(version) < 30)("with the admission policy", () => {
  let plane;
  afterAll(() => plane?.stop());
  beforeAll(async () => {
    plane = await withPolicy(await startControlPlane({ version }));
  });

  async function guarded(onTestFinished) {
    const bed = await Sandbox.create(plane.cluster);
    onTestFinished(() => bed.close());
    return bed;
  }

  test("an unattended reservation and seal hold against client-go 0.20", async ({ onTestFinished }) => {
    const bed = await guarded(onTestFinished);
    await bed.leader("old", "old", OWN_DURATION);
    expect(exits(0, await bed.run("migrate old new --reserve-only"))).not.toMatch(WARNING);
    await bed.elector("new", "new", OWN_DURATION);
    await giveElectorsTheirChance();
    await expectHandover(bed, "old");

    expect(exits(0, await bed.run("migrate old new --now"))).not.toMatch(WARNING);
    await bed.elector("straggler", "old", OWN_DURATION);
    await giveElectorsTheirChance();
    await expectHandover(bed, "old", "new");
  });

  test("only the record of a fence is closed to others", async ({ onTestFinished }) => {
    const bed = await guarded(onTestFinished);
    await bed.locks.lease("old", { holder: "vm" });
    exits(0, await bed.run("migrate lease/old configmap/new --reserve-only"));
    const fence = await bed.locks.get("ConfigMap", "new");
    const wipe = { metadata: { annotations: { "control-plane.alpha.kubernetes.io/leader": null } } };
    await expect(bed.api.patch(fence, wipe)).rejects.toSatisfy(isDeniedByPolicy);
    expect((await bed.api.patch(fence, { data: { a: "b" } })).data).toEqual({ a: "b" });
  });
});

describe.skipIf(minorOf(version) < 30)("D10: on a cluster without the policy", { concurrent: false }, () => {
  let plane;
  afterAll(() => plane?.stop());
  beforeAll(async () => {
    plane = await startControlPlane({ version });
  });

  const ENDINGS = {
    "--reserve-only": async (bed) => exits(0, await bed.run("migrate old new --reserve-only")),
    "a failed command": async (bed) => exits(1, await bed.run("migrate old new -- false")),
    "a kill": async (bed) => {
      const run = bed.spawn("migrate old new -- sleep 30");
      await run.printed(/reserved lease\/new/);
      await run.kill();
      return run.stderr;
    },
    success: async (bed) => exits(0, await bed.run("migrate old new --now --wait=false")),
  };

  test.for(Object.keys(ENDINGS))(
    "migrate installs it, so its fence holds after %s",
    async (ending, { onTestFinished }) => {
      const bed = await Sandbox.create(plane.cluster);
      onTestFinished(() => bed.close());
      await setPolicy(plane.cluster, "delete", "fences");
      await bed.leader("old", "old", OWN_DURATION);
      const plan = exits(0, await bed.run("migrate old new --reserve-only --dry-run=server"));
      expect(exits(0, await bed.kubectl("get validatingadmissionpolicies"))).toContain("No resources found");

      const said = await ENDINGS[ending](bed);
      await bed.elector("new", "new", OWN_DURATION);
      await bed.elector("straggler", "old", OWN_DURATION);
      await giveElectorsTheirChance();
      await expectHandover(bed, "old", ...(ending === "success" ? ["new"] : []));
      expect(plan).toMatch(/1\. install the admission policy/);
      expect(said).toContain("installed the admission policy");
    },
  );

  test("a run that finds it just installed by another goes on", async ({ onTestFinished }) => {
    const bed = await Sandbox.create(plane.cluster);
    await setPolicy(plane.cluster, "delete", "fences");
    await bed.leader("old", "old");
    const proxy = await startProxy(plane.cluster, async ({ method, url, relay }) => {
      const isInstalling = method === "POST" && url.pathname.endsWith("/validatingadmissionpolicies");
      if (isInstalling) await setPolicy(plane.cluster, "apply", "fences");
      await relay();
    });
    onTestFinished(() => bed.close().then(proxy.close));
    const kubeconfig = writeKubeconfig(proxy.cluster, { namespace: bed.namespace });
    expect(exits(0, await bed.run("migrate old new --reserve-only", { kubeconfig }))).not.toContain("installed");
  });
});

describe.concurrent("D10: where the policy cannot be installed", () => {
  test("--reserve-only is refused, unless a flag names the hazard, which is real", async ({ bed }) => {
    await bed.unguarded();
    await bed.leader("old", "old", OWN_DURATION);
    expect(await refused(bed, "migrate old new --reserve-only")).toContain("--allow-unguarded");
    expect(exits(0, await bed.run("migrate old new --reserve-only --allow-unguarded"))).toMatch(WARNING);
    await bed.leader("new", "new", OWN_DURATION);
    expect(bed.judge.leaders).toEqual(["old", "new"]);
  });

  test("a seal that we could not stay for is refused", async ({ bed }) => {
    await bed.unguarded();
    await bed.leader("old", "old", OWN_DURATION);
    expect(await refused(bed, "migrate old new --now --wait=false")).toContain("--workload");
  });

  test("the run stays until the old Pods have gone, even with --wait=false", async ({ bed }) => {
    await bed.unguarded();
    const pod = await bed.workloads.pod({ owner: await bed.workloads.replicaSet() });
    await bed.leader("old", "old", { ...OWN_DURATION, pod });
    const run = bed.spawn("migrate old new --now --wait=false");
    await run.printed(/opened lease\/new/);
    await bed.leader("new", "new", OWN_DURATION);
    const straggler = await bed.elector("straggler", "old", { ...OWN_DURATION, pod });
    await giveElectorsTheirChance();
    await expectHandover(bed, "old", "new");
    await straggler.kill();
    await bed.api.delete(await bed.workloads.endPod(pod));
    exits(0, await run.finished());
  });
});
