/** Runs each mutant against the tests that could kill it, the likeliest first, until one does. */

import { availableParallelism } from "node:os";
import type { Mutant } from "./instrument.ts";
import { Runner } from "./runner.ts";

const MAX_WORKERS = 8;
const BASELINE_LIMIT_MS = 120_000;
/** Generous, because a test that is only starved of the processor would pass for a kill. */
const LEAST_LIMIT_MS = 10_000;
const LIMIT_FACTOR = 10;
const NEIGHBOURS = 100;
const PROGRESS_EVERY = 100;

interface Candidate {
  index: number;
  name: string;
  ms: number;
  noted: Set<number>;
  /** The id of its last victim. Neighbouring mutants tend to die by the same test. */
  lastKill: number;
}

export async function findSurvivors(script: string, mutants: Mutant[]): Promise<Mutant[]> {
  const runners = Array.from({ length: Math.min(availableParallelism(), MAX_WORKERS) }, () => new Runner(script));
  const share = async <Item>(items: Item[], work: (item: Item, runner: Runner) => Promise<void>) => {
    const queue = items.values();
    const drain = async (runner: Runner) => {
      for (const item of queue) await work(item, runner);
    };
    await Promise.all(runners.map(drain));
  };
  try {
    const [{ tests, noted }] = await Promise.all(runners.map((runner) => runner.start()));
    const notedAtLoad = new Set(noted);
    const candidates: Candidate[] = [];
    await share([...tests.entries()], async ([index, test], runner) => {
      const { failure, ms, noted } = await runner.run({ test: index }, BASELINE_LIMIT_MS);
      if (failure) throw new Error(`${test.name} fails with no mutant: ${failure}`);
      candidates.push({ ...test, index, ms, noted: new Set(noted), lastKill: Number.NEGATIVE_INFINITY });
    });
    console.error(`${tests.length} tests pass; trying ${mutants.length} mutants`);

    const survivors: Mutant[] = [];
    let tried = 0;
    await share(mutants, async (mutant, runner) => {
      if (await survives(mutant, notedAtLoad.has(mutant.id), candidates, runner)) survivors.push(mutant);
      if (++tried % PROGRESS_EVERY === 0) console.error(`${tried} tried, ${survivors.length} survived`);
    });
    return survivors.sort((a, b) => a.id - b.id);
  } finally {
    for (const runner of runners) runner.stop();
  }
}

async function survives({ id }: Mutant, reloads: boolean, all: Candidate[], runner: Runner): Promise<boolean> {
  const rank = ({ lastKill }: Candidate) => (id - lastKill < NEIGHBOURS ? 0 : 1);
  const candidates = all.filter(({ noted }) => reloads || noted.has(id));
  for (const candidate of candidates.sort((a, b) => rank(a) - rank(b) || a.ms - b.ms)) {
    const limitMs = LEAST_LIMIT_MS + LIMIT_FACTOR * candidate.ms;
    const { failure } = await runner.run({ test: candidate.index, mutant: id, reloads }, limitMs);
    if (failure === undefined) continue;
    candidate.lastKill = id;
    return false;
  }
  return true;
}
