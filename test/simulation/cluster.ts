/** The product's `Cluster`, answered from memory, with the faults that can befall a write. */

import {
  applyChange,
  type Change,
  FIELD_MANAGER,
  type LockObject,
  type Named,
  nameOf,
  type ObjectKind,
  type ObjectRef,
} from "../../src/lock/object.ts";
import type { Pod } from "../../src/lock/pod.ts";
import {
  type Cluster,
  ClusterError,
  type Got,
  type Listed,
  type Query,
  type Watch,
  type WatchedKind,
} from "../../src/run/cluster.ts";
import type { Process } from "./process.ts";
import type { Happening } from "./server.ts";
import type { World } from "./world.ts";

export class SimulatedCluster implements Cluster {
  private readonly world: World;
  private readonly process: Process;
  /** The version of each lock object that this process has read. */
  private readonly knowing = new Map<string, number>();

  constructor(world: World, process: Process) {
    this.world = world;
    this.process = process;
  }

  async get<Kind extends keyof Got>(kind: Kind, { name }: Named) {
    const { server } = this.world;
    const isLock = kind === "lease" || kind === "configmap" || kind === "endpoints";
    const found = await this.process.request(() => {
      if (isLock) return server.get({ kind: kind as ObjectKind, name });
      return kind === "namespace" ? { terminating: false } : this.items(kind).find((item) => item.name === name);
    });
    if (isLock && found) this.knowing.set(nameOf({ kind, name }), Number((found as LockObject).resourceVersion));
    return found as Got[Kind] | undefined;
  }

  list<Kind extends keyof Listed>(kind: Kind, { name }: Query) {
    const { server } = this.world;
    return this.process.request(() => ({
      items: this.items(kind).filter((item) => item.name === (name ?? item.name)) as Listed[Kind][],
      resourceVersion: String(server.version),
      serverTimeMs: server.dateMs,
    }));
  }

  /** Events keep their order, and can lag without a sign. */
  watch<Kind extends WatchedKind>(kind: Kind, { name }: Query, watch: Watch<Listed[Kind]>): Promise<string> {
    const { world, process } = this;
    const { server, time, random } = world;
    const backlog: Happening[] = [];
    let dueMs = 0;
    return new Promise((_, reject) => {
      const watcher = (happening: Happening) => {
        if (happening.kind !== kind || happening.item.name !== (name ?? happening.item.name)) return;
        if (process.isOver || !server.watchers.has(watcher)) return void server.watchers.delete(watcher);
        if (process.isCut || world.strikes(0.005, process.id, "broken watch")) {
          server.watchers.delete(watcher);
          return process.deliver(random.between(10, 3000), () => {
            backlog.length = 0;
            reject(new ClusterError("expired", "the watch broke"));
          });
        }
        const isLate = world.strikes(0.01, process.id, "lagging watch");
        dueMs = Math.max(dueMs, isLate ? world.faultEndMs() : time.nowMs + random.between(1, 15));
        backlog.push(happening);
        process.deliver(dueMs - time.nowMs, () => {
          const next = backlog.shift();
          if (next && !watch.signal.aborted) watch.onEvent({ deleted: next.deleted, item: next.item as Listed[Kind] });
        });
      };
      server.watchers.add(watcher);
      for (const missed of server.history.slice(Number(watch.resourceVersion))) watcher(missed);
    });
  }

  write(change: Change): Promise<void> {
    const { world, process } = this;
    const step = this.stepOf(change);
    const risk = step === "refresh" ? 0.008 : 0.04;
    const strikes = (fault: string) => world.strikes(risk, process.id, `${fault}: ${step}`);
    const knowing = step === "open" ? new Map(this.knowing) : this.knowing;

    if (strikes("kill before")) {
      process.kill();
      return process.timeOut();
    }
    if (strikes("delayed write")) {
      world.time.after(world.faultEndMs() - world.time.nowMs, () => this.apply(change, knowing));
      if (world.random.chance(0.3)) process.kill();
      return process.timeOut();
    }
    return process.request(() => {
      const stored = world.server.get(change.ref);
      if (stored && strikes("conflict")) {
        world.server.put({ ...stored, annotations: { ...stored.annotations, touched: String(world.serial++) } });
      }
      if (!this.apply(change, knowing)) throw new ClusterError("conflict", "the object has been modified");
      if (strikes("kill after")) process.kill();
      else if (strikes("lost reply")) return process.timeOut();
      else if (world.strikes(risk / 4, process.id, "interrupt")) process.deliver(20, () => process.interrupt.abort());
      return undefined;
    }, risk / 2);
  }

  evict({ uid }: Pod): Promise<undefined> {
    const { world, process } = this;
    return process.request(() => {
      world.workload.replicas.find((replica) => replica.uid === uid)?.terminate();
      if (world.strikes(0.1, process.id, "kill after: evict")) process.kill();
      return undefined;
    });
  }

  isGuarded(ref: ObjectRef): Promise<boolean> {
    return this.process.request(() => this.world.server.isGuarded(ref));
  }

  async can(): Promise<boolean> {
    return true;
  }

  async recordEvent(): Promise<void> {}

  serverNowMs(): number {
    return this.process.dateMs;
  }

  private items(kind: string): { name: string }[] {
    const { server, workload, time } = this.world;
    if (kind === "pod") return [...server.pods.values()];
    if (kind === "node")
      return workload.replicas.map(({ pod, cutUntilMs }) => ({
        name: pod.node ?? "",
        ready: time.nowMs >= cutUntilMs,
      }));
    if (kind === "lease" || kind === "configmap" || kind === "endpoints") return server.all(kind);
    const details = { ...workload.ref, annotations: {}, serviceAccount: "op" };
    return kind === workload.ref.kind ? [details] : [];
  }

  /** "open", "refresh", or the role of a new fence. */
  private stepOf(change: Change): string {
    const marker = change.verb === "delete" ? undefined : change.edit.annotations?.["kubectl-leader/fence"];
    const [head, role] = /^.*?"role":"(\w+)"/.exec(marker ?? "") ?? [];
    if (!head) return "open";
    return this.world.server.get(change.ref)?.annotations["kubectl-leader/fence"]?.startsWith(head) ? "refresh" : role;
  }

  private apply(change: Change, knowing: Map<string, number>): boolean {
    const { server, judge, time } = this.world;
    const before = server.get(change.ref);
    if (before?.resourceVersion !== (change.verb === "create" ? undefined : change.resourceVersion)) return false;
    const after = applyChange(before, change);
    time.log?.(this.process.id, `writes: ${this.stepOf(change)}`);
    if (after) server.put(after, FIELD_MANAGER);
    else if (before) server.remove(before, FIELD_MANAGER);
    judge.written(this.process, before, after, knowing);
    return true;
  }
}
