/** The product's `Cluster`, answered from memory, with the faults that can befall a write. */

import type { Cluster, Got, Listed, Query, Sieve, Watch, WatchedKind } from "../../src/kube/cluster.ts";
import { ClusterError } from "../../src/kube/cluster.ts";
import { decodeWorkloadDetails } from "../../src/kube/decode-workload.ts";
import {
  applyChange,
  type Change,
  FIELD_MANAGER,
  keyOf,
  type LockObject,
  type Named,
  nameOf,
  type ObjectKind,
  type ObjectRef,
  sameRef,
} from "../../src/lock/object.ts";
import type { Pod } from "../../src/lock/pod.ts";
import type { Right } from "../../src/lock/rights.ts";
import { forbidden, isHidden, mayRead } from "./access.ts";
import { doubtFence } from "./doubt-faults.ts";
import { deceiveUnderFence } from "./harass.ts";
import type { Sending } from "./judge.ts";
import { HEARTBEATS } from "./machine.ts";
import type { Process } from "./process.ts";
import { MARKER } from "./records.ts";
import type { Happening, PodEvent } from "./server.ts";
import { NAMESPACES } from "./setting.ts";
import { Violation } from "./timeline.ts";
import type { World } from "./world.ts";

type Item = { namespace?: string; name: string };

function isLockKind(kind: string): boolean {
  return kind === "lease" || kind === "configmap" || kind === "endpoints";
}

export class SimulatedCluster implements Cluster {
  protected readonly world: World;
  protected readonly process: Process;
  /** The version of each lock object that this process has read. */
  private readonly knowing = new Map<string, number>();

  constructor(world: World, process: Process) {
    this.world = world;
    this.process = process;
  }

  async get<Kind extends keyof Got>(kind: Kind, place: Named) {
    const { server, scenario } = this.world;
    const { namespace, name } = place;
    const isLock = isLockKind(kind);
    const found = await this.process.request(() => {
      if (!mayRead(scenario, namespace) || isHidden(scenario, kind, name)) throw forbidden(kind);
      if (kind === "lease" && namespace === HEARTBEATS) {
        return this.world.machines.find((machine) => machine.name === name && machine.hasNode)?.heartbeat;
      }
      if (isLock) return server.get({ kind: kind as ObjectKind, namespace, name });
      if (kind === "namespace") return NAMESPACES.includes(name) ? { terminating: false } : undefined;
      return kind === "pod" ? server.pods.get(keyOf(place)) : this.select(kind, place)[0];
    });
    if (isLock && found) this.knowing.set(nameOf({ kind, name }), Number((found as LockObject).resourceVersion));
    if (isLock && found) this.world.judge.everRead.add((found as LockObject).uid);
    if (found) this.note(kind, found, false, true);
    return found as Got[Kind] | undefined;
  }

  async list<Kind extends keyof Listed>(kind: Kind, query: Query, keep?: Sieve<Listed[Kind]>) {
    const { server, scenario } = this.world;
    const listing = await this.process.request(() => {
      if (!mayRead(scenario, query.namespace)) throw forbidden(kind);
      const items = this.select(kind, query) as Listed[Kind][];
      return { items, resourceVersion: String(server.version), serverTimeMs: server.dateMs };
    });
    if (keep) listing.items = listing.items.filter(keep);
    for (const item of listing.items) this.note(kind, item);
    return listing;
  }

  /** Events keep their order, and can lag without a sign. */
  watch<Kind extends WatchedKind>(kind: Kind, query: Query, watch: Watch<Listed[Kind]>): Promise<string> {
    const { world, process } = this;
    const { server, time, random } = world;
    if (!mayRead(world.scenario, query.namespace)) return process.request(() => Promise.reject(forbidden(kind)));
    const backlog: Happening[] = [];
    let dueMs = 0;
    return new Promise((_, reject) => {
      const watcher = (happening: Happening) => {
        if (happening.kind !== kind || !this.shows(kind, query, happening.item)) return;
        if (process.isOver || !server.watchers.has(watcher)) return void server.watchers.delete(watcher);
        if (process.isCut || world.strikes(0.005, process.id, "broken watch")) {
          server.watchers.delete(watcher);
          return process.deliver(random.between(10, 3000), () => {
            backlog.length = 0;
            reject(new ClusterError("expired", "the watch broke"));
          });
        }
        const isLate = world.strikes(0.01, process.id, "lagging watch");
        dueMs = Math.max(dueMs, process.deafUntilMs, isLate ? world.faultEndMs() : time.nowMs + random.between(1, 15));
        backlog.push(happening);
        process.deliver(dueMs - time.nowMs, () => {
          const next = backlog.shift();
          if (!next || watch.signal.aborted) return;
          this.note(kind, next.item, next.deleted);
          watch.onEvent({ deleted: next.deleted, item: next.item as Listed[Kind] });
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
    const sending = { author: process, atMs: world.time.nowMs, knowing };

    // The moment between a run's giving up on a successor and its fence is too short to be hit by chance.
    const idle = world.scenario.next.roles.find(({ lock, competes }) => !competes && sameRef(lock, change.ref));
    if (idle && this.closesAgain(change, step) && world.random.chance(0.5)) {
      world.workload.wake(idle);
      return process.sleep(200).then(() => this.write(change));
    }
    // So is the moment before it gives up on the old version too, when somebody may roll back.
    const isSource = world.scenario.old.roles.some(({ lock }) => sameRef(lock, change.ref));
    if (isSource && process.hasTurnedForward && this.closesAgain(change, step) && world.random.chance(0.5)) {
      process.hasTurnedForward = false;
      world.workload.rollTo(world.scenario.old);
      return process.sleep(3000).then(() => this.write(change));
    }
    if (strikes("kill before")) {
      process.kill();
      return process.timeOut();
    }
    if (strikes("delayed write")) {
      world.time.after(world.faultEndMs() - world.time.nowMs, () => this.apply(change, sending));
      if (world.random.chance(0.3)) process.kill();
      return process.timeOut();
    }
    return process.request(() => {
      const stored = world.server.get(change.ref);
      if (stored && strikes("conflict")) {
        world.server.put({ ...stored, annotations: { ...stored.annotations, touched: String(world.serial++) } });
      }
      if (!this.apply(change, sending)) throw new ClusterError("conflict", "the object has been modified");
      if (step === "releasing" || step === "fenced") deceiveUnderFence(world, process);
      if (step === "fenced" || step === "reserved") doubtFence(world, process);
      if (strikes("kill after")) process.kill();
      else if (strikes("lost reply")) return process.timeOut();
      else if (world.strikes(risk / 4, process.id, "interrupt")) process.deliver(20, () => process.interrupt.abort());
      return undefined;
    }, risk / 2);
  }

  rehearse(change: Change) {
    return this.process.request(() => applyChange(this.world.server.get(change.ref), change));
  }

  evict(pod: Pod, dryRun = false): Promise<undefined> {
    const { world, process } = this;
    return process.request(() => {
      if (!mayRead(world.scenario, pod.namespace) || isHidden(world.scenario, "pod", pod.name)) throw forbidden("pod");
      if (dryRun) return undefined;
      if (world.scenario.isStatic) world.time.fail(new Violation(`wrong eviction: ${pod.name} is a static Pod`));
      const stranger = world.namesakes.find(({ uid }) => uid === pod.uid);
      if (stranger) world.judge.evictedStranger(pod);
      stranger?.evict();
      world.workload.replicas.find(({ uid }) => uid === pod.uid)?.terminate();
      if (world.strikes(0.1, process.id, "kill after: evict")) process.kill();
      return undefined;
    });
  }

  isGuarded(): Promise<boolean> {
    return this.process.request(() => this.world.scenario.hasPolicy && !this.world.flaws.isGone);
  }

  /** A run that may install the policy is one in a scenario that has it. */
  installFencePolicy() {
    return this.process.request(() => "refused" as const);
  }

  enforcesPreference(): Promise<boolean> {
    return this.process.request(() => this.world.scenario.hasPolicy);
  }

  async can({ namespace }: Right): Promise<boolean> {
    return mayRead(this.world.scenario, namespace);
  }

  eventsAbout(place: Named): Promise<PodEvent[]> {
    return this.process.request(() => {
      if (!mayRead(this.world.scenario, place.namespace)) throw forbidden("event");
      return this.world.server.eventsAbout(place);
    });
  }

  async revisionOf(): Promise<undefined> {}

  async logOf(_pod: Named, _container: string, _previous?: boolean): Promise<string> {
    return "";
  }

  outlines(query: Query): Promise<Pod[]> {
    return this.list("pod", query).then(({ items }) => items);
  }

  async grantedTo(): Promise<ObjectRef[]> {
    return [];
  }

  async strayLeases() {
    return [];
  }

  quiet() {
    return this;
  }

  takeDenials(): string[] {
    return [];
  }

  async recordEvent(): Promise<void> {}

  serverNowMs(): number {
    return this.process.dateMs;
  }

  /** The run has been shown `item`. */
  private note(kind: string, item: object, isDeleted = false, isByName = false): void {
    const { podsSeen, versionsShown } = this.process;
    const { nowMs } = this.world.time;
    const { uid, resourceVersion } = item as LockObject;
    if (kind === "pod") podsSeen.set(uid, podsSeen.get(uid) ?? (isDeleted ? nowMs : undefined));
    // A gate goes by the locks that it reads by name. A list only finds them.
    else if (isLockKind(kind) && (isByName || !this.world.admission) && !versionsShown.has(resourceVersion))
      versionsShown.set(resourceVersion, nowMs);
  }

  private select(kind: string, query: Query): Item[] {
    return this.items(kind).filter((item) => this.shows(kind, query, item));
  }

  private shows(kind: string, { namespace, name, node }: Query, item: Item): boolean {
    if (node && (item as Pod).node !== node) return false;
    const matches = (!namespace || item.namespace === namespace) && item.name === (name ?? item.name);
    return matches && !isHidden(this.world.scenario, kind, item.name);
  }

  protected items(kind: string): Item[] {
    const { server, machines, namesakes } = this.world;
    if (kind === "pod") return [...server.pods.values()];
    if (kind === "node") return machines.filter(({ hasNode }) => hasNode).map(({ node }) => node);
    if (kind === "namespace") return NAMESPACES.map((name) => ({ name }));
    if (isLockKind(kind)) return server.all(kind);
    const workloads = [
      ...(this.world.scenario.isStatic ? [] : this.world.workloads.map(({ ref }) => ref)),
      ...namesakes.map((namesake) => namesake.workload),
    ];
    const byPlace = new Map(workloads.filter((one) => one.kind === kind).map((one) => [keyOf(one), one]));
    return [...byPlace.values()].map(({ namespace, name }) => {
      const template = { spec: { containers: [], serviceAccountName: name } };
      return decodeWorkloadDetails(kind, { metadata: { namespace, name }, spec: { selector: {}, template } });
    });
  }

  private closesAgain({ ref }: Change, step: string): boolean {
    const stored = this.world.server.get(ref);
    return (step === "fenced" || step === "sealed") && stored !== undefined && !stored.annotations[MARKER];
  }

  /** "open", "prefer", "refresh", or the role of a new fence. */
  private stepOf(change: Change): string {
    const marker = change.verb === "delete" ? undefined : change.edit.annotations?.[MARKER];
    const [head, role] = /^.*?"role":"(\w+)"/.exec(marker ?? "") ?? [];
    if (!head) return change.verb === "patch" && marker === undefined ? "prefer" : "open";
    return this.world.server.get(change.ref)?.annotations[MARKER]?.startsWith(head) ? "refresh" : role;
  }

  private apply(change: Change, sending: Sending): boolean {
    const { server, judge, time } = this.world;
    const before = server.get(change.ref);
    if (before?.resourceVersion !== (change.verb === "create" ? undefined : change.resourceVersion)) return false;
    const after = applyChange(before, change);
    time.log?.(this.process.id, `writes: ${this.stepOf(change)}`);
    const isPreference = this.stepOf(change) === "prefer";
    if (after?.annotations[MARKER] && !before?.annotations[MARKER]) this.world.flaws.noteFence();
    if (after) server.put(after, isPreference ? undefined : FIELD_MANAGER);
    else if (before) server.remove(before, FIELD_MANAGER);
    if (isPreference) judge.preferred(before as LockObject, after);
    else judge.written(sending, before, after);
    return true;
  }
}
