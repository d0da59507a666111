/** From the connection flags to a cluster. */

import type { Command, Option } from "commander";
import { clusterOver } from "../kube/cluster.ts";
import { type ConnectionFlags, connect } from "../kube/connection/connect.ts";
import { Adviser } from "../render/findings.ts";
import type { Cluster } from "../run/cluster.ts";
import { flag } from "./flags.ts";
import { parseNamespace } from "./values.ts";

export interface Session {
  cluster: Cluster;
  namespace: string;
  /** Fails every request under way. */
  disconnect(): void;
}

export function connectionOptions(): Option[] {
  return [
    flag("-n, --namespace <name>", "the namespace to work in", (text) => text && parseNamespace(text)),
    flag("--context <name>", "the kubeconfig context to use", String),
    flag("--kubeconfig <file>", "the kubeconfig file to use", String),
  ];
}

export async function openSession(command: Command): Promise<Session> {
  const { transport, namespace } = await connect(command.optsWithGlobals<ConnectionFlags>());
  return { cluster: clusterOver(transport), namespace, disconnect: () => transport.close() };
}

export function adviserFor(command: Command): Adviser {
  const { context, kubeconfig } = command.optsWithGlobals<ConnectionFlags>();
  const given = Object.entries({ context, kubeconfig }).filter(([, value]) => value);
  return new Adviser(given.map(([name, value]) => `--${name}=${value}`));
}
