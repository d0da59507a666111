/** A machine as it really is, and the Node that stands for it. It takes one Pod of the program at a time. */

import { decodeNode } from "../../src/kube/decode.ts";
import type { Node } from "../../src/lock/pod.ts";
import { EPOCH_MS } from "./timeline.ts";
import type { World } from "./world.ts";

const MACHINES = 10;

export class Machine {
  readonly name: string;
  /** Until then neither its kubelet nor its processes reach the server. */
  cutUntilMs = 0;
  /** Its kubelet does nothing any more, and its processes run on. */
  isLost = false;
  hasNode = true;
  isTaken = false;
  private readonly skewMs: number;
  private readonly world: World;

  constructor(world: World, name: string, skewMs: number) {
    this.world = world;
    this.name = name;
    this.skewMs = skewMs;
  }

  get clockMs(): number {
    return EPOCH_MS + this.world.time.nowMs + this.skewMs;
  }

  get isCut(): boolean {
    return this.world.time.nowMs < this.cutUntilMs;
  }

  get node(): Node {
    const conditions = [{ type: "Ready", status: this.isCut || this.isLost ? "Unknown" : "True" }];
    return decodeNode({ metadata: { name: this.name }, status: { conditions } });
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
    this.cutUntilMs = 0;
  }
}

export function canSpare(machines: Machine[]): boolean {
  return machines.filter(({ isLost }) => isLost).length < MACHINES / 2;
}

export function drawMachines(world: World): Machine[] {
  const { random, scenario } = world;
  // Electors that go by the wall clock are safe among themselves only while their clocks nearly agree.
  const mustAgree = [...scenario.old.roles, ...scenario.next.roles].some(({ expiry }) => expiry.startsWith("wall"));
  return Array.from({ length: MACHINES }, (_, index) => {
    const mostSkewMs = mustAgree ? 300 : random.pick(300, 5000, 600_000);
    return new Machine(world, `worker-${index}`, random.between(-mostSkewMs, mostSkewMs));
  });
}
