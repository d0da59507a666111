// Renames the lock of a two-replica Deployment on real nodes, in several ways, and has the judge time each.
import { availableParallelism, cpus, totalmem } from "node:os";
import type { Cluster } from "../test/bed/control-plane.ts";
import type { Verdict } from "../test/bed/judge.ts";
import type { NodeApp } from "../test/bed/nodes/manifests.ts";
import { startNodePlane } from "../test/bed/nodes/plane.ts";
import { NodeSandbox } from "../test/bed/nodes/sandbox.ts";
import { until } from "../test/bed/wait.ts";

const TRIALS = 20;
const SIDE_BY_SIDE = 5;
const MEDIAN_GOAL_SECONDS = 3;

/** Kubebuilder's scaffold first probes readiness after 5 s. */
const OLD: NodeApp = { version: "v1", lock: "old", readyAfterSeconds: 5 };
const NEW: NodeApp = { ...OLD, version: "v2", lock: "new" };

interface Method {
  old?: NodeApp;
  upgrade(bed: NodeSandbox): Promise<void>;
}

async function migrate(bed: NodeSandbox): Promise<void> {
  const { code, stderr } = await bed.run(["migrate", "old", "new", "--", ...bed.applying(NEW)]);
  if (code !== 0) throw new Error(`migrate exited with ${code}\n${stderr}`);
}

const METHODS: Record<string, Method> = {
  migrate: { upgrade: migrate },
  // The old leader works on in its terminating Pod, so both new Pods have settled into their polling by its end.
  "migrate, Pods waiting": { old: { ...OLD, stopDelaySeconds: 7 }, upgrade: migrate },
  "unprotected rename": { upgrade: (bed) => bed.apply(NEW) },
  "scaling to zero": {
    async upgrade(bed) {
      await bed.apply({ ...OLD, replicas: 0 });
      await bed.rolledOut({ ...OLD, replicas: 0 });
      await bed.apply(NEW);
    },
  },
};

async function trial(cluster: Cluster, { old = OLD, upgrade }: Method): Promise<Verdict> {
  const bed = await NodeSandbox.create(cluster);
  try {
    await bed.deploy(old);
    await upgrade(bed);
    await bed.rolledOut(NEW);
    await until("a new leader", () => bed.judge.leaders.some((who) => who.startsWith(`${NEW.version}/`)));
    return bed.judge.verdict();
  } finally {
    await bed.close();
  }
}

async function measure(cluster: Cluster, method: Method): Promise<Verdict[]> {
  const verdicts: Verdict[] = [];
  let started = 0;
  const lane = async () => {
    while (started++ < TRIALS) verdicts.push(await trial(cluster, method));
  };
  await Promise.all(Array.from({ length: SIDE_BY_SIDE }, lane));
  return verdicts;
}

function spread(values: number[]) {
  const sorted = values.toSorted((a, b) => a - b);
  const at = (index: number) => sorted[index] ?? Number.NaN;
  const middle = (sorted.length - 1) / 2;
  return { least: at(0), median: (at(Math.floor(middle)) + at(Math.ceil(middle))) / 2, most: at(sorted.length - 1) };
}

const plane = await startNodePlane();
try {
  const hardware = `${availableParallelism()} cores of ${cpus()[0]?.model}, ${Math.round(totalmem() / 2 ** 30)} GiB`;
  console.log(`Kubernetes ${plane.cluster.version}, Node ${process.versions.node}, ${hardware}`);
  console.log(`${TRIALS} trials each, ${SIDE_BY_SIDE} at a time; seconds as median (least to most)\n`);

  for (const [name, method] of Object.entries(METHODS)) {
    const verdicts = await measure(plane.cluster, method);
    const two = spread(verdicts.map(({ twoLeadersSeconds }) => twoLeadersSeconds));
    const none = spread(verdicts.map(({ noLeaderSeconds }) => noLeaderSeconds));
    const overlaps = verdicts.filter(({ twoLeadersSeconds }) => twoLeadersSeconds > 0).length;
    const show = ({ least, median, most }: typeof two) =>
      `${median.toFixed(1)} (${least.toFixed(1)} to ${most.toFixed(1)})`;
    console.log(`${name.padEnd(24)}two leaders in ${overlaps} trials, for ${show(two)}; no leader for ${show(none)}`);

    if (method.upgrade === migrate && (overlaps > 0 || none.median >= MEDIAN_GOAL_SECONDS)) {
      console.error(`missed the goal: never two leaders, and none for a median under ${MEDIAN_GOAL_SECONDS} s`);
      process.exitCode = 1;
    }
  }
} finally {
  await plane.stop();
}
