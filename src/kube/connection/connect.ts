import type { Transport } from "../transport.ts";
import { type ConnectionFlags, choose } from "./choose.ts";
import { HttpTransport } from "./http-transport.ts";
import { inClusterAccount } from "./in-cluster.ts";
import { loadKubeconfig } from "./kubeconfig.ts";
import { serverAddress } from "./route.ts";

export type { ConnectionFlags };

export interface Connection {
  transport: Transport;
  namespace: string;
  server: string;
}

/**
 * Prepares to reach the cluster that kubectl would reach, as the same user, or fails with a one-line message.
 * It may run an exec plugin, but sends nothing to the server.
 */
export async function connect(flags: ConnectionFlags): Promise<Connection> {
  const choice = choose(loadKubeconfig(flags.kubeconfig), flags, inClusterAccount());
  const transport = await HttpTransport.open(choice);
  return { transport, namespace: choice.namespace, server: serverAddress(choice.cluster.server) };
}
