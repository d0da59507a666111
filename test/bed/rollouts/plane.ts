import { Api } from "../api.ts";
import { type ControlPlane, type ControlPlaneOptions, startControlPlane } from "../control-plane.ts";
import { spawnControllers } from "../controllers.ts";
import { Workloads } from "../workloads.ts";

export const NODES = ["node-a", "node-b"];

const CONTROLLERS = ["deployment", "replicaset", "statefulset", "daemonset", "disruption", "garbagecollector"];

/** A control plane with two Ready Nodes and the real controllers that carry out a rollout. */
export async function startRolloutPlane(options: ControlPlaneOptions = {}): Promise<ControlPlane> {
  const plane = await startControlPlane(options);
  const { cluster } = plane;
  const controllers = spawnControllers(cluster, CONTROLLERS);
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
