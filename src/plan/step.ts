/** A planner says what to do next and a driver does it, so real runs, dry runs and the simulation share one path. */

import type { Holder } from "../lock/holder.ts";
import type { Lock } from "../lock/lock.ts";
import type { Change, Named, ObjectRef } from "../lock/object.ts";
import type { Pod } from "../lock/pod.ts";
import type { PodHistory } from "../lock/proof.ts";
import type { Journal } from "./journal/journal.ts";
import type { Ending } from "./outcome.ts";

export interface Write {
  journal: Journal;
  intent: "fence" | "open" | "unmark";
  change: Change;
  /** What to tell the user once it is done. A refresh has nothing to tell. */
  summary: string | undefined;
  /** The fence stands already, and lists everyone that it must. */
  isRefresh?: boolean;
}

export interface Wait {
  kind: "wait";
  /** When to ask the planner again, if nothing happens sooner. */
  untilMs: number;
  reason: string;
  /** When the wait will be over at the latest, where that is sooner than the timeout. */
  endsAtMs?: number;
}

export type Step<End = Ending> =
  /** Independent writes, each to another object. */
  | { kind: "write"; writes: Write[] }
  | { kind: "evict"; pod: Pod }
  /** Find out whether the admission policy guards this fence. */
  | { kind: "probe"; ref: ObjectRef }
  | { kind: "start-upgrade" }
  | Wait
  | { kind: "done"; end: End };

/** What we know of holders and Pods. */
export interface Sight {
  holder(lock: Lock, identity: string): Holder;
  /** Undefined where we cannot see. */
  history(place: Named): PodHistory | undefined;
  podsIn(namespaces: string[]): Pod[];
}

export type Upgrade = { state: "none" | "pending" | "running" | "succeeded" } | { state: "failed"; how: string };

/** Everything besides the journals that a planner decides on. Times ending in Ms are monotonic, unless the server's. */
export interface View {
  nowMs: number;
  serverNowMs: number;
  deadlineMs: number;
  sight: Sight;
  /** By Pod UID. `blocked` is the server's reason for refusing. */
  evictions: Map<string, { atMs: number; blocked?: string }>;
  /** Undefined until a probe has told. */
  policyInForce: boolean | undefined;
  /** The command that `migrate` wraps. */
  upgrade: Upgrade;
}

export interface Planner<End = Ending> {
  next(view: View): Step<End>;
}

export function done<End>(end: End): Step<End> {
  return { kind: "done", end };
}

export function waitFor(reason: string, endsAtMs?: number): Wait {
  return { kind: "wait", untilMs: endsAtMs ?? Number.POSITIVE_INFINITY, reason, endsAtMs };
}
