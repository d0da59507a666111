/** A seed of `--gates` once more, with the plain command and no plugin. */

import { underFaults } from "../story.ts";
import { World } from "../world.ts";
import { AFTERMATH_MS, leaveAlone } from "./aftermath.ts";
import { type Played, startOld } from "./story.ts";

/**
 * The workload changes at the moments at which it did in `played`, and the faults last as long. Resolves to the time
 * with no leader.
 */
export async function playPlain(seed: number, played: Played, transcript?: string[]): Promise<number> {
  const world = new World(seed, new Map(), "plain", transcript);
  const { time, workload, scenario } = world;
  const story = async () => {
    await startOld(world);
    for (const order of played.orders) {
      time.after(order.atMs - time.nowMs, () => {
        if ("pauseUntilMs" in order) workload.pauseUntil(order.pauseUntilMs);
        else world.rollTo(order.revision === scenario.old.revision ? scenario.old : scenario.next);
      });
    }
    await underFaults(world, () => time.sleep(played.endedAtMs - time.nowMs));
    await leaveAlone(world, played.endedAtMs + AFTERMATH_MS);
  };
  await time.play(story, Number.POSITIVE_INFINITY);
  return world.gaps.worstMs();
}
