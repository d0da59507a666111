/** The unit tests and the transcripts, one by one. This file is bundled with the instrumented code. */

import { readdirSync, readFileSync } from "node:fs";
import { parseCases } from "../../test/transcripts/cases.ts";
import { play } from "../../test/transcripts/script.ts";
import { unitTests } from "./unit-tests.ts";

const TRANSCRIPTS = "test/transcripts";

export interface Test {
  name: string;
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
  return [...unitTests, ...transcripts];
}
