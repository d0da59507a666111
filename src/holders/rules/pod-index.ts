/** Some Pods, by each of the things that a lock can say about its holder. */

import { groupBy, uniqueBy } from "../../lock/groups.ts";
import { hostnamesOf } from "../../lock/identity.ts";
import { keyOf } from "../../lock/object.ts";
import { isMeantToRun, type Pod, type Workload, workloadKey } from "../../lock/pod.ts";

/** The Pods of one workload, or the copies of one static Pod. */
export interface App extends Workload {
  /** Its own name, and those that its containers go by. */
  names: string[];
  pods: Pod[];
}

export class PodIndex {
  readonly pods: Pod[];
  private readonly tables = new Map<string, Map<string, unknown[]>>();
  private allApps: App[] | undefined;
  private nodes: string[] | undefined;

  /** Of two sightings of one Pod, the first counts. */
  constructor(pods: Pod[]) {
    this.pods = uniqueBy(pods, keyOf);
  }

  named(name: string): Pod[] {
    return this.find("name", this.pods, (pod) => pod.name, name);
  }

  at(address: string): Pod[] {
    return this.find("address", this.pods, (pod) => pod.address, address);
  }

  appsIn(namespace: string): App[] {
    return this.find("namespace", this.apps, (app) => app.namespace, namespace);
  }

  appsOn(node: string): App[] {
    return this.find("node", this.apps, ({ pods }) => [...new Set(pods.flatMap((pod) => pod.node ?? []))], node);
  }

  /** The Nodes of these Pods that could have this hostname. */
  nodesNamed(host: string): string[] {
    this.nodes ??= [...new Set(this.pods.flatMap(({ node }) => node ?? []))];
    return this.find("host", this.nodes, hostnamesOf, host);
  }

  appsNamed(name: string): App[] {
    return this.find("program", this.apps, ({ names }) => names, name);
  }

  app(workload: Workload): App | undefined {
    return this.find("workload", this.apps, workloadKey, workloadKey(workload))[0];
  }

  /** Those with a Pod that runs, or is meant to. */
  get apps(): App[] {
    this.allApps ??= [...groupBy(this.pods.filter(isMeantToRun), (pod) => workloadKey(ownerOf(pod))).values()].map(
      appOf,
    );
    return this.allApps;
  }

  /** Each table is built when it is first needed. */
  private find<Item>(table: string, items: Item[], keysOf: (item: Item) => string | string[] | undefined, key: string) {
    const groups = (this.tables.get(table) as Map<string, Item[]> | undefined) ?? groupBy(items, keysOf);
    this.tables.set(table, groups);
    return groups.get(key) ?? [];
  }
}

/** A Pod with no controller stands for itself, and a static one for its copies on other Nodes too. */
export function ownerOf({ workload, namespace, name, node, isStatic }: Pod): Workload {
  const suffix = `-${node}`;
  return (
    workload ?? {
      kind: "pod",
      namespace,
      name: isStatic && name.endsWith(suffix) ? name.slice(0, -suffix.length) : name,
    }
  );
}

function appOf(pods: Pod[]): App {
  const { kind, namespace, name } = ownerOf(pods[0] as Pod);
  const names = new Set([name]);
  for (const { programs = [] } of pods) for (const program of programs) names.add(program);
  return { kind, namespace, name, pods, names: [...names] };
}
