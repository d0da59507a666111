import type { TestProject } from "vitest/node";
import { checkPrintedAdvice } from "../advice/printed.ts";
import { binaries, OLD_VERSION } from "../bed/binaries.ts";
import { type Cluster, startControlPlane } from "../bed/control-plane.ts";
import { withFencePolicy } from "../bed/policy.ts";

declare module "vitest" {
  interface ProvidedContext {
    cluster: Cluster;
  }
}

export default async function setup(project: TestProject) {
  // Installed now, so that no test spends its own time on it.
  await binaries(OLD_VERSION);
  const plane = await startControlPlane({ version: process.env.KUBECTL_LEADER_TEST_VERSION || undefined });
  await withFencePolicy(plane, "most");
  project.provide("cluster", plane.cluster);
  return () => {
    checkPrintedAdvice(plane.cluster);
    return plane.stop();
  };
}
