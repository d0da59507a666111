/** `describe` and `check` both get their problems here, and every state from `judge`, so they cannot disagree. */

import { migrationProblem } from "./migrations.ts";
import type { Problem } from "./problem.ts";
import type { Scene } from "./scene.ts";
import { lockProblem } from "./single.ts";
import { renamedLocks, splitPairs } from "./two-leaders.ts";

export function diagnose(scene: Scene): Problem[] {
  const own = scene.reports.flatMap((report) => migrationProblem(report, scene) ?? lockProblem(report, scene) ?? []);
  return [...renamedLocks(scene), ...splitPairs(scene), ...own];
}
