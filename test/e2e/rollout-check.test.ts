import { setTimeout as sleep } from "node:timers/promises";
import { describe, expect } from "vitest";
import { FAST } from "../bed/elector.ts";
import { until } from "../bed/wait.ts";
import { exits, row } from "./checks.ts";
import { codesOf, described, follow, found, healthy, nextSecond } from "./diagnosis.ts";
import { expectVersions, test } from "./rollout-fixture.ts";

const OLD = { version: "v1", runs: "elector old", replicas: 1 };
const NEW = { ...OLD, version: "v2", runs: "elector new" };

describe.concurrent("check, around a real rollout", () => {
  test("that renames the lock by accident, names the migrate command that ends it", async ({ bed }) => {
    await bed.deploy(OLD);
    await healthy(bed);
    await bed.apply({ ...NEW, readyAfterSeconds: 3600 });
    await until("two leaders", () => bed.judge.leaders.length === 2);
    const { advice } = await found(bed, "two-leaders");
    expect(advice[0].command).toBe(`kubectl leader migrate lease/old lease/new -n ${bed.namespace} --now`);
    expect(codesOf(await described(bed, "deploy/op"))).toContain("two-leaders");
    const migration = bed.spawn(advice[0].argv.slice(2));
    await migration.printed(/sealed lease\/old/);
    expect(bed.judge.leaders).toEqual([expect.stringMatching(/^v2\//)]);
    // Without the admission policy, it guards the seal for as long as an old Pod is left.
    const spec = { strategy: { rollingUpdate: { maxUnavailable: 1 } } };
    await bed.api.patch({ kind: "Deployment", metadata: { namespace: bed.namespace, name: "op" } }, { spec });
    exits(0, await migration.finished());
    await healthy(bed);
  });

  test("that waits for itself, names the cycle and the eviction that ends it", async ({ bed }) => {
    // The evicted Pod is replaced by one of its own version, which must not be the first to compete.
    await bed.deploy({ ...OLD, readyWhenLeading: true, startDelaySeconds: 15 });
    const upgrade = { ...OLD, version: "v2", readyWhenLeading: true };
    await bed.apply(upgrade);
    const hasStalled = async () => {
      await sleep(5000);
      return (await described(bed, "deploy/op")).findings.some(({ early }) => !early);
    };
    await until("the rollout to stall", hasStalled, 90_000);
    expect(codesOf(await described(bed, "old"))).toEqual(["rollout-waits-for-itself"]);
    const { advice } = await found(bed, "rollout-waits-for-itself", "deploy/op");
    expect(advice[0].argv).toContain("--evict");
    await follow(bed, advice[0]);
    await bed.rolledOut(upgrade);
    await expectVersions(bed.judge, "v1", "v2");
  });

  test("that reverts a migrated upgrade, names the migration back", async ({ bed }) => {
    await bed.deploy(OLD);
    exits(0, await bed.run(["migrate", "old", "new", "--", ...bed.applying(NEW)]));
    await bed.rolledOut(NEW);
    await healthy(bed);
    await bed.apply(OLD);
    await bed.rolledOut(OLD);
    await sleep(FAST.leaseSeconds * 1000);
    await until("the new lock to lapse", async () => (await row(bed, "new")).state === "Expired");
    const { message, advice } = await found(bed, "waiting-on-seal");
    expect(message).toContain("nobody leads deployment/op");
    expect(advice[0].command).toBe(`kubectl leader migrate lease/new lease/old -n ${bed.namespace} --now`);
    expect(codesOf(await described(bed, "deploy/op"))).toEqual(["waiting-on-seal"]);
    await follow(bed, advice[0]);
    await expectVersions(bed.judge, "v1", "v2", "v1");
    await healthy(bed);
  });

  test("of sidecars that keep their locks, finds nothing at any time", async ({ bed }) => {
    const app = { ...OLD, runs: { attacher: "elector attach", resizer: "elector resize" }, readyAfterSeconds: 3 };
    const judges = ["attacher", "resizer"].map((name) => bed.judgeOf(name));
    await bed.deploy(app);
    for (const judge of judges) await judge.term(1);
    await nextSecond();
    await bed.apply({ ...app, version: "v2" });
    while (!judges.every(({ leaders }) => leaders[0]?.startsWith("v2/"))) {
      await Promise.all([healthy(bed), healthy(bed, "deploy/op"), sleep(2000)]);
    }
    expect((await healthy(bed)).locks).toBe(2);
  });
});
