/** The API server as one run sees it. Requests take no time, so the number of reads never shifts a transcript. */

import { type Cluster, ClusterError, type EventNote, type Query, type Right } from "../../src/kube/cluster.ts";
import { decodeLock } from "../../src/kube/decode.ts";
import {
  applyChange,
  type Change,
  FIELD_MANAGER,
  type LockObject,
  type Named,
  type ObjectRef,
} from "../../src/lock/object.ts";
import type { Node, Pod } from "../../src/lock/pod.ts";
import { scriptedGates } from "./gates.ts";
import { describeLock, differsOnlyInTimes, nameWrite } from "./lock-words.ts";
import { editLock, findLock, refText } from "./locks.ts";
import { placeText, withNicknames } from "./names.ts";
import type { Run } from "./run.ts";
import { matches, type Stored } from "./store.ts";
import type { Ban, World } from "./world.ts";

/** Since requests take no time, a loop of them would never reach a timeout. */
const MAX_REQUESTS = 20_000;

export class ScriptedCluster implements Cluster {
  readonly gates: Cluster["gates"];
  private readonly run: Run;
  private readonly world: World;
  private readonly denials = new Set<string>();
  private requests = 0;

  constructor(run: Run) {
    this.run = run;
    this.world = run.world;
    this.gates = scriptedGates(run);
  }

  get(kind, place: Named) {
    return this.request("get", kind, place.namespace, () => {
      if (kind === "namespace") {
        const state = this.world.namespaces.get(place.name);
        return state === "missing" ? undefined : { terminating: state === "terminating" };
      }
      const stored = this.world.store.find(kind, place);
      if (!stored && kind === "lease" && place.namespace === "kube-node-lease")
        return this.heartbeatOf(place.name) as never;
      if (stored && this.isHidden(stored)) throw new ClusterError("forbidden", `access to pod ${place.name} denied`);
      return stored?.decoded as never;
    });
  }

  list(kind, query: Query, keep = (_) => true) {
    const { store } = this.world;
    return this.request("list", kind, query.namespace, () => {
      const listed = store.all().filter((stored) => this.isListed(stored, kind, query));
      const items = listed.map(({ decoded }) => decoded as never).filter(keep);
      return { items, resourceVersion: String(store.history.length), serverTimeMs: this.world.serverNowMs };
    });
  }

  watch(kind, query: Query, { resourceVersion, onEvent, signal }) {
    const { store } = this.world;
    const watcher = (stored: Stored) => {
      if (!this.isListed(stored, kind, query)) return;
      this.run.deliver(0, () => signal.aborted || onEvent({ deleted: stored.deleted, item: stored.decoded }));
    };
    return this.request("watch", kind, query.namespace, () => {
      for (const missed of store.history.slice(Number(resourceVersion))) watcher(missed);
      store.watchers.add(watcher);
      return new Promise<string>((resolve) =>
        signal.addEventListener("abort", () => {
          store.watchers.delete(watcher);
          resolve(String(store.history.length));
        }),
      );
    });
  }

  write(change: Change, dryRun = false): Promise<void> {
    const { run, world } = this;
    const { verb, ref } = change;
    return this.request(verb, ref.kind, ref.namespace, () => {
      const name = nameWrite(change, world.store.find(ref.kind, ref)?.decoded as LockObject);
      if (dryRun) return this.dryRun(change, name);
      this.admit(change);
      for (const hook of world.takeHooks("before", name)) hook.act();
      return run.whileAlive(() => {
        const [late] = world.takeHooks("late", name);
        if (late) {
          run.tell(`${name}: no reply, and still on its way`);
          world.time.after(late.delayMs, () => this.apply(change, `${name}, arriving late`));
          throw new ClusterError("unavailable", "no reply");
        }
        if (!this.apply(change, name)) throw new ClusterError("conflict", "the object has been modified");
        return this.reply(name);
      });
    });
  }

  /** It shows in no transcript, since it changes nothing. */
  rehearse(change: Change) {
    const { verb, ref } = change;
    return this.request(verb, ref.kind, ref.namespace, () => {
      this.admit(change);
      const stored = this.world.store.find(ref.kind, ref)?.decoded as LockObject;
      if (this.world.denied.includes(nameWrite(change, stored)))
        throw new ClusterError("rejected", "a webhook denied it");
      return applyChange(stored, change);
    });
  }

  evict(pod: Pod, dryRun = false): Promise<string | undefined> {
    const { run, world } = this;
    return this.request("create", "pod/eviction", pod.namespace, () => {
      const name = withNicknames(`evict ${placeText(pod)}`);
      run.tell(`${name}${dryRun ? ", as a dry run" : ""}${world.hasBudget ? ": refused" : ""}`);
      if (world.hasBudget) return "Cannot evict pod as it would violate the pod's disruption budget.";
      if (dryRun) return undefined;
      [...world.pods.values()].find(({ uid }) => uid === pod.uid)?.shutDown();
      return this.reply(name);
    });
  }

  isGuarded(ref: ObjectRef): Promise<boolean | undefined> {
    const { world } = this;
    const isAnswered = findLock(world, ref) && !this.isBanned("we", "patch", ref.kind, ref.namespace);
    return this.request("create", "review", "", () => (isAnswered ? world.hasPolicy : undefined));
  }

  installFencePolicy(dryRun = false) {
    const { run, world } = this;
    return this.request("create", "review", "", () => {
      const installs = world.mayInstallPolicy && !world.hasPolicy;
      if (installs && !dryRun) run.tell("install the policy");
      if (installs && !dryRun) world.hasPolicy = true;
      return installs ? "created" : "refused";
    });
  }

  enforcesPreference(ref: ObjectRef): Promise<boolean | undefined> {
    return this.isGuarded(ref);
  }

  can({ verb, kind, subresource, namespace }: Right, account?: Named): Promise<boolean> {
    const resource = subresource ? `${kind}/${subresource}` : kind;
    const who = account ? "the service account" : "we";
    return this.request("create", "review", "", () => !this.isBanned(who, verb, resource, namespace));
  }

  recordEvent(on: LockObject, { reason, isWarning }: EventNote): Promise<void> {
    const line = `records the ${isWarning ? "warning " : ""}Event ${reason} on ${refText(on)}`;
    return this.request("create", "event", on.namespace, () => this.run.tell(line));
  }

  eventsAbout({ namespace, name }: Named) {
    const fromKubelet = { kind: "pod", reason: "Killing", reporter: "kubelet" };
    return this.request("list", "event", namespace, () =>
      this.world.events
        .filter((event) => event.namespace === namespace && event.name === name)
        .map(({ message, timeMs, node }) => ({ ...fromKubelet, node, message, timeMs, createdMs: timeMs })),
    );
  }

  async revisionOf() {
    return undefined;
  }

  async logOf({ namespace, name }: Named, container: string) {
    if (this.isBanned("we", "get", "log", namespace)) throw new ClusterError("forbidden", "you may not read logs");
    const electors = this.world.electors.filter((it) => it.pod?.place.name === name && it.container === container);
    return electors.map(({ log }) => log).join("");
  }

  async grantedTo() {
    return [];
  }

  async strayLeases() {
    return [];
  }

  async outlines(query: Query) {
    return (await this.list("pod", query)).items;
  }

  quiet() {
    return new ScriptedCluster(this.run);
  }

  takeDenials(): string[] {
    const denials = [...this.denials].sort();
    this.denials.clear();
    return denials;
  }

  serverNowMs(): number {
    return this.world.serverNowMs;
  }

  /** A Node that is Ready was heard from just now. */
  private heartbeatOf(name: string) {
    const node = this.world.store.find("node", { namespace: "", name })?.decoded as Node | undefined;
    const spec = { holderIdentity: name, renewTime: new Date(node?.ready ? this.serverNowMs() : 0).toISOString() };
    return node && decodeLock("lease", { metadata: { name }, spec });
  }

  private request<T>(verb: string, resource: string, namespace: string | undefined, answer: () => T) {
    return this.run.whileAlive(() => {
      if (++this.requests > MAX_REQUESTS) throw new Error(`more than ${MAX_REQUESTS} requests`);
      if (this.world.isDown) throw new ClusterError("unavailable", "connection refused");
      if (!this.isBanned("we", verb, resource, namespace)) return answer();
      const denial = `${verb} ${plural(resource)} ${namespace ? `in ${namespace}` : "cluster-wide"}`;
      this.denials.add(denial);
      throw new ClusterError("forbidden", `forbidden: cannot ${denial}`);
    });
  }

  private reply(write: string): Promise<undefined> {
    for (const hook of this.world.takeHooks("after", write)) hook.act();
    return this.run.whileAlive(() => {
      if (this.world.takeHooks("lost", write).length === 0) return undefined;
      this.run.tell("gets no reply");
      throw new ClusterError("unavailable", "no reply");
    });
  }

  private admit({ verb, ref }: Change): void {
    if (verb === "create" && this.world.namespaces.has(ref.namespace))
      throw new ClusterError("no-namespace", "it has gone");
  }

  private dryRun(change: Change, name: string): void {
    this.run.tell(`${name}, as a dry run`);
    if (!this.fits(change)) throw new ClusterError("conflict", "the object has been modified");
  }

  private fits(change: Change): boolean {
    const { resourceVersion, uid } = findLock(this.world, change.ref)?.metadata ?? {};
    if (change.verb === "create") return uid === undefined;
    return resourceVersion === change.resourceVersion && (change.verb === "patch" || uid === change.uid);
  }

  /** It writes to the log directly, because a late write can outlive its run. */
  private apply(change: Change, name: string): boolean {
    const { run, world } = this;
    const { ref } = change;
    if (!this.fits(change)) {
      world.log.add(run.id, `${name}: conflict`);
      return false;
    }
    const before = findLock(world, ref);
    if (change.verb === "delete") world.store.remove(ref.kind, ref);
    else editLock(world, ref, change.edit, FIELD_MANAGER);
    const after = findLock(world, ref);
    const isRefresh = !name.startsWith("open") && differsOnlyInTimes(before, after);
    run.noteWrite(refText(ref), isRefresh);
    if (!isRefresh) world.log.add(run.id, `${name}: ${before ? "" : "created, "}${describeLock(after)}`);
    return true;
  }

  private isBanned(who: Ban["who"], verb: string, resource: string, namespace: string | undefined): boolean {
    return this.world.bans.some(
      (ban) =>
        ban.who === who &&
        ban.verb === verb &&
        ban.resource === plural(resource) &&
        !(ban.onlyClusterWide && namespace),
    );
  }

  private isListed(stored: Stored, kind: string, query: Query): boolean {
    return stored.kind === kind && matches(stored, query) && !this.isHidden(stored);
  }

  private isHidden({ kind, wire }: Stored): boolean {
    return kind === "pod" && [...this.world.pods.values()].some((pod) => pod.isHidden && pod.uid === wire.metadata.uid);
  }
}

/** `leases`, `endpoints`, `pods/eviction`. */
function plural(resource: string): string {
  return resource.replace(/s?(?=\/|$)/, "s");
}
