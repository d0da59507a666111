import type { TestProject } from "vitest/node";
import { checkPrintedAdvice } from "../advice/printed.ts";
import { startNodePlane } from "../bed/nodes/plane.ts";

export default async function setup(project: TestProject) {
  const plane = await startNodePlane();
  project.provide("cluster", plane.cluster);
  return () => {
    checkPrintedAdvice(plane.cluster);
    return plane.stop();
  };
}
