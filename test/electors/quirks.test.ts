/** What one library does that the others do not. docs/limits.md states each. */

import { describe, expect } from "vitest";
import { ELECTION_ANNOTATION } from "../bed/locks.ts";
import { until } from "../bed/wait.ts";
import { exits, fenced, row } from "../e2e/checks.ts";
import { expectVersions } from "../e2e/rollout-fixture.ts";
import { campaigning, guardedTest, test } from "./fixture.ts";
import { LEASE_SECONDS } from "./libraries.ts";

const app = (version, runs, name = "op") => ({ version, runs, name, replicas: 1 });

describe.concurrent("client-go with release-on-cancel, stopped before it has seen the fence,", () => {
  /** It looks at its lock only every 30 s, so it is sure not to have. */
  async function fenceUnseen(bed) {
    await bed.deploy(app("v1", "client-go old 60 40 30"));
    const [container] = await campaigning(bed, "v1");
    const plugin = bed.spawn("migrate old new --now --wait=false --allow-unguarded");
    await fenced(bed, plugin, "Lease", "old");
    return { container, plugin };
  }

  test("wipes it, and the running plugin puts it back", async ({ bed }) => {
    const { container, plugin } = await fenceUnseen(bed);
    await bed.apply(app("v2", "controller-runtime new", "next"));
    await bed.kubectl("scale deployment/op --replicas=0");
    expect(exits(0, await plugin.finished())).toContain("again: someone had overwritten it");
    expect(container.process.stdout).toContain("stopped leading");
    await expectVersions(bed.judge, "v1", "v2");
    expect((await row(bed, "old")).state).toBe("Sealed");
  });

  for (const [trial, outcome, intact] of [
    [test, "wipes one that a killed run left", false],
    [guardedTest, "cannot wipe it under the policy", true],
  ] as const) {
    trial(outcome, async ({ bed }) => {
      const { container, plugin } = await fenceUnseen(bed);
      await plugin.kill();
      await bed.kubectl("scale deployment/op --replicas=0");
      await container.process.finished();
      expect((await row(bed, "old")).fence).toMatchObject({ role: "fenced", intact });
      expect((await row(bed, "new")).state).toBe("Reserved");
    });
  }
});

describe.concurrent("the Java client", () => {
  test("waits its own lease duration for a target that did not show it coming", async ({ bed }) => {
    await bed.deploy(app("v1", "controller-runtime old"));
    exits(0, await bed.run("migrate old new --now --wait=false --allow-unguarded"));
    await bed.apply(app("v2", "java-lease new", "next"));
    await campaigning(bed, "v2");
    const startedMs = performance.now();
    await expectVersions(bed.judge, "v1", "v2");
    expect(bed.judge.terms.at(-1).fromMs - startedMs).toBeGreaterThan((LEASE_SECONDS / 2) * 1000);
  });
});

describe.concurrent("the Python client", () => {
  const crashes = async (bed, version) => {
    const [container] = await campaigning(bed, version);
    await until("a crash", () => container.process.stderr.includes("AttributeError"));
  };

  test("crashes on a barred ConfigMap, as migrate warns", async ({ bed }) => {
    await bed.deploy(app("v1", "python-configmap old"));
    const output = exits(0, await bed.run("migrate old configmap/new --reserve-only"));
    expect(output.split(/^reserved /m)[0]).toMatch(/warning: .*Python client, which crashes/);
    await bed.apply(app("v2", "python-configmap new", "next"));
    await crashes(bed, "v2");
    await expectVersions(bed.judge, "v1");
  });

  test("breaks into the reservation that a failed upgrade leaves, as migrate warns", async ({ bed }) => {
    await bed.deploy(app("v1", "python-configmap old"));
    const output = exits(1, await bed.run("migrate old configmap/new -- false"));
    expect(output).toMatch(/configmap\/new will not hold back .*Python/);
    await bed.apply(app("v2", "python-configmap new", "next"));
    await until("two leaders", () => bed.judge.leaders.length === 2);
  });

  guardedTest("waits unharmed on a reservation under the policy", async ({ bed }) => {
    await bed.deploy(app("v1", "python-configmap old"));
    exits(0, await bed.run("migrate old configmap/new --reserve-only"));
    await bed.apply(app("v2", "python-configmap new", "next"));
    const [container] = await campaigning(bed, "v2");
    exits(0, await bed.run("migrate old configmap/new --now --wait=false"));
    await expectVersions(bed.judge, "v1", "v2");
    expect(container.status.restartCount).toBe(0);
  });

  test("takes a ConfigMap whose record is not JSON, which is why a bar is valid JSON", async ({ bed }) => {
    await bed.locks.annotated("ConfigMap", "op", '{"unterminated":"object"');
    await bed.deploy(app("v1", "python-configmap op"));
    const { annotations } = (await bed.locks.get("ConfigMap", "op")).metadata;
    expect(annotations[ELECTION_ANNOTATION]).toContain("holderIdentity");
  });
});
