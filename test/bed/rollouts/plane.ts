import { join } from "node:path";
import { writeKubeconfig } from "../access.ts";
import { Api } from "../api.ts";
import { minorOf } from "../binaries.ts";
import { type ControlPlane, type ControlPlaneOptions, startControlPlane } from "../control-plane.ts";
import { Process } from "../process.ts";
import { Workloads } from "../workloads.ts";

export const NODES = ["node-a", "node-b"];

const CONTROLLERS = ["deployment", "replicaset", "statefulset", "daemonset", "disruption", "garbagecollector"];

/** A control plane with two Ready Nodes and the real controllers that carry out a rollout. */
export async function startRolloutPlane(options: ControlPlaneOptions = {}): Promise<ControlPlane> {
  const plane = await startControlPlane(options);
  const { cluster } = plane;
  const controllers = new Process([
    join(cluster.bin, "kube-controller-manager"),
    `--kubeconfig=${writeKubeconfig(cluster)}`,
    `--controllers=${CONTROLLERS.join(",")}`,
    "--leader-elect=false",
    "--secure-port=0",
    ...(minorOf(cluster.version) < 24 ? ["--port=0"] : []),
    // Many rollouts run side by side, and none should queue behind another's requests.
    "--kube-api-qps=200",
    "--kube-api-burst=400",
  ]);
  const api = new Api(cluster);
  for (const name of NODES) await new Workloads(api, "default").node({ name });
  api.close();
  return {
    ...plane,
    async stop() {
      await controllers.kill();
      await plane.stop();
    },
  };
}
