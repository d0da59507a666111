/** What the user asked of an upgrade behind gates. */

import type { Watcher } from "../../lock/gate.ts";
import { nameOf } from "../../lock/object.ts";
import type { Workload } from "../../lock/pod.ts";
import { MINUTE_MS, SECOND_MS } from "../../lock/time.ts";
import { type Again, sharedFlags, switches } from "../../runtime/steps/again.ts";
import type { RunOptions } from "../../runtime/steps/options.ts";

export const DEFAULT_LAPSE_MS = 5 * MINUTE_MS;
/** A run needs a few seconds to move the deadline, and does so five times within it. */
export const SHORTEST_LAPSE_MS = 20 * SECOND_MS;

export interface GateOptions extends RunOptions {
  namespace: string;
  workloads: Workload[];
  selector?: string;
  toWorkload?: Omit<Workload, "namespace">;
  reserveOnly: boolean;
  abort: boolean;
  ignoreNotFound: boolean;
  /** The user's word that no lock changes. */
  sameLocks: boolean;
  /** How long an idle gate outlives its run. Infinite for `never`. */
  lapseMs: number;
  /** The gate is to stand for good, through every rollout. */
  watcher?: Watcher;
}

export function lapseFlag(lapseMs: number): string {
  return `--lapse=${Number.isFinite(lapseMs) ? `${lapseMs / SECOND_MS}s` : "never"}`;
}

export function gateAgain(asked: GateOptions): Again<GateOptions> {
  return (changes) => {
    const options = { ...asked, ...changes };
    const { workloads, selector, toWorkload, reserveOnly, abort, evict, sameLocks, ignoreNotFound, lapseMs } = options;
    const subjects = selector === undefined ? workloads.map(nameOf) : [`--selector=${selector}`];
    return [
      ...["leader", "migrate", ...subjects, "-n", options.namespace],
      ...switches({ reserveOnly, abort, evict, sameLocks, ignoreNotFound }),
      ...(toWorkload ? [`--to-workload=${nameOf(toWorkload)}`] : []),
      ...(lapseMs === DEFAULT_LAPSE_MS ? [] : [lapseFlag(lapseMs)]),
      ...sharedFlags(options),
    ];
  };
}
