/** What follows an upgrade if nobody attends to it. */

import type { World } from "../world.ts";

export const AFTERMATH_MS = 15 * 60_000;

/**
 * Lets the world run until `endMs`. Once every job has a leader and nothing has changed for longer than a leader can
 * go on without renewing, the rest would add no time without a leader, and is skipped.
 */
export async function leaveAlone({ time, judge, workload, scenario }: World, endMs: number): Promise<void> {
  const stillMs = 2 * scenario.leaseMs + 5000;
  const state = () => `${judge.changes} ${workload.replicas.map(({ uid }) => uid)}`;
  const isSettled = () =>
    scenario.old.roles.every(({ index }) => judge.leadersOf(index).length > 0) &&
    !workload.replicas.some(({ isLeaving, isRunning }) => isLeaving && isRunning);
  while (time.nowMs < endMs) {
    const before = state();
    await time.sleep(Math.min(stillMs, endMs - time.nowMs));
    if (isSettled() && state() === before) return;
  }
}
