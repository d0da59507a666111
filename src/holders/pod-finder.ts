/** The Pods and logs that one command has looked at, each asked for once. */

import { type Cluster, ifAllowed, isTrouble, type Prefetch, type Query } from "../kube/cluster.ts";
import { type ElectionLog, readElectionLog } from "../lock/election-log.ts";
import { keyOf } from "../lock/object.ts";
import type { Container, Node, Pod } from "../lock/pod.ts";
import { PodIndex } from "./rules/pod-index.ts";

/** A log is fetched through a kubelet, and can be a quarter of a megabyte. */
const MAX_LOGS = 2000;

export type LogAnswer = (ElectionLog & { isEmpty: boolean }) | "forbidden" | "unavailable";

export class PodFinder {
  /** The resources that we were not allowed to read. */
  readonly unseen = new Set<string>();
  /** Most roles have no right to logs, and most answers do without them, so this is kept apart from `unseen`. */
  wasDeniedLogs = false;
  private readonly cluster: Cluster;
  private readonly lookups = new Map<string, Promise<boolean>>();
  private readonly wholes = new Map<string, Promise<Pod | undefined>>();
  private readonly logs = new Map<string, Promise<LogAnswer>>();
  private readonly nodeLists = new Map<string, Promise<Node[] | undefined>>();
  private outlines: Pod[] = [];
  private built: PodIndex | undefined;

  constructor(cluster: Cluster, prefetch?: Prefetch) {
    this.cluster = cluster;
    if (!prefetch?.pods) return;
    this.outlines = prefetch.pods;
    this.lookups.set(queryKey({ namespace: prefetch.namespace }), Promise.resolve(true));
  }

  /** The outlines of all that `load` has covered. */
  get index(): PodIndex {
    this.built ??= new PodIndex(this.outlines);
    return this.built;
  }

  /** Whether we may see those Pods. */
  async load(query: Query): Promise<boolean> {
    if (await this.lookups.get(queryKey({}))) return true;
    return once(this.lookups, queryKey(query), async () => {
      const pods = await ifAllowed(this.cluster.outlines(query));
      if (!pods) {
        this.unseen.add(query.namespace ? "pods" : "pods in other namespaces");
        return false;
      }
      this.outlines = this.outlines.concat(pods);
      this.built = undefined;
      return true;
    });
  }

  /** Undefined if it has gone since. A list by name needs no right beyond the one that gave us the outline. */
  async whole(pod: Pod): Promise<Pod | undefined> {
    if (!pod.isOutline) return pod;
    const { namespace, name } = pod;
    return once(this.wholes, keyOf(pod), async () => (await this.cluster.list("pod", { namespace, name })).items[0]);
  }

  /** Undefined if we may not list them. */
  nodes(labelSelector?: string): Promise<Node[] | undefined> {
    const list = async () => (await ifAllowed(this.cluster.list("node", { labelSelector })))?.items;
    return once(this.nodeLists, labelSelector ?? "", list);
  }

  /** A container that has just restarted may not have come as far as its election, so then its run before speaks. */
  async logOf(pod: Pod, container: Container, cluster = this.cluster.quiet()): Promise<LogAnswer> {
    const log = await this.runOf(pod, container, false, cluster);
    if (log === "forbidden" || container.restarts === 0 || (log !== "unavailable" && log.mentions.length > 0))
      return log;
    const before = await this.runOf(pod, container, true, cluster);
    if (typeof before === "string") return log;
    // That process has ended, so it leads no longer.
    const mentions = before.mentions.map((it) => (it.status === "leads" ? { ...it, status: "lost" as const } : it));
    return { ...before, mentions };
  }

  /** The log of a container's last run, or of the one before. */
  runOf(pod: Pod, { name }: Container, previous: boolean, cluster = this.cluster.quiet()): Promise<LogAnswer> {
    return once(this.logs, `${keyOf(pod)} ${name} ${previous}`, async () => {
      if (this.logs.size >= MAX_LOGS) return "unavailable";
      try {
        const text = await cluster.logOf(pod, name, previous);
        return { ...readElectionLog(text), isEmpty: text.trim() === "" };
      } catch (error) {
        if (!isTrouble(error)) throw error;
        this.wasDeniedLogs ||= error.trouble === "forbidden";
        return error.trouble === "forbidden" ? "forbidden" : "unavailable";
      }
    });
  }
}

function queryKey({ namespace, name, node, address }: Query): string {
  return JSON.stringify([namespace, name, node, address]);
}

/** A lookup that has failed is made again. */
export function once<Value>(
  known: Map<string, Promise<Value>>,
  key: string,
  find: () => Promise<Value>,
): Promise<Value> {
  const forget = (error: unknown) => {
    known.delete(key);
    throw error;
  };
  const value = known.get(key) ?? find().catch(forget);
  known.set(key, value);
  return value;
}
