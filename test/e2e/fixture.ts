import { test as base, inject } from "vitest";
import { writeKubeconfig } from "../bed/access.ts";
import { startProxy } from "../bed/proxy.ts";
import { Sandbox } from "../bed/sandbox.ts";

// biome-ignore lint/correctness/noEmptyPattern: vitest reads a fixture's dependencies from this pattern
async function freshSandbox({}, use: (sandbox: Sandbox) => Promise<void>) {
  const sandbox = await Sandbox.create(inject("cluster"));
  await use(sandbox);
  await sandbox.close();
}

/** Gives a test a fresh namespace on the run's control plane as `bed`, and a second one as `elsewhere`. */
export const test = base.extend<{ bed: Sandbox; elsewhere: Sandbox }>({ bed: freshSandbox, elsewhere: freshSandbox });

/** The options that send a run through a proxy, which lasts as long as the test. */
export async function through(bed, onTestFinished, handle, settings = {}) {
  const proxy = await startProxy(bed.cluster, handle, settings);
  onTestFinished(() => proxy.close());
  return { kubeconfig: writeKubeconfig(proxy.cluster, { namespace: bed.namespace }), connections: proxy.connections };
}
