/** What an upgrade decides on, beside the `Facts` of every run. Times are on our monotonic clock. */

import type { StoredGate } from "../../lock/gate.ts";
import type { Workload, WorkloadDetails } from "../../lock/pod.ts";
import type { LockReport } from "../../lock/report.ts";
import type { Facts } from "../../runtime/steps/facts.ts";
import type { GateLedger, GateReadings } from "../../safety/gate-ledger.ts";
import type { GateOptions } from "./options.ts";

/** The locks around a workload. Whose they are is a guess, which may hold an upgrade up but never lets a Pod in. */
export interface LockSurvey {
  atMs: number;
  /** It covered every namespace. */
  isWhole: boolean;
  traced: LockReport[];
  /** These may be its too. */
  unplaced: LockReport[];
}

export interface GateView extends GateReadings {
  /** The workload, and the one that replaces it. */
  workloads: [Workload, ...Workload[]];
  stored: StoredGate | undefined;
  /** A gate that we set has a policy of its own. */
  ownsPolicy: boolean;
  /** The UIDs of the Pods that were meant to run in our last list. */
  aliveInList: string[];
  details: (WorkloadDetails | undefined)[];
  survey: LockSurvey;
  /** By `workloadKey`, the locks that the server would not let us open. */
  unopenable: ReadonlySet<string>;
}

export interface GateFacts extends GateLedger {
  view: GateView;
  facts: Facts;
  options: GateOptions;
}
