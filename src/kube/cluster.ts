/** All that the loops ask of an API server. `kube/` answers over HTTP, and the simulation from memory. */

import type { Gate, GateObject, StoredGate, UnreadableGate } from "../lock/gate.ts";
import type { Change, LockObject, Named, ObjectKind, ObjectRef, Rehearsal } from "../lock/object.ts";
import type { ListedWorkload, Node, Pod, Revision, Workload, WorkloadDetails } from "../lock/pod.ts";
import type { LockEvent } from "../lock/report.ts";
import type { Right } from "../lock/rights.ts";

export type { LockEvent, Right };

export const WORKLOAD_KINDS = ["deployment", "statefulset", "daemonset"] as const;
export type WorkloadKind = (typeof WORKLOAD_KINDS)[number];

/** What `get` returns for each kind. */
export interface Got extends Record<ObjectKind, LockObject>, Record<WorkloadKind, WorkloadDetails> {
  pod: Pod;
  node: Node;
  namespace: { terminating: boolean };
}

/** What `list` returns for each kind. */
export interface Listed extends Record<ObjectKind, LockObject>, Record<WorkloadKind, ListedWorkload> {
  pod: Pod;
  node: Node;
  namespace: { name: string };
}

export type WatchedKind = ObjectKind | WorkloadKind | "pod";

/** Without a namespace it covers the cluster, apart from the nodes' heartbeats. */
export interface Query {
  namespace?: string;
  name?: string;
  labelSelector?: string;
  /** Of Pods. */
  node?: string;
  address?: string;
  phase?: string;
}

export interface Listing<Item> {
  items: Item[];
  resourceVersion: string;
  /** When the server took the snapshot. */
  serverTimeMs: number;
}

export type Sieve<Item> = (item: Item) => boolean;

export interface WatchEvent<Item> {
  deleted: boolean;
  item: Item;
}

export interface Watch<Item> {
  resourceVersion: string;
  onEvent(event: WatchEvent<Item>): void;
  signal: AbortSignal;
}

export interface EventNote {
  reason: string;
  message: string;
  isWarning: boolean;
}

/** Each list is whole, or else undefined. */
export interface Prefetch {
  /** The one that `pods` covers, if not the cluster. */
  namespace: string | undefined;
  /** Outlines. */
  pods: Pod[] | undefined;
  nodes: Node[] | undefined;
  /** Whole Pods. */
  failed?: Pod[];
  /** Those of the whole cluster. */
  workloads?: Workload[];
}

export interface Webhook {
  name: string;
  configuration: string;
}

/** What only a diagnosis needs. */
export interface Clues {
  eventsAbout(place: Named): Promise<LockEvent[]>;
  /** Undefined if its controller keeps no record of it. */
  revisionOf(pod: Pod): Promise<Revision | undefined>;
  /** The start and the end of a container's log, or of that of its run before. */
  logOf(pod: Named, container: string, previous?: boolean): Promise<string>;
  /** The objects that the account's roles let it write by name. */
  grantedTo(account: Named): Promise<ObjectRef[]>;
  /** The objects that a Role lets someone write, and not create. One with no name stands for all of its kind. */
  writableOnly(namespace: string | undefined): Promise<ObjectRef[]>;
  /** The ClusterRoles that the account has in every namespace. */
  clusterRolesOf(account: Named): Promise<string[]>;
  /** Every Deployment, StatefulSet and DaemonSet, whole. */
  specs(namespace: string | undefined): Promise<WorkloadDetails[]>;
  /** The service accounts that may write Leases, as far as we may see roles. */
  leaseWriters(namespace: string | undefined): Promise<Named[]>;
  /** The webhooks that a write to it goes through, each with its configuration as kubectl names that. */
  webhooksOn(object: Pick<LockObject, "kind" | "namespace" | "labels">): Promise<Webhook[]>;
  /** Pods as a Table shows them, which is cheap. */
  outlines(query: Query): Promise<Pod[]>;
  /** The names of the Leases among the nodes' heartbeats that are not named after their holder. */
  strayLeases(query: Query): Promise<string[]>;
}

export interface Gates {
  /** What would enforce a gate in that namespace. `unknown` where we may neither see a policy nor create one. */
  enforcement(namespace: string): Promise<"too-old" | "installed" | "own" | "unknown">;
  get(workload: Workload): Promise<StoredGate | UnreadableGate | undefined>;
  list(namespace?: string): Promise<(StoredGate | UnreadableGate)[]>;
  /** Conditional on the version of `over`, or on there being no gate. Sent once, as any write. Resolves to what it stored. */
  store(gate: Gate, over: GateObject | undefined, dryRun?: boolean): Promise<GateObject>;
  /** Brings the gate's own policy up to this step. It creates that only for a gate that is being set. */
  enforce(gate: Gate): Promise<void>;
  /** The step of this gate that the server which answers enforces. Without one, any other objection that it had. */
  probe(gate: Gate): Promise<{ step?: number; objection?: string }>;
  /** Deletes a gate, after its own policy. Without the right to, it empties the gate's object. */
  remove(stored: StoredGate): Promise<void>;
  /** The policies whose gate has gone, with the place where that was stored. */
  orphans(namespace?: string): Promise<(Named & { id: string })[]>;
  removePolicy(gate: Pick<Gate, "id">): Promise<void>;
  /** Whether the policy for teams is installed. */
  isInstalled(): Promise<boolean>;
  /** The accounts of the extension API servers that load admission policies. */
  extensionServers(): Promise<(Named & { mayListAccounts: boolean })[]>;
}

export interface Cluster extends Clues {
  gates: Gates;
  /** Undefined if there is no such object. The namespace of a cluster-wide kind is "". */
  get<Kind extends keyof Got>(kind: Kind, place: Named): Promise<Got[Kind] | undefined>;
  /** `keep` sifts each page as it comes, so that a long list need not be held whole. */
  list<Kind extends keyof Listed>(kind: Kind, query: Query, keep?: Sieve<Listed[Kind]>): Promise<Listing<Listed[Kind]>>;
  /** A shortcut, taken before we know what we need: a refusal is no denial. After `enough` it asks for no more pages. */
  prefetch?(namespace: string | undefined, enough: AbortSignal): Promise<Prefetch>;
  /** Ends within a few minutes, with the version to go on from. */
  watch<Kind extends WatchedKind>(kind: Kind, query: Query, watch: Watch<Listed[Kind]>): Promise<string>;
  /** Sent once. After an `unavailable` error it may or may not have been applied, or may yet be. */
  write(change: Change, dryRun?: boolean): Promise<void>;
  /** Resolves to the object that admission would let the server store, if the change leaves one. */
  rehearse(change: Rehearsal): Promise<LockObject | undefined>;
  /** Resolves to the server's reason if it will not evict the Pod. */
  evict(pod: Pod, dryRun?: boolean): Promise<string | undefined>;
  /** Whether the admission policy would stop an elector from writing a fence on this object. Undefined if we cannot tell. */
  isGuarded(ref: ObjectRef): Promise<boolean | undefined>;
  /** Creates what is missing of that policy. */
  installFencePolicy(dryRun?: boolean): Promise<"created" | "there" | "refused">;
  /** Whether it would enforce a preference there. Undefined if we cannot tell. */
  enforcesPreference(ref: ObjectRef): Promise<boolean | undefined>;
  /** Whether we, or the given service account, have `right`. Undefined if the server will not say. */
  can(right: Right, account?: Named): Promise<boolean | undefined>;
  /** The Event also names our user. */
  recordEvent(on: LockObject, event: EventNote): Promise<void>;
  /** The same cluster for lookups that only add to an answer: what it is denied is not in `takeDenials`. */
  quiet(): Cluster;
  /** What the server has forbidden us since the last call, such as "list pods in shop". */
  takeDenials(): string[];
  /** The server's clock, as of its last reply. It may trail by a second. */
  serverNowMs(): number;
}

export type Trouble =
  | "forbidden"
  /** The object is not the one that the write was decided on. */
  | "conflict"
  /** The server no longer has the version that a watch or a page was to go on from. */
  | "expired"
  /** No answer, or one that says to try again. */
  | "unavailable"
  /** A create failed because its namespace is missing or terminating. */
  | "no-namespace"
  | "rejected";

export class ClusterError extends Error {
  readonly trouble: Trouble;

  constructor(trouble: Trouble, message: string) {
    super(message);
    this.trouble = trouble;
  }
}

export function isTrouble(error: unknown, ...troubles: Trouble[]): error is ClusterError {
  return error instanceof ClusterError && (troubles.length === 0 || troubles.includes(error.trouble));
}

export const FORBIDDEN = Symbol("forbidden");

/** For a lookup that we can do without. */
export function unlessForbidden<T>(lookup: Promise<T>): Promise<T | typeof FORBIDDEN> {
  return lookup.catch((error) => {
    if (isTrouble(error, "forbidden")) return FORBIDDEN;
    throw error;
  });
}

/** The same, where it makes no difference whether a thing is hidden or missing. */
export async function ifAllowed<T>(lookup: Promise<T>): Promise<T | undefined> {
  const result = await unlessForbidden(lookup);
  return result === FORBIDDEN ? undefined : result;
}

/** For a request whose failure, of any kind, we can do without. */
export function ifAble<T>(lookup: Promise<T>): Promise<T | undefined> {
  return lookup.catch((error) => {
    if (!isTrouble(error)) throw error;
    return undefined;
  });
}

/** A kind of controller that we do not know is as good as forbidden. */
export async function fetchWorkload(
  cluster: Cluster,
  workload: Workload,
): Promise<WorkloadDetails | typeof FORBIDDEN | undefined> {
  const kind = WORKLOAD_KINDS.find((known) => known === workload.kind);
  return kind ? unlessForbidden(cluster.get(kind, workload)) : FORBIDDEN;
}

/** The same, where it makes no difference whether it is hidden or missing. */
export async function workloadIfSeen(cluster: Cluster, workload: Workload): Promise<WorkloadDetails | undefined> {
  const details = await fetchWorkload(cluster, workload);
  return details === FORBIDDEN ? undefined : details;
}
