/** The pure tests, one by one. This file is bundled with the instrumented code. */

import { readdirSync, readFileSync } from "node:fs";
import { simulate } from "../../test/simulation/simulate.ts";
import { parseCases } from "../../test/transcripts/cases.ts";
import { play } from "../../test/transcripts/script.ts";
import { unitTests } from "./unit-tests.ts";

const TRANSCRIPTS = "test/transcripts";
const SEEDS = 60;

export interface Test {
  name: string;
  /** It is run only against a mutant that has survived all the others. */
  isLastResort?: boolean;
  /** Rejects if the test fails. */
  run(): Promise<void>;
}

export function allTests(): Test[] {
  const files = readdirSync(TRANSCRIPTS).filter((name) => name.endsWith(".txt"));
  const transcripts = files.flatMap((file) =>
    parseCases(readFileSync(`${TRANSCRIPTS}/${file}`, "utf8")).map(({ title, script, output }) => ({
      name: `${file}: ${title}`,
      async run() {
        if ((await play(script)) !== output) throw new Error("the transcript differs");
      },
    })),
  );
  const seeds = Array.from({ length: SEEDS }, (_, index) => ({
    name: `simulation seed ${index + 1}`,
    isLastResort: true,
    async run() {
      const failure = await simulate(index + 1, new Map());
      if (failure) throw new Error(failure);
    },
  }));
  return [...unitTests, ...transcripts, ...seeds];
}
