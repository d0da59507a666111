/** An election's timings, from all that client-go accepts: L > R > 1.2 P, with L in whole seconds. */

import type { Random } from "./random.ts";

export interface Timings {
  leaseMs: number;
  renewMs: number;
  retryMs: number;
}

/** A seed takes time in proportion to its lease, so most are short. */
export function drawLeaseMs(random: Random): number {
  return 1000 * (random.chance(0.03) ? random.between(7, 20) : random.pick(3, 3, 3, 4, 4, 5, 6));
}

export function drawTimings(random: Random, leaseMs: number): Timings {
  const renewMs = random.between(Math.ceil(leaseMs * random.pick(0.3, 0.3, 0.8)), leaseMs - 1);
  const longestRetryMs = Math.ceil(renewMs / 1.2) - 1;
  // Frequent retries are dear and find little.
  const retryMs = random.between(Math.ceil(longestRetryMs * random.pick(0.2, 0.5)), longestRetryMs);
  return { leaseMs, renewMs, retryMs };
}

/** Whether a leader that cannot renew still works when its lease has run out. */
export function outlastsLease({ leaseMs, renewMs, retryMs }: Timings): boolean {
  return retryMs + renewMs >= leaseMs;
}
