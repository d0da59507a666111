/** Looks up the Pods, Nodes and workloads that some holders may be, with as few requests as will do. */

import { hostToFind, type Surroundings } from "../lock/holder.ts";
import { looksLikePodName } from "../lock/identity.ts";
import type { Lock } from "../lock/lock.ts";
import { keyOf, type Named } from "../lock/object.ts";
import type { Node, Pod, Workload } from "../lock/pod.ts";
import { type Cluster, FORBIDDEN, type Listed, type Query, unlessForbidden, WORKLOAD_KINDS } from "./cluster.ts";

/** Up to this many objects are cheaper to ask for by name than to pick from a list. */
const FEW = 8;

export interface Survey extends Surroundings {
  /** The resources that we were not allowed to read. */
  unseen: Set<string>;
}

interface Host extends Named {
  /** A for-life owner is in the lock's namespace. Any other holder may be anywhere. */
  roams: boolean;
}

export async function survey(cluster: Cluster, holders: { lock: Lock; identity: string }[]): Promise<Survey> {
  const hosts = new Map<string, Host>();
  for (const { lock, identity } of holders) {
    const name = hostToFind(lock, identity);
    const place = name && { namespace: lock.namespace, name };
    if (place) hosts.set(keyOf(place), { ...place, roams: lock.timed || hosts.get(keyOf(place))?.roams === true });
  }
  const search = new Search(cluster);
  await search.run([...hosts.values()]);
  return search;
}

class Search implements Survey {
  readonly unseen = new Set<string>();
  nodes: Node[] = [];
  workloads: Workload[] = [];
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

  async run(hosts: Host[]): Promise<void> {
    await (hosts.length > FEW ? this.listPods(hosts) : Promise.all(hosts.map((host) => this.findPod(host))));
    const strangers = hosts.filter((host) => host.roams && !this.isAtHome(host));
    await Promise.all([
      this.findNodes(hosts, strangers),
      this.findWorkloads(strangers.filter(({ name }) => looksLikePodName(name))),
    ]);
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

  private async listPods(hosts: Host[]): Promise<void> {
    const namespaces = [...new Set(hosts.map(({ namespace }) => namespace))];
    if (namespaces.length > 1 && (await this.findElsewhere({}))) return;
    for (const namespace of namespaces) {
      const pods = await this.list("pod", { namespace });
      if (pods) this.keep(pods);
      else this.close(namespace);
    }
    const missing = hosts.filter((host) => host.roams && !this.isAtHome(host));
    const queries = missing.length > FEW ? [{}] : missing.map(({ name }) => ({ name }));
    if (this.sawEverywhere) await Promise.all(queries.map((query) => this.findElsewhere(query)));
  }

  private async findElsewhere(query: Query): Promise<boolean> {
    const pods = await this.list("pod", query);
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
    const needsAll = names.size > FEW || strangers.some(({ name }) => !this.pods.has(name));
    const all = needsAll ? await this.list("node", {}) : undefined;
    const get = (name: string) => unlessForbidden(this.cluster.get("node", { namespace: "", name }));
    const found = all ?? (await Promise.all([...names].slice(0, FEW).map(get)));
    if ((needsAll && !all) || found.some((node) => node === FORBIDDEN)) this.unseen.add("nodes");
    this.nodes = found.filter((node) => node !== undefined && node !== FORBIDDEN);
  }

  private async findWorkloads(hosts: Host[]): Promise<void> {
    const namespaces = [...new Set(hosts.map(({ namespace }) => namespace))];
    const scopes = this.sawEverywhere ? [undefined] : namespaces.filter((namespace) => this.searched(namespace));
    for (const namespace of hosts.length > 0 ? scopes : []) {
      const lists = await Promise.all(WORKLOAD_KINDS.map((kind) => this.list(kind, { namespace })));
      if (lists.includes(undefined)) this.unseen.add("workloads");
      this.workloads = this.workloads.concat(...lists.map((list) => list ?? []));
    }
  }

  private async list<Kind extends keyof Listed>(kind: Kind, query: Query): Promise<Listed[Kind][] | undefined> {
    const listing = await unlessForbidden(this.cluster.list(kind, query));
    return listing === FORBIDDEN ? undefined : listing.items;
  }
}
