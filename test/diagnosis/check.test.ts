import { describe, expect } from "vitest";
import { identityOf, microTime } from "../bed/locks.ts";
import { unique } from "../bed/names.ts";
import { competeForLife, exits, expectHandover } from "../e2e/checks.ts";
import {
  codesOf,
  DAY_SECONDS,
  described,
  follow,
  found,
  healthy,
  heldBy,
  nextSecond,
  workloadOf,
} from "../e2e/diagnosis.ts";
import { test } from "../e2e/fixture.ts";

/** `check` has this one finding, and `describe` has the same. */
async function diagnosed(bed, lock, state, code) {
  const [finding, description] = await Promise.all([found(bed, code), described(bed, lock)]);
  expect(description).toMatchObject({ locks: [{ state }], findings: [{ code, advice: finding.advice }] });
  return finding;
}

async function twoRevisions(bed, betweenThem = async (_pod) => {}) {
  const deployment = await bed.workloads.deployment();
  const old = await bed.workloads.pod({ owner: await bed.workloads.replicaSet(deployment, 1) });
  await betweenThem(old);
  await nextSecond();
  const owner = await bed.workloads.replicaSet(deployment, 2);
  return { old, young: await bed.workloads.pod({ owner }), workload: workloadOf(owner) };
}

describe.concurrent("check finds, and its advice mends,", () => {
  test("the for-life lock of an evicted Pod", async ({ bed }) => {
    const owner = await bed.workloads.replicaSet();
    await bed.locks.forLife(
      "op-lock",
      await bed.workloads.endPod(await bed.workloads.pod({ owner }), { reason: "Evicted" }),
    );
    const replica = await bed.workloads.pod({ owner });
    const { message, advice } = await diagnosed(bed, "op-lock", "Stuck", "stuck");
    expect(message).toContain("Evicted");
    expect(exits(0, await bed.run("describe op-lock"))).toMatch(/Verdict: +Stuck.*\nFinding: +stuck\n.*release .*\n$/);
    expect(codesOf(await described(bed, workloadOf(owner)))).toEqual(["stuck"]);
    const [said] = await Promise.all([follow(bed, advice[0]), competeForLife(bed, "op-lock", replica)]);
    expect(said).toContain(replica.metadata.name);
    await healthy(bed);
  });

  test("a for-life lock whose owner is Terminating on an unreachable node", async ({ bed }) => {
    const pod = await bed.workloads.pod({ node: await bed.workloads.node({ ready: false }) });
    await bed.locks.forLife("op-lock", pod);
    await bed.api.delete(pod, 30);
    const { message, advice } = await diagnosed(bed, "op-lock", "Unknown", "holder-unreachable");
    expect(message).toContain("may still run");
    expect(advice).toMatchObject([{ purpose: expect.stringContaining("only if you are certain") }]);
    await follow(bed, advice[0], "--wait=false");
    await healthy(bed);
  });

  test("a for-life lock that a restore left without an owner", async ({ bed }) => {
    await bed.locks.forLife("op-lock");
    await bed.locks.forLife("placeholder");
    const { guess, advice } = await diagnosed(bed, "op-lock", "Unknown", "no-owner");
    expect(guess).toBe(true);
    await follow(bed, advice[0], "--wait=false");
    await healthy(bed);
  });

  test("the long Lease of a Pod that has gone", async ({ bed, onTestFinished }) => {
    const owner = await bed.workloads.replicaSet();
    const node = await bed.workloads.nodeInTouch(onTestFinished);
    const holder = identityOf(await bed.workloads.deletedPod({ owner, node }, 15));
    await bed.locks.lease("op", { holder, durationSeconds: 137, renewedSecondsAgo: 20 });
    await bed.elector("replacement", "op", { pod: await bed.workloads.pod({ owner }) });
    const { message, advice } = await diagnosed(bed, "op", "Stuck", "stuck");
    expect(message).toMatch(/can take over in \d/);
    await follow(bed, advice[0]);
    await expectHandover(bed, "replacement");
    await healthy(bed);
  });

  test("a stuck ConfigMap, whose job data stays", async ({ bed }) => {
    const holder = identityOf(await bed.workloads.endPod(await bed.workloads.pod()));
    const content = { data: { job: "checkpoint-7" } };
    await bed.locks.timed("configmap", "op", { holder, durationSeconds: 3600, renewedSecondsAgo: 60, content });
    await follow(bed, (await diagnosed(bed, "op", "Stuck", "stuck")).advice[0], "--wait=false");
    expect(await bed.locks.get("ConfigMap", "op")).toMatchObject(content);
    await healthy(bed);
  });

  test("a pair whose halves have a leader each", async ({ bed }) => {
    const old = await bed.leader("old", "op", { style: "configmap" });
    await bed.leader("new", "op");
    await follow(bed, (await diagnosed(bed, "configmap/op", "Held", "pair-disagrees")).advice[0]);
    expect(old.running).toBe(false);
    expect(bed.judge.leaders).toEqual(["new"]);
    await healthy(bed);
  });

  test.for([
    ["finished", 0, "new"],
    ["undone", 1, "old"],
  ])("a migration that was left reserved, and is then %s", async ([, choice, leader], { bed }) => {
    await bed.leader("old", "old");
    exits(0, await bed.run("migrate old new --reserve-only"));
    await bed.elector("new", "new");
    const { advice } = await diagnosed(bed, "new", "Reserved", "unfinished-migration");
    expect(exits(0, await bed.run("describe new"))).toMatch(/Migration: +from lease\/old/);
    await follow(bed, advice[choice]);
    expect(bed.judge.leaders).toEqual([leader]);
    await healthy(bed);
  });

  test("a reservation that someone overwrote", async ({ bed }) => {
    await bed.unguarded();
    await bed.leader("old", "old");
    exits(0, await bed.run("migrate old new --reserve-only --allow-unguarded"));
    const spec = { holderIdentity: "", leaseDurationSeconds: 1, renewTime: microTime(new Date()) };
    await bed.api.patch(await bed.locks.get("Lease", "new"), { spec });
    await bed.leader("intruder", "new");
    await bed.elector("standby", "new");
    await follow(bed, (await diagnosed(bed, "new", "Held", "broken-fence")).advice[0], "--allow-unguarded");
    await bed.judge.term(3);
    expect(bed.judge.leaders).toEqual(["standby"]);
    await healthy(bed);
  });
});

describe.concurrent("check finds", () => {
  test("an expired Lease whose holder still runs, and advises its eviction", async ({ bed, elsewhere }) => {
    const pod = await bed.workloads.pod({ owner: await bed.workloads.replicaSet() });
    await bed.locks.lease("op", { holder: identityOf(pod), renewedSecondsAgo: 3 * DAY_SECONDS });
    const { message, advice, object } = await diagnosed(bed, "op", "Expired", "expired-holder-runs");
    expect(message).toContain("it hangs");
    expect(advice).toMatchObject([{ command: `kubectl leader release lease/op -n ${bed.namespace} --evict` }]);

    await healthy(elsewhere);
    const everywhere = await elsewhere.run("check -A -o json");
    exits(5, everywhere);
    expect(JSON.parse(everywhere.stdout).findings).toContainEqual(expect.objectContaining({ object }));
  });

  test("a record that cannot be read", async ({ bed }) => {
    await bed.locks.annotated("ConfigMap", "op", "{not json");
    const { advice } = await diagnosed(bed, "op", "Unknown", "unreadable");
    await follow(bed, advice[0], "--wait=false");
    await healthy(bed);
  });

  test("two leaders, and names no command when several locks could be the new one", async ({ bed }) => {
    const { old, young } = await twoRevisions(bed);
    await heldBy(bed, "lock-old", old);
    for (const name of ["lock-a", "lock-b"]) await heldBy(bed, name, young);
    expect(await diagnosed(bed, "lock-old", "Held", "two-leaders")).toMatchObject({
      guess: true,
      advice: [{ argv: null }],
    });
  });

  test("nothing among shards, sidecars, idle locks and leftovers, in the middle of a rollout", async ({ bed }) => {
    const moving = ["shard-1", "csi-resizer"];
    const { young, workload } = await twoRevisions(bed, async (pod) => {
      for (const name of ["shard-0", "csi-attacher", ...moving]) await heldBy(bed, name, pod);
    });
    const spec = { holderIdentity: identityOf(young) };
    for (const name of moving) await bed.api.patch(await bed.locks.get("Lease", name), { spec });
    await bed.locks.lease("idle", { holder: "" });
    await bed.locks.lease("scaled-down", { holder: unique("gone"), renewedSecondsAgo: 3600 });
    await bed.locks.lease("retired", { holder: unique("gone"), renewedSecondsAgo: 60 * DAY_SECONDS });
    const ended = identityOf(await bed.workloads.endPod(await bed.workloads.pod()));
    await bed.locks.lease("failing-over", { holder: ended, durationSeconds: 60 });

    expect(exits(0, await bed.run("check"))).toBe("No problems found in 8 locks.\n");
    // The expired lock may be its own too, since no other workload runs beside it.
    expect((await healthy(bed, workload)).locks).toBe(5);
    expect(await bed.writes()).toEqual([]);
  });
});
