/** An election's timings, from all that client-go accepts: L > R > 1.2 P, with L in whole seconds. */

import type { Random } from "./random.ts";

export interface Timings {
  leaseMs: number;
  renewMs: number;
  retryMs: number;
}

/** OpenShift's. A healthy holder is silent for 26 s at a time. */
export const SLOW: Timings = { leaseMs: 137_000, renewMs: 107_000, retryMs: 26_000 };

const LONG: Timings[] = [
  { leaseMs: 60_000, renewMs: 40_000, retryMs: 5000 },
  SLOW,
  { leaseMs: 270_000, renewMs: 240_000, retryMs: 60_000 },
];
const SHORT = "up to 20 s";
export const LENGTHS = [SHORT, ...LONG.map(lengthOf)];

export function lengthOf({ leaseMs, renewMs, retryMs }: Timings): string {
  return leaseMs <= 20_000 ? SHORT : `${leaseMs / 1000}/${renewMs / 1000}/${retryMs / 1000} s`;
}

export function drawLongTimings(random: Random): Timings {
  return LONG[random.pick(0, 0, 0, 1, 2)];
}

/** A seed takes time in proportion to its lease, so most are short. */
export function drawLeaseMs(random: Random, longChance: number): number {
  return 1000 * (random.chance(longChance) ? random.between(7, 20) : random.pick(3, 3, 3, 4, 4, 5));
}

export function drawTimings(random: Random, leaseMs: number): Timings {
  // A proof that is too short fails first where R and P are both near their bounds.
  const isExtreme = random.chance(0.3);
  const renewMs = random.between(Math.ceil(leaseMs * (isExtreme ? 0.9 : 0.3)), leaseMs - 1);
  const longestRetryMs = Math.ceil(renewMs / 1.2) - 1;
  // Very frequent retries are dear and find little.
  const retryMs = random.between(Math.ceil(longestRetryMs * (isExtreme ? 0.8 : 0.15)), longestRetryMs);
  return { leaseMs, renewMs, retryMs };
}

/** Whether a leader that cannot renew still works when its lease has run out. */
export function outlastsLease({ leaseMs, renewMs, retryMs }: Timings): boolean {
  return retryMs + renewMs >= leaseMs;
}
