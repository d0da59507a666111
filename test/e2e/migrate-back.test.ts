import { describe, expect } from "vitest";
import { writeKubeconfig } from "../bed/access.ts";
import { startProxy } from "../bed/proxy.ts";
import { exits, expectHandover, fenced, row, statesOf } from "./checks.ts";
import { test } from "./fixture.ts";

async function migrated(bed) {
  await bed.leader("old", "old");
  exits(0, await bed.run("migrate old new --reserve-only"));
  await bed.elector("new", "new");
  const run = await bed.run("migrate old new --now -o json");
  exits(0, run);
  await expectHandover(bed, "old", "new");
  return JSON.parse(run.stdout);
}

describe.concurrent("the ways back", () => {
  test("with no successor it goes back by itself", async ({ bed }) => {
    await bed.leader("old", "old");
    await bed.elector("old standby", "old");
    expect(exits(1, await bed.run("migrate old new --now --successor-timeout 5s"))).toContain("went back");
    await expectHandover(bed, "old", "old standby");
    expect(await statesOf(bed, "old", "new")).toEqual(["Held", "Sealed"]);
  });

  test("Ctrl-C says how things stand, and its command goes on", async ({ bed }) => {
    await bed.leader("old", "old");
    const plugin = bed.spawn("migrate old new --now");
    await fenced(bed, plugin, "Lease", "old");
    const said = exits(4, await plugin.kill("SIGINT"));
    expect(said).toContain("lease/old is fenced and lease/new is reserved, so nobody leads");
    await bed.elector("new", "new");
    exits(0, await bed.run(/to go on: +kubectl leader (.*)/.exec(said)[1]));
    await expectHandover(bed, "old", "new");
  });
});

describe.concurrent("what a migration reports", () => {
  test("who led, who leads and the gap, in JSON and as an Event", async ({ bed }) => {
    const result = await migrated(bed);
    const { holderIdentity } = await bed.locks.record("Lease", "new");
    expect(result).toMatchObject({
      kind: "MigrationResult",
      outcome: "migrated",
      exitCode: 0,
      handovers: [
        { source: { name: "old" }, target: { name: "new" }, proof: "silence", successor: { identity: holderIdentity } },
      ],
    });
    expect(result.handovers[0].previous.identity).not.toBe(holderIdentity);
    expect(result.handovers[0].leaderlessSeconds).toBeGreaterThanOrEqual(8);
    const events = (await bed.api.list("Event", bed.namespace)).filter(({ reason }) => reason === "Migrated");
    expect(events.map(({ involvedObject }) => involvedObject.name).sort()).toEqual(["new", "old"]);
  });

  test("a pair as one lock, though it was first read between an elector's two writes", async ({
    bed,
    onTestFinished,
  }) => {
    const writeHalves = async () => {
      await bed.locks.timed("configmap", "op", { holder: "successor" });
      return bed.locks.lease("op", { holder: "predecessor" });
    };
    let written: ReturnType<typeof writeHalves>;
    const proxy = await startProxy(bed.cluster, async ({ url, forward, relay }) => {
      // At the first request, so that they are just written however late the plugin starts.
      written ??= writeHalves();
      const half = await written;
      const reply = await forward();
      if (url.pathname.endsWith("/leases/op")) await bed.api.patch(half, { spec: { holderIdentity: "successor" } });
      await relay(reply);
    });
    onTestFinished(proxy.close);
    const kubeconfig = writeKubeconfig(proxy.cluster, { namespace: bed.namespace });
    exits(0, await bed.run("migrate cm/op cm/new --reserve-only", { kubeconfig }));
    expect((await row(bed, "new")).style).toBe("configmap+lease");
  });
});

describe.concurrent("the wrapped command", () => {
  test("gets its words with no shell, and runs even where there is nothing to migrate", async ({ bed }) => {
    const run = await bed.run(["migrate", "old", "new", "--ignore-not-found", "--", "echo", "$HOME; *", "--now"], {
      viaKubectl: true,
    });
    exits(0, run);
    expect(run.stdout).toContain("$HOME; * --now\n");
  });

  test("gets the signal that ends the plugin, and keeps out of the JSON", async ({ bed }) => {
    await bed.leader("old", "old");
    const script = "process.on('SIGHUP', (s) => { console.log('got', s); process.exit(); }); console.log('up');";
    const command = [process.execPath, "-e", `${script} setTimeout(() => {}, 60000)`];
    const plugin = bed.spawn(["migrate", "old", "new", "-o", "json", "--", ...command], { viaKubectl: true });
    await plugin.printed(/^up$/m);
    const run = await plugin.kill("SIGHUP");
    expect(exits(4, run)).toContain("got SIGHUP");
    expect(JSON.parse(run.stdout).outcome).toBe("unfinished");
  });
});
