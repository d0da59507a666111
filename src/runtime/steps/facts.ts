/** Everything that a release or a migration decides on. Times are on our monotonic clock, unless the server's. */

import type { Rollout } from "../../lock/marker.ts";
import type { ObjectRef } from "../../lock/object.ts";
import { type EvictablePod, podToEvict } from "../../safety/eviction.ts";
import type { Evidence } from "../../safety/evidence.ts";
import type { LockHistory } from "../../safety/ledger.ts";

export type Upgrade = { state: "none" | "pending" | "running" } | EndedUpgrade;
type EndedUpgrade = Changes & ({ state: "succeeded" } | { state: "failed"; how: string; atMs: number });

export function hasUpgradeEnded(upgrade: Upgrade): upgrade is EndedUpgrade {
  return upgrade.state === "succeeded" || upgrade.state === "failed";
}

export function changedBy(upgrade: Upgrade): Rollout[] {
  return (hasUpgradeEnded(upgrade) && upgrade.changed) || [];
}

/** What the upgrade command did to the workloads beside a source whose own we do not know. */
export interface Changes {
  /** Each with the revisions that it had before. */
  changed?: Rollout[];
  /** It changed just this one, and did not delete it. */
  only?: Rollout;
}

export interface Facts extends Evidence {
  deadlineMs: number;
  /** How late the deadline may be moved, to fit a silence. */
  latestDeadlineMs: number;
  history(lock: ObjectRef): LockHistory;
  /** Ours, by Pod UID. `blocked` is the server's reason for refusing. */
  evictions: ReadonlyMap<string, { atMs: number; blocked?: string }>;
  /** The command that `migrate` wraps. */
  upgrade: Upgrade;
}

/** The two locks of a move. */
export interface Locks {
  source: LockHistory;
  target: LockHistory;
}

export function locksOf({ source, target }: { source: ObjectRef; target: ObjectRef }, facts: Facts): Locks {
  return { source: facts.history(source), target: facts.history(target) };
}

/** The Pods that `--evict` may evict for a lock's leaders. */
export function podsToEvict(history: LockHistory, { pods }: Evidence): EvictablePod[] {
  const choices = history.leaders.map((leader) => podToEvict(history, leader, pods));
  return choices.flatMap((choice) => (choice.kind === "pod" ? choice.pod : []));
}
