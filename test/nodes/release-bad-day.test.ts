/** Who can take over, as real kubelets and the real scheduler have it. These tests cordon Nodes, so they run alone. */

import { expect } from "vitest";
import { isReady } from "../bed/nodes/plane.ts";
import { NodeSandbox } from "../bed/nodes/sandbox.ts";
import { processesWith } from "../bed/nodes/terms.ts";
import { until } from "../bed/wait.ts";
import { exits, followAdvice, refused } from "../e2e/checks.ts";
import { described, follow } from "../e2e/diagnosis.ts";
import { NEW, node, OLD, stopKubelet, test, uncordonAfterwards } from "./fixture.ts";

const SINGLE = { ...OLD, replicas: 1 };

async function expectSuccessor({ judge }) {
  await judge.term(2);
  expect(judge.verdict().twoLeadersSeconds).toBe(0);
}

test("R4: a Pod that waits for another lock is no standby", async ({ bed }) => {
  await bed.deploy(SINGLE);
  await bed.locks.lease("new", { holder: "reserved", durationSeconds: 3600 });
  await bed.apply({ ...NEW, replicas: 1, readyAfterSeconds: Number.POSITIVE_INFINITY });
  const warning = /has no standby: pod \S+ waits for another lock, \S+\/new/;
  await until("the warning", async () => warning.test((await bed.run("release old --evict --dry-run")).stderr));
  expect(await bed.writes()).toEqual([]);
});

test("R6: a single replica is refused, and the advice moves it", async ({ bed, onTestFinished }) => {
  uncordonAfterwards(bed, onTestFinished);
  await bed.deploy(SINGLE);
  const { nodeName } = (await bed.leaderPod()).spec;
  const command = `release --node ${nodeName} --force`;
  expect(await refused(bed, command)).toContain("has no standby");
  await followAdvice(bed, await bed.run(command));
  await expectSuccessor(bed);
  expect((await bed.leaderPod()).spec.nodeName).not.toBe(nodeName);
});

test("R4, R8 and R13: a Node is lost under a standby, a leader and an only replica", async ({
  bed,
  onTestFinished,
}) => {
  uncordonAfterwards(bed, onTestFinished);
  const [terminating, only] = [await NodeSandbox.create(bed.cluster), await NodeSandbox.create(bed.cluster)];
  onTestFinished(() => Promise.all([terminating.close(), only.close()]).then(() => {}));
  await bed.scheduleOnlyOn("node-a");
  await bed.deploy(SINGLE);
  await bed.scheduleOnlyOn("node-b");
  await Promise.all([bed.deploy(OLD), terminating.deploy(SINGLE), only.deploy(SINGLE)]);
  await bed.scheduleOnlyOn("node-a");
  await terminating.deploy(OLD);

  stopKubelet(bed, onTestFinished);
  for (const pid of processesWith("cmdline", `--leader-elect-resource-namespace=${only.namespace}`))
    process.kill(pid, "SIGKILL");
  await terminating.api.delete(await terminating.leaderPod(), 30);
  await until("the Node to be lost", async () => !isReady(await bed.api.get(node)), 90_000);

  const lost = (await bed.api.list("Pod", bed.namespace)).find(({ spec }) => spec.nodeName === "node-b");
  expect(exits(0, await bed.run("release old --evict --dry-run"))).toMatch(/has no standby: .*not Ready/);
  expect(await refused(bed, `release old --evict --to ${lost.metadata.name}`)).toContain("not Ready");

  async function deposeTerminating() {
    expect(await refused(terminating, "release old --evict --dry-run")).toContain("--force");
    const [advice] = (await described(terminating, "old")).locks[0].advice;
    expect(advice.command).toContain("--force");
    await follow(terminating, advice);
    await expectSuccessor(terminating);
  }
  async function replaceOnly() {
    const run = await only.run("release old --assume-stopped --successor-timeout=5s");
    expect(exits(4, run)).toContain("nobody is competing");
    await followAdvice(only, run);
    await expectSuccessor(only);
  }
  await Promise.all([deposeTerminating(), replaceOnly()]);
});
