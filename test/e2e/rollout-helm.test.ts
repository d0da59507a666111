import { describe, expect } from "vitest";
import { helmBinary } from "../bed/binaries.ts";
import { exits, row } from "./checks.ts";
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

async function upgradeAndRollBack(bed, newChart, ...flags) {
  await bed.exec([helm, "install", "op", bed.chart(OLD), "--wait"]);
  await bed.judge.term(1);

  exits(0, await bed.run(["migrate", "old", "new", "--", helm, "upgrade", "op", newChart, ...flags]));
  await expectVersions(bed.judge, "v1", "v2");

  exits(0, await bed.run(["migrate", "new", "old", "--", helm, "rollback", "op", ...flags]));
  await expectVersions(bed.judge, "v1", "v2", "v1");
  expect([(await row(bed, "old")).state, (await row(bed, "new")).state]).toEqual(["Held", "Sealed"]);
}

describe.concurrent("wrapping helm upgrade, and then helm rollback", () => {
  test("hands over both ways, though Helm returns before any Pod starts", async ({ bed }) => {
    await upgradeAndRollBack(bed, bed.chart({ ...NEW, startDelaySeconds: 2 }));
  });

  test("does so while Helm waits for the rollout", async ({ bed }) => {
    await upgradeAndRollBack(bed, bed.chart(NEW), "--wait");
  });

  test.for([{}, { spec: {} }])("does so with the target Lease in the chart, as %j", async (content, { bed }) => {
    await upgradeAndRollBack(bed, bed.chart(NEW, lease("new", content)));
  });
});
