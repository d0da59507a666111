import type { Subject } from "../../lock/object.ts";
import type { Pod, Workload } from "../../lock/pod.ts";
import type { LockEvent, LockReport } from "../../lock/report.ts";
import type { Advice } from "../../output/words/outcome.ts";
import type { Problem } from "./problem.ts";
import { remedyFor } from "./remedy.ts";
import type { Term } from "./terms.ts";

/** Of one lock, and as many terms. */
export const MAX_EVENTS = 10;

/** All that we know of one lock. */
export interface LockDetails {
  report: LockReport;
  /** The other lock of its migration. */
  partner: LockReport | undefined;
  /** The Pods of the holder's workload that may take over. Undefined where we cannot tell. */
  standbys: Pod[] | undefined;
  events: LockEvent[];
  terms: Term[];
  /** It has expired because its holder now leads under another lock. */
  isLeftover: boolean;
  /** The workload that was asked about only waits for it. */
  isOthers: boolean;
}

export interface Description {
  subject: Subject;
  locks: LockDetails[];
  /** Locks that may be the workload's too, but whose holders we could not trace. */
  unplaced: LockReport[];
  problems: Problem[];
  /** The workloads that a watcher attends to. */
  watched: Workload[];
  serverNowMs: number;
  unseen: string[];
}

/** Where something is wrong, its remedy is the next command, and the everyday advice would only distract. */
export function everydayAdvice(
  { report, isLeftover, isOthers }: LockDetails,
  { problems, locks }: Description,
): Advice[] {
  if (isLeftover && report.state === "Expired") {
    return [{ purpose: "but this is a leftover: another lock has taken its place, so restart nothing" }];
  }
  const isIdle = report.state === "Expired" || (locks.length > 1 && report.state === "Sealed");
  return problems.length > 0 || isIdle || isOthers ? [] : remedyFor(report);
}
