import type { Clock } from "../kube/env.ts";

/** Pauses that double while attempts fail. */
export class Backoff {
  private readonly clock: Clock;
  private readonly firstMs: number;
  private readonly longestMs: number;
  private nextMs: number;

  constructor(clock: Clock, firstMs: number, longestMs: number) {
    this.clock = clock;
    this.firstMs = firstMs;
    this.longestMs = longestMs;
    this.nextMs = firstMs;
  }

  reset(): void {
    this.nextMs = this.firstMs;
  }

  async pause(signal: AbortSignal): Promise<void> {
    await this.clock.sleep(this.nextMs, signal);
    this.nextMs = Math.min(2 * this.nextMs, this.longestMs);
  }

  /** For work that is meant to last. If it did, the next attempt follows at once. */
  async after(startedMs: number, signal: AbortSignal): Promise<void> {
    if (this.clock.nowMs() - startedMs > this.longestMs) this.reset();
    else await this.pause(signal);
  }
}
