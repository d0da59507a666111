/** Where one workload's gate stands, as its run sees it. The stage that is stored in the cluster is in `gate`. */

import type { Gate, GatedLock } from "../../lock/gate.ts";
import type { GatePod } from "../../safety/gate-ledger.ts";
import type { findLeak } from "../../safety/gate-pods.ts";
import type { AllTerms, LockOutcome } from "./locks.ts";

export type GatePhase =
  /** We set a gate, or take one over. */
  | { at: "claim" }
  /** The rollout decides who leaves, and we admit whoever is left. */
  | { at: "follow" }
  /** We depose live Pods for this revision: its rollout has stalled, or no successor came and we go back to it. */
  | { at: "hand-over"; to: string }
  /** We have deposed the live Pods of a revision, and go back to it unless a successor comes. */
  | { at: "trial"; deposed: string }
  /** The gate is lifted. We remove it, and see who leads. */
  | { at: "confirm"; sinceMs: number }
  | { at: "ended"; end: GateEnd };

const NEXT: Record<GatePhase["at"], GatePhase["at"][]> = {
  claim: ["follow", "confirm", "ended"],
  follow: ["hand-over", "confirm", "ended"],
  "hand-over": ["follow", "trial", "confirm", "ended"],
  trial: ["follow", "hand-over", "confirm", "ended"],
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
  /** The revisions that did not lead when we deposed others for them. */
  readonly failed: readonly string[];
  /** Since when the gate could be lifted, if a fresh list agrees. */
  readonly restingSinceMs?: number;
  /** Which Pods are meant to run, and since when. */
  readonly runningPods?: { uids: string; sinceMs: number };
  /** No policy takes the gate up. `objection` is what else the server had against our probe. */
  readonly unenforced?: { objection: string | undefined };
  /** A Pod has written this lock although the gate denies it. */
  readonly leak?: ReturnType<typeof findLeak>;
  readonly leakSeenAtMs?: number;
}

export type GateEnd =
  | { how: "no-gate" | "not-in-force" | "replaced" | "stalled" | "went-back" }
  | { how: "lifted"; isChanged: boolean; outcomes: LockOutcome[]; isLeaderless: boolean };

export const UNCLAIMED: GateState = { phase: { at: "claim" }, pods: [], locks: [], terms: new Map(), failed: [] };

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
