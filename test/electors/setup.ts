import type { TestProject } from "vitest/node";
import type { Cluster } from "../bed/control-plane.ts";
import { withFencePolicy, withPolicy } from "../bed/policy.ts";
import { startRolloutPlane } from "../bed/rollouts/plane.ts";
import { buildElectors } from "./build.ts";

declare module "vitest" {
  interface ProvidedContext {
    clusterWithPolicy: Cluster;
  }
}

export default async function setup(project: TestProject) {
  await buildElectors();
  const planes = [
    await withFencePolicy(await startRolloutPlane(), "none"),
    await withPolicy(await startRolloutPlane()),
  ] as const;
  project.provide("cluster", planes[0].cluster);
  project.provide("clusterWithPolicy", planes[1].cluster);
  return async () => {
    await Promise.all(planes.map((plane) => plane.stop()));
  };
}
