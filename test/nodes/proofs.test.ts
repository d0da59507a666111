/** Each proof, against what a real kubelet reports. */

import { renameSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { describe, expect } from "vitest";
import { folderOf } from "../bed/nodes/layout.ts";
import { podSpecOf } from "../bed/nodes/manifests.ts";
import { isReady } from "../bed/nodes/plane.ts";
import { until } from "../bed/wait.ts";
import { exits, fenced, proofOf, row } from "../e2e/checks.ts";
import { NEW, node, OLD, stopKubelet, test } from "./fixture.ts";

/** Neither silence nor a standby can end such a lease in time, so only the Pod's end frees it. */
const LONG = { ...OLD, timings: { leaseSeconds: 1800, renewSeconds: 10, retrySeconds: 2 } };

async function expectSuccessor(bed) {
  await bed.judge.term(2);
  expect(bed.judge.verdict().twoLeadersSeconds).toBe(0);
}

/** Starts a forced release, and returns once its fence stands. */
async function deposing(bed) {
  const release = bed.spawn("release old --force -o json");
  await fenced(bed, release, "Lease", "old");
  return release;
}

describe.concurrent("a holder is proved stopped", () => {
  test("by the end of a graceful deletion, and not by its start", async ({ bed }) => {
    await bed.deploy({ ...LONG, timings: { ...LONG.timings, renewSeconds: 600 }, stopDelaySeconds: 8 });
    const release = await deposing(bed);
    await bed.api.delete(await bed.leaderPod(), 30);
    expect(proofOf(await release.finished())).toBe("termination");
    await expectSuccessor(bed);
  });

  test("by absence, where the kubelet's Event is all that is left", async ({ bed }) => {
    await bed.deploy(LONG);
    const pod = await bed.leaderPod();
    await bed.api.delete(pod, 30);
    await until("the Pod to go", async () => !(await bed.api.get(pod)));
    expect(proofOf(await bed.spawn("release old -o json").finished(120_000))).toBe("absence");
    await expectSuccessor(bed);
  });

  test.for([
    ["its container", false],
    ["nothing less than the Pod, if it is a native sidecar", true],
  ])("by the restart of %s", async ([, asSidecar], { bed }) => {
    await bed.deploy({ ...LONG, replicas: 1, asSidecar });
    const pod = await bed.leaderPod();
    const release = await deposing(bed);
    if (asSidecar) {
      const hasRestarted = async () => (await bed.api.get(pod)).status.initContainerStatuses[0].restartCount > 0;
      await until("the sidecar to restart", hasRestarted);
      expect((await row(bed, "old")).state).toBe("Fenced");
      await bed.api.delete(pod, 30);
    }
    expect(proofOf(await release.finished())).toBe("termination");
    await expectSuccessor(bed);
  });

  test("by its eviction", async ({ bed }) => {
    await bed.deploy({ ...LONG, stopDelaySeconds: 3 });
    expect(proofOf(await bed.run("release old --evict -o json"))).toBe("termination");
    await expectSuccessor(bed);
  });

  test("only by silence, after a forced deletion", async ({ bed }) => {
    await bed.deploy({ ...OLD, stopDelaySeconds: 20 });
    const release = await deposing(bed);
    await bed.api.delete(await bed.leaderPod(), 0);
    expect(proofOf(await release.finished())).toBe("silence");
    await expectSuccessor(bed);
  });

  test("if it is a static Pod, whose mirror can go while it runs on", async ({ bed, onTestFinished }) => {
    const metadata = { namespace: bed.namespace, name: "op" };
    const spec = podSpecOf({ ...OLD, asAdministrator: true });
    const file = join(folderOf(bed.cluster, "node-a"), "static", `${bed.namespace}.json`);
    writeFileSync(
      join(bed.cluster.dir, bed.namespace),
      JSON.stringify({ apiVersion: "v1", kind: "Pod", metadata, spec }),
    );
    renameSync(join(bed.cluster.dir, bed.namespace), file);
    onTestFinished(() => rmSync(file));
    await bed.judge.term(1);
    const mirror = await until("its mirror", async () =>
      (await bed.leaderPod())?.status.phase === "Running" ? bed.leaderPod() : undefined,
    );
    const release = await deposing(bed);
    await bed.api.delete(mirror, 30);
    expect(proofOf(await release.finished())).toBe("silence");
    await expectSuccessor(bed);
  });
});

const SLOW = { ...OLD, replicas: 1, timings: { leaseSeconds: 60, renewSeconds: 40, retrySeconds: 5 } };

test("P1: behind a gate, a Pod that is deleted by force runs on while its Node is still Ready", async ({
  bed,
  onTestFinished,
}) => {
  const on = (nodeName) => ({ pod: { nodeName, terminationGracePeriodSeconds: 1 } });
  await bed.deploy({ ...SLOW, ...on("node-b") });
  const pod = await bed.leaderPod();
  const next = { ...SLOW, ...NEW, ...on("node-a"), readyAfterSeconds: 3 };
  const run = bed.spawn(["migrate", "deploy/op", "--", ...bed.applying(next)]);
  // The Node stays Ready for 17 s or more from here, and the rollout must not replace the old Pod.
  const hasNewPod = async () => (await bed.kubectl(["get", "pods"])).stdout.match(/Running/g)?.length === 2;
  // The command starts only once the lock is shared, which takes a lease or two.
  await run.until("the new Pod to run", hasNewPod, 180_000);
  stopKubelet(bed, onTestFinished);
  await run.until("the old Pod to leave", async () => (await bed.api.get(pod)).metadata.deletionTimestamp);
  await bed.api.delete(pod, 0);
  exits(0, await run.finished(240_000));
  await expectSuccessor(bed);
}, 480_000);

test("P5: the kubelet's Event is no proof, if that kubelet may not have seen the deletion through", async ({
  bed,
  onTestFinished,
}) => {
  const on = (nodeName) => ({ ...SLOW, stopDelaySeconds: 55, pod: { nodeName, terminationGracePeriodSeconds: 60 } });
  await bed.deploy(on("node-b"));
  const pod = await bed.leaderPod();
  await bed.apply(on("node-a"));
  await until("the kubelet's Event", async () => /Killing/.test((await bed.kubectl(["get", "events"])).stdout));
  stopKubelet(bed, onTestFinished);
  await bed.api.delete(pod, 0);
  // Until then the server remembers its token, and a renewal would show that it runs.
  await sleep(11_000);
  expect(bed.judge.leaders).toHaveLength(1);
  exits(0, await bed.spawn("release old").finished(150_000));
  await expectSuccessor(bed);
});

test("a Pod on a node whose kubelet has stopped runs on, whatever the cluster says of it", async ({
  bed,
  onTestFinished,
}) => {
  const timings = { leaseSeconds: 25, renewSeconds: 20, retrySeconds: 2 };
  await bed.deploy({ ...OLD, timings, replicas: 1, asAdministrator: true, pod: { nodeName: "node-b" } });
  const pod = await bed.leaderPod();
  stopKubelet(bed, onTestFinished);
  await until("the node to be lost", async () => !isReady(await bed.api.get(node)));
  await bed.apply({ ...OLD, timings, replicas: 1, asAdministrator: true, pod: { nodeName: "node-a" } });

  // With this taint the real garbage collector marks the Pod Failed and removes it.
  await bed.api.patch(node, { spec: { taints: [{ key: "node.kubernetes.io/out-of-service", effect: "NoExecute" }] } });
  await until("the Pod to be removed", async () => !(await bed.api.get(pod)), 120_000);
  expect(bed.judge.leaders).toHaveLength(1);
  exits(3, await bed.run("release old"));
  expect(proofOf(await bed.run("release old --force -o json"))).toBe("silence");
  await expectSuccessor(bed);
});
