/** How a release ended. */

import type { Lock } from "../lock/lock.ts";
import type { LockReport } from "../lock/report.ts";
import type { Succession } from "../output/words/outcome.ts";
import type { EarlyEnd, Halted } from "../runtime/steps/ends.ts";
import type { LockHistory, PossibleLeader } from "../safety/ledger.ts";
import type { MemberEnd } from "./steps/group.ts";
import type { Placement, SuccessorChoice } from "./steps/placement.ts";

/** What became of one lock. */
export interface LockRelease {
  /** Its own end, or else that of the run. */
  end: MemberEnd | EarlyEnd | Halted;
  isExtra: boolean;
  history: LockHistory;
  unproved: PossibleLeader[];
  succession: Succession;
  /** Undefined unless `--to` or `--node` applies to it. */
  placing?: { wish: SuccessorChoice; placement: Placement; hadPolicy: boolean };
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
  end: { how: "done" } | EarlyEnd | Halted;
  locks: LockRelease[];
}
