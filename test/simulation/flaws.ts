/** Where admission falls short of what the product assumes, for a gate and for the policy on fences alike. */

import type { ObjectRef } from "../../src/lock/object.ts";
import type { Replica } from "./replica.ts";
import type { World } from "./world.ts";

/** No elector tries a fence until it has stood unrefreshed for a lease, so a shorter delay would go unnoticed. */
const FENCE_SLOWNESS = 4;

/** What admission makes of a write. One that has leaked should have been denied. */
export type Answer = "allowed" | "denied" | "leaked";

export class AdmissionFlaws {
  private goneUntilMs = 0;
  private readonly missed = new Map<Replica, boolean>();
  /** When the policy on fences takes hold, if it is slow. */
  private guardsFromMs = 0;
  private readonly world: World;

  constructor(world: World) {
    this.world = world;
  }

  /** Somebody deletes the policy's binding. It is back when the faults stop, or sooner. */
  vanish(): void {
    const { world } = this;
    this.goneUntilMs = world.random.chance(0.5) ? Number.POSITIVE_INFINITY : world.faultEndMs();
  }

  get hasVanished(): boolean {
    return this.goneUntilMs > 0;
  }

  get isGone(): boolean {
    return this.world.isHostile && this.world.time.nowMs < this.goneUntilMs;
  }

  /** Whether the policy does not look at a write of this Pod. */
  overlooks(replica: Replica): boolean {
    const { scenario, isHostile, random } = this.world;
    if (this.isGone) return true;
    if (!isHostile || scenario.doubt !== "admission misses a writer" || replica.version !== scenario.old) return false;
    if (!this.missed.has(replica)) this.missed.set(replica, random.chance(0.8));
    return this.missed.get(replica) === true;
  }

  /** The plugin has put up a fence. */
  noteFence(): void {
    this.guardsFromMs = this.world.time.nowMs + FENCE_SLOWNESS * this.drawDelayMs();
  }

  atFence(replica: Replica, ref: ObjectRef): Answer {
    const { server, time, isHostile } = this.world;
    if (!server.isGuarded(ref)) return "allowed";
    return this.overlooks(replica) || (isHostile && time.nowMs < this.guardsFromMs) ? "leaked" : "denied";
  }

  /** How much later than assumed a change takes effect. */
  drawDelayMs(): number {
    const { scenario, isHostile, random } = this.world;
    if (!isHostile || scenario.doubt !== "admission is slow") return 0;
    return random.between(1000, random.pick(3000, 4 * scenario.leaseMs));
  }
}
