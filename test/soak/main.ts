/** `npm run soak -- COUNT [FIRST] [--parallel N]` plays seeded releases and migrations through faults. */

import { parseArgs } from "node:util";
import { startControlPlane } from "../bed/control-plane.ts";
import { withPolicy } from "../bed/policy.ts";
import { soak } from "./soak.ts";

const options = { parallel: { type: "string", default: "12" } } as const;
const { values, positionals } = parseArgs({ options, allowPositionals: true });
const [parallel, total = 20, first = 1] = [values.parallel, ...positionals].map(positiveNumber);

const startedMs = performance.now();
const seconds = () => Math.round((performance.now() - startedMs) / 1000);
const tally = new Map<string, number>();
const count = (what: string) => void tally.set(what, (tally.get(what) ?? 0) + 1);
const failed: number[] = [];
const plane = await withPolicy(await startControlPlane());

let next = first;
async function work(): Promise<void> {
  while (next < first + total) {
    const seed = next++;
    const failure = await soak(seed, plane, count);
    if (failure) failed.push(seed);
    console.log(failure ?? `seed ${seed} passed, at ${seconds()}s`);
  }
}
await Promise.all(Array.from({ length: parallel }, work));
await plane.stop();

for (const what of [...tally.keys()].sort()) console.log(`${String(tally.get(what)).padStart(6)}  ${what}`);
console.log(`${failed.length} of ${total} seeds failed, in ${seconds()}s`);
for (const seed of failed) console.log(`npm run soak -- 1 ${seed}`);
process.exitCode = Number(failed.length > 0);

function positiveNumber(text: string): number {
  if (/^[1-9]\d*$/.test(text)) return Number(text);
  console.error(`"${text}" is not a whole number above 0`);
  process.exit(2);
}
