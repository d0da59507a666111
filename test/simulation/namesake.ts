/** A Pod that has the host name of one of the program's, and nothing to do with its locks. */

import type { Workload } from "../../src/lock/pod.ts";
import { EPOCH_MS } from "./timeline.ts";
import type { ContainerState, WirePod } from "./wire.ts";
import { containerStatus, exited, GRACE_PERIOD_S, markedDeleted, newPod, readiness, running } from "./wire.ts";
import type { World } from "./world.ts";

/** Further back than any clock is off. */
const LONG_AGO_MS = EPOCH_MS - 3 * 3_600_000;

export class Namesake {
  readonly workload: Workload;
  readonly name: string;
  private pod: WirePod;
  private state: ContainerState = running(LONG_AGO_MS);
  private lastState: ContainerState = {};
  private restarts = 0;
  private readonly world: World;

  constructor(world: World, workload: Workload, name: string) {
    this.world = world;
    this.workload = workload;
    this.name = name;
    this.pod = this.create(LONG_AGO_MS);
    // No process outside the cluster has the name of a Pod that runs beside the lock.
    if (world.scenario.isOutside) this.state = exited(this.state, LONG_AGO_MS + 60_000);
    this.report(world.scenario.isOutside ? "Succeeded" : "Running");
  }

  get uid(): string | undefined {
    return this.pod.metadata?.uid;
  }

  end(): void {
    if (this.exit()) this.report("Succeeded");
  }

  restart(): void {
    if (!this.exit()) return;
    const { time, random } = this.world;
    const { state } = this;
    this.report("Running");
    time.after(random.between(100, 2000), () => state === this.state && this.start(this.restarts + 1, state));
  }

  /** Its StatefulSet replaces it at once. */
  evict(): void {
    const { server } = this.world;
    this.pod = markedDeleted(this.pod, server.dateMs, GRACE_PERIOD_S);
    server.noteKilling(
      { namespace: this.workload.namespace, name: this.name },
      "Stopping container main",
      this.machine,
    );
    this.exit();
    this.report("Succeeded");
    server.putPod(this.pod, true);
    this.pod = this.create(server.dateMs);
    this.start(0, {});
  }

  private get machine() {
    return this.world.machines[this.world.machines.length - 1];
  }

  private get clockMs(): number {
    return this.machine.clockMs;
  }

  private create(createdMs: number): WirePod {
    const { workload, name, world, machine } = this;
    return newPod({ workload, revision: "ddddd", name, uid: `pod-${world.serial++}`, createdMs, node: machine.name });
  }

  private start(restarts: number, lastState: ContainerState): void {
    this.restarts = restarts;
    this.lastState = lastState;
    this.state = running(this.clockMs);
    this.report("Running");
  }

  private exit(): boolean {
    if (!this.state.running) return false;
    this.state = exited(this.state, this.clockMs);
    return true;
  }

  private report(phase: string): void {
    const main = containerStatus("main", this.restarts, this.state, this.lastState);
    this.pod = { ...this.pod, status: { phase, conditions: [readiness(main.ready)], containerStatuses: [main] } };
    this.world.server.putPod(this.pod);
  }
}

/** One for each host name that the program is likely to use. */
export function createNamesakes(world: World): Namesake[] {
  const { namesakesIn: namespace, hostNetwork, replicas } = world.scenario;
  if (!namespace) return [];
  const workload = { kind: "statefulset", namespace, name: hostNetwork ? "worker" : "op" };
  const length = hostNetwork ? replicas + 1 : replicas;
  return Array.from({ length }, (_, ordinal) => new Namesake(world, workload, `${workload.name}-${ordinal}`));
}
