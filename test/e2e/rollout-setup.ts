import type { TestProject } from "vitest/node";
import { checkPrintedAdvice } from "../advice/printed.ts";
import { binaries, helmBinary, OLD_VERSION } from "../bed/binaries.ts";
import { withFencePolicy } from "../bed/policy.ts";
import { startRolloutPlane } from "../bed/rollouts/plane.ts";

export default async function setup(project: TestProject) {
  // Installed now, so that no test spends its own time on them.
  await binaries(OLD_VERSION);
  await helmBinary();
  const plane = await startRolloutPlane({ version: process.env.KUBECTL_LEADER_TEST_VERSION || undefined });
  await withFencePolicy(plane, "most");
  project.provide("cluster", plane.cluster);
  return () => {
    checkPrintedAdvice(plane.cluster);
    return plane.stop();
  };
}
