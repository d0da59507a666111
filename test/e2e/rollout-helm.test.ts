import { describe, expect } from "vitest";
import { helmBinary } from "../bed/binaries.ts";
import { exits, statesOf } from "./checks.ts";
import { expectVersions, test } from "./rollout-fixture.ts";

const OLD = { version: "v1", runs: "elector old" };
const NEW = { version: "v2", runs: "elector new" };

const helm = await helmBinary();

const lease = (name, rest = {}) => ({
  apiVersion: "coordination.k8s.io/v1",
  kind: "Lease",
  metadata: { name },
  ...rest,
});

async function install(bed, chart = bed.chart(OLD)) {
  await bed.exec([helm, "install", "op", chart, "--wait"]);
  await bed.judge.term(1);
}

async function upgradeAndRollBack(bed, newChart, ...flags) {
  exits(0, await bed.run(["migrate", "old", "new", "--", helm, "upgrade", "op", newChart, ...flags]));
  await expectVersions(bed.judge, "v1", "v2");
  const { uid } = (await bed.locks.get("Lease", "new")).metadata;

  exits(0, await bed.run(["migrate", "new", "old", "--", helm, "rollback", "op", ...flags]));
  await expectVersions(bed.judge, "v1", "v2", "v1");
  expect(await statesOf(bed, "old", "new")).toEqual(["Held", "Sealed"]);
  expect((await bed.locks.get("Lease", "new")).metadata.uid, "Helm deleted the Lease under its holder").toBe(uid);
}

describe.concurrent("wrapping helm upgrade, and then helm rollback", () => {
  test("hands over both ways, though Helm returns before any Pod starts", async ({ bed }) => {
    await install(bed);
    await upgradeAndRollBack(bed, bed.chart({ ...NEW, startDelaySeconds: 2 }));
  });

  test("does so while Helm waits for the rollout", async ({ bed }) => {
    await install(bed);
    await upgradeAndRollBack(bed, bed.chart(NEW), "--wait");
  });

  test.for([{}, { spec: {} }])("does so with the target Lease in the chart, as %j", async (content, { bed }) => {
    await install(bed);
    await upgradeAndRollBack(bed, bed.chart(NEW, lease("new", content)));
  });

  test("does so from a ConfigMap, which the old version takes again", async ({ bed }) => {
    await install(bed, bed.chart({ ...OLD, runs: "elector old --style configmap" }));
    exits(0, await bed.run(["migrate", "configmap/old", "lease/new", "--", helm, "upgrade", "op", bed.chart(NEW)]));
    exits(0, await bed.run(["migrate", "lease/new", "configmap/old", "--", helm, "rollback", "op"]));
    await expectVersions(bed.judge, "v1", "v2", "v1");
  });

  test("D8: does so with each Lease in its own chart, so that the upgrade drops the source", async ({ bed }) => {
    await install(bed, bed.chart({ ...OLD, stopDelaySeconds: 5 }, lease("old")));
    const { uid } = (await bed.locks.get("Lease", "old")).metadata;
    await upgradeAndRollBack(bed, bed.chart({ ...NEW, startDelaySeconds: 2 }, lease("new")));
    expect((await bed.locks.get("Lease", "old")).metadata.uid, "Helm deleted the source").toBe(uid);
  });
});
