import { test as base, inject } from "vitest";
import { RolloutSandbox } from "../bed/rollouts/sandbox.ts";
import { until } from "../bed/wait.ts";
import { PROGRAMS } from "./libraries.ts";

const sandboxOn =
  (cluster) =>
  async ({ task }, use) => {
    const bed = await RolloutSandbox.create(inject(cluster));
    Object.assign(bed.kubelet.programs, PROGRAMS);
    await use(bed);
    task.meta.twoLeadersSeconds = bed.judge.verdict().twoLeadersSeconds;
    if (task.result?.state === "fail") console.error(`${task.fullTestName}\n${bed.kubelet.logs}`);
    await bed.close();
  };

/** Gives a test a namespace whose Pods can run every library. */
export const test = base.extend<{ bed: RolloutSandbox }>({ bed: sandboxOn("cluster") });
/** The same, on a control plane with the admission policy. */
export const guardedTest = base.extend<{ bed: RolloutSandbox }>({ bed: sandboxOn("clusterWithPolicy") });

export const podNameOf = (leader) => leader.split("/")[1];

/** Waits until that many living Pods of a version have begun to compete, and returns their containers. */
export function campaigning(bed, version, count = 1) {
  return until(`${count} of ${version} to campaign`, async () => {
    const containers = (await bed.api.list("Pod", bed.namespace))
      .filter(({ spec, status }) => spec.containers[0].image.endsWith(`:${version}`) && status.phase !== "Failed")
      .map(({ metadata }) => bed.kubelet.container(metadata.name))
      .filter((container) => container?.process?.stdout.includes("campaigning"));
    return containers.length >= count && containers;
  });
}
