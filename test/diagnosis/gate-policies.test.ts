/** The policies of gates: those that 094c703 left, one whose gate was deleted, and what they cost bystanders. */

import { setTimeout as sleep } from "node:timers/promises";
import { afterAll, test as base, beforeAll, describe, expect } from "vitest";
import { FAST } from "../bed/elector.ts";
import { startRolloutPlane } from "../bed/rollouts/plane.ts";
import { RolloutSandbox } from "../bed/rollouts/sandbox.ts";
import { until } from "../bed/wait.ts";
import { exits } from "../e2e/checks.ts";
import { follow, found, healthy } from "../e2e/diagnosis.ts";
import { expectVersions } from "../e2e/rollout-fixture.ts";
import { expectNoGate, gatesIn, installGatePolicy, migrate } from "../nodes/gate-fixture.ts";
import LEFT from "./gate-094c703.json" with { type: "json" };

let plane;
afterAll(() => plane?.stop());
beforeAll(async () => {
  plane = await startRolloutPlane();
});

const test = base.extend({
  // biome-ignore lint/correctness/noEmptyPattern: vitest reads a fixture's dependencies from this pattern
  bed: async ({}, use) => {
    const bed = await RolloutSandbox.create(plane.cluster);
    await bed.grant("op", { verbs: ["get", "create", "update"], resources: ["leases"] });
    await bed.deploy(OLD);
    await use(bed);
    await bed.close();
  },
});

const OLD = { version: "v1", runs: "elector old", replicas: 1, account: "op", stopDelaySeconds: 2 };
const NEW = { ...OLD, version: "v2", runs: "elector new" };
const INSTALLED = "kubectl-leader-gates";
const apply = async (bed, items) =>
  exits(0, await bed.kubectl("apply -f -", JSON.stringify({ apiVersion: "v1", kind: "List", items })));

/** The account, policy and binding that `--reserve-only` left, with this test's names. Never edit the fixture. */
async function leftBy094c703(bed) {
  const [{ metadata: pod }] = await bed.api.list("Pod", bed.namespace);
  const [{ metadata: workload }] = await bed.api.list("Deployment", bed.namespace);
  const names = {
    namespace: bed.namespace,
    pod: pod.name,
    podUid: pod.uid,
    hash: pod.labels["pod-template-hash"],
    workloadUid: workload.uid,
  };
  return JSON.parse(
    Object.keys(names).reduce(
      (text, key) => text.replaceAll(LEFT.names[key], names[key]),
      JSON.stringify(LEFT.objects),
    ),
  );
}

async function untilInForce(bed) {
  const [{ id, step }] = await gatesIn(bed);
  const metadata = { name: "probe", annotations: { "kubectl-leader/probe": `${id}/${step}` } };
  const probe = JSON.stringify({ apiVersion: "coordination.k8s.io/v1", kind: "Lease", metadata });
  await until(
    "the gate to be in force",
    async () => (await bed.kubectl("create --dry-run=server -f -", probe)).code !== 0,
  );
}

/** Starts a rename whose old leader stays, and gives the new Pod every chance to lead beside it. */
async function expectHeldBack(bed) {
  await bed.apply({ ...NEW, readyAfterSeconds: 600 });
  await until("a new Pod", async () => (await bed.api.list("Pod", bed.namespace)).length === 2);
  await sleep(2 * FAST.leaseSeconds * 1000);
  expect(bed.judge.terms).toHaveLength(1);
}

async function expectFinished(bed) {
  exits(0, await migrate(bed, "deploy/op", bed.applying(NEW)));
  await expectVersions(bed.judge, "v1", "v2");
  await expectNoGate(bed, JSON.parse(LEFT.objects[0].metadata.annotations["kubectl-leader/gate"]).id);
}

describe("a gate that 094c703 set", () => {
  test("with its own policy is finished", async ({ bed }) => {
    await apply(bed, await leftBy094c703(bed));
    await untilInForce(bed);
    await expectHeldBack(bed);
    await expectFinished(bed);
  });

  test("under the installed policy stays in force while that is updated, and is then finished", async ({ bed }) => {
    const [account, policy, binding] = await leftBy094c703(bed);
    const { annotations } = account.metadata;
    annotations["kubectl-leader/gate"] = annotations["kubectl-leader/gate"].replace(
      '"ownsPolicy":true',
      '"ownsPolicy":false',
    );
    [policy.metadata.name, binding.spec.policyName, binding.metadata.name] = [
      INSTALLED,
      INSTALLED,
      `${INSTALLED}.${bed.namespace}`,
    ];
    await apply(bed, [account, policy, binding]);
    await untilInForce(bed);
    await expectHeldBack(bed);

    const refused = await migrate(bed, "deploy/op", ["false"]);
    expect(exits(1, refused)).toContain(`manifests policy --gates-in=${bed.namespace}`);
    expect(refused.stderr).not.toContain("started the upgrade command");
    await installGatePolicy(bed);
    await expectHeldBack(bed);
    await expectFinished(bed);
  });
});

test.for(["its advice", "--abort", "the next run"])(
  "a policy whose gate was deleted is found by check, and removed by %s",
  async (way, { bed }) => {
    exits(0, await bed.run("migrate deploy/op --reserve-only"));
    exits(0, await bed.kubectl("delete serviceaccount/kubectl-leader-gate.deployment.op"));
    const { message, advice } = await found(bed, "left-gate");
    expect(message).toContain("may still keep Pods out");
    if (way === "its advice") await follow(bed, advice[0]);
    else exits(0, await (way === "--abort" ? migrate(bed, "deploy/op --abort") : migrate(bed, "deploy/op", ["true"])));
    await expectNoGate(bed);
    await healthy(bed);
  },
);

test("--abort leaves such a policy while it keeps two revisions apart", async ({ bed }) => {
  exits(0, await bed.run("migrate deploy/op --reserve-only"));
  exits(0, await bed.kubectl("delete serviceaccount/kubectl-leader-gate.deployment.op"));
  await expectHeldBack(bed);
  expect(exits(3, await migrate(bed, "deploy/op --abort"))).toContain("keeping two revisions apart");
  exits(0, await migrate(bed, "deploy/op --abort --assume-stopped"));
  await expectNoGate(bed);
});

test("G15: a node's heartbeat is matched against no gate, however many there are", async ({ bed }) => {
  await installGatePolicy(bed);
  await bed.kubectl("delete deploy/op --cascade=foreground");
  const account = (index) => ({
    kind: "ServiceAccount",
    metadata: { namespace: bed.namespace, name: `gate-${index}`, labels: { "kubectl-leader/gate": "x" } },
  });
  for (let index = 0; index < 1000; index++) await bed.api.create(account(index));

  async function matches() {
    const metrics = (await bed.kubectl("get --raw /metrics")).stdout;
    const lines = metrics.matchAll(
      /^apiserver_admission_match_condition_evaluation_seconds_count.*name="kubectl-leader-gates".* (\d+)$/gm,
    );
    return [...lines].reduce((sum, [, count]) => sum + Number(count), 0);
  }
  async function costOfWriteIn(namespace) {
    const before = await matches();
    await bed.api.create({
      kind: "Lease",
      metadata: { namespace, generateName: "node-" },
      spec: { holderIdentity: "node" },
    });
    return (await matches()) - before;
  }
  await until("every gate to be matched elsewhere", async () => (await costOfWriteIn("default")) >= 1000);
  await until("a heartbeat that costs nothing", async () => (await costOfWriteIn("kube-node-lease")) === 0);
});
