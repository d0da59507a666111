/** How a release ended. */

import type { Lock } from "../lock/lock.ts";
import type { LockReport } from "../lock/report.ts";
import type { Advice, Succession } from "../output/words/outcome.ts";
import type { LockHistory, PossibleLeader } from "../safety/ledger.ts";
import type { MemberEnd } from "./steps/member.ts";
import type { Placement, SuccessorChoice } from "./steps/placement.ts";

/** What became of one lock. */
export interface LockRelease {
  end: MemberEnd;
  isExtra: boolean;
  history: LockHistory;
  unproved: PossibleLeader[];
  succession: Succession;
  /** Undefined unless `--to` or `--node` applies to it. */
  placing?: { wish: SuccessorChoice; placement: Placement; hadPolicy: boolean };
  /** Nobody took it, although its workload should have a leader. These are the ways on. */
  unled?: Advice[];
  /** We have, or may have, changed it or evicted its holder. */
  isChanged: boolean;
  /** The server has accepted the eviction of its holder. */
  isEvicted: boolean;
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
  locks: LockRelease[];
}
