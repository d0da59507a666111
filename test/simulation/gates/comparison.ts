/** The time with no leader, with the plugin and without it. */

import { sameRef } from "../../../src/lock/object.ts";
import type { Scenario } from "../scenario.ts";

const UPGRADES = ["kept only Lease", "kept annotation", "kept several", "renamed"] as const;
const EXAMPLES = 4;

export interface Comparison {
  seed: number;
  upgrade: (typeof UPGRADES)[number];
  /** The runs left a gate behind. */
  isGateLeft: boolean;
  leaseMs: number;
  /** With the plugin, less that without it. */
  extraMs: number;
}

/** A lock that gains a Lease beside its annotation is renamed too. A for-life lock counts as a Lease. */
export function upgradeOf({ old, next }: Scenario): Comparison["upgrade"] {
  const isKept = old.roles.every(
    ({ lock, index }) =>
      index in next.roles && sameRef(lock, next.roles[index].lock) && lock.style === next.roles[index].lock.style,
  );
  if (!isKept) return "renamed";
  if (old.roles.length > 1) return "kept several";
  return ["lease", "for-life"].includes(old.roles[0].lock.style) ? "kept only Lease" : "kept annotation";
}

/** One lease duration is within the drift of two plays. */
export function isWorse({ extraMs, leaseMs }: Comparison): boolean {
  return extraMs > leaseMs;
}

export function comparisonText(all: Comparison[]): string {
  const rows = UPGRADES.flatMap((upgrade) =>
    [false, true].map((isGateLeft) => {
      const some = all.filter((it) => it.upgrade === upgrade && it.isGateLeft === isGateLeft);
      return [`${upgrade}, ${isGateLeft ? "gate left" : "no gate left"}`, ...cellsOf(some)];
    }),
  );
  const heads = ["extra time with no leader", "seeds", "median", "worst", "better by L", "worse by L", "worst seeds"];
  const line = ([name, ...cells]: string[]) =>
    [name.padEnd(30), ...cells.slice(0, -1).map((cell) => cell.padStart(11)), ` ${cells.at(-1)}`].join(" ").trimEnd();
  return [heads, ...rows].map(line).join("\n");
}

function cellsOf(some: Comparison[]): string[] {
  const sorted = some.toSorted((a, b) => b.extraMs - a.extraMs);
  const seconds = (one: Comparison | undefined) => (one ? `${(one.extraMs / 1000).toFixed(1)} s` : "-");
  const worse = sorted.filter(isWorse);
  const better = sorted.filter((one) => isWorse({ ...one, extraMs: -one.extraMs }));
  const examples = worse.slice(0, EXAMPLES).map(({ seed }) => seed);
  const median = sorted[Math.floor(sorted.length / 2)];
  return [some.length, seconds(median), seconds(sorted[0]), better.length, worse.length, examples.join(" ")].map(
    String,
  );
}
