/** The least rights for each job. Every rule is here because some request needs it. */

export const PURPOSES = ["read", "diagnose", "release", "migrate", "gate", "prune"] as const;
export type Purpose = (typeof PURPOSES)[number];

const API_GROUP = "rbac.authorization.k8s.io";
const ADMISSION = "admissionregistration.k8s.io";

interface Rule {
  apiGroups: string[];
  resources: string[];
  verbs: string[];
}

const rule = (group: string, resources: string, verbs: string): Rule => ({
  apiGroups: [group],
  resources: resources.split(" "),
  verbs: verbs.split(" "),
});
const locks = (verbs: string) => [
  rule("coordination.k8s.io", "leases", verbs),
  rule("", "configmaps endpoints", verbs),
];
const workloads = (verbs: string) => rule("apps", "deployments statefulsets daemonsets", verbs);

const READ = [
  ...locks("get list watch"),
  rule("", "pods", "get list watch"),
  workloads("get list"),
  rule("apps", "replicasets controllerrevisions", "get"),
  rule("", "events", "list"),
  // Gates.
  rule("", "serviceaccounts", "list"),
];
const HAND_OVER = [
  // Opening a for-life lock deletes it.
  rule("", "configmaps", "delete"),
  rule("", "pods", "get list watch"),
  rule("", "pods/eviction", "create"),
  // The kubelet's Event shows that a holder which has gone was a Pod.
  rule("", "events", "create list"),
];
const NODES = rule("", "nodes", "get list");
const NAMESPACES = rule("", "namespaces", "get");
const ACCESS_REVIEWS = rule("authorization.k8s.io", "subjectaccessreviews", "create");

/** A Role cannot grant those under `cluster`. Without them a command sees less, and says so. */
const RULES: Record<Purpose, { namespaced: Rule[]; cluster: Rule[] }> = {
  read: { namespaced: READ, cluster: [NODES, NAMESPACES] },
  diagnose: {
    namespaced: [
      ...READ,
      rule("", "pods/log", "get"),
      rule(API_GROUP, "rolebindings", "list"),
      rule(API_GROUP, "roles", "get"),
    ],
    cluster: [
      NODES,
      NAMESPACES,
      ACCESS_REVIEWS,
      rule(API_GROUP, "clusterrolebindings", "list"),
      rule(API_GROUP, "clusterroles", "get"),
    ],
  },
  release: { namespaced: [...locks("get list watch patch"), ...HAND_OVER, workloads("get list")], cluster: [NODES] },
  migrate: {
    namespaced: [...locks("get list watch create patch"), ...HAND_OVER, workloads("get list"), NAMESPACES],
    cluster: [NODES, ACCESS_REVIEWS],
  },
  gate: {
    namespaced: [
      ...locks("get list watch patch"),
      // A dry run shows whether the gate is in force.
      rule("coordination.k8s.io", "leases", "create"),
      rule("", "serviceaccounts", "get create patch delete"),
      rule("", "pods", "get list watch"),
      rule("", "pods/eviction", "create"),
      rule("", "events", "list"),
      workloads("get list"),
      NAMESPACES,
    ],
    // With these a gate brings its own policy where none is installed.
    cluster: [
      NODES,
      rule(ADMISSION, "validatingadmissionpolicies", "create delete"),
      rule(ADMISSION, "validatingadmissionpolicybindings", "get create delete"),
    ],
  },
  prune: {
    namespaced: [...locks("list delete"), rule("", "pods", "get list"), workloads("get list")],
    cluster: [NODES],
  },
};

export interface Grant {
  purpose: Purpose;
  name: string;
  /** Undefined leaves it to `kubectl apply`. */
  namespace: string | undefined;
  isClusterWide?: boolean;
  /** Whom to bind the role to. */
  account?: { name: string; namespace: string | undefined };
  annotations?: Record<string, string>;
}

export function rbacManifests({ purpose, name, namespace, isClusterWide, account, annotations }: Grant): object[] {
  const { namespaced, cluster } = RULES[purpose];
  const kind = isClusterWide ? "ClusterRole" : "Role";
  const apiVersion = `${API_GROUP}/v1`;
  const metadata = { name, namespace: isClusterWide ? undefined : namespace, annotations };
  const role = { apiVersion, kind, metadata, rules: isClusterWide ? [...namespaced, ...cluster] : namespaced };
  const binding = account && {
    apiVersion,
    kind: `${kind}Binding`,
    metadata,
    roleRef: { apiGroup: API_GROUP, kind, name },
    subjects: [{ kind: "ServiceAccount", ...account }],
  };
  return binding ? [role, binding] : [role];
}
