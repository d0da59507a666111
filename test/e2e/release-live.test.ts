import { setTimeout as sleep } from "node:timers/promises";
import { describe, expect } from "vitest";
import { identityOf, KINDS } from "../bed/locks.ts";
import { until } from "../bed/wait.ts";
import { evicted, exits, expectHandover, expectOpen, fenced, refused, row, STYLES } from "./checks.ts";
import { test } from "./fixture.ts";

/** A leader and a standby, each in a Pod of one Deployment. */
async function twoReplicas(bed, options = {}) {
  const owner = await bed.workloads.replicaSet();
  const leaderPod = await bed.workloads.pod({ owner });
  const standbyPod = await bed.workloads.pod({ owner });
  const leader = await bed.leader("leader", "op", { ...options, pod: leaderPod });
  await bed.elector("standby", "op", { ...options, pod: standbyPod });
  return { owner, leader, leaderPod, standbyPod };
}

// After a kill, an old standby goes by its own lease duration; this one leaves a busy machine room to end the leader.
const ROOMY = { leaseSeconds: 6, renewSeconds: 3, retrySeconds: 0.5 };

describe.concurrent("releasing a renewing lock", () => {
  test("is refused, with the evidence and the way on", async ({ bed }) => {
    const { leaderPod } = await twoReplicas(bed);
    const refusal = await refused(bed, "release op");
    expect(refusal).toContain(leaderPod.metadata.name);
    expect(refusal).toMatch(/kubectl leader release \S*op .*--force/);
    await expectHandover(bed, "leader");
  });

  test.for(STYLES)("with --force hands a %s over to the standby, and names it", async (style, { bed }) => {
    const { standbyPod } = await twoReplicas(bed, { style });
    const run = await bed.run("release op --force");
    exits(0, run);
    expect(run.stdout).toContain(standbyPod.metadata.name);
    await expectHandover(bed, "leader", "standby");
    expect(await row(bed, "op")).toMatchObject({ style, state: "Held" });
  });

  test.for(["endpoints+lease"])("leaves a %s that frees itself, if killed after its fence", async (style, { bed }) => {
    await twoReplicas(bed, { style, timings: ROOMY });
    const release = bed.spawn("release op --force");
    await fenced(bed, release, KINDS[style][0], "op");
    await release.kill();
    await expectHandover(bed, "leader", "standby");
    expect(await row(bed, "op")).toMatchObject({ style, state: "Held" });
  });
});

describe.concurrent("deposing a live leader", () => {
  test("keeps out standbys that go by their own lease duration, for all of --grace", async ({ bed }) => {
    await twoReplicas(bed, { version: "1.20.3" });
    const release = bed.spawn("release op --force --grace 8s");
    await fenced(bed, release, "Lease", "op");
    expect((await row(bed, "op")).state).toBe("Fenced");
    exits(0, await release.finished());
    await expectHandover(bed, "leader", "standby");
    expect(bed.judge.verdict().noLeaderSeconds).toBeGreaterThan(7);
  });

  test("reports the outcome as JSON, with progress kept off stdout", async ({ bed }) => {
    const { leaderPod, standbyPod } = await twoReplicas(bed);
    const run = await bed.run("release op --force -o json");
    expect(exits(0, run)).not.toContain("\u001b");
    const result = JSON.stringify(JSON.parse(run.stdout));
    expect(result).toContain(leaderPod.metadata.name);
    expect(result).toContain(standbyPod.metadata.name);
    expect(run.stderr).not.toBe("");
  });

  test("a renewal overrules a Pod that is reported as Failed", async ({ bed }) => {
    const { leaderPod } = await twoReplicas(bed);
    await bed.workloads.endPod(leaderPod);
    await refused(bed, "release op --grace 5s");
    await expectHandover(bed, "leader");
  });

  test("a renewal overrules --assume-stopped", async ({ bed }) => {
    await twoReplicas(bed);
    await refused(bed, "release op --assume-stopped");
    await expectHandover(bed, "leader");
  });
});

describe.concurrent("the proof behind a fence", () => {
  /** An hour-long Lease, so that only its Pod's end can prove anything, fenced by a run that evicts the Pod. */
  async function evicting(bed, podOptions = {}, flags = "") {
    const pod = await bed.workloads.pod(podOptions);
    await bed.locks.lease("op", { holder: identityOf(pod), durationSeconds: 3600 });
    const release = bed.spawn(`release op --evict --force --wait=false ${flags}`);
    await evicted(bed, release, pod);
    await fenced(bed, release, "Lease", "op");
    return { pod, release };
  }

  test("one sidecar's restart is none, and the wait ends with exit 4", async ({ bed }) => {
    const { pod, release } = await evicting(bed, { containers: ["main", "sidecar"] }, "--timeout 15s");
    await sleep(2500);
    await bed.workloads.restartContainer(pod, "sidecar");
    expect(exits(4, await release.finished())).toContain("kubectl leader release");
    expect((await bed.locks.record("Lease", "op")).holderIdentity).not.toBe("");
  });

  test("the end of every container is one", async ({ bed }) => {
    const { pod, release } = await evicting(bed, { containers: ["main", "sidecar"] });
    // A container that started within a second or two of the fence could be the holder, reported late.
    await sleep(2500);
    await bed.workloads.restartContainer(pod, "sidecar");
    await bed.workloads.restartContainer(pod, "main");
    exits(0, await release.finished());
    await expectOpen(bed, "lease", "op");
  });

  test("a Pod that is Failed for only an instant before it goes is one", async ({ bed }) => {
    const { pod, release } = await evicting(bed);
    await bed.workloads.endPod(pod);
    await bed.api.delete(pod);
    exits(0, await release.finished());
    await expectOpen(bed, "lease", "op");
  });

  test("a Pod that is force-deleted while it runs is none", async ({ bed }) => {
    const { pod, release } = await evicting(bed, {}, "--timeout 15s");
    await bed.api.delete(pod);
    exits(4, await release.finished());
    expect((await bed.locks.record("Lease", "op")).holderIdentity).not.toBe("");
  });

  test("a foreign write to the fence is fenced again", async ({ bed }) => {
    await bed.leader("leader", "op");
    const release = bed.spawn("release op --force --wait=false");
    await fenced(bed, release, "Lease", "op");
    const breachMs = performance.now();
    await bed.api.patch(await bed.locks.get("Lease", "op"), { spec: { holderIdentity: "intruder" } });
    await release.until("a new fence", async () => (await bed.locks.marker("Lease", "op"))?.includes("intruder"));
    await until("the lock to open", async () => (await bed.locks.record("Lease", "op")).holderIdentity === "");
    expect(performance.now() - breachMs).toBeGreaterThan(5000);
    exits(0, await release.finished());
  });
});

describe.concurrent("release --evict", () => {
  test("makes a live leader step down through its Pod", async ({ bed }) => {
    const { owner, leader, leaderPod, standbyPod } = await twoReplicas(bed);
    await bed.workloads.disruptionBudget(owner, 1);
    const release = bed.spawn("release op --evict");
    await evicted(bed, release, leaderPod);
    await leader.kill("SIGTERM");
    await bed.workloads.endPod(leaderPod, { phase: "Succeeded" });
    await bed.api.delete(leaderPod);
    expect(exits(0, await release.finished())).toContain(standbyPod.metadata.name);
    await expectHandover(bed, "leader", "standby");
    expect(await bed.writes()).toContain(`create pods/${leaderPod.metadata.name}/eviction`);
  });

  test("stops at a disruption budget, and the leader works on", async ({ bed }) => {
    const { owner, leaderPod } = await twoReplicas(bed);
    await bed.workloads.disruptionBudget(owner, 0);
    const run = await bed.run("release op --evict --timeout 15s");
    expect([3, 4], run.stderr).toContain(run.code);
    expect(run.stderr).toMatch(/disruption ?budget/i);
    expect((await bed.api.get(leaderPod)).metadata.deletionTimestamp).toBeUndefined();
    expect((await bed.writes()).filter((write) => write.includes("leases"))).toEqual([]);
    await expectHandover(bed, "leader");
  });
});

describe.concurrent("before a disruptive step", () => {
  const PROMPT = /\[y\/n\]/i;

  test("a terminal is asked, and no means nothing is written", async ({ bed }) => {
    await bed.leader("leader", "op");
    const release = bed.spawn("release op --force", { terminal: true });
    await release.printed(PROMPT);
    release.type("n\n");
    expect((await release.finished()).code).not.toBe(0);
    expect(await bed.writes()).toEqual([]);
  });

  test("a terminal is asked, and yes goes on", async ({ bed }) => {
    await twoReplicas(bed);
    const release = bed.spawn("release op --force", { terminal: true });
    await release.printed(PROMPT);
    expect(await bed.writes()).toEqual([]);
    release.type("y\n");
    exits(0, await release.finished());
    await expectHandover(bed, "leader", "standby");
  });

  test("--yes answers for a terminal", async ({ bed }) => {
    await twoReplicas(bed);
    expect(exits(0, await bed.run("release op --force --yes", { terminal: true }))).not.toMatch(PROMPT);
    await expectHandover(bed, "leader", "standby");
  });

  test.for(["--dry-run", "--dry-run=server"])("%s changes nothing", async (flag, { bed }) => {
    const pod = await bed.workloads.pod();
    await bed.leader("leader", "op", { pod });
    for (const means of ["--force", "--evict"]) {
      expect(exits(0, await bed.run(`release op ${means} ${flag}`))).toMatch(/dry.run/i);
    }
    expect(await bed.locks.marker("Lease", "op")).toBeUndefined();
    expect((await bed.api.get(pod)).metadata.deletionTimestamp).toBeUndefined();
    if (flag !== "--dry-run=server") expect(await bed.writes()).toEqual([]);
    await expectHandover(bed, "leader");
  });
});
