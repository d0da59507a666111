/** What follows an upgrade if nobody attends to it. */

import type { World } from "../world.ts";

export const AFTERMATH_MS = 15 * 60_000;

/**
 * Lets the world run until `endMs`. Once no Pod is stopping, no gate is going to lapse, and nothing has changed for longer
 * than any failover takes, things stay as they are. So the rest is counted, and not played.
 */
export async function leaveAlone(world: World, endMs: number): Promise<void> {
  const { time, judge, admission, scenario, gaps } = world;
  const isLed = () => scenario.old.roles.every(({ index }) => judge.leadersOf(index).length > 0);
  const state = () => `${judge.changes} ${world.replicas.map(({ uid }) => uid)} ${admission?.hasDeadlineAhead}`;
  const isStopping = () => world.replicas.some(({ isLeaving, isRunning }) => isLeaving && isRunning);
  world.random.aside("aftermath", () => {
    // In time every leader's Pod is replaced.
    if (world.random.chance(0.5))
      time.after(world.random.between(0, 3000), () => judge.leaders[0]?.elector.host.replica.terminate());
  });
  while (time.nowMs < endMs) {
    const before = state();
    await time.sleep(Math.min((isLed() ? 2 : 6) * scenario.leaseMs + (isLed() ? 5000 : 15_000), endMs - time.nowMs));
    if (state() === before && !isStopping() && !admission?.hasDeadlineAhead) return gaps.count(endMs - time.nowMs);
  }
}
