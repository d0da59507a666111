/** A Deployment or StatefulSet, its kubelets and the garbage collector. */

import type { Container, Pod } from "../../src/lock/pod.ts";
import { type Elector, ForLifeElector, type Host, TimedElector } from "./elector.ts";
import { NAMESPACE, type Version } from "./scenario.ts";
import { EPOCH_MS } from "./timeline.ts";
import type { World } from "./world.ts";

const SUFFIX_LETTERS = "bcdfghjklmnpqrstvwxz";

export class Workload {
  readonly ref;
  replicas: Replica[] = [];
  private wanted: Version;
  private readonly world: World;

  constructor(world: World) {
    this.world = world;
    this.wanted = world.scenario.old;
    this.ref = { kind: world.scenario.workload, namespace: NAMESPACE, name: "op" };
  }

  rollTo(version: Version): void {
    this.world.time.log?.("workload", `rolls to ${version.revision}`);
    this.wanted = version;
    this.reconcile();
  }

  /** One Pod at a time. A Deployment adds the new one first; a StatefulSet gives it the old one's name. */
  reconcile(): void {
    const { replicas: count, workload } = this.world.scenario;
    const staying = this.replicas.filter(({ pod }) => !pod.terminating);
    const fresh = staying.filter(({ version }) => version === this.wanted);
    const stale = staying.filter(({ version }) => version !== this.wanted);
    const ready = staying.filter(({ pod }) => pod.ready).length;
    if (workload === "statefulset") {
      for (let ordinal = 0; ordinal < count; ordinal++) {
        if (!this.replicas.some(({ name }) => name === `op-${ordinal}`)) this.add(`op-${ordinal}`);
      }
      if (staying.length === count && fresh.every(({ pod }) => pod.ready)) stale.at(-1)?.terminate();
    } else if (fresh.length < count && staying.length <= count) {
      const serial = this.world.serial++;
      const suffix = [400, 20, 1].map((unit) => SUFFIX_LETTERS[Math.floor(serial / unit) % 20]).join("");
      this.add(`op-${this.wanted.revision}-xx${suffix}`);
      this.reconcile();
    } else {
      (stale.find(({ pod }) => !pod.ready) ?? (ready > count ? stale[0] : undefined))?.terminate();
    }
  }

  private add(name: string): void {
    this.replicas.push(new Replica(this.world, name, this.wanted));
  }
}

/** One Pod: `pod` is how it really is, and the server hears of that late. */
class Replica implements Host {
  readonly name: string;
  readonly uid: string;
  readonly version: Version;
  readonly skewMs: number;
  cutUntilMs = 0;
  pod: Pod;
  elector: Elector | undefined;
  private restarts = 0;
  private isGone = false;
  private readonly world: World;

  constructor(world: World, name: string, version: Version) {
    const { random, server, time, scenario } = world;
    this.world = world;
    this.name = name;
    this.uid = `pod-${world.serial++}`;
    this.version = version;
    // Electors that go by the wall clock are safe among themselves only while their clocks nearly agree.
    const mostSkewMs = version.expiry.startsWith("wall") ? 300 : random.pick(300, 5000, 600_000);
    this.skewMs = random.between(-mostSkewMs, mostSkewMs);
    this.pod = {
      namespace: NAMESPACE,
      name,
      uid: this.uid,
      resourceVersion: "",
      createdMs: server.dateMs,
      phase: "Pending",
      reason: undefined,
      terminating: false,
      ready: false,
      node: `node-${name}`,
      serviceAccount: "op",
      workload: { kind: scenario.workload, namespace: NAMESPACE, name: "op" },
      revision: version.revision,
      containers: [{ name: "main", restarts: 0, state: "waiting", startedMs: undefined }],
      initContainers: [],
    };
    server.putPod(this.pod);
    time.after(random.between(300, 1500), () => this.startContainer());
  }

  terminate(): void {
    if (this.pod.terminating) return;
    const { server, time, random, workload } = this.world;
    this.pod = { ...this.pod, terminating: true };
    server.putPod({ ...(server.pods.get(this.name) as Pod), terminating: true });
    time.after(10, () => workload.reconcile());
    const graceMs = random.chance(0.1) ? random.between(2000, 8000) : random.between(10, 1000);
    this.whenConnected(graceMs, () => (this.elector ? this.elector.shutDown() : this.onExit()));
  }

  onLeading(): void {
    if (!this.pod.ready) this.report({ ready: true });
  }

  onExit(): void {
    const { time, random } = this.world;
    this.elector = undefined;
    const containers: Container[] = [{ ...this.pod.containers[0], state: "terminated" }];
    this.report({ containers, ready: false, ...(this.pod.terminating && { phase: "Succeeded" }) });
    if (!this.pod.terminating) time.after(random.between(100, 2000), () => this.startContainer());
  }

  private startContainer(): void {
    if (this.pod.terminating) return;
    const { world, version } = this;
    const startedMs = Math.floor((EPOCH_MS + world.time.nowMs + this.skewMs) / 1000) * 1000;
    const containers: Container[] = [{ name: "main", restarts: this.restarts++, state: "running", startedMs }];
    this.report({ containers, phase: "Running", ready: !version.readyOnlyAsLeader });
    this.elector = new (version.lock.style === "for-life" ? ForLifeElector : TimedElector)(world, this);
    if (version.competes) this.elector.start();
  }

  private report(status: Partial<Pod>): void {
    const { server, random, workload } = this.world;
    this.pod = { ...this.pod, ...status };
    this.whenConnected(random.chance(0.1) ? random.between(500, 3000) : random.between(5, 300), () => {
      if (this.isGone) return;
      server.putPod(this.pod);
      if (this.pod.phase === "Succeeded") this.vanish();
      else workload.reconcile();
    });
  }

  private vanish(): void {
    const { server, time, random, workload } = this.world;
    this.isGone = true;
    time.after(random.between(5, 300), () => {
      server.putPod(this.pod, true);
      workload.replicas = workload.replicas.filter((replica) => replica !== this);
      workload.reconcile();
      time.after(random.between(5, 250), () => {
        const lock = server.get(this.version.lock);
        if (lock?.ownerReferences[0]?.uid === this.uid) server.remove(lock, "collector");
      });
    });
  }

  private whenConnected(afterMs: number, act: () => void): void {
    const { time } = this.world;
    time.after(afterMs, () =>
      time.nowMs < this.cutUntilMs ? this.whenConnected(this.cutUntilMs - time.nowMs, act) : act(),
    );
  }
}
