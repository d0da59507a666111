// Times the release of 35 locks, alone and beside 15 that are slow, throttled or denied.
import { writeKubeconfig } from "../test/bed/access.ts";
import { type Cluster, startControlPlane } from "../test/bed/control-plane.ts";
import { startProxy } from "../test/bed/proxy.ts";
import { Sandbox } from "../test/bed/sandbox.ts";
import { createLocks, FIFTY, GOOD, makeTrouble } from "../test/e2e/fifty-locks.ts";

const TRIALS = 7;
const GOAL_S = 2;

/** From the start of the run until the last good lock is open. */
async function secondsToOpen(cluster: Cluster, proxied: Cluster, locks: string[]): Promise<number> {
  const bed = await Sandbox.create(cluster);
  try {
    await createLocks(bed, locks);
    const kubeconfig = writeKubeconfig(proxied, { namespace: bed.namespace });
    const startMs = performance.now();
    const run = bed.spawn(["release", ...locks, "--wait=false"], { kubeconfig });
    await run.until("the good locks", () => run.stderr.match(/^opened lease\/good/gm)?.length === GOOD.length);
    return (performance.now() - startMs) / 1000;
  } finally {
    await bed.close();
  }
}

const plane = await startControlPlane();
const proxy = await startProxy(plane.cluster, makeTrouble);
try {
  for (let trial = 0; trial < TRIALS; trial++) {
    const alone = await secondsToOpen(plane.cluster, proxy.cluster, GOOD);
    const beside = await secondsToOpen(plane.cluster, proxy.cluster, FIFTY);
    console.log(`alone ${alone.toFixed(1)} s, beside the others ${beside.toFixed(1)} s`);
    if (beside - alone > GOAL_S) process.exitCode = 1;
  }
} finally {
  proxy.close();
  await plane.stop();
}
