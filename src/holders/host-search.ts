/** Looks up the Pods, Nodes and workloads that some holders may be, with as few requests as will do. */

import {
  type Cluster,
  FORBIDDEN,
  ifAllowed,
  type Listed,
  type Prefetch,
  type Query,
  type Sieve,
  unlessForbidden,
  WORKLOAD_KINDS,
} from "../kube/cluster.ts";
import { groupBy } from "../lock/groups.ts";
import { type HostLookup, holderAt, hostToFind } from "../lock/holder.ts";
import {
  fitsWorkload,
  hostnamesOf,
  isCutShort,
  looksLikePodName,
  mayBeCutShort,
  workloadNamesFor,
} from "../lock/identity.ts";
import type { Lock } from "../lock/lock.ts";
import { keyOf, type Named } from "../lock/object.ts";
import type { Node, Pod, Workload } from "../lock/pod.ts";
import { judge } from "../lock/verdict.ts";
import { inLanes } from "./lanes.ts";

/** Up to this many objects are cheaper to ask for by name than to pick from a list. */
export const FEW = 8;
/** The same, where the list would be a second one, and of whole Pods. */
const MOST_REREAD = 64;

export interface HostSurvey extends HostLookup {
  /** The resources that we were not allowed to read. */
  unseen: Set<string>;
  /** Whether `nodesNamed` now knows every Node. */
  findAllNodes(): Promise<boolean>;
}

interface Host extends Named {
  /** A for-life owner is in the lock's namespace. Any other holder may be anywhere. */
  roams: boolean;
  holds: Holding[];
}

interface Holding {
  lock: Lock;
  identity: string;
}

type TimedPrefetch = Prefetch & { serverNowMs: number };

export interface SurveyOptions {
  prefetch?: TimedPrefetch;
  /** Also finds the workload of a for-life owner that has gone, which only a person needs to know. */
  isThorough?: boolean;
}

export async function survey(cluster: Cluster, holders: Holding[], options: SurveyOptions = {}): Promise<HostSurvey> {
  const hosts = new Map<string, Host>();
  for (const { lock, identity } of holders) {
    const name = hostToFind(lock, identity);
    if (!name) continue;
    const place = { namespace: lock.namespace, name };
    const host = hosts.get(keyOf(place)) ?? { ...place, roams: false, holds: [] };
    host.roams ||= lock.timed;
    host.holds.push({ lock, identity });
    hosts.set(keyOf(place), host);
  }
  const search = new HostSearch(cluster);
  await search.run([...hosts.values()], options);
  return search;
}

function isHeldBy(pod: Pod, { holds }: Host, serverNowMs: number): boolean {
  const stateOf = ({ lock, identity }: Holding) =>
    judge(lock, holderAt(identity, { kind: "found", pod }), serverNowMs).state;
  return holds.every((holding) => stateOf(holding) === "Held");
}

class HostSearch implements HostSurvey {
  readonly unseen = new Set<string>();
  private nodes = new Map<string, Node[]>();
  private workloads = new Map<string, Workload[]>();
  /** Those whose names are so long that a Pod's name has only their start. */
  private longNamed: Workload[] = [];
  private allWorkloads: Promise<Workload[]> | undefined;
  private hasAllNodes = false;
  private wanted = new Set<string>();
  private readonly cluster: Cluster;
  private readonly pods = new Map<string, Map<string, Pod>>();
  private readonly closedNamespaces = new Set<string>();
  private sawEverywhere = true;

  constructor(cluster: Cluster) {
    this.cluster = cluster;
  }

  podsNamed(name: string): Pod[] {
    return [...(this.pods.get(name)?.values() ?? [])];
  }

  searched(namespace?: string): boolean {
    return namespace === undefined ? this.sawEverywhere : !this.closedNamespaces.has(namespace);
  }

  nodesNamed(host: string): Node[] {
    return this.nodes.get(host) ?? [];
  }

  workloadsFitting(host: string): Workload[] {
    const named = workloadNamesFor(host).flatMap((name) => this.workloads.get(name) ?? []);
    const all = isCutShort(host) ? [...new Set([...named, ...this.longNamed])] : named;
    return all.filter((workload) => fitsWorkload(host, workload));
  }

  async findAllNodes(): Promise<boolean> {
    if (this.hasAllNodes || this.unseen.has("nodes")) return this.hasAllNodes;
    const nodes = await this.list("node", {});
    if (nodes) this.keepNodes(nodes, true);
    else this.unseen.add("nodes");
    return this.hasAllNodes;
  }

  async run(hosts: Host[], { prefetch, isThorough }: SurveyOptions): Promise<void> {
    this.wanted = new Set(hosts.map(({ name }) => name));
    if (prefetch?.nodes) this.keepNodes(prefetch.nodes, true);
    this.allWorkloads = prefetch?.workloads && Promise.resolve(prefetch.workloads);
    if (prefetch?.pods) await this.pickPods(hosts, prefetch.pods, prefetch);
    else if (hosts.length > FEW) await this.listPods(hosts);
    else await Promise.all(hosts.map((host) => this.findPod(host)));
    const missing = hosts.filter((host) => !this.isAtHome(host));
    const strangers = missing.filter(({ roams }) => roams);
    const unexplained = isThorough
      ? missing.filter(({ name }) => !this.podsNamed(name)[0]?.hasGeneratedName && !this.nodes.has(name))
      : strangers;
    await Promise.all([
      prefetch?.nodes ? undefined : this.findNodes(hosts, strangers),
      this.findWorkloads(unexplained.filter(({ name }) => looksLikePodName(name))),
    ]);
  }

  private keepNodes(nodes: Node[], areAll: boolean): void {
    this.nodes = groupBy(nodes, ({ name }) => hostnamesOf(name));
    this.hasAllNodes = areAll;
  }

  private isAtHome({ namespace, name }: Named): boolean {
    return this.pods.get(name)?.has(namespace) === true;
  }

  private keep(pods: Pod[]): void {
    for (const pod of pods) this.pods.set(pod.name, (this.pods.get(pod.name) ?? new Map()).set(pod.namespace, pod));
  }

  private async findPod(host: Host): Promise<void> {
    const pod = await unlessForbidden(this.cluster.get("pod", host));
    if (pod === FORBIDDEN) this.close(host.namespace);
    else if (pod) this.keep([pod]);
    else if (host.roams) await this.findElsewhere({ name: host.name });
  }

  /**
   * An outline will do for a running Pod whose locks are all Held. Any other is read again, whole. The prefetch can be
   * older than the locks, so a Pod that it lacks is asked for by name before anything rests on its absence.
   */
  private async pickPods(hosts: Host[], outlines: Pod[], { namespace, failed = [], serverNowMs }: TimedPrefetch) {
    // A Pod that has failed stays so, and no other can have taken a generated name since.
    const ended = new Map(failed.filter((pod) => pod.hasGeneratedName).map((pod) => [pod.uid, pod]));
    const namesakes = groupBy(outlines, ({ name }) => (this.wanted.has(name) ? name : undefined));
    const doubtful = new Map<string, Named>();
    const trusted: Pod[] = [];
    for (const host of hosts) {
      const all = (namesakes.get(host.name) ?? []).filter((pod) => host.roams || pod.namespace === host.namespace);
      const pod =
        all.find((outline) => outline.namespace === host.namespace) ?? (all.length === 1 ? all[0] : undefined);
      const known = pod?.phase === "Running" && isHeldBy(pod, host, serverNowMs) ? pod : ended.get(pod?.uid ?? "");
      if (known) trusted.push(known);
      else for (const place of host.roams ? all : [host]) doubtful.set(keyOf(place), place);
    }
    if (doubtful.size > MOST_REREAD) return this.listPods(hosts);

    this.keep(trusted.filter((pod) => !doubtful.has(keyOf(pod))));
    const isGone = ({ name }: Host) => !namesakes.has(name) && !this.nodes.has(name) && looksLikePodName(name);
    // A list by name needs no right beyond the one that the prefetch had.
    const reread = async ({ namespace, name }: Named) =>
      this.keep((await this.cluster.list("pod", { namespace, name })).items);
    await Promise.all([
      inLanes([...doubtful.values()], reread),
      !namespace && hosts.some(isGone) && this.workloadsIn(undefined),
    ]);
    if (namespace) await this.findStrays(hosts);
  }

  private async listPods(hosts: Host[]): Promise<void> {
    const namespaces = [...new Set(hosts.map(({ namespace }) => namespace))];
    if (namespaces.length > 1 && (await this.findElsewhere({}))) return;
    for (const namespace of namespaces) {
      const pods = await this.list("pod", { namespace }, ({ name }) => this.wanted.has(name));
      if (pods) this.keep(pods);
      else this.close(namespace);
    }
    await this.findStrays(hosts);
  }

  private async findStrays(hosts: Host[]): Promise<void> {
    const missing = hosts.filter(
      (host) => host.roams && !this.isAtHome(host) && !this.podsNamed(host.name)[0]?.hasGeneratedName,
    );
    const queries = missing.length > FEW ? [{}] : missing.map(({ name }) => ({ name }));
    if (this.sawEverywhere) await Promise.all(queries.map((query) => this.findElsewhere(query)));
  }

  private async findElsewhere(query: Query): Promise<boolean> {
    const pods = await this.list("pod", query, ({ name }) => this.wanted.has(name));
    if (pods) this.keep(pods);
    else this.close(undefined);
    return pods !== undefined;
  }

  private close(namespace: string | undefined): void {
    this.sawEverywhere = false;
    if (namespace) this.closedNamespaces.add(namespace);
    this.unseen.add(this.closedNamespaces.size > 0 ? "pods" : "pods in other namespaces");
  }

  private async findNodes(hosts: Host[], strangers: Host[]): Promise<void> {
    const names = new Set(hosts.flatMap(({ name }) => this.podsNamed(name).flatMap(({ node }) => node ?? [])));
    // A holder that is no Pod may be a Node, under a name that is not quite the Node's.
    const needsAll = names.size > FEW || strangers.some(({ name }) => !this.podsNamed(name)[0]?.hasGeneratedName);
    const all = needsAll ? await this.list("node", {}) : undefined;
    const get = (name: string) => unlessForbidden(this.cluster.get("node", { namespace: "", name }));
    const found = all ?? (await Promise.all([...names].slice(0, FEW).map(get)));
    if ((needsAll && !all) || found.some((node) => node === FORBIDDEN)) this.unseen.add("nodes");
    this.keepNodes(
      found.filter((node) => node !== undefined && node !== FORBIDDEN),
      all !== undefined,
    );
  }

  private async findWorkloads(hosts: Host[]): Promise<void> {
    const namespaces = [...new Set(hosts.map(({ namespace }) => namespace))];
    const scopes = this.sawEverywhere ? [undefined] : namespaces.filter((namespace) => this.searched(namespace));
    let found: Workload[] = [];
    for (const namespace of hosts.length > 0 ? scopes : []) found = found.concat(await this.workloadsIn(namespace));
    this.workloads = groupBy(found, ({ name }) => name);
    this.longNamed = found.filter(({ name }) => mayBeCutShort(name));
  }

  private workloadsIn(namespace: string | undefined): Promise<Workload[]> {
    const find = async () => {
      const lists = await Promise.all(WORKLOAD_KINDS.map((kind) => this.list(kind, { namespace })));
      if (lists.includes(undefined)) this.unseen.add("workloads");
      return lists.flatMap((list) => list ?? []);
    };
    if (namespace) return find();
    this.allWorkloads ??= find();
    return this.allWorkloads;
  }

  private async list<Kind extends keyof Listed>(kind: Kind, query: Query, keep?: Sieve<Listed[Kind]>) {
    return (await ifAllowed(this.cluster.list(kind, query, keep)))?.items;
  }
}
