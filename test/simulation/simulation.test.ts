import { expect, test } from "vitest";
import { neverReached, tallyText } from "./coverage.ts";
import { replay, simulate } from "./simulate.ts";
import type { Tally } from "./world.ts";

const SEEDS = 1500;

test(`${SEEDS} seeds have one leader and no dead end, and reach every ending`, { timeout: 600_000 }, async () => {
  const tally: Tally = new Map();
  for (let seed = 1; seed <= SEEDS; seed++) {
    if (await simulate(seed, tally)) expect.fail(`npm run simulate -- --seed ${seed}\n${(await replay(seed)).text}`);
  }
  expect(neverReached(tally), tallyText(tally)).toEqual([]);
});

test("a seed replays exactly", async () => {
  expect(await replay(7)).toEqual(await replay(7));
});
