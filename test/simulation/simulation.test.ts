import { expect, test } from "vitest";
import { replay, simulate } from "./simulate.ts";
import type { Tally } from "./world.ts";

const SEEDS = 2000;
const STEPS = ["releasing", "reserved", "fenced", "sealed", "open", "refresh"];
const WRITE_FAULTS = ["kill before", "kill after", "lost reply", "delayed write", "conflict"];

test(`${SEEDS} seeds have one leader and no dead end`, { timeout: 600_000 }, async () => {
  const tally: Tally = new Map();
  for (let seed = 1; seed <= SEEDS; seed++) {
    if (await simulate(seed, tally)) expect.fail(`npm run simulate -- --seed ${seed}\n${(await replay(seed)).text}`);
  }
  const wanted = WRITE_FAULTS.flatMap((fault) => STEPS.map((step) => `${fault}: ${step}`));
  expect([...tally.keys()]).toEqual(
    expect.arrayContaining([...wanted, "break-in", "late wipe", "migrate ended: went-back"]),
  );
});

test.for([
  [102712, "a new Pod was there before the old leader let go, and no side was noted"],
  [113001, "a leader renews after a late wipe of its record"],
  [134218, "a for-life fence is created late, after the run has opened that lock"],
] as const)("seed %i has no dead end: %s", async ([seed]) => {
  expect((await replay(seed)).failure).toBeUndefined();
});

test("a seed replays exactly", async () => {
  expect(await replay(7)).toEqual(await replay(7));
});
