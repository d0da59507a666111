import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { type Api, pathOf } from "./api.ts";
import type { Cluster } from "./control-plane.ts";
import { unique } from "./names.ts";
import { until } from "./wait.ts";

/** Writes a kubeconfig, the administrator's unless given another token, and returns its path. */
export function writeKubeconfig(cluster: Cluster, { token = cluster.token, namespace = "default" } = {}): string {
  const path = join(cluster.dir, unique("kubeconfig"));
  const ca = Buffer.from(cluster.ca).toString("base64");
  const config = {
    apiVersion: "v1",
    kind: "Config",
    clusters: [{ name: "bed", cluster: { server: cluster.server, "certificate-authority-data": ca } }],
    users: [{ name: "bed", user: { token } }],
    contexts: [{ name: "bed", context: { cluster: "bed", user: "bed", namespace } }],
    "current-context": "bed",
  };
  writeFileSync(path, JSON.stringify(config), { mode: 0o600 });
  return path;
}

export interface Right {
  verbs: string[];
  resources: string[];
  /** In every namespace and on Nodes, rather than in the account's own namespace. */
  clusterWide?: boolean;
}

export interface Account {
  name: string;
  username: string;
  token: string;
  kubeconfig: string;
}

const groupOf = (resource: string): string => {
  if (resource === "leases") return "coordination.k8s.io";
  return /^(deployments|replicasets|statefulsets|daemonsets)/.test(resource) ? "apps" : "";
};

/** A service account with exactly these rights, in force by the time it is returned. */
export async function createAccount(
  cluster: Cluster,
  api: Api,
  { namespace, name }: { namespace: string; name: string },
  rights: Right[],
): Promise<Account> {
  const username = `system:serviceaccount:${namespace}:${name}`;
  const account = await api.create({ kind: "ServiceAccount", metadata: { namespace, name } });
  const { status } = await api.request("POST", `${pathOf(account)}/token`, { spec: {} });

  for (const { verbs, resources, clusterWide } of rights) {
    const kind = clusterWide ? "ClusterRole" : "Role";
    const metadata = { name: unique(name), namespace: clusterWide ? undefined : namespace };
    const rules = resources.map((resource) => ({ apiGroups: [groupOf(resource)], resources: [resource], verbs }));
    await api.create({ kind, metadata, rules });
    await api.create({
      kind: `${kind}Binding`,
      metadata,
      roleRef: { apiGroup: "rbac.authorization.k8s.io", kind, name: metadata.name },
      subjects: [{ kind: "ServiceAccount", namespace, name }],
    });
    // The authorizer learns of a binding through a watch, a moment after it is stored.
    const [first = ""] = resources;
    const [resource, subresource] = first.split("/");
    const resourceAttributes = {
      namespace: metadata.namespace,
      verb: verbs[0],
      group: groupOf(first),
      resource,
      subresource,
    };
    await until(`the rights of ${name}`, async () => {
      const review = { spec: { user: username, resourceAttributes } };
      return (await api.request("POST", "/apis/authorization.k8s.io/v1/subjectaccessreviews", review)).status.allowed;
    });
  }
  return {
    name,
    username,
    token: status.token,
    kubeconfig: writeKubeconfig(cluster, { token: status.token, namespace }),
  };
}
