import { join } from "node:path";
import { writeKubeconfig } from "./access.ts";
import { minorOf } from "./binaries.ts";
import type { Cluster } from "./control-plane.ts";
import { Process } from "./process.ts";

/** Runs these real controllers. They act on every namespace. */
export function spawnControllers(cluster: Cluster, names: string[]): Process {
  return new Process([
    join(cluster.bin, "kube-controller-manager"),
    `--kubeconfig=${writeKubeconfig(cluster)}`,
    `--controllers=${names.join(",")}`,
    "--leader-elect=false",
    "--secure-port=0",
    ...(minorOf(cluster.version) < 24 ? ["--port=0"] : []),
    // Many rollouts run side by side, and none should queue behind another's requests.
    "--kube-api-qps=200",
    "--kube-api-burst=400",
  ]);
}
