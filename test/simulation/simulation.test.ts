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

test("a seed replays exactly", async () => {
  expect(await replay(7)).toEqual(await replay(7));
});
