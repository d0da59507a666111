import { describe, expect } from "vitest";
import { until } from "../bed/wait.ts";
import { exits, row } from "../e2e/checks.ts";
import { expectVersions } from "../e2e/rollout-fixture.ts";
import { test } from "./fixture.ts";

// Each version works on in its terminating Pod for longer than the other needs to start.
const OLD = { version: "v1", runs: "operator-lib op-lock", stopDelaySeconds: 6 };
const NEW = { version: "v2", runs: "controller-runtime op", stopDelaySeconds: 6 };

describe.concurrent("an operator that goes from operator-lib to controller-runtime", () => {
  test("is upgraded by one migrate, and rolled back by another", async ({ bed }) => {
    await bed.deploy(OLD);
    exits(0, await bed.run(["migrate", "configmap/op-lock", "lease/op", "--", ...bed.applying(NEW)]));
    await expectVersions(bed.judge, "v1", "v2");
    await bed.rolledOut(NEW);
    expect(await row(bed, "op-lock")).toMatchObject({ style: "for-life", state: "Sealed" });

    const undo = ["kubectl", "rollout", "undo", "deployment/op"];
    exits(0, await bed.run(["migrate", "lease/op", "configmap/op-lock", "--", ...undo]));
    await expectVersions(bed.judge, "v1", "v2", "v1");
    expect(await row(bed, "op-lock")).toMatchObject({ style: "for-life", state: "Held" });
    expect((await row(bed, "op")).state).toBe("Sealed");
  });

  test("has two leaders without it", async ({ bed }) => {
    await bed.deploy(OLD);
    await bed.apply({ ...NEW, readyAfterSeconds: 5 });
    await until("the new version to lead", () => bed.judge.leaders.some((who) => who.startsWith("v2/")));
    expect(bed.judge.leaders).toHaveLength(2);
  });
});
