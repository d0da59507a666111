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

  /** Must be called before each change of the leaders. */
  count(): void {
    const { judge, time } = this.world;
    for (const index of this.totalsMs.keys()) {
      if (judge.leadersOf(index).length === 0) this.totalsMs[index] += time.nowMs - this.countedUntilMs;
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
