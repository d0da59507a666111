import { describe, expect } from "vitest";
import { identityOf } from "../bed/locks.ts";
import { exits, fenced, row, statesOf } from "./checks.ts";
import { expectVersions, test } from "./rollout-fixture.ts";

const OLD = { version: "v1", runs: "elector old" };
const NEW = { version: "v2", runs: "elector new" };

const wrapping = (bed, app, ...flags) => ["migrate", "old", "new", ...flags, "--", ...bed.applying(app)];

describe.concurrent("migrate follows", () => {
  test.for([
    { kind: "StatefulSet", replicas: 2 },
    { kind: "StatefulSet", replicas: 1 },
    { kind: "DaemonSet", replicas: 2 },
  ])("a $kind of $replicas", async (shape, { bed }) => {
    await bed.deploy({ ...OLD, ...shape });
    exits(0, await bed.run(wrapping(bed, { ...NEW, ...shape })));
    await expectVersions(bed.judge, "v1", "v2");
  });

  test("an old leader that works on in its terminating Pod", async ({ bed }) => {
    await bed.deploy({ ...OLD, stopDelaySeconds: 10 });
    exits(0, await bed.run(wrapping(bed, NEW)));
    await expectVersions(bed.judge, "v1", "v2");
  });

  test("kubectl apply from a ConfigMap, and kubectl rollout undo back to it", async ({ bed }) => {
    await bed.deploy({ ...OLD, runs: "elector old --style configmap" });
    exits(0, await bed.run(["migrate", "configmap/old", "lease/new", "--", ...bed.applying(NEW)]));
    exits(0, await bed.run("migrate lease/new configmap/old -- kubectl rollout undo deployment/op"));
    await expectVersions(bed.judge, "v1", "v2", "v1");
  });

  test("an upgrade that keeps the old lock after all, and gives that back", async ({ bed }) => {
    await bed.deploy(OLD);
    const run = await bed.run(wrapping(bed, { ...OLD, version: "v2" }, "--successor-timeout=10s"));
    expect(exits(1, run)).toContain("went back");
    await expectVersions(bed.judge, "v1", "v2");
  });

  test("R11: a rename, with no gap from a lock that an earlier one left behind", async ({ bed }) => {
    await bed.deploy(OLD);
    const [owner] = await bed.api.list("ReplicaSet", bed.namespace);
    const holder = identityOf({ metadata: { name: `${owner.metadata.name}-b2c4d` } });
    await bed.locks.lease("former", { holder, renewedSecondsAgo: 3000, writtenSecondsAgo: 3000 });
    const startMs = performance.now();
    const run = await bed.run(["migrate", "deploy/op", "-o", "json", "--", ...bed.applying(NEW)]);
    exits(0, run);
    const { locks } = JSON.parse(run.stdout).workloads[0];
    expect(locks.map(({ name, change }) => `${name} ${change}`).sort()).toEqual(["new new", "old left-behind"]);
    const { leaderlessSeconds } = locks.find(({ name }) => name === "new");
    expect(leaderlessSeconds).toBeLessThan((performance.now() - startMs) / 1000);
    await expectVersions(bed.judge, "v1", "v2");
  });

  test("an upgrade that replaces the workload, with --to-workload", async ({ bed, elsewhere }) => {
    await bed.deploy(OLD);
    const plugin = bed.spawn(`migrate old new --to-workload statefulset/next --to-namespace ${elsewhere.namespace}`);
    await fenced(elsewhere, plugin, "Lease", "new");
    const next = { ...NEW, kind: "StatefulSet", name: "next" } as const;
    await elsewhere.apply(next);
    await elsewhere.rolledOut(next);
    await plugin.printed(/the rollout to stop/);
    expect((await row(bed, "old")).state).toBe("Held");

    await bed.api.delete({ kind: "Deployment", metadata: { namespace: bed.namespace, name: "op" } });
    exits(0, await plugin.finished());
    await elsewhere.judge.term(1);
    expect(elsewhere.judge.terms[0]?.fromMs).toBeGreaterThan(bed.judge.terms.at(-1)?.toMs ?? Number.NaN);
  });
});

describe.concurrent("the old leader works on", () => {
  test("while the new Pods are slow to start", async ({ bed }) => {
    await bed.deploy(OLD);
    const [leader] = bed.judge.leaders;
    const plugin = bed.spawn(wrapping(bed, { ...NEW, startDelaySeconds: 10 }));
    await plugin.until("the first new Pod to run", async () => {
      const [leaders, marker] = [bed.judge.leaders, await bed.locks.marker("Lease", "old")];
      const pods = await bed.api.list("Pod", bed.namespace);
      if (pods.some(({ status }) => status.containerStatuses?.[0].image === "elector:v2" && status.phase === "Running"))
        return true;
      expect({ leaders, marker }).toEqual({ leaders: [leader], marker: undefined });
      return false;
    });
    exits(0, await plugin.finished());
    await expectVersions(bed.judge, "v1", "v2");
  });

  test("when the wrapped command fails, and a second try finishes", async ({ bed }) => {
    await bed.deploy(OLD);
    const { leaders } = bed.judge;
    expect(exits(1, await bed.run("migrate old new -- kubectl apply -f no-such-file"))).toMatch(
      /exited with 1.*--abort/s,
    );
    expect(await statesOf(bed, "old", "new")).toEqual(["Held", "Reserved"]);
    expect(bed.judge.leaders).toEqual(leaders);

    exits(0, await bed.run(wrapping(bed, NEW)));
    await expectVersions(bed.judge, "v1", "v2");
  });

  test("when the plugin is told to stop, which it passes on to the command", async ({ bed }) => {
    await bed.deploy(OLD);
    const script = 'trap "echo got TERM; exit 1" TERM; echo "waiting with $0"; while :; do sleep 0.1; done';
    const plugin = bed.spawn(["migrate", "old", "new", "--", "sh", "-c", script, "$HOME; *"]);
    await plugin.printed(/waiting with \$HOME; \*/);
    plugin.signal("SIGTERM");
    expect(exits(4, await plugin.finished())).toContain("got TERM");
    expect((await row(bed, "old")).state).toBe("Held");
    await expectVersions(bed.judge, "v1");
  });
});
