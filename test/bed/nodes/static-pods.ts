import { renameSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { until } from "../wait.ts";
import { folderOf, NODES, PROGRAMS } from "./layout.ts";
import { podSpecOf } from "./manifests.ts";
import { NodeSandbox } from "./sandbox.ts";

/** A static kube-scheduler on each Node, as kubeadm runs it. Resolves to a sandbox for `kube-system`, once the first Node's leads. */
export async function staticSchedulers({ cluster }: NodeSandbox, atEnd: (end: () => Promise<void>) => void) {
  const system = new NodeSandbox(cluster, "kube-system");
  const { containers, ...spec } = podSpecOf({
    version: "",
    lock: "",
    asAdministrator: true,
    pod: { hostNetwork: true },
  });
  const settings = {
    apiVersion: "kubescheduler.config.k8s.io/v1",
    kind: "KubeSchedulerConfiguration",
    clientConnection: { kubeconfig: `${PROGRAMS}/kubeconfig` },
    // Under a name of its own it schedules nothing, and leaves the bed's scheduler alone.
    profiles: [{ schedulerName: "idle" }],
  };
  writeFileSync(join(cluster.dir, "nodes", "programs", "scheduler.json"), JSON.stringify(settings));
  const command = [`${PROGRAMS}/kube-scheduler`, `--config=${PROGRAMS}/scheduler.json`, "--secure-port=0"];
  const pod = {
    apiVersion: "v1",
    kind: "Pod",
    metadata: { namespace: "kube-system", name: "kube-scheduler" },
    spec: { ...spec, containers: [{ ...containers[0], name: "main", command }] },
  };
  const files = NODES.map(({ name }) => join(folderOf(cluster, name), "static", "kube-scheduler.json"));
  for (const file of files) {
    writeFileSync(join(cluster.dir, "static-pod"), JSON.stringify(pod));
    renameSync(join(cluster.dir, "static-pod"), file);
    await system.judge.term(1);
  }
  const mirrors = () => system.api.list("Pod", "kube-system");
  atEnd(async () => {
    for (const file of files) rmSync(file);
    await until("the static Pods to go", async () => (await mirrors()).length === 0);
    await system.api.delete({ kind: "Lease", metadata: { namespace: "kube-system", name: "kube-scheduler" } });
    await system.close();
  });
  await until(
    "their mirrors",
    async () => (await mirrors()).filter(({ status }) => status.phase === "Running").length === 2,
  );
  return system;
}
