import { BLANK_USER, type Cluster, type User } from "./entries.ts";
import type { InClusterAccount } from "./in-cluster.ts";
import type { Kubeconfig } from "./kubeconfig.ts";
import { quoted } from "./messages.ts";
import { clusterProblem, userProblem } from "./validate.ts";

export interface ConnectionFlags {
  kubeconfig?: string;
  context?: string;
  namespace?: string;
}

/** Where to connect, and as whom. */
export interface Choice {
  cluster: Cluster;
  user: User;
  namespace: string;
}

/**
 * Chooses as kubectl does, except where kubectl falls back on a guess: a name that leads nowhere is an error here,
 * not localhost:8080, the Pod's own cluster or an anonymous user.
 */
export function choose(config: Kubeconfig, flags: ConnectionFlags, account: InClusterAccount | undefined): Choice {
  const contextName = flags.context || config.currentContext;
  const chosen = contextName ? fromContext(config, contextName) : account;
  if (!chosen) {
    throw new Error(
      config.contexts.size > 0
        ? "the kubeconfig has no current context: pass --context, or run kubectl config use-context"
        : "no cluster is configured: pass --kubeconfig, set KUBECONFIG, or create ~/.kube/config",
    );
  }
  // Inside a Pod, its namespace is the default even for a cluster that a kubeconfig names.
  return { ...chosen, namespace: flags.namespace || chosen.namespace || account?.namespace || "default" };
}

function fromContext(config: Kubeconfig, name: string): Choice {
  const context = config.contexts.get(name);
  if (!context) throw new Error(`the kubeconfig has no context ${quoted(name)}`);

  const usable = <T>(kind: string, key: string, entry: T | undefined, problemOf: (entry: T) => string | undefined) => {
    if (!entry) throw new Error(`the kubeconfig has no ${kind} ${quoted(key)}, which context ${quoted(name)} names`);
    const problem = problemOf(entry);
    if (problem) throw new Error(`${kind} ${quoted(key)} in the kubeconfig ${problem}`);
    return entry;
  };
  const cluster = usable("cluster", context.cluster, config.clusters.get(context.cluster), clusterProblem);
  const userEntry = config.users.get(context.user) ?? (context.user ? undefined : BLANK_USER);
  const user = usable("user", context.user, userEntry, userProblem);

  // kubectl keeps credentials off a connection without TLS, but still asks to impersonate.
  const isPlain = new URL(cluster.server).protocol === "http:";
  return {
    cluster,
    user: isPlain ? { ...BLANK_USER, impersonation: user.impersonation } : user,
    namespace: context.namespace,
  };
}
