import { test as base, inject } from "vitest";
import { isReady } from "../bed/nodes/plane.ts";
import { NodeSandbox } from "../bed/nodes/sandbox.ts";
import { processesWith } from "../bed/nodes/terms.ts";
import { until } from "../bed/wait.ts";

// biome-ignore lint/correctness/noEmptyPattern: vitest reads a fixture's dependencies from this pattern
async function freshSandbox({}, use: (sandbox: NodeSandbox) => Promise<void>) {
  const sandbox = await NodeSandbox.create(inject("cluster"));
  await use(sandbox);
  await sandbox.close();
}

/** Gives a test a fresh namespace on the real nodes as `bed`, and a second one as `elsewhere`. */
export const test = base.extend<{ bed: NodeSandbox; elsewhere: NodeSandbox }>({
  bed: freshSandbox,
  elsewhere: freshSandbox,
});

export const OLD = { version: "v1", lock: "old" };
export const NEW = { version: "v2", lock: "new" };

/** For a test that acts on a whole Node, or lists the whole cluster. A lock in `kube-system` outlives its test. */
export async function untilOthersHaveGone({ api }: NodeSandbox) {
  const all = async (path: string) => (await api.request("GET", path)).items;
  await until("the other tests' Pods to go", async () => (await all("/api/v1/pods")).length === 0, 180_000);
  const locks = (await all("/apis/coordination.k8s.io/v1/leases")).filter(({ spec }) => "leaseTransitions" in spec);
  for (const { metadata } of locks) await api.delete({ kind: "Lease", metadata }).catch(() => {});
}

export const node = { kind: "Node", metadata: { name: "node-b" } };

export function stopKubelet(bed, onTestFinished) {
  const signalKubelet = (signal) => {
    for (const pid of processesWith("cmdline", "--hostname-override=node-b")) process.kill(pid, signal);
  };
  signalKubelet("SIGSTOP");
  onTestFinished(async () => {
    signalKubelet("SIGCONT");
    await bed.api.patch(node, { spec: { taints: null } });
    await until("the node to be back", async () => isReady(await bed.api.get(node)));
  }, 120_000);
}

export function uncordonAfterwards(bed, onTestFinished) {
  onTestFinished(() => bed.scheduleOnlyOn("node-a", "node-b"));
}
