import { setTimeout as sleep } from "node:timers/promises";
import { describe, expect } from "vitest";
import { FAST } from "../bed/elector.ts";
import { exits, expectHandover, refused, row } from "./checks.ts";
import { test } from "./fixture.ts";

/** Long enough for a campaigning elector to take any lock that does not hold it back. */
const giveElectorsTheirChance = () => sleep(2 * FAST.leaseSeconds * 1000);

async function reserved(bed) {
  await bed.leader("old", "old");
  exits(0, await bed.run("migrate old new --reserve-only"));
  await bed.elector("new", "new");
}

describe.concurrent("renaming a Lease", () => {
  test("holds the new electors back, hands over, and keeps a straggler out", async ({ bed }) => {
    await bed.leader("old", "old");
    await bed.elector("old standby", "old");
    exits(0, await bed.run("migrate old new --reserve-only"));
    expect((await row(bed, "new")).state).toBe("Reserved");

    const pods = [await bed.workloads.pod(), await bed.workloads.pod()];
    for (const pod of pods) await bed.elector("new", "new", { pod });
    await giveElectorsTheirChance();
    await expectHandover(bed, "old");

    const handover = await bed.run("migrate old new --now");
    exits(0, handover);
    await expectHandover(bed, "old", "new");
    const { state, holder } = await row(bed, "new");
    expect(state).toBe("Held");
    expect(handover.stdout).toContain(holder.pod.name);
    expect((await row(bed, "old")).state).toBe("Sealed");

    const straggler = await bed.elector("straggler", "old");
    await giveElectorsTheirChance();
    expect(straggler.running).toBe(true);
    await expectHandover(bed, "old", "new");
  });

  test("a second time leaves the new leader alone", async ({ bed }) => {
    await reserved(bed);
    exits(0, await bed.run("migrate old new --reserve-only"));
    expect(JSON.parse((await bed.run("migrate old new --now -o json")).stdout)).toBeTypeOf("object");
    exits(0, await bed.run("migrate old new --now"));
    await giveElectorsTheirChance();
    await expectHandover(bed, "old", "new");
  });

  test("with --wait=false ends at the open target, and keeps labels and transitions", async ({ bed }) => {
    const metadata = { labels: { team: "shop" }, annotations: { note: "keep" } };
    await bed.locks.lease("old", { holder: "vm", durationSeconds: 2, transitions: 7, metadata });
    exits(0, await bed.run("migrate old new --now --wait=false"));
    expect((await row(bed, "new")).state).toBe("Free");
    const old = await bed.locks.get("Lease", "old");
    expect(old).toMatchObject({ metadata, spec: { leaseDurationSeconds: 2147483647 } });
    expect(old.spec.leaseTransitions).toBeGreaterThanOrEqual(7);
  });

  test("after both names have found a leader, --now deposes the old one only", async ({ bed }) => {
    await bed.leader("old", "old");
    await bed.leader("new", "new");
    expect(await refused(bed, "migrate old new --reserve-only")).toMatch(/two leaders/i);
    exits(0, await bed.run("migrate old new --now"));
    expect(bed.judge.leaders).toEqual(["new"]);
    expect((await row(bed, "old")).state).toBe("Sealed");
  });
});

describe.concurrent("before a migration writes", () => {
  test.for(["client", "server"])("a %s dry run shows the plan and changes nothing", async (mode, { bed }) => {
    await bed.leader("old", "old");
    expect(exits(0, await bed.run(`migrate old new --now --dry-run=${mode}`))).toMatch(/reserve.*seal.*open/is);
    expect(await bed.locks.get("Lease", "new")).toBeUndefined();
    expect(await bed.locks.marker("Lease", "old")).toBeUndefined();
    await expectHandover(bed, "old");
  });

  test("a missing source is an error, since a typo would leave the real one open", async ({ bed }) => {
    expect(exits(1, await bed.run("migrate odl new --now"))).toContain("odl");
    expect(await bed.writes()).toEqual([]);
  });

  test.for(["missing", "terminating"])("a %s target namespace is refused", async (state, { bed, elsewhere }) => {
    await bed.locks.lease("old", { holder: "vm" });
    const namespace = state === "missing" ? "no-such-namespace" : elsewhere.namespace;
    await bed.api.delete({ kind: "Namespace", metadata: { name: elsewhere.namespace } });
    expect(await refused(bed, `migrate old new --now --to-namespace ${namespace}`)).toContain(namespace);
    expect(await elsewhere.writes()).toEqual([]);
  });

  test("--to-style sets a new target's style, and cannot change an existing one's", async ({ bed }) => {
    await bed.locks.lease("old", { holder: "vm" });
    await bed.locks.timed("configmap", "taken", { holder: "" });
    const clash = await bed.run("migrate old cm/taken --reserve-only --to-style for-life");
    expect(exits(1, clash)).toContain("has the style configmap already");
    expect(await bed.writes()).toEqual([]);
    exits(0, await bed.run("migrate old cm/new --reserve-only --to-style ConfigMap+Lease"));
    expect(await row(bed, "new")).toMatchObject({ style: "configmap+lease", state: "Reserved" });
  });

  test("rights that would run out halfway are an error", async ({ bed }) => {
    await bed.locks.lease("old", { holder: "vm" });
    const { kubeconfig } = await bed.account({ verbs: ["get", "list", "watch", "create"], resources: ["leases"] });
    expect(exits(1, await bed.run("migrate lease/old lease/new --now", { kubeconfig }))).toMatch(/update|patch/);
    expect(await bed.writes()).toEqual([]);
  });
});

test.concurrent("D9: a standby of a long lease gets time for its next try", async ({ bed }) => {
  // Its tries are 32 to 70 s apart.
  const timings = { leaseSeconds: 137, renewSeconds: 107, retrySeconds: 32 };
  const deployment = await bed.workloads.deployment("app");
  const pod = await bed.workloads.pod({ owner: await bed.workloads.replicaSet(deployment) });
  const old = await bed.leader("old", "old", { pod, timings });
  const run = bed.spawn("migrate old new");
  await run.printed(/waiting for a new Pod/);
  const next = await bed.workloads.pod({ owner: await bed.workloads.replicaSet(deployment, 2) });
  await bed.elector("new", "new", { pod: next, timings });
  await old.kill();
  await bed.api.delete(await bed.workloads.endPod(pod));
  expect(exits(0, await run.finished(120_000))).not.toContain("went back");
  await expectHandover(bed, "old", "new");
});
