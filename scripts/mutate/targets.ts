/** What `npm run mutate` mutates, and what it demands. */

export interface Group {
  name: string;
  /** Files, or folders of them. A file belongs to the first group that has it. */
  paths: string[];
  leastKilledPercent: number;
}

export const GROUPS: Group[] = [
  {
    name: "safety",
    paths: ["src/safety"],
    leastKilledPercent: 100,
  },
  {
    name: "steps",
    paths: ["src/runtime/steps", "src/release/steps", "src/migrate/steps", "src/lock/fence.ts"],
    leastKilledPercent: 90,
  },
];

export interface Equivalent {
  file: string;
  /** As a survivor's line prints it after the line number, such as `isAfter: ms !== undefined -> true`. */
  change: string;
  reason: string;
}

/** Mutants that no input can tell from the original. Each entry excuses one survivor, and must find one. */
export const EQUIVALENTS: Equivalent[] = [
  {
    file: "src/safety/proof.ts",
    change: "hasRestarted: 0 -> 1",
    reason: "It stands for a missing time of start. The first millisecond of 1970 is before any renewal too.",
  },
  {
    file: "src/safety/certainty.ts",
    change: "podsOfWorkload: Number.NEGATIVE_INFINITY -> undefined",
    reason: "No time is less than either.",
  },
  {
    file: "src/safety/certainty.ts",
    change: "endedBefore: Number.POSITIVE_INFINITY -> undefined",
    reason: "The latest end is then NaN in place of infinite, and neither is less than any time.",
  },
  {
    file: "src/safety/gate-pods.ts",
    change:
      "followPods: earlier && isStaying && last === earlier.last...ry?.shut && earlier.shutSinceMs === undefined -> false",
    reason: "It only saves working out the same again, for a Pod that runs on unchanged.",
  },
  {
    file: "src/safety/gate-pods.ts",
    change: "hasFallenSilent: shutSinceMs === undefined -> false",
    reason: "No time is at or after an undefined one, so both proofs below fail.",
  },
];
