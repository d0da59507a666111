import { setTimeout as sleep } from "node:timers/promises";
import { afterAll, beforeAll, describe, expect, inject } from "vitest";
import { minorOf, OLD_VERSION } from "../bed/binaries.ts";
import { startControlPlane } from "../bed/control-plane.ts";
import { FAST } from "../bed/elector.ts";
import { isDeniedByPolicy, withPolicy } from "../bed/policy.ts";
import { Sandbox } from "../bed/sandbox.ts";
import { exits, expectHandover } from "./checks.ts";
import { test } from "./fixture.ts";

const OWN_DURATION = { version: OLD_VERSION };
const WARNING = /will not hold back client-go before 0\.27/;
const giveElectorsTheirChance = () => sleep(2.5 * FAST.leaseSeconds * 1000);
const { version } = inject("cluster");

describe.concurrent.skipIf(minorOf(version) < 30)("with the admission policy", () => {
  // The policy is cluster-wide, and other tests depend on there being none.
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

test.concurrent("without the policy, migrate says what its fence does not hold back, and is right", async ({ bed }) => {
  await bed.leader("old", "old", OWN_DURATION);
  expect(exits(0, await bed.run("migrate old new --reserve-only"))).toMatch(WARNING);
  await bed.leader("new", "new", OWN_DURATION);
  expect(bed.judge.leaders).toEqual(["old", "new"]);
});
