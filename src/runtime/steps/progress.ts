/** What a run tells the user on its way. `render/words/` puts these into words. */

import type { Library } from "../../lock/library.ts";
import type { LockId } from "../../lock/lock.ts";
import type { Role } from "../../lock/marker.ts";
import type { Named, ObjectRef } from "../../lock/object.ts";
import type { Workload } from "../../lock/pod.ts";
import type { LockReport } from "../../lock/report.ts";
import type { Right } from "../../lock/rights.ts";
import type { Route } from "../../output/words/commands.ts";
import type { Wish } from "../../release/steps/placement.ts";
import type { PossibleLeader } from "../../safety/ledger.ts";
import type { Refusal } from "./refusals.ts";

type Leaders = readonly PossibleLeader[];
type WorkloadName = Pick<Workload, "kind" | "name">;

/** Why we leave the old Pods leading, although a rollout waits for them to stop. */
export type Restraint = "untraced" | "needs-evict" | "eviction-blocked" | "no-duration" | "out-of-time" | "tried";

export type GateWait =
  | { on: "settling" | "change" | "rollout" | "successor" }
  | { on: "pods"; names: string[] }
  | { on: "stall"; restraint: Restraint };

export type GateNews = "set" | "resumed" | "closed" | "reopened" | "deposing" | "going-back" | "admitted" | "removed";

export type WaitReason =
  | ({ for: "gate"; workload: WorkloadName } & GateWait)
  | { for: "renewal"; lock: LockId }
  /** With no leader left to prove, it is `--grace` that we wait out. `orRenewalOf` is a lock that is not fenced. */
  | { for: "proof"; leaders: Leaders; orRenewalOf?: LockId }
  | { for: "eviction"; pod: Named; blocked: string }
  | { for: "successor"; lock?: LockId; wish?: Wish }
  | { for: "upgrade" | "rollback" | "changes" }
  | { for: "new-pod"; workload: WorkloadName }
  /** `staying` is the old leader's Pod, where we know it. */
  | { for: "rollout"; staying: string | undefined; stage: "moving" | "unready" | "needs-evict" | "out-of-time" }
  | { for: "old-pods"; names: string[] }
  | { for: "server"; error: string };

export type Notice =
  | { kind: "fenced"; ref: ObjectRef; role: Role; afterBreach: boolean }
  | { kind: "opened"; ref: ObjectRef; how: "opened" | "deleted" | "unsealed" }
  | { kind: "kept"; ref: ObjectRef }
  | { kind: "policy-installed" }
  | { kind: "evicted"; pod: Named }
  /** A Pod that we are about to evict holds these too. */
  | { kind: "also-held"; pod: Named; locks: LockId[] }
  | { kind: "gate"; workload: WorkloadName; news: GateNews; revision: string }
  | { kind: "upgrade-started" }
  | { kind: "upgrade-ended"; failure: string | undefined }
  /** A migration has changed direction. */
  | { kind: "turned"; to: "back" | "late" | "forward-again" | "back-again" | "returned" | "forward" | "target-gone" }
  /** For tests and logs. It has no words. */
  | { kind: "phase"; lock: LockId; phase: string }
  | { kind: "warning"; warning: Warning };

/** `policyInForce` is false or, where we could not tell, undefined. */
export type Warning =
  | { about: "seal-crashes"; lock: LockId; library: Library }
  | { about: "reservation-crashes" | "breaks-in"; lock: LockId; library: Library; policyInForce: false | undefined }
  /** `electors` are those that the locks could be for, and that the fences do not hold back. */
  | { about: "unattended"; locks: LockId[]; electors: string[]; policyInForce: false | undefined }
  | { about: "wrong-target"; route: Route; lock: LockId; isReserved: boolean }
  | { about: "account"; account: Named; missing: Right[]; lock: LockId }
  | { about: "no-workload"; lock: LockId }
  | { about: "not-opened"; lock: LockId; reason: string }
  /** `node` is the one that leadership should leave. */
  | { about: "no-standby"; pod: Named; owner: Workload; node: string | undefined }
  /** The Pod that we evict holds `lock`, which we cannot free. */
  | { about: "left-behind"; pod: Named; lock: LockId; refusal: Refusal }
  | { about: "untraced"; reports: LockReport[]; node: string | undefined }
  | { about: "node-may-win"; node: string }
  | { about: "stranger-chosen"; pod: Named; owner: Workload }
  | { about: "workload-deleted"; workload: Workload }
  | { about: "hidden-pods"; namespace: string; workload: Workload }
  /** `--unseal` speaks of the source, and is easily meant for the seal that an abort left on the target. */
  | { about: "unseal-migrates"; route: Route; routes: Route[] };

/** A lock as a plan names it. Two locks can differ in nothing but their namespace. */
export interface PlannedLock {
  lock: LockId;
  showsNamespace?: boolean;
}

type LockStep = "reserve" | "keep" | "fence" | "fence-if-renewed" | "seal" | "open" | "delete" | "unseal";

/** One line of the plan that a dry run prints, and that a terminal is asked about. */
export type PlannedStep =
  | ({ do: LockStep; others?: PlannedLock[] } & PlannedLock)
  | { do: "set-gate" | "take-gate" | "remove-gate"; workload: WorkloadName }
  | { do: "follow-gate"; workload: WorkloadName; isImagined: boolean; mayDepose: boolean }
  | { do: "install-policy" | "run-upgrade" }
  | { do: "follow-rollout"; workload: WorkloadName; stallMs: number | undefined }
  | { do: "evict"; pods: Named[]; holds?: PlannedLock[] }
  | { do: "prefer"; wish: Wish; lastsMs: number }
  /** `silenceMs` is infinite where silence proves nothing. */
  | { do: "prove"; leaders: Leaders; silenceMs: number }
  | { do: "accept"; leaders: Leaders }
  | { do: "confirm"; waitMs?: number; goesBack?: boolean }
  | { do: "guard" };
