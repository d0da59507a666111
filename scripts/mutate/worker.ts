/** A process that holds the bundle, and runs one test at a time as it is told. */

import { createRequire } from "node:module";
import { setImmediate as settled } from "node:timers/promises";
import { compileFunction } from "node:vm";
import { expect } from "vitest";
import type { Test } from "./suite.ts";
import { Switches } from "./switches.ts";

export type Order =
  | { script: string }
  /** `reloads` is for a mutant of code that runs as its module loads. */
  | { test: number; mutant?: number; reloads?: boolean };

export interface Report {
  /** The mutants that would have changed a value, where none was on. */
  noted: number[];
  failure?: string;
  tests?: Omit<Test, "run">[];
  ms: number;
}

const require = createRequire(import.meta.url);
const switches = new Switches();
let evaluate: ReturnType<typeof compileFunction>;
let loaded: { tests: Test[]; withMutant: number | undefined };
let strayFailure: string | undefined;

globalThis.__expect = expect;
// The same inputs in every run, and no time spent on shrinking a failure that nobody reads.
require("fast-check").configureGlobal({ seed: 1, endOnFailure: true });
Error.stackTraceLimit = 0;

function load(withMutant: number | undefined): Test[] {
  if (!loaded || loaded.withMutant !== withMutant) {
    const module = { exports: {} as { allTests(): Test[] } };
    switches.turnOn(withMutant);
    evaluate(module, require, switches);
    loaded = { tests: module.exports.allTests(), withMutant };
  }
  return loaded.tests;
}

async function obey(order: Order): Promise<Partial<Report>> {
  if ("script" in order) {
    evaluate = compileFunction(order.script, ["module", "require", "__mutants"]);
    return { tests: load(undefined).map(({ name }) => ({ name })) };
  }
  const tests = load(order.reloads ? order.mutant : undefined);
  switches.turnOn(order.mutant);
  await tests[order.test].run();
  return {};
}

process.on("unhandledRejection", (error) => {
  strayFailure = String(error);
});
process.on("disconnect", () => process.exit());
process.on("message", (order: Order) => {
  const startedMs = performance.now();
  strayFailure = undefined;
  void obey(order)
    .catch((error) => ({ failure: String(error) }))
    .then(async (result) => {
      await settled();
      const ms = performance.now() - startedMs;
      process.send({ failure: strayFailure, ...result, noted: switches.takeNoted(), ms } satisfies Report);
    });
});
