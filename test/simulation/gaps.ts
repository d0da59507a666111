/** For how long each job has had no leader. */

import type { World } from "./world.ts";

export class Gaps {
  private readonly totalsMs: number[];
  private countedUntilMs = 0;
  private readonly world: World;

  constructor(world: World) {
    this.world = world;
    this.totalsMs = world.scenario.old.roles.map(() => 0);
  }

  /** Must be called before each change of the leaders. `aheadMs` is further time for which they stay as they are. */
  count(aheadMs = 0): void {
    const { judge, time } = this.world;
    for (const index of this.totalsMs.keys()) {
      if (judge.leadersOf(index).length > 0) continue;
      this.totalsMs[index] += time.nowMs + aheadMs - this.countedUntilMs;
      this.world.harm.noteGap(index, this.countedUntilMs);
    }
    this.countedUntilMs = time.nowMs;
  }

  reset(): void {
    this.count();
    this.totalsMs.fill(0);
  }

  /** Of the job that has fared worst. */
  worstMs(): number {
    this.count();
    return Math.max(...this.totalsMs);
  }
}
