import { BLANK_CLUSTER, BLANK_USER, type Cluster, type Context, type User } from "./entries.ts";
import type { InClusterAccount } from "./in-cluster.ts";
import type { Kubeconfig } from "./kubeconfig.ts";
import { quoted } from "./messages.ts";
import { type ConnectionFlags, overriddenCluster, overriddenUser } from "./overrides.ts";
import { clusterProblem, userProblem } from "./validate.ts";

/** Where to connect, and as whom. */
export interface Choice {
  cluster: Cluster;
  user: User;
  namespace: string;
}

/** An entry, and what a message calls it. */
type Named<Entry> = [entry: Entry, name: string];

/**
 * Chooses as kubectl does, except where kubectl falls back on a guess: a name that leads nowhere is an error here,
 * not localhost:8080, the Pod's own cluster or an anonymous user.
 */
export function choose(config: Kubeconfig, flags: ConnectionFlags, account: InClusterAccount | undefined): Choice {
  const context = contextOf(config, flags);
  // A Pod's token is for the Pod's own cluster, so it never goes to a server that a flag names.
  const namesCluster = context || flags.cluster || flags.server;
  const pod = namesCluster || flags.user ? undefined : account;
  if (!namesCluster && !pod) {
    throw new Error(
      config.contexts.size > 0
        ? "the kubeconfig has no current context: pass --context, or run kubectl config use-context"
        : "no cluster is configured: pass --kubeconfig, set KUBECONFIG, or create ~/.kube/config",
    );
  }

  const cluster = usable(
    pod ? [pod.cluster, "the Pod's cluster"] : clusterOf(config, flags, context),
    (entry) => overriddenCluster(entry, flags),
    clusterProblem,
  );
  const user = usable(
    // --token replaces a Pod's token file, though not one that a kubeconfig names.
    pod ? [flags.token ? BLANK_USER : pod.user, "the Pod's account"] : userOf(config, flags, context),
    (entry) => overriddenUser(entry, flags),
    userProblem,
  );
  // kubectl keeps credentials off a connection without TLS, but still asks to impersonate.
  const isPlain = new URL(cluster.server).protocol === "http:";
  return {
    cluster,
    user: isPlain ? { ...BLANK_USER, impersonation: user.impersonation } : user,
    // Inside a Pod, its namespace is the default even for a cluster that a kubeconfig names.
    namespace: flags.namespace || context?.namespace || account?.namespace || "default",
  };
}

function contextOf(config: Kubeconfig, flags: ConnectionFlags): Context | undefined {
  const name = flags.context || config.currentContext;
  const context = name ? config.contexts.get(name) : undefined;
  if (name && !context) throw new Error(`the kubeconfig has no context ${quoted(name)}`);
  return context;
}

function clusterOf(config: Kubeconfig, flags: ConnectionFlags, context: Context | undefined): Named<Cluster> {
  const name = flags.cluster || context?.cluster || "";
  const entry = config.clusters.get(name);
  if (entry) return [entry, `cluster ${quoted(name)} in the kubeconfig`];
  if (!flags.cluster && flags.server) return [BLANK_CLUSTER, "the cluster"];
  throw missing("cluster", name, flags.cluster);
}

function userOf(config: Kubeconfig, flags: ConnectionFlags, context: Context | undefined): Named<User> {
  const name = flags.user || context?.user || "";
  const entry = config.users.get(name);
  if (entry) return [entry, `user ${quoted(name)} in the kubeconfig`];
  const hasCredential = flags.token || flags.username || flags.clientCertificate;
  if (!name || (!flags.user && hasCredential)) return [BLANK_USER, "the user"];
  throw missing("user", name, flags.user);
}

function missing(kind: string, name: string, flag: string | undefined): Error {
  return new Error(`the kubeconfig has no ${kind} ${quoted(name)}, which ${flag ? `--${kind}` : "the context"} names`);
}

function usable<Entry>(
  [entry, name]: Named<Entry>,
  override: (entry: Entry) => Entry,
  problemOf: (entry: Entry) => string | undefined,
): Entry {
  const overridden = override(entry);
  const problem = problemOf(overridden);
  if (problem) throw new Error(`${name}${problem === problemOf(entry) ? "" : ", with these flags,"} ${problem}`);
  return overridden;
}
