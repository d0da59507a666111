/** How a migration ended. */

import type { Lock } from "../lock/lock.ts";
import type { Rollout } from "../lock/marker.ts";
import type { Named, ObjectRef } from "../lock/object.ts";
import type { Succession } from "../output/words/outcome.ts";
import type { EarlyEnd } from "../runtime/steps/ends.ts";
import { type Facts, type Locks, locksOf, type Upgrade } from "../runtime/steps/facts.ts";
import type { Refused } from "../runtime/steps/refusals.ts";
import { successionOf } from "../runtime/steps/successor.ts";
import type { Attempt } from "./steps/attempt.ts";
import type { Migration, MigrationEnd } from "./steps/migration.ts";
import type { MigrationFacts, Move } from "./steps/move.ts";
import type { MigrateOptions } from "./steps/options.ts";

/** A move that was named and needs no work. */
export type Skipped =
  | { why: "no-source"; source: Named }
  | { why: "half-of-pair"; target: ObjectRef }
  | { why: "nothing-to-abort" | "nothing-to-undo" };

export interface MoveReport extends Locks {
  rollout: Rollout | undefined;
}

export interface HandoverReport extends MoveReport {
  opensTarget: boolean;
  succession: Succession;
  /** Those who broke the seal while the target was open. */
  intruders: string[];
}

export interface MigrationResult {
  end: MigrationEnd | EarlyEnd | Refused<MigrateOptions>;
  /** In the direction that the user named. */
  named: MoveReport[];
  /** The last attempt, if the preflight let one begin. */
  attempt?: Attempt;
  handovers: HandoverReport[];
  stoppedUpgrade?: boolean;
  /** As the lease made it. */
  successorWaitMs: number;
  upgrade: Upgrade;
  thirdLock: MigrationFacts["thirdLock"];
  skipped: Skipped[];
  written: Lock[];
}

export function moveReport(move: Move, facts: Facts): MoveReport {
  return { ...locksOf(move, facts), rollout: move.rollout };
}

export function handoverReports({ handovers }: Migration, facts: Facts): HandoverReport[] {
  return handovers.map((handover) => {
    const report = moveReport(handover, facts);
    const { opensTarget, tracker, earlierBreaches = Number.POSITIVE_INFINITY } = handover;
    const intruders = [...new Set(report.source.intruders.slice(earlierBreaches))];
    return { ...report, opensTarget, succession: successionOf(tracker, report, facts), intruders };
  });
}
