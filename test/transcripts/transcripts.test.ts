import { readdirSync, readFileSync } from "node:fs";
import { fileURLToPath } from "node:url";
import { expect, test } from "vitest";
import { type Case, formatCases, parseCases } from "./cases.ts";
import { TWO_LEADERS } from "./elector.ts";
import { play, TWO_LEADERS_EXPECTED } from "./script.ts";

const FOLDER = fileURLToPath(new URL(".", import.meta.url));

test.for(readdirSync(FOLDER).filter((name) => name.endsWith(".txt")))("%s", { timeout: 60_000 }, async (name) => {
  const played: Case[] = [];
  for (const { title, script } of parseCases(readFileSync(FOLDER + name, "utf8"))) {
    played.push({ title, script, output: await play(script) });
  }
  await expect(formatCases(played)).toMatchFileSnapshot(FOLDER + name);

  // Updating a snapshot must not be enough to accept two leaders.
  const unsafe = played.filter(
    ({ script, output }) => output.includes(TWO_LEADERS) && !script.includes(TWO_LEADERS_EXPECTED),
  );
  expect(unsafe.map(({ title }) => title)).toEqual([]);
});
