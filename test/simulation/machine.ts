/** A machine as it really is, and the Node that stands for it. It takes one Pod of the program at a time. */

import { decodeNode } from "../../src/kube/decode.ts";
import type { LockObject } from "../../src/lock/object.ts";
import type { Node } from "../../src/lock/pod.ts";
import { blankObject } from "./records.ts";
import { timeText, writtenBy } from "./server.ts";
import { EPOCH_MS } from "./timeline.ts";
import type { World } from "./world.ts";

const MACHINES = 10;
export const HEARTBEATS = "kube-node-lease";
const HEARTBEAT_MS = 10_000;
const MOST_SKEW_MS = 600_000;

export class Machine {
  readonly name: string;
  /** Until then neither its kubelet nor its processes reach the server. */
  cutUntilMs = 0;
  /** Its kubelet does nothing any more, and its processes run on. */
  isLost = false;
  hasNode = true;
  isTaken = false;
  private skewMs: number;
  /** When its kubelet last fell silent. */
  private silentSinceMs = 0;
  /** One of the times at which its kubelet renews its Lease. */
  private readonly firstBeatMs: number;
  private readonly world: World;

  constructor(world: World, name: string, skewMs: number) {
    this.world = world;
    this.name = name;
    this.skewMs = skewMs;
    this.firstBeatMs = -world.random.between(1, HEARTBEAT_MS);
  }

  get clockMs(): number {
    return EPOCH_MS + this.world.time.nowMs + this.skewMs;
  }

  get isCut(): boolean {
    return this.world.time.nowMs < this.cutUntilMs;
  }

  /** While its kubelet is silent, the time at which the Node ceases to be Ready. */
  get readyUntilMs(): number {
    return this.silentSinceMs + this.world.scenario.readyLagMs;
  }

  get mayJump(): boolean {
    return !mustAgree(this.world);
  }

  get node(): Node {
    const isReady = !this.isSilent || this.world.time.nowMs < this.readyUntilMs;
    const conditions = [{ type: "Ready", status: isReady ? "True" : "Unknown" }];
    return decodeNode({ metadata: { name: this.name }, status: { conditions } });
  }

  /** The kubelet's Lease. A renewal that fell into a silence is made as that ends. */
  get heartbeat(): LockObject {
    const { name, silentSinceMs, cutUntilMs, firstBeatMs } = this;
    const heardMs = this.isSilent ? silentSinceMs : this.world.time.nowMs;
    const dueMs = heardMs - ((heardMs - firstBeatMs) % HEARTBEAT_MS);
    const atMs = !this.isSilent && dueMs > silentSinceMs ? Math.max(dueMs, cutUntilMs) : dueMs;
    return {
      ...blankObject({ kind: "lease", namespace: HEARTBEATS, name }),
      uid: `heartbeat-${name}`,
      resourceVersion: `beat-${atMs}`,
      creationTimestamp: timeText(EPOCH_MS - 24 * 3_600_000),
      ownerReferences: [{ apiVersion: "v1", kind: "Node", name, uid: `node-${name}` }],
      managedFields: writtenBy("kubelet", timeText(EPOCH_MS + atMs)),
      spec: {
        holderIdentity: name,
        leaseDurationSeconds: 40,
        renewTime: timeText(EPOCH_MS + atMs + this.skewMs, true),
      },
    };
  }

  cutUntil(endMs: number): void {
    this.fallSilent();
    this.cutUntilMs = Math.max(this.cutUntilMs, endMs);
  }

  lose(): void {
    this.fallSilent();
    this.isLost = true;
    this.world.hasLostMachine = true;
    this.world.troubleUntil(this.readyUntilMs);
  }

  /** Its clock is set, forward or back. */
  jump(): void {
    this.skewMs = this.world.random.between(-MOST_SKEW_MS, MOST_SKEW_MS);
  }

  /** The kubelet does `act` after `ms`, or once it reaches the server again. */
  whenConnected(ms: number, act: () => void): void {
    const { time } = this.world;
    time.after(ms, () => {
      if (this.isLost) return;
      if (this.isCut) this.whenConnected(this.cutUntilMs - time.nowMs, act);
      else act();
    });
  }

  /** Its Pod is gone and nothing of it runs. Some lost machines come back, and enough of them to go on with. */
  vacate(): void {
    const { random, machines } = this.world;
    this.isTaken = false;
    if (!this.isLost || !this.hasNode || (canSpare(machines) && random.chance(0.5))) return;
    this.isLost = false;
    this.cutUntilMs = this.world.time.nowMs;
  }

  private get isSilent(): boolean {
    return this.isCut || this.isLost;
  }

  private fallSilent(): void {
    if (this.isSilent) return;
    this.silentSinceMs = this.world.time.nowMs;
    if (this.world.scenario.readyLagMs > 0) this.world.count("doubt met: a silent Node stays Ready");
  }
}

export function canSpare(machines: Machine[]): boolean {
  return machines.filter(({ isLost }) => isLost).length < machines.length / 2;
}

/** Electors that go by the wall clock are safe among themselves only while their clocks nearly agree. */
function mustAgree({ scenario }: World): boolean {
  return [...scenario.old.roles, ...scenario.next.roles].some(({ expiry }) => expiry.startsWith("wall"));
}

export function drawMachines(world: World): Machine[] {
  const { random } = world;
  return Array.from({ length: MACHINES * world.workloads.length }, (_, index) => {
    const mostSkewMs = mustAgree(world) ? 300 : random.pick(300, 5000, MOST_SKEW_MS);
    return new Machine(world, `worker-${index}`, random.between(-mostSkewMs, mostSkewMs));
  });
}
