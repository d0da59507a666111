/** The watcher as its own Deployment, and the failovers that it is for. */

import type { Json } from "../api.ts";
import { applyAll, installGatePolicy, manifestsOf } from "../watcher.ts";
import { PLUGIN_IMAGE } from "./images.ts";
import type { NodeSandbox } from "./sandbox.ts";
import { isElector, processesWith } from "./terms.ts";

export const WATCHER = "deploy/kubectl-leader-watcher";

/** Under its own role and the `restricted` Pod Security level. Resolves to its manifest. */
export async function installWatcher(bed: NodeSandbox, flags = ""): Promise<Json[]> {
  await bed.kubectl(`label namespace ${bed.namespace} pod-security.kubernetes.io/enforce=restricted`);
  await installGatePolicy(bed);
  const manifest = await manifestsOf(bed, `watcher -n ${bed.namespace} --image ${PLUGIN_IMAGE} ${flags}`);
  await applyAll(bed, manifest);
  const { code, stderr } = await bed.kubectl(`rollout status ${WATCHER} --timeout=55s`);
  if (code !== 0) throw new Error(`${stderr}${await watcherLog(bed)}`);
  return manifest;
}

export async function watcherLog(bed: NodeSandbox): Promise<string> {
  return (await bed.kubectl("logs --tail=-1 --selector=kubectl-leader/watcher")).stdout;
}

export async function killWatcher(bed: NodeSandbox): Promise<void> {
  const pods = await bed.api.list("Pod", bed.namespace);
  for (const { metadata } of pods.filter((pod) => pod.metadata.labels["kubectl-leader/watcher"])) {
    for (const pid of processesWith("environ", `POD_NAME=${metadata.name}`)) process.kill(pid, "SIGKILL");
  }
}

export async function evictLeader(bed: NodeSandbox): Promise<void> {
  const { namespace, name } = (await bed.leaderPod()).metadata;
  const eviction = { apiVersion: "policy/v1", kind: "Eviction", metadata: { namespace, name } };
  await bed.api.request("POST", `/api/v1/namespaces/${namespace}/pods/${name}/eviction`, eviction);
}

export async function crashLeader(bed: NodeSandbox): Promise<void> {
  const { uid } = (await bed.leaderPod()).metadata;
  // The others of its container end with it.
  const [first] = processesWith("environ", `POD_UID=${uid}`, "CONTAINER=main").filter(isElector);
  process.kill(first, "SIGKILL");
}
