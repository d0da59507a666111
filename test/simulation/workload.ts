/** The controller of the program's Deployment or StatefulSet. */

import { doubtRollout } from "./doubt-faults.ts";
import { Replica } from "./replica.ts";
import type { Role, Version } from "./scenario.ts";
import { NAMESPACE } from "./setting.ts";
import type { World } from "./world.ts";

const SUFFIX_LETTERS = "bcdfghjklmnpqrstvwxz";

/** What an upgrade did to the workload, and when. */
export type Order = { atMs: number } & ({ revision: string } | { pauseUntilMs: number });

export class Workload {
  readonly ref;
  /** Every Pod that is on the server, or in which something still runs. */
  replicas: Replica[] = [];
  wanted: Version;
  generation = 1;
  readonly orders: Order[] = [];
  /** As its controller last wrote it. */
  status = { observedGeneration: 0, replicas: 0, updatedReplicas: 0 };
  private pausedUntilMs = 0;
  private readonly world: World;

  constructor(world: World, name = "op") {
    this.world = world;
    this.wanted = world.scenario.old;
    this.ref = { kind: world.scenario.workload, namespace: NAMESPACE, name };
  }

  rollTo(version: Version): void {
    this.world.time.log?.("workload", `rolls to ${version.revision}`);
    this.orders.push({ atMs: this.world.time.nowMs, revision: version.revision });
    if (version !== this.wanted) doubtRollout(this.world, ++this.generation);
    this.wanted = version;
    this.reconcile();
  }

  pauseUntil(endMs: number): void {
    const { time } = this.world;
    this.pausedUntilMs = Math.max(this.pausedUntilMs, endMs);
    time.after(endMs - time.nowMs, () => this.reconcile());
  }

  has(version: Version): boolean {
    return this.replicas.some((replica) => replica.version === version);
  }

  /** Electors that had not competed for `role` begin to. */
  wake(role: Role): void {
    role.competes = true;
    for (const { containers } of this.replicas) containers.find((container) => container.role === role)?.compete();
  }

  /** One Pod at a time. A Deployment adds the new one first, and waits until it is Ready; a StatefulSet gives it the old one's name. */
  reconcile(): void {
    if (this.world.time.nowMs < this.pausedUntilMs) return;
    const { replicas: count, workload } = this.world.scenario;
    const staying = this.replicas.filter(({ isLeaving }) => !isLeaving);
    const fresh = staying.filter(({ version }) => version === this.wanted);
    const stale = staying.filter(({ version }) => version !== this.wanted);
    const ready = staying.filter(({ isReady }) => isReady).length;
    this.status = { observedGeneration: this.generation, replicas: staying.length, updatedReplicas: fresh.length };
    if (workload === "statefulset") {
      for (let ordinal = 0; ordinal < count; ordinal++) {
        const name = `op-${ordinal}`;
        if (!this.replicas.some((replica) => replica.name === name && !replica.isRemoved)) this.add(name);
      }
      if (staying.length === count && fresh.every(({ isReady }) => isReady)) stale.at(-1)?.terminate();
    } else if (fresh.length < count && staying.length <= count) {
      if (this.add(this.nameFor(this.wanted))) this.reconcile();
    } else if (stale.length + fresh.filter(({ isReady }) => isReady).length > count) {
      (stale.find(({ isReady }) => !isReady) ?? (ready > count ? stale[0] : undefined))?.terminate();
    }
  }

  /** A Pod of a revision that was on its way out, as after a short rollback. It starts at once, and stays for a while. */
  straggle(version: Version): void {
    const { world, ref } = this;
    if (ref.kind !== "deployment") return;
    this.pauseUntil(world.time.nowMs + 3000 + world.scenario.leaseMs);
    world.troubleUntil(this.pausedUntilMs + 2000);
    if (this.add(this.nameFor(version), version)) this.replicas.at(-1).hurry();
  }

  private nameFor({ revision }: Version): string {
    const serial = this.world.serial++;
    const suffix = [400, 20, 1].map((unit) => SUFFIX_LETTERS[Math.floor(serial / unit) % 20]).join("");
    return `${this.ref.name}-${revision}-xx${suffix}`;
  }

  /** Nothing is left of `replica`. */
  retire(replica: Replica): void {
    if (!this.replicas.includes(replica)) return;
    this.replicas = this.replicas.filter((other) => other !== replica);
    replica.machine.vacate();
    this.reconcile();
  }

  /** False if it must wait for a machine. */
  private add(name: string, version = this.wanted): boolean {
    const machine = this.world.machines.find(({ isTaken, isLost }) => !isTaken && !isLost);
    const podName = this.world.scenario.isStatic ? `${this.ref.name}-${machine?.name}` : name;
    if (machine) this.replicas.push(new Replica(this, this.world, podName, version, machine));
    return machine !== undefined;
  }
}
