import { expect, test } from "vitest";
import { type Comparison, comparisonText } from "./gates/comparison.ts";
import { replay, simulate } from "./simulate.ts";
import { World } from "./world.ts";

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

test(`${SEEDS} seeds of a watcher have one leader, and come to rest`, { timeout: 300_000 }, async () => {
  for (let seed = 1; seed <= SEEDS; seed++) {
    expect(await simulate(seed, new Map(), "watched"), `npm run simulate -- --watch --seed ${seed}`).toBeUndefined();
  }
});

test.for([
  [530, "a fresh list shows an old Pod that the watch has yet to"],
  [3092, "a released lock's one second is not taken for the lease"],
  [23377, "a workload that shares its lock may be led by the other's Pod"],
  [29326, "a second lock that was let go a moment ago keeps the first from being shared"],
  [30213, "a write that may be another workload's is no leak"],
  [39098, "a Pod that a gate let through is not cleared by letting its lock go"],
  [40174, "a gate does not turn while one that shares its lock goes back"],
  [41243, "a log that was read too early does not show that there is only one lock"],
  [48971, "a pair that is half let go is no leak"],
])("seed %i of gates: %s", { timeout: 60_000 }, async ([seed]) => {
  expect(await simulate(seed, new Map(), true)).toBeUndefined();
});

test("a seed replays exactly", { timeout: 60_000 }, async () => {
  expect(await replay(7)).toEqual(await replay(7));
});

test("without the plugin, the workload changes at the same moments", { timeout: 60_000 }, async () => {
  const [withPlugin, plain] = (await replay(1, true)).text.split("THE SAME WITHOUT THE PLUGIN");
  const rollouts = (text: string) => text.split("\n").filter((line) => line.includes("rolls to"));
  expect(rollouts(plain).length).toBeGreaterThan(1);
  expect(rollouts(plain)).toEqual(rollouts(withPlugin.split("THE USER IS BACK")[0]));
  expect(plain).not.toContain("$ upgrade");
});

test("the comparison names the seeds that are worse by more than their lease, the worst first", () => {
  const all = [-6000, 0, 5000, 5001, 90_000].map(
    (extraMs, index): Comparison => ({
      seed: index + 1,
      upgrade: "renamed",
      isGateLeft: false,
      leaseMs: 5000,
      extraMs,
    }),
  );
  expect(comparisonText(all).replace(/ +/g, " ")).toContain("\nrenamed, no gate left 5 5.0 s 90.0 s 1 2 5 4\n");
});

test("a Node that is cut off stays Ready for a while, and its heartbeat stops at once", () => {
  const { machines, scenario, time } = new World(1, new Map(), "names");
  const [machine] = machines;
  const heardMs = () => Date.parse(machine.heartbeat.managedFields[0].time ?? "");
  scenario.readyLagMs = 40_000;
  const firstMs = heardMs();
  time.nowMs = 20_000;
  machine.cutUntil(100_000);
  time.nowMs = 59_000;
  expect([machine.node.ready, heardMs() - firstMs]).toEqual([true, 20_000]);
  time.nowMs = 60_000;
  expect([machine.node.ready, heardMs() - firstMs]).toEqual([false, 20_000]);
  time.nowMs = 110_000;
  expect([machine.node.ready, heardMs() - firstMs]).toEqual([true, 110_000]);
});
