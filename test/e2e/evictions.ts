import { until } from "../bed/wait.ts";

/** A Deployment with a Pod on each of these Nodes, by default on two of its own. */
export async function deployment(bed, nodes = [undefined, undefined]) {
  const owner = await bed.workloads.replicaSet();
  const spec = { terminationGracePeriodSeconds: 2 };
  const pods = [];
  for (const node of nodes) pods.push(await bed.workloads.pod({ owner, node, spec }));
  return { owner, pods, pod: pods[0] };
}

/** Ends each of these Pods once it is evicted, as its kubelet would. */
export function kubelet(bed, ...apps) {
  for (const { pod, leader } of apps) {
    until("an eviction", async () => (await bed.api.get(pod)).metadata.deletionTimestamp, 150_000)
      .then(() => leader?.kill())
      .then(() => bed.workloads.endPod(pod))
      .catch(() => {});
  }
}
