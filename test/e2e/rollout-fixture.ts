import { test as base, expect, inject } from "vitest";
import { RolloutSandbox } from "../bed/rollouts/sandbox.ts";
import { until } from "../bed/wait.ts";

// biome-ignore lint/correctness/noEmptyPattern: vitest reads a fixture's dependencies from this pattern
async function freshSandbox({}, use: (sandbox: RolloutSandbox) => Promise<void>) {
  const sandbox = await RolloutSandbox.create(inject("cluster"));
  await use(sandbox);
  await sandbox.close();
}

/** Gives a test a fresh namespace in which Pods really run as `bed`, and a second one as `elsewhere`. */
export const test = base.extend<{ bed: RolloutSandbox; elsewhere: RolloutSandbox }>({
  bed: freshSandbox,
  elsewhere: freshSandbox,
});

/** The versions that have led, in order. A leader that follows one of its own version adds nothing. */
export function versionsLed(judge): string[] {
  const versions = judge.verdict().leaders.map((who) => who.split("/")[0]);
  return versions.filter((version, index) => version !== versions[index - 1]);
}

/** These versions led, in this order, never two Pods at once, and the last one leads now. */
export async function expectVersions(judge, ...versions) {
  await until(`${versions.at(-1)} to lead`, () => judge.leaders.some((who) => who.startsWith(`${versions.at(-1)}/`)));
  expect(versionsLed(judge)).toEqual(versions);
  expect(judge.verdict().twoLeadersSeconds).toBe(0);
}
