/**
 * `npm run simulate -- COUNT [FIRST]` plays many seeds, and with `--cover` fails if they miss a phase or an ending.
 * `npm run simulate -- --seed N` tells the story of one. With `--gates` the seeds are those of `migrate WORKLOAD`,
 * and each is played without the plugin too. With `--watch` a watcher sees to the same upgrades.
 */

import { parseArgs } from "node:util";
import { neverReached, tallyText, WANTED } from "./coverage.ts";
import { type Comparison, comparisonText } from "./gates/comparison.ts";
import { WANTED_OF_GATES, WANTED_OF_WATCHERS } from "./gates/coverage.ts";
import { replay, simulate } from "./simulate.ts";
import type { Tally } from "./world.ts";

const options = {
  seed: { type: "string" },
  cover: { type: "boolean" },
  gates: { type: "boolean", default: false },
  watch: { type: "boolean" },
} as const;
const { values, positionals } = parseArgs({ options, allowPositionals: true });
const [count = 2000, first = 1] = positionals.map(wholeNumber);
const kind = values.watch ? "watched" : values.gates;

if (values.seed === undefined) {
  const tally: Tally = new Map();
  const wanted = values.watch ? WANTED_OF_WATCHERS : values.gates ? WANTED_OF_GATES : WANTED;
  const failed: number[] = [];
  const comparisons: Comparison[] = [];
  // Barred records make JSON.parse throw all the time, and the stack traces are dear.
  Error.stackTraceLimit = 0;
  for (let seed = first; seed < first + count; seed++) {
    const failure = await simulate(seed, tally, kind, { comparisons });
    if (failure) failed.push(seed);
    if (failure) console.log(`seed ${seed}: ${failure}`);
    if (seed % 10_000 === 0) console.log(`at seed ${seed}, ${failed.length} failed`);
  }
  Error.stackTraceLimit = 10;
  console.log(tallyText(tally, wanted));
  if (failed.length > 0) console.log((await replay(failed[0], kind)).text);
  if (values.gates) console.log(comparisonText(comparisons));
  const msEach = (process.cpuUsage().user / 1000 / count).toFixed(1);
  console.log(`${failed.length} of ${count} seeds failed, at ${msEach} ms of processor time each`);
  const missed = values.cover ? neverReached(tally, wanted) : [];
  if (missed.length > 0) console.log(`never reached: ${missed.join("; ")}`);
  process.exitCode = Number(failed.length + missed.length > 0);
} else {
  const { failure, text } = await replay(wholeNumber(values.seed), kind);
  console.log(text);
  process.exitCode = Number(failure !== undefined);
}

function wholeNumber(text: string): number {
  if (/^\d+$/.test(text)) return Number(text);
  console.error(`"${text}" is not a whole number`);
  process.exit(2);
}
