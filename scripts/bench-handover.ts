// Upgrades a Deployment on real nodes, or moves its leadership, in several ways, and has the judge time each.
// Arguments choose the ways whose names hold one of them.
import { availableParallelism, cpus, totalmem } from "node:os";
import type { Cluster } from "../test/bed/control-plane.ts";
import type { Verdict } from "../test/bed/judge.ts";
import type { NodeApp } from "../test/bed/nodes/manifests.ts";
import { startNodePlane } from "../test/bed/nodes/plane.ts";
import { NodeSandbox } from "../test/bed/nodes/sandbox.ts";
import { setPolicy } from "../test/bed/policy.ts";
import { until } from "../test/bed/wait.ts";

const TRIALS = 20;
const SIDE_BY_SIDE = 5;

/** Kubebuilder's scaffold first probes readiness after 5 s. */
const OLD: NodeApp = { version: "v1", lock: "old", readyAfterSeconds: 5 };
const KEPT: NodeApp = { ...OLD, version: "v2" };
const NEW: NodeApp = { ...KEPT, lock: "new" };

interface Method {
  trial(bed: NodeSandbox): Promise<Verdict | Verdict[]>;
  needsPolicy?: boolean;
  /** It acts on a whole Node, so its trials cannot run side by side. */
  isAlone?: boolean;
  /** Never two leaders, and none for these seconds. */
  goal?: { median: number; most?: number };
}

type Upgrade = (bed: NodeSandbox, next: NodeApp) => Promise<void>;

async function succeed(bed: NodeSandbox, words: string[]): Promise<void> {
  const { code, stderr } = await bed.run(words);
  if (code !== 0) throw new Error(`${words[0]} exited with ${code}\n${stderr}`);
}

const migrate =
  (...words: string[]): Upgrade =>
  (bed, next) =>
    succeed(bed, ["migrate", ...words, "--", ...bed.applying(next)]);
/** The worst that can befall a kept lock: nobody opens it, and the gate stays. */
const killedMigrate: Upgrade = async (bed, next) => {
  const run = bed.spawn(["migrate", "deploy/op", "--", ...bed.applying(next)]);
  await run.printed(/closed the gate/, 120_000);
  await run.kill();
};

const apply: Upgrade = (bed, next) => bed.apply(next);
const scaleToZero: Upgrade = async (bed, next) => {
  await bed.apply({ ...OLD, replicas: 0 });
  await bed.rolledOut({ ...OLD, replicas: 0 });
  await bed.apply(next);
};

const upgrading =
  (next: NodeApp, upgrade: Upgrade, old = OLD) =>
  async (bed: NodeSandbox) => {
    await bed.deploy(old);
    await upgrade(bed, next);
    await bed.rolledOut(next);
    await until("a new leader", () => bed.judge.leaders.some((who) => who.startsWith(`${next.version}/`)));
    return bed.judge.verdict();
  };

/** Its gate is removed afterwards, so that later trials do not pay for its policy. */
async function killedUpgrade(bed: NodeSandbox): Promise<Verdict> {
  const verdict = await upgrading(KEPT, killedMigrate)(bed);
  await succeed(bed, ["migrate", "deploy/op", "--abort", "--assume-stopped", "--wait=false"]);
  return verdict;
}

async function chooseOneOfFour(bed: NodeSandbox): Promise<Verdict> {
  await bed.deploy({ ...OLD, replicas: 4 });
  const names = (await bed.api.list("Pod", bed.namespace)).map(({ metadata }) => metadata.name);
  const chosen = names.findLast((name) => !bed.judge.leaders[0]?.endsWith(name));
  await succeed(bed, ["release", "old", "--evict", "--to", `pod/${chosen}`]);
  if (!(await bed.judge.term(2)).endsWith(chosen)) throw new Error(`${chosen} was chosen, and does not lead`);
  return bed.judge.verdict();
}

/** The worst of the three locks. The first Pod takes them all before the second exists. */
async function evictHolderOfThree(bed: NodeSandbox): Promise<Verdict> {
  const app = { ...OLD, sidecars: ["attacher", "resizer"].map((name) => ({ name, lock: name })) };
  const judges = ["main", "attacher", "resizer"].map((name) => bed.judgeOf(name));
  await bed.deploy({ ...app, replicas: 1 });
  await Promise.all(judges.map((judge) => judge.term(1)));
  await bed.deploy(app);
  await succeed(bed, ["release", "old", "--evict"]);
  await Promise.all(judges.map((judge) => judge.term(2)));
  const worst = (field: "twoLeadersSeconds" | "noLeaderSeconds") =>
    Math.max(...judges.map((it) => it.verdict()[field]));
  return { twoLeadersSeconds: worst("twoLeadersSeconds"), noLeaderSeconds: worst("noLeaderSeconds"), leaders: [] };
}

/** Four operators lead on node-a, each with a standby on node-b. There is a verdict for each. */
const emptyingNode = (first?: (bed: NodeSandbox) => Promise<void>) => async (bed: NodeSandbox) => {
  const others = await Promise.all([1, 2, 3].map(() => NodeSandbox.create(bed.cluster)));
  const beds = [bed, ...others];
  try {
    for (const [index, node] of ["node-a", "node-b"].entries()) {
      await bed.scheduleOnlyOn(node);
      await Promise.all(beds.map((it) => it.deploy({ ...OLD, replicas: index + 1 })));
    }
    await first?.(bed);
    const { code, stderr } = await bed.kubectl("drain node-a");
    if (code !== 0) throw new Error(stderr);
    await Promise.all(beds.map(({ judge }) => judge.term(2)));
    return beds.map(({ judge }) => judge.verdict());
  } finally {
    await Promise.all(others.map((it) => it.close()));
    await bed.scheduleOnlyOn("node-a", "node-b");
  }
};
const releaseNode = (bed: NodeSandbox) => succeed(bed, ["release", "--node", "node-a", "-A", "--evict", "--force"]);

const METHODS: Record<string, Method> = {
  "kept, gate": { trial: upgrading(KEPT, migrate("deploy/op")), goal: { median: 3, most: 6 } },
  "kept, plain": { trial: upgrading(KEPT, apply) },
  "kept, killed run": { trial: killedUpgrade },
  "renamed, gate": { trial: upgrading(NEW, migrate("deploy/op")), goal: { median: 3, most: 9 } },
  "renamed, by name": { trial: upgrading(NEW, migrate("old", "new")), goal: { median: 3 } },
  // The old leader works on in its terminating Pod, so both new Pods have settled into their polling by its end.
  "renamed, by name, Pods waiting": {
    trial: upgrading(NEW, migrate("old", "new"), { ...OLD, stopDelaySeconds: 7 }),
    goal: { median: 3 },
  },
  "renamed, plain": { trial: upgrading(NEW, apply) },
  "renamed, scaling to zero": { trial: upgrading(NEW, scaleToZero) },
  "release, three locks": { trial: evictHolderOfThree, goal: { median: 6, most: 6 } },
  "release, --to": { trial: chooseOneOfFour, goal: { median: 6, most: 6 }, needsPolicy: true },
  "node, release and drain": { trial: emptyingNode(releaseNode), goal: { median: 3 }, isAlone: true },
  "node, drain": { trial: emptyingNode(), isAlone: true },
};

async function trial(cluster: Cluster, method: Method): Promise<Verdict[]> {
  const bed = await NodeSandbox.create(cluster);
  return [await method.trial(bed).finally(() => bed.close())].flat();
}

async function measure(cluster: Cluster, method: Method): Promise<Verdict[]> {
  const verdicts: Verdict[] = [];
  while (method.isAlone && verdicts.length < TRIALS) verdicts.push(...(await trial(cluster, method)));
  let started = verdicts.length;
  const lane = async () => {
    while (started++ < TRIALS) verdicts.push(...(await trial(cluster, method)));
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

  const wanted = process.argv.slice(2);
  for (const [name, method] of Object.entries(METHODS)) {
    if (wanted.length > 0 && !wanted.some((word) => name.includes(word))) continue;
    if (method.needsPolicy) await setPolicy(plane.cluster, "apply");
    const verdicts = await measure(plane.cluster, method);
    const two = spread(verdicts.map(({ twoLeadersSeconds }) => twoLeadersSeconds));
    const none = spread(verdicts.map(({ noLeaderSeconds }) => noLeaderSeconds));
    const overlaps = verdicts.filter(({ twoLeadersSeconds }) => twoLeadersSeconds > 0).length;
    const show = ({ least, median, most }: typeof two) =>
      `${median.toFixed(1)} (${least.toFixed(1)} to ${most.toFixed(1)})`;
    console.log(`${name.padEnd(32)}two leaders in ${overlaps} trials, for ${show(two)}; no leader for ${show(none)}`);

    const { goal } = method;
    if (goal && (overlaps > 0 || none.median >= goal.median || none.most > (goal.most ?? Number.POSITIVE_INFINITY))) {
      const most = goal.most ? ` and at most ${goal.most} s` : "";
      console.error(`missed the goal: never two leaders, and none for a median under ${goal.median} s${most}`);
      process.exitCode = 1;
    }
  }
} finally {
  await plane.stop();
}
