import { describe, expect } from "vitest";
import { until } from "../bed/wait.ts";
import { expectVersions, test } from "./rollout-fixture.ts";

describe.concurrent("the rollout bed", () => {
  test("rolls a Deployment out under one lock with one leader", async ({ bed }) => {
    await bed.deploy({ version: "v1", runs: "elector op" });
    const oldPods = (await bed.api.list("Pod", bed.namespace)).map(({ metadata }) => metadata.name);
    const next = { version: "v2", runs: "elector op" };
    await bed.apply(next);
    await bed.rolledOut(next);
    await expectVersions(bed.judge, "v1", "v2");
    const killings = (await bed.api.list("Event", bed.namespace)).filter(({ reason }) => reason === "Killing");
    expect(killings.map(({ involvedObject }) => involvedObject.name).sort()).toEqual(oldPods.sort());
  });

  test("sees two leaders when a rollout renames the lock unprotected", async ({ bed }) => {
    await bed.deploy({ version: "v1", runs: "elector old", replicas: 1 });
    await bed.apply({ version: "v2", runs: "elector new", replicas: 1, readyWhenLeading: true });
    await bed.judge.term(2);
    await until("the old Pod to end", () => bed.judge.leaders.length === 1);
    expect(bed.judge.verdict().twoLeadersSeconds).toBeGreaterThan(0);
  });

  test("runs a test's own program with the Pod's environment, and restarts it", async ({ bed }) => {
    bed.kubelet.programs.brief = ({ args }) => ({ argv: ["sh", "-c", 'echo "$0 $POD_NAME $(hostname)"', ...args] });
    await bed.apply({ kind: "StatefulSet", version: "v1", runs: { main: "brief hello", side: "idle" }, replicas: 1 });
    const pod = { kind: "Pod", metadata: { namespace: bed.namespace, name: "op-0" } };
    const restarts = async () => (await bed.api.get(pod))?.status.containerStatuses?.map((it) => it.restartCount);
    await until("a restart", async () => (await restarts())?.[0] > 0);
    expect((await restarts())[1]).toBe(0);
    expect((await bed.kubelet.container("op-0")?.process?.ended)?.stdout).toBe("hello op-0 op-0\n");
  });
});
