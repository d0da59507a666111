/** One Pod of the program: what really runs in it, and what its kubelet tells the server, late. */

import { Container } from "./container.ts";
import { canSpare, type Machine } from "./machine.ts";
import type { Version } from "./scenario.ts";
import { NAMESPACE } from "./setting.ts";
import { markedDeleted, newPod, type PodStatus, readiness, type WirePod } from "./wire.ts";
import type { Workload } from "./workload.ts";
import type { World } from "./world.ts";

/** What the kubelet allows a process whose Pod has no grace period left. */
const LAST_GRACE_MS = 2000;
/** The server takes the token of a Pod that has gone for at most this long. */
export const TOKEN_CACHE_MS = 10_000;

export class Replica {
  readonly name: string;
  readonly uid: string;
  readonly workload: Workload;
  readonly version: Version;
  readonly machine: Machine;
  readonly containers: Container[];
  readonly gracePeriodS: number;
  /** Its controller no longer counts on it. */
  isLeaving = false;
  /** When its grace period began. */
  deletedAtMs: number | undefined;
  /** When the object left the server. Its processes may run on. */
  removedAtMs: number | undefined;
  /** When the kubelet said that it was stopping the Pod. */
  killingAtMs: number | undefined;
  private refusedFromMs = Number.POSITIVE_INFINITY;
  private stored: WirePod;
  private isFinished = false;
  private readonly world: World;

  constructor(workload: Workload, world: World, name: string, version: Version, machine: Machine) {
    const { server, scenario } = world;
    this.workload = workload;
    this.world = world;
    this.name = name;
    this.uid = `pod-${world.serial++}`;
    this.version = version;
    this.machine = machine;
    this.gracePeriodS = scenario.deception === "no grace period" ? 0 : scenario.gracePeriodS;
    this.containers = this.createContainers();
    machine.isTaken = true;
    this.stored = newPod({
      workload: workload.ref,
      revision: version.revision,
      name,
      uid: this.uid,
      createdMs: server.dateMs,
      node: machine.name,
      hostNetwork: scenario.hostNetwork,
      gracePeriodS: this.gracePeriodS,
      hasToken: scenario.hasToken,
      isStatic: scenario.isStatic,
    });
    this.store({ ...this.stored, status: this.status() });
    this.startSoon();
  }

  get hostname(): string {
    return this.world.scenario.hostNetwork ? this.machine.name : this.name;
  }

  get isRunning(): boolean {
    return this.containers.some(({ isRunning }) => isRunning);
  }

  get isRemoved(): boolean {
    return this.removedAtMs !== undefined;
  }

  get isReady(): boolean {
    const { containers, version } = this;
    const hasLed = containers.some((container) => container.hasLed);
    return containers.every(({ isServing }) => isServing) && (hasLed || !version.readyOnlyAsLeader);
  }

  get reachesServer(): boolean {
    return !this.machine.isCut && this.world.time.nowMs < this.refusedFromMs;
  }

  get mayStartContainers(): boolean {
    return !this.isLeaving && !this.machine.isLost;
  }

  /** A deletion or an eviction, with the Pod's own grace period. */
  terminate(): void {
    const { server, time, random } = this.world;
    const { workload } = this;
    if (this.isLeaving) return;
    if (this.gracePeriodS === 0) {
      this.deleteByForce();
      return;
    }
    this.isLeaving = true;
    this.deletedAtMs = time.nowMs;
    this.store(markedDeleted(this.stored, server.dateMs, this.gracePeriodS));
    time.after(10, () => workload.reconcile());
    this.stopWithin(random.chance(0.1) ? 800 * Math.min(this.gracePeriodS, 10) : 1000);
  }

  deleteByForce(): void {
    if (this.isRemoved) return;
    if (this.machine.isCut) this.loseMachine();
    this.isLeaving = true;
    this.remove();
    // The kubelet has heard, so a partition that begins now saves nothing.
    if (!this.machine.isLost) this.stop(LAST_GRACE_MS);
  }

  /**
   * A forced deletion of a program that ignores SIGTERM, and works until its elector gives up. A live kubelet kills it
   * after its grace period. The Event can be lost, and a kubelet can die just after it has sent one.
   */
  deleteAndRunOn(hasEvent: boolean, isKubeletDead: boolean): void {
    const { world, machine, containers } = this;
    const { time, random, scenario } = world;
    const renewsForMs = random.pick(0, 0, random.between(0, TOKEN_CACHE_MS));
    const lifeMs = renewsForMs + scenario.retryMs + scenario.renewMs + 100;
    if (hasEvent) {
      for (const { name, isRunning } of containers) if (isRunning) this.announceKilling(`Stopping container ${name}`);
    }
    if (isKubeletDead) machine.lose();
    this.refusedFromMs = time.nowMs + renewsForMs;
    this.isLeaving = true;
    this.remove();
    this.killAfter(machine.isLost ? lifeMs : Math.min(lifeMs, 1000 * this.gracePeriodS + LAST_GRACE_MS));
  }

  /** The kubelet falls silent for good. The processes run on for a while, and may still reach the server. */
  loseMachine(): void {
    const { machine, world } = this;
    const { random, scenario, time } = world;
    if (machine.isLost) return;
    machine.lose();
    if (random.chance(0.5)) machine.cutUntil(Number.POSITIVE_INFINITY);
    const lifeMs = random.between(1000, random.pick(2 * scenario.leaseMs, 4 * scenario.leaseMs, 30_000));
    time.log?.(this.name, `loses ${machine.name}, and runs for ${lifeMs} ms more`);
    this.killAfter(lifeMs);
  }

  /** PodGC gives up on the Pod: it marks it Failed, with its containers as they were last reported, and deletes it. */
  collect(): void {
    const { random, scenario, machines } = this.world;
    const { workload } = this;
    if (this.isRemoved || this.isFinished) return;
    if (canSpare(machines) && random.chance(0.5)) this.machine.hasNode = false;
    const mark = { type: "DisruptionTarget", status: "True", reason: "DeletionByPodGC" };
    const conditions = [readiness(false), ...(random.chance(0.5) ? [mark] : [])];
    this.isLeaving = true;
    this.store({ ...this.stored, status: { ...this.stored.status, phase: "Failed", conditions } });
    workload.reconcile();
    this.world.troubleFor(random.pick(5, random.between(5, 2 * scenario.leaseMs)), () => this.remove());
  }

  /** Its image is there already, and its program starts in no time. */
  hurry(): void {
    for (const container of this.containers) container.start();
  }

  announceKilling(message: string): void {
    const { scenario, server } = this.world;
    if (!scenario.isOutside) server.noteKilling({ namespace: NAMESPACE, name: this.name }, message, this.machine);
  }

  /** Something has changed in a container. */
  report(): void {
    const { random, time } = this.world;
    const { workload } = this;
    if (this.isRemoved && !this.isRunning) time.after(0, () => workload.retire(this));
    this.machine.whenConnected(random.chance(0.1) ? random.between(500, 3000) : random.between(5, 300), () => {
      if (this.isRemoved || this.isFinished) return;
      this.store({ ...this.stored, status: this.status() });
      this.isFinished = this.killingAtMs !== undefined && !this.isRunning;
      if (this.isFinished) time.after(random.between(5, 300), () => this.remove());
      else workload.reconcile();
    });
  }

  private killAfter(ms: number): void {
    this.world.troubleFor(ms, () => {
      for (const container of this.containers) container.kill();
    });
  }

  private createContainers(): Container[] {
    const { world, version } = this;
    const { deception } = world.scenario;
    if (deception !== "sidecar" && deception !== "ephemeral container") {
      return version.roles.map((role) => new Container(world, this, `main${role.index || ""}`, "regular", role));
    }
    const kind = deception === "sidecar" ? "sidecar" : "ephemeral";
    return [new Container(world, this, "main", "regular"), new Container(world, this, kind, kind, version.roles[0])];
  }

  /** A Pod waits for its volume while an earlier one of its name still runs, so no two processes share a host name. */
  private startSoon(): void {
    const { time, random } = this.world;
    const { workload } = this;
    time.after(random.between(300, 1500), () => {
      if (!this.mayStartContainers || this.isRunning) return;
      if (workload.replicas.some(({ name, isRunning }) => name === this.name && isRunning)) this.startSoon();
      else for (const container of this.containers) container.start();
    });
  }

  private stopWithin(ms: number): void {
    this.machine.whenConnected(this.world.random.between(5, 50), () => this.isRemoved || this.stop(ms));
  }

  /** A container that only keeps the elector company exits first. */
  private stop(withinMs: number): void {
    const { time, random } = this.world;
    this.killingAtMs ??= time.nowMs;
    for (const container of this.containers) {
      container.cancelStart();
      if (!container.isRunning) continue;
      this.announceKilling(`Stopping container ${container.name}`);
      time.after(container.role ? random.between(10, withinMs) : 5, () => container.shutDown());
    }
    if (!this.isRunning) this.report();
  }

  /** The phase follows the regular containers alone, so it can be final while another kind runs. */
  private status(): PodStatus {
    const of = (wanted: string) => this.containers.filter(({ kind }) => kind === wanted);
    const statusesOf = (kind: string) => of(kind).flatMap(({ statuses }) => statuses);
    const containerStatuses = statusesOf("regular");
    const hasFinalPhase = this.killingAtMs !== undefined && !of("regular").some(({ isRunning }) => isRunning);
    const hasStarted = containerStatuses.some(({ state, lastState }) => !state?.waiting || lastState?.terminated);
    const hasFailed = containerStatuses.some(({ state }) => state?.terminated?.exitCode);
    return {
      phase: hasFinalPhase ? (hasFailed ? "Failed" : "Succeeded") : hasStarted ? "Running" : "Pending",
      conditions: [readiness(this.isReady && containerStatuses.every(({ ready }) => ready))],
      containerStatuses,
      initContainerStatuses: statusesOf("sidecar"),
      ephemeralContainerStatuses: statusesOf("ephemeral"),
    };
  }

  private remove(): void {
    const { server, time, random, judge } = this.world;
    const { workload } = this;
    if (this.isRemoved) return;
    this.removedAtMs = time.nowMs;
    this.store(markedDeleted(this.stored, server.dateMs, 0), true);
    if (this.isRunning) workload.reconcile();
    else workload.retire(this);
    time.after(random.between(5, 250), () => {
      const lock = server.get(this.version.roles[0].lock);
      if (lock?.ownerReferences[0]?.uid !== this.uid) return;
      server.remove(lock, "collector");
      judge.deleted(lock);
    });
  }

  private store(pod: WirePod, deleted = false): void {
    this.stored = pod;
    if (!this.world.scenario.isOutside) this.world.server.putPod(pod, deleted);
  }
}
