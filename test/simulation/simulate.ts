import { GateStory } from "./gates/story.ts";
import { kindOf } from "./scenario.ts";
import { Story } from "./story.ts";
import { Violation } from "./timeline.ts";
import { type Tally, World } from "./world.ts";

const LONGEST_STORY_MS = 3_600_000;

/** Resolves to what went wrong, if anything did. */
export async function simulate(seed: number, tally: Tally, hasGates = false, transcript?: string[]) {
  const world = new World(seed, tally, hasGates, transcript);
  const { old, next, ...rest } = world.scenario;
  transcript?.push(...[rest, old, next].map((part) => JSON.stringify(part)));
  const kind = kindOf(world.scenario);
  world.count(`seeds: ${kind}`);
  try {
    await world.time.play(() => new (hasGates ? GateStory : Story)(world).tell(), LONGEST_STORY_MS);
    return undefined;
  } catch (error) {
    const failure = error instanceof Violation ? error.message : String((error as Error).stack);
    world.count(`FAILED: ${kind}: ${/^(two leaders|wrong eviction|dead end)/.exec(failure)?.[0] ?? "other"}`);
    return `[${kind}] ${failure}`;
  }
}

/** Plays `seed` again, this time with a transcript. */
export async function replay(seed: number, hasGates = false): Promise<{ failure: string | undefined; text: string }> {
  const transcript: string[] = [];
  const failure = await simulate(seed, new Map(), hasGates, transcript);
  return { failure, text: [...transcript, `seed ${seed}: ${failure ?? "passed"}`].join("\n") };
}
