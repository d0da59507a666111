// Renames the lock of a real two-replica Deployment in three ways, and has the judge time each.
import { availableParallelism, cpus, totalmem } from "node:os";
import type { Cluster } from "../test/bed/control-plane.ts";
import type { Verdict } from "../test/bed/judge.ts";
import type { App } from "../test/bed/rollouts/manifests.ts";
import { startRolloutPlane } from "../test/bed/rollouts/plane.ts";
import { RolloutSandbox } from "../test/bed/rollouts/sandbox.ts";
import { until } from "../test/bed/wait.ts";

const TRIALS = 20;
const SIDE_BY_SIDE = 5;
const GOAL = { medianSeconds: 3, worstSeconds: 6 };

/** Kubebuilder's scaffold first probes readiness after 5 s. */
const OLD: App = { version: "v1", runs: "elector old --usual-timings", readyAfterSeconds: 5 };
const NEW: App = { ...OLD, version: "v2", runs: "elector new --usual-timings" };

type Method = (bed: RolloutSandbox) => Promise<void>;

const METHODS: Record<string, Method> = {
  async migrate(bed) {
    const { code, stderr } = await bed.run(["migrate", "old", "new", "--", ...bed.applying(NEW)]);
    if (code !== 0) throw new Error(`migrate exited with ${code}\n${stderr}`);
  },
  async "unprotected rename"(bed) {
    await bed.apply(NEW);
  },
  async "scaling to zero"(bed) {
    await bed.apply({ ...OLD, replicas: 0 });
    await bed.rolledOut({ ...OLD, replicas: 0 });
    await bed.apply(NEW);
  },
};

async function trial(cluster: Cluster, method: Method): Promise<Verdict> {
  const bed = await RolloutSandbox.create(cluster);
  try {
    await bed.deploy(OLD);
    await until("both replicas to be Ready", async () => {
      const [deployment] = await bed.api.list("Deployment", bed.namespace);
      return deployment.status.readyReplicas === 2;
    });
    await method(bed);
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

const plane = await startRolloutPlane();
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
    console.log(`${name.padEnd(20)}two leaders in ${overlaps} trials, for ${show(two)}; no leader for ${show(none)}`);

    if (name === "migrate" && (overlaps > 0 || none.median >= GOAL.medianSeconds || none.most > GOAL.worstSeconds)) {
      console.error(
        `missed the goal: never two leaders, and none for a median under ${GOAL.medianSeconds} s and at most ${GOAL.worstSeconds} s`,
      );
      process.exitCode = 1;
    }
  }
} finally {
  await plane.stop();
}
