/** One container of the program: whether its process really runs, and what the kubelet believes of it. */

import { type Elector, ForLifeElector, type Host, TimedElector } from "./elector.ts";
import type { Replica } from "./replica.ts";
import type { Role } from "./scenario.ts";
import { type ContainerState, type ContainerStatus, containerStatus, exited, notFound, running } from "./wire.ts";
import type { World } from "./world.ts";

export type ContainerKind = "regular" | "sidecar" | "ephemeral";

export class Container {
  readonly kind: ContainerKind;
  /** Undefined if it takes no part in any election. */
  readonly role: Role | undefined;
  isRunning = false;
  hasLed = false;
  /** The lines of this run, and of the one before. */
  logs = [new Set<string>(), new Set<string>()];
  /** It runs, and does nothing yet. */
  private isWarmingUp = false;
  private outlivesElector = false;
  private readonly baseName: string;
  private elector: Elector | undefined;
  starts = 0;
  private state: ContainerState = { waiting: { reason: "ContainerCreating" } };
  private lastState: ContainerState = {};
  /** An ephemeral container never restarts: someone adds another, and the Pod lists them all. */
  private readonly predecessors: ContainerStatus[] = [];
  private readonly world: World;
  private readonly replica: Replica;

  constructor(world: World, replica: Replica, name: string, kind: ContainerKind, role?: Role) {
    this.world = world;
    this.replica = replica;
    this.baseName = name;
    this.kind = kind;
    this.role = role;
  }

  get name(): string {
    return this.kind === "ephemeral" ? `${this.baseName}-${this.predecessors.length}` : this.baseName;
  }

  get isServing(): boolean {
    return this.isRunning && !this.isWarmingUp;
  }

  get statuses(): ContainerStatus[] {
    if (this.kind === "ephemeral") return [...this.predecessors, containerStatus(this.name, 0, this.state)];
    return [containerStatus(this.name, Math.max(0, this.starts - 1), this.state, this.lastState)];
  }

  start(): void {
    const { world, replica, role } = this;
    if (!replica.mayStartContainers) return;
    if (this.kind === "ephemeral" && this.starts > 0) this.predecessors.push(...this.statuses.slice(-1));
    this.isRunning = true;
    this.logs = [new Set(), this.logs[0]];
    this.noteStart();
    const isNew = replica.version === world.scenario.next;
    if (role && isNew && this.starts === 1 && world.doubts("Pods start slowly", 1, replica.name)) this.warmUp();
    else if (role?.competes && role.delayMs && this.starts === 1) world.time.after(role.delayMs, () => this.compete());
    else if (role?.competes) this.compete();
  }

  compete(): void {
    const { world, replica, role } = this;
    if (!role || !this.isServing || this.elector) return;
    const host: Host = {
      replica,
      role,
      onLeading: () => this.onLeading(),
      onExit: () => this.onExit(),
      log: this.logs[0],
    };
    this.elector = new (role.lock.style === "for-life" ? ForLifeElector : TimedElector)(world, host);
    this.elector.start();
  }

  /** SIGTERM. */
  shutDown(): void {
    const { world, replica } = this;
    const isGraceful = replica.deletedAtMs !== undefined && !replica.isRemoved;
    this.outlivesElector =
      !!this.elector && isGraceful && world.doubts("Pods outlive their elector", 0.8, replica.name);
    if (this.elector) this.elector.shutDown();
    else this.kill();
  }

  kill(): void {
    this.outlivesElector = false;
    if (this.elector) this.elector.exit();
    else if (this.isRunning) this.onExit();
  }

  /** The Pod is being deleted, so a container that has not started never will. */
  cancelStart(): void {
    if (this.starts === 0) this.state = notFound();
  }

  /**
   * The kubelet loses track of the process, which runs on, and starts the container again. The second process waits
   * for a port that the first holds, so there is still one elector.
   */
  dropFromSight(): void {
    const { time, random, scenario } = this.world;
    if (!this.isRunning || !this.state.running) return;
    if (random.chance(0.7)) this.state = notFound();
    else [this.state, this.lastState] = [{ waiting: { reason: "ContainerCreating" } }, notFound()];
    const { state, replica } = this;
    const restartMs = random.pick(0, random.between(100, 2 * scenario.leaseMs));
    if (restartMs > 0) replica.report();
    time.after(restartMs, () => state === this.state && replica.mayStartContainers && this.noteStart());
  }

  private noteStart(): void {
    if (this.state.terminated) this.lastState = this.state;
    this.state = running(this.replica.machine.clockMs);
    this.starts++;
    this.replica.report();
  }

  /** A restart is quick. The Pods of a seed all take as long, with the plugin and without it. */
  private warmUp(): void {
    const { world, replica, role } = this;
    const { random } = world;
    this.isWarmingUp = true;
    random.aside("warm-up", () =>
      world.troubleFor(random.between(2000, random.pick(10_000, 45_000, 45_000, 120_000)), () => {
        if (!this.isWarmingUp) return;
        this.isWarmingUp = false;
        replica.report();
        if (role?.competes) this.compete();
      }),
    );
  }

  private onLeading(): void {
    const { world, replica, elector } = this;
    const wasReady = replica.isReady;
    this.hasLed = true;
    if (!wasReady) replica.report();
    const crashes = replica.version === world.scenario.next || world.scenario.goal === "release";
    if (!crashes || !world.doubts("Pods crash after they lead", 0.8, replica.name)) return;
    world.troubleFor(world.random.between(50, 5000), () => elector === this.elector && this.kill());
  }

  /** The rest of the program takes its time, up to the end of the grace period. */
  private linger(): void {
    const { world, replica } = this;
    const leftMs = (replica.deletedAtMs ?? 0) + 1000 * replica.gracePeriodS - world.time.nowMs;
    world.troubleFor(Math.max(0, leftMs), () => this.kill());
  }

  private onExit(): void {
    const { time, random } = this.world;
    this.elector = undefined;
    if (this.outlivesElector) {
      this.linger();
      return;
    }
    this.isRunning = false;
    this.isWarmingUp = false;
    this.hasLed = false;
    // A container that the kubelet has lost keeps that status, since nobody saw it exit.
    this.state = this.state.running ? exited(this.state, this.replica.machine.clockMs) : notFound();
    this.replica.report();
    time.after(random.between(100, 2000), () => this.start());
  }
}
