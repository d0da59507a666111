import { setTimeout as sleep } from "node:timers/promises";
import { describe, expect } from "vitest";
import { until } from "../bed/wait.ts";
import { exits, statesOf } from "./checks.ts";
import { follow } from "./diagnosis.ts";
import { expectVersions, test } from "./rollout-fixture.ts";

describe.concurrent("no upgrade is left without a leader", () => {
  test("when three locks are rolled back by hand: check names one command for all", async ({ bed }) => {
    const names = ["a", "b", "c"];
    const app = (version) => ({
      version,
      replicas: 1,
      runs: Object.fromEntries(names.map((it) => [it, `elector ${it}-${version}`])),
    });
    await bed.deploy(app("v1"));
    for (const name of names) await bed.judgeOf(name).term(1);
    exits(0, await bed.run(["migrate", ...names.map((it) => `${it}-v1=${it}-v2`), "--", ...bed.applying(app("v2"))]));
    await bed.apply(app("v1"));
    await bed.rolledOut(app("v1"));

    const findings = await until("the new locks to lapse", async () => {
      await sleep(3000);
      const { findings } = JSON.parse((await bed.run("check -o json")).stdout);
      return findings.filter(({ code }) => code === "waiting-on-seal").length === 3 && findings;
    });
    const commands = new Set(findings.map(({ advice }) => advice[0].command));
    expect([...commands]).toEqual([`kubectl leader migrate deployment/op -n ${bed.namespace} --undo --now`]);
    await follow(bed, findings[0].advice[0]);
    for (const name of names) await expectVersions(bed.judgeOf(name), "v1", "v2", "v1");
  });

  test("when the holder is unknown, and the command succeeds with Pods that stay Pending", async ({ bed }) => {
    await bed.apply({ version: "v1", runs: "idle" });
    await bed.rolledOut({ version: "v1", runs: "idle" });
    await bed.leader("v1/unknown", "old");
    const upgrade = bed.applying({ version: "v2", runs: "elector new", startDelaySeconds: 3600 });
    expect(exits(4, await bed.run(["migrate", "old", "new", "--timeout=20s", "--", ...upgrade]))).toContain(
      "a new Pod of deployment/op",
    );
    expect(await statesOf(bed, "old", "new")).toEqual(["Held", "Reserved"]);
    await expectVersions(bed.judge, "v1");
  });
});
