/** Where the real nodes live. */

import { join } from "node:path";
import type { Cluster } from "../control-plane.ts";

/** The machine's id for the nodes' root. Whatever they read must be open to it. */
export const FIRST_ID = 200_000;
/** Holds the id of the first process in their namespaces. */
export const INIT_VARIABLE = "KUBECTL_LEADER_TEST_NODES_INIT";
/** The API server listens on the `kubernetes` Service's own address, so that Pods need no kube-proxy. */
export const SERVICE_ADDRESS = "10.96.0.1";
/** Where every container finds the programs that are too large for an image. */
export const PROGRAMS = "/opt/bed";

export const NODES = [
  { name: "node-a", address: "10.97.0.1", podNetwork: "10.244.1.0/24" },
  { name: "node-b", address: "10.97.0.2", podNetwork: "10.244.2.0/24" },
];

export const folderOf = ({ dir }: Cluster, node: string): string => join(dir, "nodes", node);

export function inNamespaces(argv: string[], init = process.env[INIT_VARIABLE]): string[] {
  if (!init) throw new Error("real nodes run only under test/bed/nodes/within.ts: use `npm run test:nodes`");
  return ["nsenter", "-t", init, "-U", "-m", "-p", "-n", ...argv];
}
