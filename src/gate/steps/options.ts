/** What the user asked of an upgrade behind gates. */

import { nameOf } from "../../lock/object.ts";
import type { Workload } from "../../lock/pod.ts";
import { type Again, sharedFlags, switches } from "../../runtime/steps/again.ts";
import type { RunOptions } from "../../runtime/steps/options.ts";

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
}

export function gateAgain(asked: GateOptions): Again<GateOptions> {
  return (changes) => {
    const options = { ...asked, ...changes };
    const { workloads, selector, toWorkload, reserveOnly, abort, evict, sameLocks, ignoreNotFound } = options;
    const subjects = selector === undefined ? workloads.map(nameOf) : [`--selector=${selector}`];
    return [
      ...["leader", "migrate", ...subjects, "-n", options.namespace],
      ...switches({ reserveOnly, abort, evict, sameLocks, ignoreNotFound }),
      ...(toWorkload ? [`--to-workload=${nameOf(toWorkload)}`] : []),
      ...sharedFlags(options),
    ];
  };
}
