// Shows ls, release and migrate against real electors on a throwaway control plane, and lets a judge that
// listens only to the electors compare them with doing the same by hand.
import { setTimeout as sleep } from "node:timers/promises";
import { startControlPlane } from "../test/bed/control-plane.ts";
import { FAST } from "../test/bed/elector.ts";
import type { Verdict } from "../test/bed/judge.ts";
import { Sandbox } from "../test/bed/sandbox.ts";
import { until } from "../test/bed/wait.ts";

const DELETE_TRIALS = 6;

const say = (text: string) => console.log(`\n# ${text}`);

async function show(bed: Sandbox, args: string, expectedCode = 0): Promise<void> {
  console.log(`\n$ kubectl leader ${args}`);
  const { code } = await bed.spawn(args).on("line", console.log).finished();
  if (code !== expectedCode) throw new Error(`expected exit ${expectedCode}, got ${code}`);
}

/** Starts a Pod of this revision with a real elector in it, and returns the way to remove both. */
async function replica(bed: Sandbox, owner: unknown, lock: string) {
  const pod = await bed.workloads.pod({ owner });
  // Only Linux can give a process its Pod's hostname.
  const elector = await bed.elector(pod.metadata.name, lock, { pod: process.platform === "linux" ? pod : undefined });
  return async () => {
    await elector.kill();
    await bed.api.delete(await bed.workloads.endPod(pod));
  };
}

/** A Deployment of two replicas, one of which leads. */
async function operator(bed: Sandbox) {
  const deployment = await bed.workloads.deployment("orders");
  const revision = await bed.workloads.replicaSet(deployment);
  const first = await replica(bed, revision, "orders");
  await bed.judge.term(1);
  return { deployment, removals: [first, await replica(bed, revision, "orders")] };
}

async function release(bed: Sandbox): Promise<void> {
  say("Two replicas compete for a Lease. An evicted Pod has left a for-life lock behind.");
  await operator(bed);
  const evicted = await bed.workloads.pod({ name: "billing-0" });
  await bed.locks.forLife("billing-lock", evicted);
  await bed.workloads.endPod(evicted, { reason: "Evicted" });
  await show(bed, "ls");

  say("The stuck lock is freed at once. The live one is refused, and then deposed safely.");
  await show(bed, "release billing-lock --wait=false");
  await show(bed, "release orders", 3);
  await show(bed, "release orders --force");
  await bed.judge.term(2);
}

async function migrate(bed: Sandbox): Promise<void> {
  say("The next version uses another lock name. Reserve it, start the new version, hand over.");
  const { deployment, removals } = await operator(bed);
  await bed.grant("default", { verbs: ["get", "create", "update"], resources: ["leases"] });
  await show(bed, "migrate orders orders-v2 --reserve-only");
  await replica(bed, await bed.workloads.replicaSet(deployment, 2), "orders-v2");
  await show(bed, "ls");
  // The command guards the old lock until a rollout, played here by us, has removed the old Pods.
  const rollout = bed.judge.term(2).then(() => Promise.all(removals.map((remove) => remove())));
  await Promise.all([show(bed, "migrate orders orders-v2 --now"), rollout]);
  await show(bed, "ls");
}

async function deleteByHand(bed: Sandbox): Promise<void> {
  await operator(bed);
  // Whoever looks first creates the lock anew, so the moment decides; a person picks it at random.
  await sleep(1000 + Math.random() * 1000);
  await bed.api.delete(await bed.locks.get("Lease", "orders"));
  await sleep(FAST.leaseSeconds * 1000);
  await until("a single leader", () => bed.judge.leaders.length === 1);
}

function report(action: string, { twoLeadersSeconds, noLeaderSeconds, leaders }: Verdict): void {
  const seconds = (value: number) => `${value.toFixed(1)}s`.padEnd(14);
  const outcome = leaders.length > 1 ? "a new leader" : "the same leader";
  console.log(action.padEnd(34) + seconds(twoLeadersSeconds) + seconds(noLeaderSeconds) + outcome);
}

say("Starting etcd and kube-apiserver on loopback.");
const plane = await startControlPlane();

async function judged(scene: (bed: Sandbox) => Promise<void>, namespace?: string): Promise<Verdict> {
  const bed = await Sandbox.create(plane.cluster, namespace);
  try {
    await scene(bed);
    return bed.judge.verdict();
  } finally {
    await bed.close();
  }
}

try {
  const released = await judged(release, "shop");
  const migrated = await judged(migrate, "store");
  say(`For comparison: deleting a live Lease by hand, ${DELETE_TRIALS} times.`);
  const deletions = await Promise.all(Array.from({ length: DELETE_TRIALS }, () => judged(deleteByHand)));

  say(`The judge's figures, from the electors' own logs (lease duration ${FAST.leaseSeconds}s).\n`);
  console.log(`${"ACTION".padEnd(34)}TWO LEADERS   NO LEADER     OUTCOME`);
  report("kubectl leader release --force", released);
  report("kubectl leader migrate", migrated);
  for (const [index, verdict] of deletions.entries()) report(`delete the Lease, trial ${index + 1}`, verdict);
  const overlaps = deletions.filter((verdict) => verdict.twoLeadersSeconds > 0).length;
  console.log(`\nDeleting by hand gave two leaders in ${overlaps} of ${DELETE_TRIALS} trials.`);
  if (released.twoLeadersSeconds + migrated.twoLeadersSeconds > 0) process.exitCode = 1;
} finally {
  await plane.stop();
}
