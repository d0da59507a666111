/** Where one workload's gate stands, as its run sees it. The stage that is stored in the cluster is in `gate`. */

import type { Gate, GatedLock } from "../../lock/gate.ts";
import type { LockId } from "../../lock/lock.ts";
import type { GatePod } from "../../safety/gate-ledger.ts";
import type { findLeak } from "../../safety/gate-pods.ts";
import type { AllTerms, LockOutcome, Overlap } from "./outcomes.ts";

export type GatePhase =
  /** We set a gate, or take one over. */
  | { at: "claim" }
  /** The rollout decides who leaves, and we admit whoever is left. */
  | { at: "follow" }
  | Handover
  /** The gate has stopped keeping anyone out. We remove it. */
  | { at: "void"; why: VoidCause }
  /** The gate is lifted. We remove it, and see who leads. */
  | { at: "confirm"; sinceMs: number; upAtMs?: number }
  | { at: "ended"; end: GateEnd };

/** We keep the live Pods of every other revision out, until we know whether `to` can lead. */
export interface Handover {
  at: "hand-over";
  to: string;
  from: string;
  /** `from` has had its chance, and did not lead well. */
  isBack: boolean;
  /** How often the containers of `to` had restarted at first. */
  restarts: number;
  /** Since when nothing has kept `to` from leading, and when it first did. */
  freeAtMs?: number;
  ledAtMs?: number;
}

export type VoidCause = "lapsed" | "unenforced" | "deleted";

const NEXT: Record<GatePhase["at"], GatePhase["at"][]> = {
  claim: ["follow", "confirm", "ended"],
  follow: ["hand-over", "void", "confirm", "ended"],
  "hand-over": ["follow", "void", "confirm", "ended"],
  void: ["ended"],
  confirm: ["ended"],
  ended: [],
};

export interface GateState {
  readonly phase: GatePhase;
  /** As we last read it, while it was ours. */
  readonly gate?: Gate;
  readonly pods: readonly GatePod[];
  readonly locks: GatedLock[];
  readonly terms: AllTerms;
  /** When we first saw the gate in force. */
  readonly setAtMs?: number;
  /** When the last other revision was out, by our admitting one or lifting the gate. */
  readonly turnedAtMs?: number;
  /** The templates as they were then. */
  readonly turnedTemplates?: string;
  /** The locks that came into use behind the gate, before the last turn. */
  readonly earlyLocks?: LockId[];
  /** The upgrade may begin: the gate is in force, shares what it can, and has no deadline. */
  readonly isReady?: boolean;
  /** When we first read the gate as ours. An earlier run's command may have gone on until then. */
  readonly claimedAtMs?: number;
  /** When we first saw that the upgrade command had ended. */
  readonly commandEndedAtMs?: number;
  /** We have seen a Pod of another revision than the admitted one. */
  readonly sawOther?: boolean;
  /** The revisions that we have deposed others for, and whether we had to take that back. */
  readonly tried: readonly string[];
  readonly wentBack?: boolean;
  /** Since when the gate could be lifted, if a fresh list agrees. */
  readonly restingSinceMs?: number;
  /** Which Pods are meant to run, and since when. */
  readonly runningPods?: { uids: string; sinceMs: number };
  /** No policy takes the gate up. `objection` is what else the server had against our probe. */
  readonly unenforced?: { objection: string | undefined };
  /** A Pod has written this lock although the gate denies it. */
  readonly leak?: ReturnType<typeof findLeak>;
  /** A leak that we saw at `atMs`, behind this step of the gate. */
  readonly suspicion?: { leak: NonNullable<GateState["leak"]>; step: number; atMs: number };
}

export type GateEnd = { how: "no-gate" | "not-in-force" | "replaced" | "stalled" | "partitioned" | VoidCause } | Lifted;

export interface Lifted {
  how: "lifted";
  isChanged: boolean;
  isRolledOut: boolean;
  outcomes: LockOutcome[];
  /** Its Pods have had the time to lead, and we saw none do so. With `hidden` one may, where we cannot look. */
  noSuccessor?: "certain" | "hidden" | "never-led";
  overlaps: Overlap[];
}

export const UNCLAIMED: GateState = { phase: { at: "claim" }, pods: [], locks: [], terms: new Map(), tried: [] };

export function become(state: GateState, phase: GatePhase): GateState {
  const { at } = state.phase;
  if (at !== phase.at && !NEXT[at].includes(phase.at)) throw new Error(`a gate cannot go from ${at} to ${phase.at}`);
  return { ...state, phase };
}

export function endOf({ phase }: GateState): GateEnd | undefined {
  return phase.at === "ended" ? phase.end : undefined;
}

/** The revision that we depose live Pods for. */
export function handOverTo({ phase }: GateState): string | undefined {
  return phase.at === "hand-over" ? phase.to : undefined;
}
