/** The world outside a command: a cluster, a clock, and the user's Ctrl-C. */

import type { Cluster } from "./cluster.ts";

export interface Clock {
  /** Monotonic. */
  nowMs(): number;
  /** Resolves early, and without an error, when `signal` aborts. */
  sleep(ms: number, signal?: AbortSignal): Promise<void>;
}

export interface Env {
  cluster: Cluster;
  clock: Clock;
  /** Aborted when the user interrupts the command. */
  interrupt: AbortSignal;
}
