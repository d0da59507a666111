/** What is news about a lock. A renewal is not. */

import { describeHolder, type Holder, placeOf, podOf } from "../../lock/holder.ts";
import { sameName } from "../../lock/object.ts";
import type { LockReport } from "../../lock/report.ts";

export type ChangeKind = "listed" | "added" | "deleted" | "failover" | "restarted" | "state";

export interface LockChange {
  kind: ChangeKind;
  report: LockReport;
  before: LockReport | undefined;
  /** The last holder before this one, even if the lock was free in between. */
  previous: Holder | undefined;
  serverNowMs: number;
}

export function isNews(before: LockReport | undefined, after: LockReport): boolean {
  return before?.state !== after.state || before.holder?.identity !== after.holder?.identity;
}

export function kindOfChange(previous: Holder | undefined, { holder }: LockReport): ChangeKind {
  if (!holder || !previous || holder.identity === previous.identity) return "state";
  const [from, to] = [placeOf(previous), placeOf(holder)];
  const isSamePod =
    from && to && sameName(from, to) && (podOf(previous)?.uid ?? podOf(holder)?.uid) === podOf(holder)?.uid;
  return isSamePod ? "restarted" : "failover";
}

export function tellChange({ kind, before, previous }: LockChange): string {
  if (kind === "failover") return `failover from ${previous && describeHolder(previous)}`;
  if (kind === "restarted") return "the same pod restarted";
  return kind === "state" ? `was ${before?.state}` : kind === "listed" ? "" : kind;
}
