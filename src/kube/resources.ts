/** Where each kind lives in the API. */

const ADMISSION = "admissionregistration.k8s.io";

const RESOURCES = {
  lease: { group: "coordination.k8s.io", plural: "leases", kind: "Lease" },
  configmap: { group: "", plural: "configmaps", kind: "ConfigMap" },
  endpoints: { group: "", plural: "endpoints", kind: "Endpoints" },
  pod: { group: "", plural: "pods", kind: "Pod" },
  node: { group: "", plural: "nodes", kind: "Node" },
  namespace: { group: "", plural: "namespaces", kind: "Namespace" },
  event: { group: "", plural: "events", kind: "Event" },
  service: { group: "", plural: "services", kind: "Service" },
  apiservice: { group: "apiregistration.k8s.io", plural: "apiservices", kind: "APIService" },
  serviceaccount: { group: "", plural: "serviceaccounts", kind: "ServiceAccount" },
  policy: { group: ADMISSION, plural: "validatingadmissionpolicies", kind: "ValidatingAdmissionPolicy" },
  binding: { group: ADMISSION, plural: "validatingadmissionpolicybindings", kind: "ValidatingAdmissionPolicyBinding" },
  mutatingwebhookconfiguration: {
    group: ADMISSION,
    plural: "mutatingwebhookconfigurations",
    kind: "MutatingWebhookConfiguration",
  },
  validatingwebhookconfiguration: {
    group: ADMISSION,
    plural: "validatingwebhookconfigurations",
    kind: "ValidatingWebhookConfiguration",
  },
  replicaset: { group: "apps", plural: "replicasets", kind: "ReplicaSet" },
  controllerrevision: { group: "apps", plural: "controllerrevisions", kind: "ControllerRevision" },
  role: { group: "rbac.authorization.k8s.io", plural: "roles", kind: "Role" },
  clusterrole: { group: "rbac.authorization.k8s.io", plural: "clusterroles", kind: "ClusterRole" },
  rolebinding: { group: "rbac.authorization.k8s.io", plural: "rolebindings", kind: "RoleBinding" },
  clusterrolebinding: { group: "rbac.authorization.k8s.io", plural: "clusterrolebindings", kind: "ClusterRoleBinding" },
  deployment: { group: "apps", plural: "deployments", kind: "Deployment" },
  statefulset: { group: "apps", plural: "statefulsets", kind: "StatefulSet" },
  daemonset: { group: "apps", plural: "daemonsets", kind: "DaemonSet" },
};

export type ResourceKind = keyof typeof RESOURCES;

export function resourceOf(kind: ResourceKind): { group: string; resource: string } {
  return { group: RESOURCES[kind].group, resource: RESOURCES[kind].plural };
}

export function typeOf(kind: ResourceKind): { apiVersion: string; kind: string } {
  const { group } = RESOURCES[kind];
  return { apiVersion: group ? `${group}/v1` : "v1", kind: RESOURCES[kind].kind };
}

export function pathOf(kind: ResourceKind, namespace?: string, name?: string): string {
  const { group, plural } = RESOURCES[kind];
  const segments = [...(namespace ? ["namespaces", namespace] : []), plural, ...(name === undefined ? [] : [name])];
  return `${group ? `/apis/${group}/v1` : "/api/v1"}/${segments.map(encodeSegment).join("/")}`;
}

/** Encoding leaves dots alone, and a server or proxy would take `..` for a step up. Names can come from the cluster. */
function encodeSegment(segment: string): string {
  return /^\.{0,2}$/.test(segment) ? "%20" : encodeURIComponent(segment);
}

export function fieldSelector(terms: [field: string, operator: "=" | "!=", value: string | undefined][]) {
  const given = terms.flatMap(([field, operator, value]) =>
    value === undefined ? [] : [`${field}${operator}${value.replace(/[\\,=]/g, "\\$&")}`],
  );
  return given.join(",") || undefined;
}

/** Whether one list of a role's or a webhook's rule covers any of `wanted`. */
export function covers(words: string[] | undefined, ...wanted: string[]): boolean {
  return words?.some((word) => word === "*" || wanted.includes(word)) ?? false;
}
