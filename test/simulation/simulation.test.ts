import { expect, test } from "vitest";
import { replay, simulate } from "./simulate.ts";

/** Enough to show a broken core or model. CI plays many more, bundled, which is faster. */
const SEEDS = 20;

test(`${SEEDS} seeds have one leader and no dead end`, { timeout: 300_000 }, async () => {
  for (let seed = 1; seed <= SEEDS; seed++) {
    if (await simulate(seed, new Map()))
      expect.fail(`npm run simulate -- --seed ${seed}\n${(await replay(seed)).text}`);
  }
});

test(`${SEEDS} seeds of gates have one leader and no dead end`, { timeout: 300_000 }, async () => {
  for (let seed = 1; seed <= SEEDS; seed++) {
    expect(await simulate(seed, new Map(), true), `npm run simulate -- --gates --seed ${seed}`).toBeUndefined();
  }
});

test("a seed replays exactly", { timeout: 60_000 }, async () => {
  expect(await replay(7)).toEqual(await replay(7));
});
