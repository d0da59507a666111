// Upgrades a Deployment on real nodes, or moves its leadership, in several ways, and has the judge time each.
// Arguments choose the ways whose names hold one of them.

import { availableParallelism, cpus, totalmem } from "node:os";
import { setTimeout as sleep } from "node:timers/promises";
import type { Cluster } from "../test/bed/control-plane.ts";
import { type Timings, USUAL } from "../test/bed/elector.ts";
import { type Verdict, verdictOn } from "../test/bed/judge.ts";
import type { NodeApp } from "../test/bed/nodes/manifests.ts";
import { startNodePlane } from "../test/bed/nodes/plane.ts";
import { NodeSandbox } from "../test/bed/nodes/sandbox.ts";
import { crashLeader, evictLeader, installWatcher, killWatcher } from "../test/bed/nodes/watcher.ts";
import { setPolicy } from "../test/bed/policy.ts";
import { until } from "../test/bed/wait.ts";
import { untilAtRest, untilGate } from "../test/bed/watcher.ts";

const TRIALS = 20;
const SIDE_BY_SIDE = 5;
const OPENSHIFT: Timings = { leaseSeconds: 137, renewSeconds: 107, retrySeconds: 26 };
const PATIENCE_MS = 300_000;
/** By then a watcher has stopped reading, and goes by its watches. */
const RESTED_MS = 10_000;

/** Kubebuilder's scaffold first probes readiness after 5 s. */
const OLD: NodeApp = { version: "v1", lock: "old", readyAfterSeconds: 5 };
const KEPT: NodeApp = { ...OLD, version: "v2" };
const NEW: NodeApp = { ...KEPT, lock: "new" };

interface Method {
  trial(bed: NodeSandbox): Promise<Verdict | Verdict[]>;
  needsPolicy?: boolean;
  /** How many one trial gives, if several run side by side. */
  verdicts?: number;
  /** It acts on a whole Node, so its trials cannot run side by side. */
  isAlone?: boolean;
  /** For a way that takes minutes. These all run side by side. */
  trials?: number;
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

/** The standbys have only just started, and would otherwise be at the same point of their retry in every trial. */
const atAnyMoment = () => sleep(Math.random() * 2 * 2.2 * USUAL.retrySeconds * 1000);

/** Four operators lead on node-a, each with a standby on node-b. There is a verdict for each. */
const emptyingNode =
  (first?: (bed: NodeSandbox, all: NodeSandbox[]) => Promise<void>, app = OLD) =>
  async (bed: NodeSandbox) => {
    const others = await Promise.all([1, 2, 3].map(() => NodeSandbox.create(bed.cluster)));
    const beds = [bed, ...others];
    try {
      for (const [index, node] of ["node-a", "node-b"].entries()) {
        await bed.scheduleOnlyOn(node);
        await Promise.all(beds.map((it) => it.deploy({ ...app, replicas: index + 1 })));
      }
      await atAnyMoment();
      await first?.(bed, beds);
      const { code, stderr } = await bed.kubectl("drain node-a");
      if (code !== 0) throw new Error(stderr);
      await Promise.all(beds.map(({ judge }) => judge.term(2, PATIENCE_MS)));
      return beds.map(({ judge }) => judge.verdict());
    } finally {
      await Promise.all(others.map((it) => it.close()));
      await bed.scheduleOnlyOn("node-a", "node-b");
    }
  };
const releaseNode = (bed: NodeSandbox) => succeed(bed, ["release", "--node", "node-a", "-A", "--evict", "--force"]);

async function watch(bed: NodeSandbox): Promise<void> {
  await installWatcher(bed);
  await untilGate(bed, "is idle", ({ stage, deadline }) => stage === "open" && deadline);
}

let watchedUpgrades = 0;

/** An upgrade and its undo, each a trial. The very first lands while the watcher restarts. */
const watchedUpgrade = (next: NodeApp) => async (bed: NodeSandbox) => {
  const restarts = watchedUpgrades++ % (TRIALS / 2) === 0;
  await bed.deploy(OLD);
  const change = async (from: NodeApp, to: NodeApp, command: () => Promise<unknown>) => {
    await untilAtRest(bed, from.lock);
    const first = bed.judge.terms.length - 1;
    await command();
    await bed.rolledOut(to);
    await until("a new leader", () => bed.judge.leaders.some((who) => who.startsWith(`${to.version}/`)));
    return verdictOn(bed.judge.terms.slice(first), performance.now());
  };
  await watch(bed);
  return [
    await change(OLD, next, () => Promise.all([restarts && killWatcher(bed), bed.apply(next)])),
    await change(next, OLD, () => bed.kubectl("rollout undo deploy/op")),
  ];
};

const failingOver =
  (befall: (bed: NodeSandbox) => Promise<void>, app: NodeApp, isWatched: boolean) => async (bed: NodeSandbox) => {
    await bed.deploy(app);
    if (isWatched) await watch(bed);
    await sleep(RESTED_MS);
    await atAnyMoment();
    await befall(bed);
    await bed.judge.term(2, PATIENCE_MS);
    return bed.judge.verdict();
  };

/** The watchers run on the other Node. */
async function watchAll(_: NodeSandbox, beds: NodeSandbox[]): Promise<void> {
  await Promise.all(beds.map(watch));
  await sleep(RESTED_MS);
}

/** A standby tries again within 2.2 retry periods. */
function failovers(timings: Timings): [string, Method][] {
  const app = { ...OLD, timings };
  const isSlow = timings !== USUAL;
  const name = (what: string, way: string) => `${what} at ${timings.leaseSeconds} s, ${way}`;
  const trials = isSlow ? 8 : undefined;
  const goal = isSlow ? { median: 2.2 * timings.retrySeconds, most: 2.2 * timings.retrySeconds + 3 } : { median: 3 };
  const befalls = Object.entries({ evicted: evictLeader, crashed: crashLeader });
  return [
    ...befalls.flatMap(([what, befall]): [string, Method][] => [
      [name(what, "watched"), { trial: failingOver(befall, app, true), trials, goal }],
      [name(what, "unwatched"), { trial: failingOver(befall, app, false), trials }],
    ]),
    [name("drained", "watched"), { trial: emptyingNode(watchAll, app), isAlone: true, trials, goal }],
    [name("drained", "unwatched"), { trial: emptyingNode(undefined, app), isAlone: true, trials }],
  ];
}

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
  "kept, watched": { trial: watchedUpgrade(KEPT), verdicts: 2, goal: { median: 3 } },
  "renamed, watched": { trial: watchedUpgrade(NEW), verdicts: 2, goal: { median: 3 } },
  ...Object.fromEntries([USUAL, OPENSHIFT].flatMap(failovers)),
};

async function trial(cluster: Cluster, method: Method): Promise<Verdict[]> {
  const bed = await NodeSandbox.create(cluster);
  return [await method.trial(bed).finally(() => bed.close())].flat();
}

async function measure(cluster: Cluster, method: Method): Promise<Verdict[]> {
  const { trials = TRIALS, verdicts: each = 1 } = method;
  const verdicts: Verdict[] = [];
  while (method.isAlone && verdicts.length < trials) verdicts.push(...(await trial(cluster, method)));
  let started = verdicts.length;
  const lane = async () => {
    while (each * started++ < trials) verdicts.push(...(await trial(cluster, method)));
  };
  await Promise.all(Array.from({ length: method.trials ?? SIDE_BY_SIDE }, lane));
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
  console.log(`Seconds as median (least to most)\n`);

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
    console.log(
      `${name.padEnd(32)}two leaders in ${overlaps} of ${verdicts.length}, for ${show(two)}; no leader for ${show(none)}`,
    );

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
