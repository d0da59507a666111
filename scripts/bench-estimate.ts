// Kills real leaders, and compares the time with no leader with the gap that `describe` had told us to expect.
import { setTimeout as sleep } from "node:timers/promises";
import { createApp } from "../test/bed/apps.ts";
import { type Cluster, startControlPlane } from "../test/bed/control-plane.ts";
import { type Timings, USUAL } from "../test/bed/elector.ts";
import { Sandbox } from "../test/bed/sandbox.ts";

const TRIALS = 15;
/** Of the estimate. */
const TOLERANCE = 0.15;
/** Only the second workload's flags show its retry period. */
const CASES: [Timings, string[]][] = [
  [USUAL, []],
  [{ leaseSeconds: 60, renewSeconds: 50, retrySeconds: 2 }, ["--leader-elect-retry-period=2s"]],
  [{ leaseSeconds: 137, renewSeconds: 107, retrySeconds: 26 }, []],
];

async function failOver(cluster: Cluster, timings: Timings, args: string[]) {
  const bed = await Sandbox.create(cluster);
  try {
    const node = await bed.workloads.node();
    const { pods } = await createApp(bed, { name: "op", nodes: [node, node], containers: [{ name: "main", args }] });
    const leader = await bed.leader("first", "op", { pod: pods[0], timings });
    await bed.elector("second", "op", { pod: pods[1], timings });
    const { items } = JSON.parse((await bed.run("describe -o json")).stdout);
    // Both have only just begun, and so are in step until the standby has looked a few times.
    await sleep((4 + 4 * Math.random()) * timings.retrySeconds * 1000);
    await leader.kill();
    await bed.judge.term(2, 3 * timings.leaseSeconds * 1000);
    return { expectedS: items[0].failover.gapSeconds, realS: bed.judge.verdict().noLeaderSeconds };
  } finally {
    await bed.close();
  }
}

const plane = await startControlPlane();
try {
  for (const [timings, args] of CASES) {
    const trial = (_: unknown, index: number) => sleep(index * 1500).then(() => failOver(plane.cluster, timings, args));
    const trials = await Promise.all(Array.from({ length: TRIALS }, trial));
    const gaps = trials.map(({ realS }) => realS).sort((a, b) => a - b);
    const [{ expectedS }, medianS] = [trials[0], gaps[(TRIALS - 1) / 2]];
    const real = `${medianS.toFixed(1)} s (${gaps[0].toFixed(1)} to ${gaps[TRIALS - 1].toFixed(1)})`;
    console.log(`${Object.values(timings).join("/")} s: expected ${expectedS} s, real ${real}`);
    if (Math.abs(medianS - expectedS) > TOLERANCE * expectedS) process.exitCode = 1;
  }
} finally {
  await plane.stop();
}
