/** What an upgrade decides on, beside the `Facts` of every run. Times are on our monotonic clock. */

import type { StoredGate } from "../../lock/gate.ts";
import type { Workload } from "../../lock/pod.ts";
import type { Facts } from "../../runtime/steps/facts.ts";
import type { GateLedger, GateReadings } from "../../safety/gate-ledger.ts";
import type { GateOptions } from "./options.ts";

export interface GateView extends GateReadings {
  /** The workload, and the one that replaces it. */
  workloads: [Workload, ...Workload[]];
  stored: StoredGate | undefined;
  /** A gate that we set has a policy of its own. */
  ownsPolicy: boolean;
  /** The UIDs of the Pods that were meant to run in our last list. */
  aliveInList: string[];
  /** Our last probe. `misses` counts those in a row that no policy answered, and `objection` is what else was said. */
  probe?: { atMs: number; misses: number; objection?: string };
  /** A probe has passed although the gate had been in force. */
  wasUnenforced?: boolean;
  /** Someone has deleted its record, and left its own policy. */
  wasDeleted?: boolean;
  /** When we last asked for each Pod's log, by its UID. */
  logsAskedAtMs: ReadonlyMap<string, number>;
  /** By `workloadKey`, the locks that the server would not let us open. */
  unopenable: ReadonlySet<string>;
}

export interface GateFacts extends GateLedger {
  view: GateView;
  facts: Facts;
  options: GateOptions;
}
