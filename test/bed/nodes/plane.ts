import { execFileSync } from "node:child_process";
import { chmodSync, cpSync, mkdirSync } from "node:fs";
import { join } from "node:path";
import { BUILT } from "../../electors/build.ts";
import { writeKubeconfig } from "../access.ts";
import { Api, type Json } from "../api.ts";
import { type ControlPlane, startControlPlane } from "../control-plane.ts";
import { busyboxIn, runtimeFolder } from "../debian.ts";
import { Process } from "../process.ts";
import { writeImages } from "./images.ts";
import { NODES, SERVICE_ADDRESS } from "./layout.ts";
import { startNode } from "./node.ts";

export const isReady = ({ status }: Json): boolean =>
  status.conditions?.some(({ type, status }) => type === "Ready" && status === "True");

/** A control plane with the real scheduler, all the controllers and two real nodes. */
export async function startNodePlane(): Promise<ControlPlane> {
  const plane = await startControlPlane({ serviceAddress: SERVICE_ADDRESS });
  const { cluster } = plane;
  const { bin, dir } = cluster;
  const kubeconfig = writeKubeconfig(cluster);
  const common = [`--kubeconfig=${kubeconfig}`, "--leader-elect=false", "--secure-port=0"];
  const processes = [
    new Process([join(bin, "kube-scheduler"), ...common]),
    new Process([
      join(bin, "kube-controller-manager"),
      ...common,
      `--root-ca-file=${join(dir, "apiserver.crt")}`,
      `--service-account-private-key-file=${join(dir, "accounts.key")}`,
      "--node-monitor-grace-period=20s",
      "--kube-api-qps=200",
      "--kube-api-burst=400",
    ]),
  ];

  // The nodes' root is nobody on this machine, and the cache may be in a home that it cannot enter.
  const [runtime, programs] = ["runtime", "programs"].map((name) => join(dir, "nodes", name));
  mkdirSync(programs, { recursive: true });
  cpSync(runtimeFolder(), runtime, { recursive: true });
  for (const name of ["kubelet", "kube-controller-manager", "kube-scheduler", "kubectl"])
    cpSync(join(bin, name), join(programs, name));
  cpSync(join(BUILT, "go"), programs, { recursive: true });
  cpSync(kubeconfig, join(programs, "kubeconfig"));
  const images = writeImages(join(dir, "nodes"), busyboxIn(runtime), process.env.KUBECTL_LEADER_TEST_PLUGIN);
  execFileSync("chmod", ["-R", "a+rX", join(dir, "nodes")]);
  chmodSync(dir, 0o711);

  const api = new Api(cluster);
  const start = async (node: (typeof NODES)[number]) => {
    const [kubelet, containerd] = await startNode(cluster, node, { runtime, programs, images });
    processes.push(kubelet, containerd);
    await kubelet.until(`${node.name} to take Pods`, async () => {
      const found = await api.get({ kind: "Node", metadata: { name: node.name } });
      return found && isReady(found) && !found.spec.taints;
    });
  };
  await Promise.all(NODES.map(start)).finally(() => api.close());
  return {
    ...plane,
    async stop() {
      await Promise.all(processes.map((process) => process.kill()));
      await plane.stop();
    },
  };
}
