/** Migrations that went wrong, around real rollouts. */

import { afterAll, test as base, beforeAll, describe, expect } from "vitest";
import { startRolloutPlane } from "../bed/rollouts/plane.ts";
import { RolloutSandbox } from "../bed/rollouts/sandbox.ts";
import { until } from "../bed/wait.ts";
import { exits, ls } from "../e2e/checks.ts";
import { codesOf, described, follow, found, healthy } from "../e2e/diagnosis.ts";

let plane;
beforeAll(async () => {
  plane = await startRolloutPlane();
});
afterAll(() => plane.stop());

const test = base.extend({
  // biome-ignore lint/correctness/noEmptyPattern: vitest reads a fixture's dependencies from this pattern
  bed: async ({}, use) => {
    const sandbox = await RolloutSandbox.create(plane.cluster);
    await use(sandbox);
    await sandbox.close();
  },
});

const OLD = { version: "v1", runs: "elector old", replicas: 1 };
const THIRD = { ...OLD, version: "v2", runs: "elector third" };

describe.concurrent("32: a migration that names the wrong target", () => {
  test("says so, does not go back, and its advice cleans up", async ({ bed }) => {
    await bed.deploy(OLD);
    const run = await bed.run([
      "migrate",
      "old",
      "wrong",
      "--successor-timeout=8s",
      "-o",
      "json",
      "--",
      ...bed.applying(THIRD),
    ]);
    exits(4, run);
    const { warnings, advice } = JSON.parse(run.stdout);
    expect(warnings[0].message).toContain("the new version leads under lease/third, and nobody under lease/wrong");
    await healthy(bed);
    expect(codesOf(await described(bed, "deploy/op"))).toEqual(["wrong-target"]);
    for (const step of advice) await follow(bed, step);
    expect((await ls(bed, "old"))[0]).toMatchObject({ state: "Sealed", fence: { partner: { name: "third" } } });
    expect(bed.judge.leaders).toEqual([expect.stringMatching(/^v2\//)]);
    await healthy(bed);
  });

  test("is found by check while that target is only reserved", async ({ bed }) => {
    await bed.deploy(OLD);
    exits(0, await bed.run("migrate old wrong --reserve-only"));
    await bed.apply(THIRD);
    await bed.rolledOut(THIRD);
    await bed.judge.term(2);
    const { message, advice } = await found(bed, "wrong-target");
    expect(message).toContain("lease/third");
    for (const step of advice) await follow(bed, step);
    await healthy(bed);
  });
});

test("26: three sealed locks after a rollback get one command", async ({ bed }) => {
  const names = ["attacher", "resizer", "provisioner"];
  const version = (tag) => ({
    version: tag,
    replicas: 1,
    runs: Object.fromEntries(names.map((name) => [name, `elector ${name}-${tag}`])),
  });
  await bed.apply(version("v1"));
  for (const name of names) await bed.judgeOf(name).term(1);
  exits(
    0,
    await bed.run(["migrate", ...names.map((name) => `${name}-v1=${name}-v2`), "--", ...bed.applying(version("v2"))]),
  );
  await bed.apply(version("v1"));
  await bed.rolledOut(version("v1"));
  await until("the new locks to lapse", async () => (await ls(bed, "--state Expired")).length === 3);
  const { findings } = JSON.parse((await bed.run("check -o json")).stdout);
  expect(codesOf({ findings })).toEqual(names.map(() => "waiting-on-seal"));
  expect(new Set(findings.map(({ advice }) => advice[0].command)).size).toBe(1);
  await follow(bed, findings[0].advice[0]);
  for (const name of names) expect(bed.judgeOf(name).leaders).toEqual([expect.stringMatching(/^v1\//)]);
});
