import { existsSync } from "node:fs";
import { describe, expect } from "vitest";
import { writeKubeconfig } from "../bed/access.ts";
import { Api } from "../bed/api.ts";
import { startControlPlane } from "../bed/control-plane.ts";
import { verdictOn } from "../bed/judge.ts";
import { Process } from "../bed/process.ts";
import { until } from "../bed/wait.ts";
import { test } from "./fixture.ts";

describe.concurrent("the judge", () => {
  test("adds up overlaps and gaps", () => {
    const terms = [
      { who: "a", fromMs: 1000, toMs: 5000 },
      { who: "b", fromMs: 3000, toMs: 6000 },
      { who: "c", fromMs: 6500 },
    ];
    expect(verdictOn(terms, 9000)).toEqual({ twoLeadersSeconds: 2, noLeaderSeconds: 0.5, leaders: ["a", "b", "c"] });
  });

  test("follows any program that says when it starts and stops leading", async ({ bed }) => {
    const program = bed.adopt(new Process(["cat"]));
    bed.judge.follow("cat", program, { starts: /^leading/, stops: /^stopped/ });
    program.type("leading\nstopped\nleading\n");
    await bed.judge.term(2);
    expect(bed.judge.leaders).toEqual(["cat"]);
    await program.kill();
    expect(bed.judge.leaders).toEqual([]);
  });

  test("sees a gap and no overlap in an ordinary failover", async ({ bed }) => {
    const first = await bed.leader("first", "op");
    await bed.elector("second", "op");
    await first.kill();
    expect(await bed.judge.term(2)).toBe("second");
    expect(bed.judge.verdict().twoLeadersSeconds).toBe(0);
    expect(bed.judge.verdict().noLeaderSeconds).toBeGreaterThan(0);
  });

  test("sees two leaders when a live lock is simply deleted", async ({ bed }) => {
    // Whoever looks first creates the lock anew. The slow leader and eager standby make that the standby, nearly always.
    const leader = await bed.leader("old", "op", { timings: { leaseSeconds: 8, renewSeconds: 5, retrySeconds: 2 } });
    await bed.elector("new", "op", { timings: { leaseSeconds: 8, renewSeconds: 5, retrySeconds: 0.1 } });
    const { holderIdentity } = await bed.locks.record("Lease", "op");
    await until("the standby to win the race", async () => {
      await bed.api.delete(await bed.locks.get("Lease", "op"));
      const lease = await until("the lock to come back", () => bed.locks.get("Lease", "op"));
      return lease.spec.holderIdentity !== holderIdentity;
    });
    await leader.finished();
    expect(bed.judge.verdict().twoLeadersSeconds).toBeGreaterThan(1);
  });

  test("sees two leaders when a live lock is simply renamed", async ({ bed }) => {
    await bed.leader("old", "op");
    await bed.leader("new", "op-v2");
    await until("a second of overlap", () => bed.judge.verdict().twoLeadersSeconds > 1);
    expect(bed.judge.leaders).toEqual(["old", "new"]);
  });
});

describe.concurrent("the test bed", () => {
  test("runs an old elector on a pair, under a Pod's name", async ({ bed }) => {
    const pod = await bed.workloads.pod({ owner: await bed.workloads.replicaSet() });
    await bed.leader("old", "op", { style: "configmap+lease", pod });
    for (const kind of ["ConfigMap", "Lease"]) {
      expect((await bed.locks.record(kind, "op")).holderIdentity).toMatch(`${pod.metadata.name}_`);
    }
  });

  test("gives an account its rights and no others", async ({ bed }) => {
    const { token } = await bed.account({ verbs: ["list"], resources: ["leases"] });
    const api = new Api({ ...bed.cluster, token });
    expect(await api.list("Lease", bed.namespace)).toEqual([]);
    await expect(api.list("Pod", bed.namespace)).rejects.toMatchObject({ status: 403 });
    api.close();
  });

  test("records the writes of anyone but itself", async ({ bed }) => {
    await bed.locks.lease("op", { holder: "" });
    for (const flag of ["--dry-run=server", "--dry-run=none"]) {
      const argv = [`${bed.cluster.bin}/kubectl`, "label", "lease/op", "a=b", flag];
      await new Process(argv, { env: { KUBECONFIG: bed.kubeconfig, HOME: bed.cluster.dir } }).finished();
    }
    expect(await bed.writes()).toEqual(["patch leases/op"]);
  });

  test("keeps address, credentials and data over a restart of the API server", async ({ onTestFinished }) => {
    const plane = await startControlPlane();
    onTestFinished(() => plane.stop());
    const { cluster } = plane;
    const kubectl = (...args) =>
      new Process([`${cluster.bin}/kubectl`, `--kubeconfig=${writeKubeconfig(cluster)}`, ...args], {
        env: { HOME: cluster.dir },
      }).finished();
    await kubectl("create", "configmap", "kept");
    await plane.stopApiServer();
    expect((await kubectl("get", "configmap", "kept")).code).toBe(1);
    await plane.startApiServer();
    expect((await kubectl("get", "configmap", "kept")).code).toBe(0);
  });

  test("leaves no process or folder behind when its user is killed", async ({ bed }) => {
    const script = `
      import { Process } from "./test/bed/process.ts";
      import { scratchFolder } from "./test/bed/scratch.ts";
      const child = new Process(["sh", "-c", "echo up; exec sleep 300"]);
      await child.printed(/up/);
      console.log(JSON.stringify([child.pid, scratchFolder(${JSON.stringify(`${bed.cluster.dir}/scratch-`)}).path]));`;
    const user = bed.adopt(new Process([process.execPath, "--import=tsx", "--input-type=module", "--eval", script]));
    await user.printed(/\]\n/);
    const [pid, folder] = JSON.parse(user.stdout);
    // An orphan that nobody has reaped yet shows as Z.
    const isMeantToRun = async () =>
      /^\s*[^Z\s]/.test((await new Process(["ps", "-o", "stat=", "-p", `${pid}`]).ended).stdout);
    expect([await isMeantToRun(), existsSync(folder)]).toEqual([true, true]);
    await user.kill();
    await until("the process and the folder to go", async () => !(await isMeantToRun()) && !existsSync(folder));
  });
});
