/** The least rights for each job. Every rule is here because some request needs it. */

import { gateNameOf } from "../lock/gate.ts";
import { INSTALLED_POLICY } from "../lock/gate-policy.ts";
import { groupBy } from "../lock/groups.ts";
import { type Named, OBJECT_KINDS, type ObjectKind, pluralOf } from "../lock/object.ts";
import type { Workload } from "../lock/pod.ts";

export const PURPOSES = ["read", "diagnose", "release", "migrate", "gate", "watch", "prune"] as const;
export type Purpose = (typeof PURPOSES)[number];

const API_GROUP = "rbac.authorization.k8s.io";
const ADMISSION = "admissionregistration.k8s.io";

/** What a role is for. */
export interface Needs {
  purposes: Purpose[];
  /** The kinds of lock that it may write, besides Leases. */
  kinds: ObjectKind[];
  evicts: boolean;
  /** If there are any, it may write no other lock. */
  locks: { kind: ObjectKind; name: string }[];
  /** If there are any, it may gate no other workload. */
  workloads: Pick<Workload, "kind" | "name">[];
}

/** One verb on one resource, or on one object. */
interface Right {
  group: string;
  resource: string;
  verb: string;
  name?: string;
}

function may(group: string, resources: string, verbs: string, names: string[] = []): Right[] {
  const objects = names.length > 0 ? names : [undefined];
  return resources
    .split(" ")
    .flatMap((resource) =>
      verbs.split(" ").flatMap((verb) => objects.map((name) => ({ group, resource, verb, name }))),
    );
}

function onLocks(kinds: readonly ObjectKind[], verbs: string, names?: string[]): Right[] {
  return kinds.flatMap((kind) => may(kind === "lease" ? "coordination.k8s.io" : "", pluralOf(kind), verbs, names));
}

/** A pair has a Lease under the same name. `only` leaves the other kinds out. */
function toWrite({ kinds, locks }: Needs, verbs: string, only: readonly ObjectKind[] = OBJECT_KINDS): Right[] {
  const each = locks.length > 0 ? locks : [{ kind: "lease", name: undefined } as const];
  return each.flatMap(({ kind, name }) => {
    const written = only.filter((it) => [kind, "lease", ...kinds].includes(it));
    // The server does not know a new object's name when it decides on a create.
    return onLocks(written, verbs, name && verbs !== "create" ? [name] : []);
  });
}

/** Whoever may list ConfigMaps sees their data, so a role for some locks reads no others. */
function toRead({ locks }: Needs): Right[] {
  const names = locks.map(({ name }) => name);
  return [...onLocks(["lease"], "get list watch"), ...onLocks(["configmap", "endpoints"], "get list watch", names)];
}

const PODS = may("", "pods", "get list watch");
const WORKLOADS = may("apps", "deployments statefulsets daemonsets", "get list");
/** The kubelet's Event shows that a holder which has gone was a Pod. */
const EVENTS = may("", "events", "list");
const NODES = may("", "nodes", "get list");
const NAMESPACES = may("", "namespaces", "get");
const ACCESS_REVIEWS = may("authorization.k8s.io", "subjectaccessreviews", "create");

const READ = [
  ...onLocks(OBJECT_KINDS, "get list watch"),
  ...[...PODS, ...WORKLOADS, ...EVENTS],
  // Only its log tells whether a workload that holds no lock wants one.
  ...may("", "pods/log", "get"),
  ...may("apps", "replicasets controllerrevisions", "get"),
  // Gates.
  ...may("", "serviceaccounts", "list"),
];

function toFollow(needs: Needs): Right[] {
  const evictions = needs.evicts ? may("", "pods/eviction", "create") : [];
  return [...toRead(needs), ...toWrite(needs, "patch"), ...PODS, ...WORKLOADS, ...EVENTS, ...evictions];
}

/** A ConfigMap may have to be deleted to open it. */
function toHandOver(needs: Needs): Right[] {
  return [...toFollow(needs), ...toWrite(needs, "delete", ["configmap"]), ...may("", "events", "create")];
}

/** A role that cannot name its gates empties them, and deletes no account. */
function toGate({ workloads }: Needs): Right[] {
  const names = workloads.map(gateNameOf);
  return [
    ...may("", "serviceaccounts", "create"),
    ...may("", "serviceaccounts", names.length > 0 ? "get patch delete" : "get patch", names),
    // A dry run shows whether the gate is in force.
    ...onLocks(["lease"], "create"),
    // A log shows which lock a Pod wants, and whether one that is not Ready waits for it.
    ...may("", "pods/log", "get"),
  ];
}

/** A Role cannot grant those under `cluster`. Without them a command sees less, and says so. */
const RIGHTS: Record<Purpose, { namespaced(needs: Needs): Right[]; cluster: Right[] }> = {
  read: { namespaced: () => READ, cluster: [...NODES, ...NAMESPACES] },
  diagnose: {
    namespaced: () => [...READ, ...may(API_GROUP, "rolebindings", "list"), ...may(API_GROUP, "roles", "get list")],
    cluster: [
      ...[...NODES, ...NAMESPACES, ...ACCESS_REVIEWS],
      ...may(API_GROUP, "clusterrolebindings", "list"),
      ...may(API_GROUP, "clusterroles", "get list"),
      // Which of them a slow write to a lock goes through.
      ...may(ADMISSION, "mutatingwebhookconfigurations validatingwebhookconfigurations", "list"),
      // A gate's policy that was left, and the extension API servers that the installed one would break.
      ...may(ADMISSION, "validatingadmissionpolicies", "get list"),
      ...may("apiregistration.k8s.io", "apiservices", "list"),
      ...may("", "services", "get"),
    ],
  },
  release: { namespaced: toHandOver, cluster: NODES },
  migrate: {
    namespaced: (needs) => [...toHandOver(needs), ...toWrite(needs, "create"), ...NAMESPACES],
    cluster: [...NODES, ...ACCESS_REVIEWS],
  },
  gate: {
    // A gate has to find the locks, whatever they are called.
    namespaced: (needs) => [...toFollow({ ...needs, locks: [] }), ...toGate(needs), ...NAMESPACES],
    // With these a gate brings its own policy where none is installed.
    cluster: [
      ...NODES,
      ...may(ADMISSION, "validatingadmissionpolicies", "get list create update delete"),
      ...may(ADMISSION, "validatingadmissionpolicybindings", "get create delete"),
    ],
  },
  watch: {
    namespaced: (needs) => [
      ...RIGHTS.gate.namespaced(needs),
      ...may("apps", "deployments statefulsets daemonsets", "watch"),
      // The gates of an earlier watcher, and the record of each failover.
      ...may("", "serviceaccounts", "list"),
      ...may("", "events", "create"),
    ],
    cluster: NODES,
  },
  prune: {
    namespaced: (needs) => [
      ...onLocks(OBJECT_KINDS, "list"),
      ...toWrite(needs, "delete"),
      ...may("", "pods", "get list"),
      ...WORKLOADS,
      // They show whether a program could create its lock again.
      ...may(API_GROUP, "roles", "list"),
    ],
    cluster: NODES,
  },
};

/** Each right once, and alike resources in one rule. */
function rulesOf(rights: Right[]): object[] {
  const once = (words: (string | undefined)[]) => [...new Set(words)].filter((word) => word !== undefined);
  const byVerb = [...groupBy(rights, ({ resource, verb }) => `${resource} ${verb}`).values()].map((alike) => ({
    ...(alike[0] as Right),
    names: alike.every(({ name }) => name) ? once(alike.map(({ name }) => name)) : undefined,
  }));
  const byResource = [...groupBy(byVerb, ({ resource, names }) => `${resource} ${names}`).values()].map((alike) => ({
    ...(alike[0] as (typeof byVerb)[number]),
    verbs: alike.map(({ verb }) => verb),
  }));
  return [...groupBy(byResource, ({ group, verbs, names }) => `${group} ${verbs} ${names}`).values()].map((alike) => ({
    apiGroups: [alike[0]?.group],
    resources: alike.map(({ resource }) => resource),
    resourceNames: alike[0]?.names,
    verbs: alike[0]?.verbs,
  }));
}

export interface Grant {
  needs: Needs;
  name: string;
  /** Undefined leaves it to `kubectl apply`. */
  namespace: string | undefined;
  isClusterWide?: boolean;
  /** Whom to bind the role to. */
  account?: { name: string; namespace: string | undefined };
  groups?: string[];
  annotations?: Record<string, string>;
}

export function rbacManifests(grant: Grant): object[] {
  const { needs, name, namespace, isClusterWide, account, groups = [], annotations } = grant;
  const rights = needs.purposes.flatMap((purpose) => {
    const { namespaced, cluster } = RIGHTS[purpose];
    return [...namespaced(needs), ...(isClusterWide ? cluster : [])];
  });
  const kind = isClusterWide ? "ClusterRole" : "Role";
  const apiVersion = `${API_GROUP}/v1`;
  const metadata = { name, namespace: isClusterWide ? undefined : namespace, annotations };
  const role = { apiVersion, kind, metadata, rules: rulesOf(rights) };
  const subjects = [
    ...(account ? [{ kind: "ServiceAccount", ...account }] : []),
    ...groups.map((group) => ({ apiGroup: API_GROUP, kind: "Group", name: group })),
  ];
  const binding = {
    apiVersion,
    kind: `${kind}Binding`,
    metadata,
    roleRef: { apiGroup: API_GROUP, kind, name },
    subjects,
  };
  return subjects.length > 0 ? [role, binding] : [role];
}

/** Lets extension API servers load the parameters of the installed policy for gates. */
export function extensionServerManifests(accounts: Named[]): object[] {
  const [apiVersion, metadata] = [`${API_GROUP}/v1`, { name: `${INSTALLED_POLICY}-extension-servers` }];
  const subjects = accounts.map(({ namespace, name }) => ({ kind: "ServiceAccount", namespace, name }));
  const roleRef = { apiGroup: API_GROUP, kind: "ClusterRole", ...metadata };
  return [
    { apiVersion, kind: "ClusterRole", metadata, rules: rulesOf(may("", "serviceaccounts", "list watch")) },
    { apiVersion, kind: "ClusterRoleBinding", metadata, roleRef, subjects },
  ];
}
