import type { Transport } from "../transport.ts";
import { choose } from "./choose.ts";
import { HttpTransport } from "./http-transport.ts";
import { inClusterAccount } from "./in-cluster.ts";
import { loadKubeconfig } from "./kubeconfig.ts";
import type { ConnectionFlags } from "./overrides.ts";

export type { ConnectionFlags };

/** Far beyond any use, and within what a timer can count. */
const LONGEST_REPLY_MS = 24 * 60 * 60_000;

export interface Connection {
  transport: Transport;
  namespace: string;
}

/**
 * Prepares to reach the cluster that kubectl would reach, as the same user, or fails with a one-line message.
 * It may run an exec plugin, but sends nothing to the server. `log` gets a line for each request.
 */
export async function connect(
  flags: ConnectionFlags,
  log?: (line: string) => void,
  mayShare = false,
): Promise<Connection> {
  const choice = choose(loadKubeconfig(flags.kubeconfig), flags, inClusterAccount());
  // Node would warn that this turns verification off, which here it does not. Programs that we start may need it.
  if (process.env.NODE_TLS_REJECT_UNAUTHORIZED === "0") process.removeAllListeners("warning");
  const limits = flags.requestTimeout ? { replyMs: Math.min(flags.requestTimeout, LONGEST_REPLY_MS) } : {};
  const transport = await HttpTransport.open(choice, { ...limits, mayShare }, log);
  return { transport, namespace: choice.namespace };
}
