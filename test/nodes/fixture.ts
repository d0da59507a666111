import { test as base, inject } from "vitest";
import { NodeSandbox } from "../bed/nodes/sandbox.ts";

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
