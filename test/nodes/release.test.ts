/** Moving leadership on real kubelets, at 15/10/2 s. `npm run bench:handover` has the times. */

import { afterAll, beforeAll, describe, expect, inject } from "vitest";
import { NODES } from "../bed/nodes/layout.ts";
import { staticSchedulers } from "../bed/nodes/static-pods.ts";
import { PREFERENCE, setPolicy } from "../bed/policy.ts";
import { until } from "../bed/wait.ts";
import { exits, withoutWaits } from "../e2e/checks.ts";
import { OLD, test, untilOthersHaveGone } from "./fixture.ts";

const SIDECARS = [
  { name: "attacher", lock: "attacher" },
  { name: "resizer", lock: "resizer", releases: true },
];
const spread = { maxSkew: 1, topologyKey: "kubernetes.io/hostname", whenUnsatisfiable: "DoNotSchedule" };
const ON_BOTH_NODES = { topologySpreadConstraints: [{ ...spread, labelSelector: { matchLabels: { app: "op" } } }] };

const podsOf = (bed) => bed.api.list("Pod", bed.namespace);
const leaderOf = (judge) => judge.leaders[0]?.split("/")[1];
const nodeOf = async (bed, judge) =>
  (await podsOf(bed)).find((it) => it.metadata.name === leaderOf(judge)).spec.nodeName;

async function expectOneHandover(judge, to?) {
  await judge.term(2);
  expect(judge.verdict()).toMatchObject({
    twoLeadersSeconds: 0,
    leaders: [expect.anything(), expect.stringContaining(to ?? "")],
  });
}

beforeAll(() => setPolicy(inject("cluster"), "apply"));
afterAll(() => setPolicy(inject("cluster"), "delete"));

describe.concurrent("release", () => {
  test.for([
    ["by its token", {}],
    ["by its name, where it has none", { asAdministrator: true }],
  ] as const)("--evict --to puts the chosen one of four replicas in the lead, %s", async ([, app], { bed }) => {
    await bed.deploy({ ...OLD, ...app, replicas: 4 });
    const chosen = (await podsOf(bed))
      .map(({ metadata }) => metadata.name)
      .findLast((it) => it !== leaderOf(bed.judge));
    expect(exits(0, await bed.run(`release old --evict --to pod/${chosen}`))).toContain(`pod ${chosen} leads in place`);
    await expectOneHandover(bed.judge, chosen);
    expect(JSON.stringify(await bed.locks.get("Lease", "old"))).not.toContain(`"${PREFERENCE}"`);
  });

  test("--force --to tells hostNetwork Pods on one Node apart", async ({ bed }) => {
    await bed.deploy({ ...OLD, replicas: 3, pod: { hostNetwork: true, nodeName: NODES[0].name } });
    const chosen = (await podsOf(bed))
      .map(({ metadata }) => metadata.name)
      .findLast((it) => it !== leaderOf(bed.judge));
    exits(0, await bed.run(`release old --force --to ${chosen}`));
    await expectOneHandover(bed.judge, chosen);
  });

  test("--evict frees the three locks of a Pod, of which one was named", async ({ bed }) => {
    // The first Pod takes all three before the second exists.
    const app = { ...OLD, sidecars: SIDECARS };
    await bed.deploy({ ...app, replicas: 1 });
    const judges = ["main", "attacher", "resizer"].map((name) => bed.judgeOf(name));
    for (const judge of judges) await judge.term(1);
    await bed.deploy(app);
    const run = await bed.run("release old --evict -o json");
    expect(withoutWaits(exits(0, run))).toMatch(/also holds lease\/attacher and lease\/resizer.*\nevicted pod/);
    const { locks, handovers } = JSON.parse(run.stdout);
    expect(locks.map(({ outcome }) => outcome)).toEqual(["released", "released", "released"]);
    // Not one of them was left to expire.
    expect(handovers.map(({ proof }) => proof)).not.toContain("silence");
    for (const judge of judges) await expectOneHandover(judge);
    const events = await bed.api.list("Event", bed.namespace);
    expect(events.filter(({ reason }) => reason === "Released")).toHaveLength(3);
  });

  test("a workload's --evict also sees a provisioner's lock through, whose holder names no Pod", async ({ bed }) => {
    const app = { ...OLD, sidecars: [{ name: "csi-provisioner", lock: "disk", identity: "$(date +%s)999-382-disk" }] };
    await bed.deploy({ ...app, replicas: 1 });
    await bed.judgeOf("csi-provisioner").term(1);
    await until("its holder to be traced", async () => (await bed.run("who disk")).code === 0);
    await bed.deploy(app);
    await until("its holder to be traced", async () => (await bed.run("who disk")).code === 0);
    expect(exits(0, await bed.run("release deploy/op --evict"))).toMatch(/^lease\/disk +op-\S+\? /m);
    for (const name of ["main", "csi-provisioner"]) await expectOneHandover(bed.judgeOf(name));
  });
});

// Alone, since it takes every lock on a Node.
test("--node moves a static kube-scheduler's lock and a Deployment's two locks", async ({ bed, onTestFinished }) => {
  await untilOthersHaveGone(bed);
  const system = await staticSchedulers(bed, onTestFinished);
  const node = await nodeOf(system, system.judge);
  await bed.deploy({ ...OLD, replicas: 4, sidecars: SIDECARS.slice(0, 1), pod: ON_BOTH_NODES });
  const judges = [bed.judge, bed.judgeOf("attacher")];
  await judges[1].term(1);
  const local = (await podsOf(bed)).find(({ spec }) => spec.nodeName === node).metadata.name;
  exits(0, await bed.run(`release deploy/op --force --to pod/${local}`));
  await until("both locks on that Node", () => judges.every((judge) => leaderOf(judge) === local));

  expect(exits(3, await system.run("release kube-scheduler --evict"))).toMatch(/is a static Pod.*\n.*--force/);
  const run = await bed.run(`release --node ${node} -A --force`);
  expect(exits(0, run)).toMatch(/^NAMESPACE +LOCK +OLD HOLDER +NEW HOLDER +GAP\n(.*lease\/.*\n){3}released 3 locks\n/);
  for (const [sandbox, judge] of [[system, system.judge], ...judges.map((it) => [bed, it])] as const) {
    await until("the new leader's log", () => leaderOf(judge));
    expect(await nodeOf(sandbox, judge)).not.toBe(node);
    expect(judge.verdict().twoLeadersSeconds).toBe(0);
  }
  expect(exits(0, await bed.run(`release --node ${node} -A --force`))).toContain("nothing to release");
});
