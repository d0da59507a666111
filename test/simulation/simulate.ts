import { type Comparison, isWorse, upgradeOf } from "./gates/comparison.ts";
import { playPlain } from "./gates/plain.ts";
import { GateStory } from "./gates/story.ts";
import { WatchStory } from "./gates/watching.ts";
import { kindOf } from "./scenario.ts";
import { Story } from "./story.ts";
import { Violation } from "./timeline.ts";
import { lengthOf } from "./timings.ts";
import { type Tally, World } from "./world.ts";

const LONGEST_STORY_MS = 3_600_000;
const LONGEST_STORY_LEASES = 200;

interface Extras {
  transcript?: string[];
  /** A seed of gates that passes is played without the plugin too, and added here. */
  comparisons?: Comparison[];
}

/** Resolves to what went wrong, if anything did. */
export async function simulate(
  seed: number,
  tally: Tally,
  hasGates: boolean | "watched" = false,
  { transcript, comparisons }: Extras = {},
) {
  const world = new World(seed, tally, hasGates ? "gates" : "names", transcript);
  const { scenario } = world;
  const { old, next, ...rest } = scenario;
  transcript?.push(...[rest, old, next].map((part) => JSON.stringify(part)));
  world.count(`seeds: ${kindOf(scenario)}`);
  world.count(`seeds by doubt: ${scenario.doubt}`);
  world.count(`seeds by lease: ${lengthOf(scenario)}`);
  const story = new (hasGates === "watched" ? WatchStory : hasGates ? GateStory : Story)(world);
  try {
    await world.time.play(() => story.tell(), LONGEST_STORY_MS + LONGEST_STORY_LEASES * scenario.leaseMs);
  } catch (error) {
    const failure = error instanceof Violation ? error.message : String((error as Error).stack);
    const how = /^(two leaders|false success|wrong eviction|dead end)/.exec(failure)?.[0] ?? "other";
    world.count(`FAILED: ${scenario.doubt}: ${scenario.deception}: ${how}`);
    return `[${scenario.doubt}; ${kindOf(scenario)}] ${failure}`;
  }
  const played = story instanceof GateStory && story.played;
  if (!played || !comparisons) return undefined;

  transcript?.push("THE SAME WITHOUT THE PLUGIN");
  const { gapMs, isGateLeft } = played;
  const plainMs = await playPlain(seed, played, transcript);
  transcript?.push(`no leader for ${gapMs / 1000} s with the plugin, and for ${plainMs / 1000} s without it`);
  const { leaseMs } = scenario;
  const comparison = { seed, upgrade: upgradeOf(scenario), isGateLeft, leaseMs, extraMs: gapMs - plainMs };
  comparisons.push(comparison);
  if (isWorse(comparison))
    world.count(`worse by L: ${comparison.upgrade}: ${played.cause ?? "the gate denied nobody for so long"}`);
  if (!played.harm || comparison.upgrade === "renamed" || !isWorse(comparison)) return undefined;
  world.count(`FAILED: ${scenario.doubt}: ${scenario.deception}: harm`);
  return `[${scenario.doubt}; ${kindOf(scenario)}] harm: ${comparison.extraMs / 1000} s more with no leader, as ${played.harm}`;
}

/** Plays `seed` again, this time with a transcript. */
export async function replay(
  seed: number,
  hasGates: boolean | "watched" = false,
): Promise<{ failure: string | undefined; text: string }> {
  const transcript: string[] = [];
  const failure = await simulate(seed, new Map(), hasGates, { transcript, comparisons: [] });
  return { failure, text: [...transcript, `seed ${seed}: ${failure ?? "passed"}`].join("\n") };
}
