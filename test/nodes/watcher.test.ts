/** `migrate --watch` as its own Deployment. Its flags and its choice of workloads are in `test/diagnosis/`. */

import { setTimeout as sleep } from "node:timers/promises";
import { describe, expect } from "vitest";
import { crashLeader, evictLeader, installWatcher, killWatcher, watcherLog } from "../bed/nodes/watcher.ts";
import { until } from "../bed/wait.ts";
import { untilAtRest, untilGate } from "../bed/watcher.ts";
import { exits } from "../e2e/checks.ts";
import { expectVersions } from "../e2e/rollout-fixture.ts";
import { NEW, OLD, test } from "./fixture.ts";

/** No standby would take over by itself before the test's wait has run out. */
const LONG_LEASE = { ...OLD, timings: { leaseSeconds: 600, renewSeconds: 10, retrySeconds: 2 } };

function history(bed, count) {
  return until(`${count} changes of leader in its log`, async () => {
    const lines = (await watcherLog(bed)).trim().split("\n");
    const changes = lines.map((line) => JSON.parse(line)).filter(({ cause }) => cause);
    return changes.length >= count && changes;
  });
}

describe.concurrent("a watcher", () => {
  test("sees a rename and its undo through, and records both", async ({ bed }) => {
    await bed.deploy(OLD);
    await installWatcher(bed, "--log-format json");
    await untilAtRest(bed, "old");
    await bed.apply(NEW);
    await bed.rolledOut(NEW);
    await history(bed, 1);
    exits(0, await bed.kubectl("rollout undo deploy/op"));
    await bed.rolledOut(OLD);
    await expectVersions(bed.judge, "v1", "v2", "v1");

    const turns = (await history(bed, 2)).filter(({ type }) => type === "turn");
    expect(turns).toMatchObject([
      { source: { name: "old" }, target: { name: "new" }, leaderlessSeconds: expect.any(Number) },
      { source: { name: "new" }, target: { name: "old" }, workload: { name: "op" } },
    ]);
    expect(bed.judge.leaders).toEqual([`v1/${turns[1].successor.pod.name}`]);
    const events = (await bed.api.list("Event", bed.namespace)).filter(({ reason }) => reason === "Turned");
    expect(events.map(({ involvedObject }) => involvedObject.name).sort()).toEqual(["new", "old"]);

    const tidy = await untilGate(
      bed,
      "lists only what is there",
      (it) => it.locks.length === 1 && it.pods.length === 2,
    );
    expect(tidy.locks).toMatchObject([{ name: "old" }]);
    expect(await watcherLog(bed)).not.toContain('"warning"');
  });

  test.for([
    ["an evicted leader", evictLeader, "pod-ended"],
    ["a crashed container", crashLeader, "container-exited"],
  ] as const)("opens the lock of %s", async ([, befall, cause], { bed }) => {
    await bed.deploy(LONG_LEASE);
    await installWatcher(bed, "--log-format json");
    await untilGate(bed, "is idle", ({ stage, deadline }) => stage === "open" && deadline);
    // By then it rests, and has heard of renewals only from its watch.
    await sleep(20_000);
    const [first] = bed.judge.leaders;
    await befall(bed);
    await bed.judge.term(2);
    expect(bed.judge.verdict().twoLeadersSeconds).toBe(0);
    const [change] = await history(bed, 1);
    expect(change).toMatchObject({ type: "failover", cause, previous: { pod: { name: first.split("/")[1] } } });
  });

  test.for([
    ["its container restarts", killWatcher],
    ["its Pod is replaced", (bed) => bed.kubectl("delete pod --selector=kubectl-leader/watcher --wait=false")],
  ] as const)("finishes a rename that lands while %s", async ([, restart], { bed }) => {
    await bed.deploy(OLD);
    // Its successor would otherwise wait for two missed writes, which are longer than this test.
    await installWatcher(bed, "--lapse 1h");
    const { id } = await untilAtRest(bed, "old");
    await Promise.all([restart(bed), bed.apply(NEW)]);
    await bed.rolledOut(NEW);
    await expectVersions(bed.judge, "v1", "v2");
    expect(await untilAtRest(bed, "new")).toMatchObject({ id });
  });
});
