import { describe, expect } from "vitest";
import { exits } from "./checks.ts";
import { expectVersions, test } from "./rollout-fixture.ts";

const OLD = { version: "v1", runs: "elector old", replicas: 1, readyWhenLeading: true };
const NEW = { ...OLD, version: "v2", runs: "elector new" };

const migrate = (bed, app, ...flags) => bed.run(["migrate", "old", "new", ...flags, "--", ...bed.applying(app)]);

describe.concurrent("a one-replica rollout", () => {
  test("finishes when its new Pod needs the lock to be Ready", async ({ bed }) => {
    await bed.deploy(OLD);
    exits(0, await migrate(bed, NEW));
    await bed.rolledOut(NEW);
    await expectVersions(bed.judge, "v1", "v2");
  });

  test("leaves the target open when its new Pod never competes and the old one has gone", async ({ bed }) => {
    await bed.deploy(OLD);
    const idle = { ...NEW, runs: "idle", readyWhenLeading: false };
    expect(exits(4, await migrate(bed, idle, "--successor-timeout=2s"))).toContain("nobody competes");
    await bed.apply({ ...NEW, version: "v3" });
    await expectVersions(bed.judge, "v1", "v3");
  });
});
