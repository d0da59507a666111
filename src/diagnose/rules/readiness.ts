/** How a workload would fare if its leader died. All of it is an estimate, which informs a person and fails no check. */

import { durationOf, type Lock } from "../../lock/lock.ts";
import type { Pod, WorkloadDetails } from "../../lock/pod.ts";
import { MINUTE_MS, SECOND_MS } from "../../lock/time.ts";
import { retrySetting } from "./wanted.ts";

export const WEAKNESSES = {
  "no-standby": "No standby",
  "one-node": "All on one node",
  "slow-failover": "A gap of over a minute",
};
export type Weakness = keyof typeof WEAKNESSES;

export interface Readiness {
  /** For the lock that has the fewest. */
  standbys: Pod[];
  /** With no standby, the time that a new Pod takes to start comes on top. Undefined for a lock that never expires. */
  gapMs: number | undefined;
  weaknesses: Weakness[];
}

/** One lock of the workload, and who could take it over. */
export interface LedLock {
  lock: Lock;
  leader: Pod;
  standbys: Pod[];
}

/**
 * A client-go standby looks every 1 to 2.2 retry periods, so it learns of anything 0.84 of a period late, on average.
 * That happens twice: at the last renewal, and at the expiry. The leader died half a period after that renewal.
 */
const RETRIES_PER_FAILOVER = 2 * 0.84 - 0.5;

/** No lock stores it. client-go's default is 2 s in 15, and most longer leases have about a fifth. */
export function usualRetryMs(durationMs: number): number {
  return durationMs <= 15 * SECOND_MS ? (durationMs * 2) / 15 : durationMs / 5;
}

export function readinessOf(led: LedLock[], spec: WorkloadDetails | undefined): Readiness | undefined {
  const [weakest] = led.toSorted((a, b) => a.standbys.length - b.standbys.length);
  if (!weakest) return undefined;
  const { leader, standbys } = weakest;
  const durationMs = Math.max(...led.map(({ lock }) => (lock.timed && durationOf(lock)) || 0)) * SECOND_MS;
  const retryMs = retrySetting(spec) ?? usualRetryMs(durationMs);
  const gapMs = durationMs > 0 ? durationMs + RETRIES_PER_FAILOVER * retryMs : undefined;
  const holds: Record<Weakness, boolean> = {
    "no-standby": standbys.length === 0,
    "one-node": standbys.length > 0 && standbys.every(({ node }) => node === leader.node),
    "slow-failover": gapMs !== undefined && gapMs > MINUTE_MS,
  };
  return { standbys, gapMs, weaknesses: (Object.keys(holds) as Weakness[]).filter((it) => holds[it]) };
}
