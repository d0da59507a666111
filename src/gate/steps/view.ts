/** What an upgrade decides on, beside the `Facts` of every run. Times are on our monotonic clock. */

import { type Gate, type StoredGate, stepOf } from "../../lock/gate.ts";
import type { Pod, Workload, WorkloadDetails } from "../../lock/pod.ts";
import type { LockReport } from "../../lock/report.ts";
import { SECOND_MS } from "../../lock/time.ts";
import type { RunOptions } from "../../runtime/steps/options.ts";

/** A change to a gate is assumed to be in force on every API server this long after it is on one. */
export const SETTLE_MS = SECOND_MS;

/** The locks around a workload. Whose they are is a guess, which may hold an upgrade up but never lets a Pod in. */
export interface Survey {
  atMs: number;
  /** It covered every namespace. */
  isWhole: boolean;
  traced: LockReport[];
  /** These may be its too. */
  unplaced: LockReport[];
}

export interface GateView {
  /** The workload, and the one that replaces it. */
  workloads: [Workload, ...Workload[]];
  stored: StoredGate | undefined;
  /** A gate that we set has a policy of its own. */
  ownsPolicy: boolean;
  /** With `--same-locks` the gate is only in our memory, and keeps nobody out. */
  isImagined: boolean;
  /** Our probes of one step. `inForceAtMs` is when the first good reply came. */
  probe?: { step: string; failures: number; atMs: number; inForceAtMs?: number; objection?: string };
  /** Every Pod of the workloads that we have seen, each with its last status. */
  pods: Pod[];
  /** When we last began to read the workloads and then list their Pods. A watch can lag. */
  listedAtMs: number;
  /** The UIDs of the Pods that were meant to run in that list. */
  aliveInList: string[];
  details: (WorkloadDetails | undefined)[];
  survey: Survey;
  /** By `workloadKey`, the locks that the server would not let us open. */
  unopenable: ReadonlySet<string>;
}

/** From when on every API server enforces the gate's last tightening. Infinite until a probe has told. */
export function settledAtMs(gate: Gate, { probe, isImagined }: GateView, { graceMs }: RunOptions): number {
  if (probe?.step !== stepOf(gate) || probe.inForceAtMs === undefined) return Number.POSITIVE_INFINITY;
  return probe.inForceAtMs + (isImagined ? 0 : SETTLE_MS + graceMs);
}
