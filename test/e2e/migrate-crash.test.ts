import { describe, expect } from "vitest";
import { writeKubeconfig } from "../bed/access.ts";
import { startProxy } from "../bed/proxy.ts";
import { until } from "../bed/wait.ts";
import { isWrite } from "../soak/faults.ts";
import { exits, expectHandover, fenced, row, statesOf } from "./checks.ts";
import { test } from "./fixture.ts";

const MIGRATE = "migrate old lease/new --now";
/** The plugin that begins each migration and is killed, such as an earlier release. By default the one under test. */
const executable = process.env.KUBECTL_LEADER_TEST_KILLED_PLUGIN;

/** The write that begins each step, known by the marker that it carries or removes. */
const STEPS = {
  reserve: /role\\":\\"reserved/,
  fence: /role\\":\\"fenced/,
  seal: /role\\":\\"sealed/,
  open: /"kubectl-leader\/fence":null/,
};

/** Kills a migration once the server has applied that write, and before the plugin hears of it. */
async function killAt(bed, step) {
  let plugin;
  const proxy = await startProxy(bed.cluster, async (call) => {
    const reply = await call.forward();
    await (isWrite(call) && STEPS[step].test(call.body) && reply.statusCode < 300 ? plugin.kill() : call.relay(reply));
  });
  plugin = bed.spawn(MIGRATE, { kubeconfig: writeKubeconfig(proxy.cluster, { namespace: bed.namespace }), executable });
  expect((await plugin.finished()).signal, plugin.stderr).toBe("SIGKILL");
  proxy.close();
}

/** The new version may start only once its lock is reserved, as an upgrade would. */
async function upgradeKilledAt(bed, step, style) {
  await bed.leader("old", "old", { style });
  await bed.elector("old", "old", { style });
  if (step !== "reserve") {
    exits(0, await bed.run("migrate old lease/new --reserve-only", { executable }));
    await bed.elector("new", "new");
  }
  await killAt(bed, step);
  if (step === "reserve") await bed.elector("new", "new");
}

/** One build's own steps differ only in what it decides. What another build leaves is tried in full. */
function casesOf(...chosen) {
  const all = Object.keys(STEPS).flatMap((step) => ["lease", "configmap+lease"].map((style) => [style, step]));
  return executable ? all : chosen;
}

describe.concurrent("a killed migration", () => {
  const FINISHED = casesOf(["configmap+lease", "fence"], ["lease", "seal"], ["lease", "open"]);
  const UNDONE = casesOf(["lease", "reserve"], ["configmap+lease", "seal"], ["lease", "open"]);

  test.for(FINISHED)("of a %s, at its %s, is finished by the same command", async ([style, step], { bed }) => {
    await upgradeKilledAt(bed, step, style);
    exits(0, await bed.run(MIGRATE));
    await expectHandover(bed, "old", "new");
    expect(await statesOf(bed, "old", "new")).toEqual(["Sealed", "Held"]);
  });

  test.for(UNDONE)("of a %s, at its %s, is undone by --abort or by its advice", async ([style, step], { bed }) => {
    await upgradeKilledAt(bed, step, style);
    const abort = await bed.run("migrate old lease/new --abort -o json");
    exits(step === "open" ? 3 : 0, abort);
    if (step === "open") exits(0, await bed.run(JSON.parse(abort.stdout).advice[0].argv.slice(2)));
    expect(bed.judge.verdict().twoLeadersSeconds).toBe(0);
    expect(await row(bed, "old")).toMatchObject({ state: "Held", style });
    expect((await row(bed, "new")).state).toBe("Sealed");
    await until("the old version alone to lead", () => bed.judge.leaders.join() === "old");
  });
});

describe.concurrent("two runs that race", () => {
  async function bothVersions(bed) {
    await bed.leader("old", "old");
    await bed.elector("old", "old");
    exits(0, await bed.run("migrate old new --reserve-only"));
    await bed.elector("new", "new");
  }

  test("the same way end with one handover", async ({ bed }) => {
    await bothVersions(bed);
    const runs = await Promise.all([bed.run(MIGRATE), bed.run(MIGRATE)]);
    for (const run of runs.filter(({ code }) => code !== 0)) expect(exits(1, run)).toContain("another run");
    exits(0, await bed.run(MIGRATE));
    await expectHandover(bed, "old", "new");
  });

  test("opposite ways end as the later one wants", async ({ bed }) => {
    await bothVersions(bed);
    const forward = bed.spawn(MIGRATE);
    await fenced(bed, forward, "Lease", "old");
    exits(0, await bed.run("migrate old new --abort"));
    expect(exits(1, await forward.finished())).toContain("another run");
    await expectHandover(bed, "old", "old");
  });
});
