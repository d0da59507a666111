/** How a release or a migration ended. `render/words/` turns these into an `Outcome`. */

import type { Passage } from "../../gate/steps/passage.ts";
import type { GateRefusal } from "../../gate/steps/preflight.ts";
import type { UpgradeEnd } from "../../gate/steps/upgrade.ts";
import type { Gate } from "../../lock/gate.ts";
import type { Lock } from "../../lock/lock.ts";
import type { Rollout } from "../../lock/marker.ts";
import type { Named, ObjectRef } from "../../lock/object.ts";
import type { Workload } from "../../lock/pod.ts";
import type { LockReport } from "../../lock/report.ts";
import type { Attempt } from "../../migrate/steps/attempt.ts";
import type { Migration, MigrationEnd } from "../../migrate/steps/migration.ts";
import type { Move } from "../../migrate/steps/move.ts";
import type { Succession } from "../../output/words/outcome.ts";
import type { MemberEnd } from "../../release/steps/group.ts";
import type { Placement, Wish } from "../../release/steps/placement.ts";
import type { LockHistory, PossibleLeader } from "../../safety/ledger.ts";
import type { Halt } from "./effects.ts";
import { type Facts, type Locks, locksOf, type Upgrade } from "./facts.ts";
import type { PlannedStep } from "./progress.ts";
import type { Refusal } from "./refusals.ts";
import { successionOf } from "./successor.ts";

/** The ways to end before the first write. `objection` is the server's, to an eviction that it was asked about. */
export type EarlyEnd = { how: "dry-run"; plan: PlannedStep[]; objection?: string } | { how: "cancelled" };

/** What became of one lock. */
export interface LockRelease {
  /** Its own end, or else that of the run. */
  end: MemberEnd | EarlyEnd | { how: "halted"; halt: Halt };
  isExtra: boolean;
  history: LockHistory;
  unproved: PossibleLeader[];
  succession: Succession;
  /** Undefined unless `--to` or `--node` applies to it. */
  placing?: { wish: Wish; placement: Placement; hadPolicy: boolean };
  /** We have, or may have, changed it or evicted its holder. */
  isChanged: boolean;
  /** For an Event: a for-life lock has gone by now. */
  lastSeen: Lock;
}

/** Why a leader that the user meant may be left, though we released every lock that we found. */
export interface Doubts {
  /** What our rights hid. */
  hidden: string[];
  untraced: LockReport[];
}

export interface ReleaseResult {
  doubts: Doubts;
  end: { how: "done" } | EarlyEnd | { how: "halted"; halt: Halt };
  locks: LockRelease[];
}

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

export type Refused = { how: "refused"; refusals: Refusal[] };

export interface MigrationResult {
  end: MigrationEnd | EarlyEnd | Refused;
  /** In the direction that the user named. */
  named: MoveReport[];
  /** The last attempt, if the preflight let one begin. */
  attempt?: Attempt;
  handovers: HandoverReport[];
  stoppedUpgrade?: boolean;
  /** As the lease made it. */
  successorWaitMs: number;
  upgrade: Upgrade;
  thirdLock: Facts["thirdLock"];
  skipped: Skipped[];
  written: Lock[];
}

export interface UpgradeResult {
  end: UpgradeEnd | EarlyEnd | { how: "halted"; halt: Halt } | { how: "refused"; refusals: GateRefusal[] };
  /** `gate` is the one that stands, as far as we know. */
  workloads: { workload: Workload; passage: Passage; gate: Gate | undefined }[];
  upgrade: Upgrade;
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
