/** In each test the cluster suggests that the leader has stopped, while its process works on. */

import { setTimeout as sleep } from "node:timers/promises";
import { describe, expect } from "vitest";
import { minorOf } from "../bed/binaries.ts";
import { spawnControllers } from "../bed/controllers.ts";
import { CLIENT_GO } from "../bed/elector.ts";
import { Judge } from "../bed/judge.ts";
import { Process } from "../bed/process.ts";
import { until } from "../bed/wait.ts";
import { exits, expectHandover, fenced, proofOf } from "./checks.ts";
import { test } from "./fixture.ts";

/** A deposed leader works on for up to 9 s, which is long enough for the judge to see a lock that opens early. */
const LINGERING = { leaseSeconds: 8, renewSeconds: 7, retrySeconds: 2 };
/** The standby looks often, so that it takes an open lock before the leader can take that back. */
const EAGER = { retrySeconds: 0.2 };
const RELEASE = "release op --force -o json";

/** Fences a leader in this Pod, with a standby waiting. */
async function deposing(bed, pod) {
  await bed.leader("leader", "op", { pod, timings: LINGERING });
  await bed.elector("standby", "op", { timings: { ...LINGERING, ...EAGER } });
  const release = bed.spawn(RELEASE);
  await fenced(bed, release, "Lease", "op");
  return release;
}

async function expectSilence(bed, release) {
  expect(proofOf(await release.finished())).toBe("silence");
  await expectHandover(bed, "leader", "standby");
}

describe.concurrent("a release waits for silence", () => {
  test("that covers a long retry period as well as the renew deadline", async ({ bed }) => {
    // This leader works on for 15.5 s after its last renewal, well beyond its lease.
    const timings = { leaseSeconds: 10, renewSeconds: 8.5, retrySeconds: 7 };
    await bed.leader("leader", "op", { timings });
    await bed.elector("standby", "op", { timings: { ...timings, ...EAGER } });
    await expectSilence(bed, bed.spawn(RELEASE));
  });

  test("when the Pod garbage collector fails the Pod of a node that is out of service", async ({ bed, skip }) => {
    skip(minorOf(bed.cluster.version) < 28, "the taint is not yet stable");
    const node = await bed.workloads.node();
    const pod = await bed.workloads.pod({ node });
    const release = await deposing(bed, pod);
    await bed.workloads.setNodeReady(node, false);
    await bed.api.patch(node, {
      spec: { taints: [{ key: "node.kubernetes.io/out-of-service", effect: "NoExecute" }] },
    });
    await bed.api.delete(pod, 30);
    // Its first round comes at once. It is ended before the later ones, which could take other tests' Pods.
    const collector = bed.adopt(spawnControllers(bed.cluster, ["podgc"]));
    await collector.until("the Pod to be collected", async () => !(await bed.api.get(pod)));
    await collector.kill();
    await expectSilence(bed, release);
  });

  test("when the kubelet has lost sight of the container", async ({ bed }) => {
    const pod = await bed.workloads.pod();
    const release = await deposing(bed, pod);
    const lost = { reason: "ContainerStatusUnknown", exitCode: 137, startedAt: null, finishedAt: null };
    await bed.workloads.endContainer(pod, "main", lost);
    await expectSilence(bed, release);
  });

  test("when the main container exits, and an ephemeral one runs on", async ({ bed, skip }) => {
    skip(minorOf(bed.cluster.version) < 23, "there are no ephemeral containers");
    const pod = await bed.workloads.addEphemeralContainer(await bed.workloads.pod(), "debugger");
    const release = await deposing(bed, pod);
    await bed.workloads.endContainer(pod, "main");
    await expectSilence(bed, release);
  });

  test("when it goes on from a killed run that saw the Pod deleted by force", async ({ bed }) => {
    const pod = await bed.workloads.pod();
    const first = await deposing(bed, pod);
    await bed.api.delete(pod);
    // The second refresh from now was decided after the deletion.
    const renewals = new Set();
    await first.until(
      "two refreshes",
      async () => renewals.add((await bed.locks.record("Lease", "op")).renewTime).size > 2,
    );
    await first.kill();
    await expectSilence(bed, bed.spawn(RELEASE));
  });
});

test.concurrent("a migration waits 10 s for a for-life owner whose Pod goes with no grace period", async ({
  bed,
  onTestFinished,
}) => {
  const node = await bed.workloads.nodeInTouch(onTestFinished);
  const pod = await bed.workloads.pod({ node, spec: { terminationGracePeriodSeconds: 0 } });
  const owner = await bed.leaderForLife("old", "old", pod);
  exits(0, await bed.run("migrate configmap/old lease/new --reserve-only"));
  await bed.elector("new", "new");

  let lastSeenMs = performance.now();
  const migration = bed.spawn("migrate configmap/old lease/new --now --evict");
  await until("the Pod to go", async () => {
    const askedMs = performance.now();
    if (!(await bed.api.get(pod))) return true;
    lastSeenMs = askedMs;
    return false;
  });
  // A kubelet gives every container 2 s, whatever its grace period.
  await sleep(2000);
  await owner.kill();

  exits(0, await migration.finished());
  await expectHandover(bed, "old", "new");
  expect(bed.judge.terms[1].fromMs - lastSeenMs).toBeGreaterThan(10_000);
});

test.concurrent("P6: a deposed leader whose container runs on gets its grace period after the silence", async ({
  bed,
}) => {
  const pod = await bed.workloads.pod({ spec: { terminationGracePeriodSeconds: 20 } });
  const leader = await bed.leader("old", "op", { pod });
  // The elector is one part of a program, which works on without it.
  const program = bed.adopt(new Process(["sh", "-c", "echo working; exec sleep 600"]));
  const judge = new Judge();
  judge.follow("old", program, { starts: /working/ });
  judge.follow("standby", await bed.elector("standby", "op"), CLIENT_GO);
  const release = bed.spawn("release op --force");
  await leader.ended;
  await sleep(10_000);
  await program.kill();
  await bed.workloads.restartContainer(pod, "main");
  exits(0, await release.finished());
  await judge.term(2);
  expect(judge.verdict()).toMatchObject({ leaders: ["old", "standby"], twoLeadersSeconds: 0 });
});
