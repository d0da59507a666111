/** What a seed does not grant the product. Each seed has at most one doubt, so a failure names its cause. */

import type { Random } from "./random.ts";
import type { Deception } from "./setting.ts";
import { drawLeaseMs, drawLongTimings, drawTimings, type Timings } from "./timings.ts";
import { GRACE_PERIOD_S } from "./wire.ts";

const OF_ADMISSION = ["admission misses a writer", "admission is slow", "admission vanishes"] as const;

export const DOUBTS = [
  "a silent Node stays Ready",
  "a deleted Pod runs on",
  "clocks jump",
  "Pods start slowly",
  "Pods crash after they lead",
  "Pods outlive their elector",
  ...OF_ADMISSION,
] as const;
export type Doubt = (typeof DOUBTS)[number] | "no doubt";

/** The node controller's own grace period. */
const READY_LAG_MS = 40_000;

export function drawDoubt(random: Random): Doubt {
  if (random.chance(0.45)) return "no doubt";
  // It has the most variants.
  return random.chance(0.1) ? "a deleted Pod runs on" : random.pick(...DOUBTS);
}

export function doubtsAdmission(doubt: Doubt): boolean {
  return OF_ADMISSION.some((one) => one === doubt);
}

/** A Pod that runs on is a deception in itself, and a Ready Node misleads only where nodes are lost. */
export function deceptionsBeside(doubt: Doubt, all: readonly Deception[]): readonly Deception[] {
  if (doubt === "a deleted Pod runs on") return ["no deception"];
  return doubt === "a silent Node stays Ready"
    ? ["forced deletion", "forced deletion", "no grace period", "PodGC"]
    : all;
}

/** What a doubt settles before anything happens. `longChance` is that of a lease of 7 to 20 s. */
export function drawTerms(random: Random, doubt: Doubt, longChance: number) {
  const runsOn = doubt === "a deleted Pod runs on";
  const lags = runsOn || doubt === "a silent Node stays Ready";
  const longGraceS = doubt === "Pods outlive their elector" ? random.pick(30, 30, 90) : GRACE_PERIOD_S;
  return {
    doubt,
    ...(runsOn ? drawOutlastingTimings(random) : drawUsualTimings(random, longChance)),
    gracePeriodS: runsOn ? random.pick(5, 5, 30) : longGraceS,
    /** For how long a Node stays Ready after its kubelet has fallen silent. */
    readyLagMs: lags ? random.pick(READY_LAG_MS, random.between(5000, READY_LAG_MS)) : 0,
  };
}

function drawUsualTimings(random: Random, longChance: number): Timings {
  return random.chance(0.003) ? drawLongTimings(random) : drawTimings(random, drawLeaseMs(random, longChance));
}

/** Under a short lease an elector gives up before any kubelet would have had to kill it. */
function drawOutlastingTimings(random: Random): Timings {
  if (random.chance(0.25)) return drawLongTimings(random);
  return drawTimings(random, random.chance(0.6) ? 1000 * random.between(13, 20) : drawLeaseMs(random, 0));
}
