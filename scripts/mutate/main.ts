/** `npm run mutate [-- FILE...]` changes the code in small ways, and reports the changes that no pure test notices. */

import { readdirSync, statSync } from "node:fs";
import { join, relative } from "node:path";
import { bundle } from "./bundle.ts";
import type { Mutant } from "./instrument.ts";
import { EQUIVALENTS, GROUPS, type Group } from "./targets.ts";
import { findSurvivors } from "./trial.ts";

function filesUnder(path: string): string[] {
  if (!statSync(path).isDirectory()) return [relative(".", path)];
  return readdirSync(path).flatMap((name) => filesUnder(join(path, name)));
}

/** A named file that no group has is held to the last group's demand. */
function groupOf(file: string): Group {
  return GROUPS.find(({ paths }) => paths.flatMap(filesUnder).includes(file)) ?? GROUPS.at(-1);
}

/** Whether the group meets its demand. */
function judge({ name, leastKilledPercent }: Group, mutants: Mutant[], survivors: Mutant[], excused: Mutant[]) {
  const counted = mutants.filter((mutant) => !excused.includes(mutant));
  const killed = counted.filter((mutant) => !survivors.includes(mutant)).length;
  const percent = counted.length > 0 ? (100 * killed) / counted.length : 100;
  const passes = percent >= leastKilledPercent;
  console.log(
    `${passes ? "ok" : "FAILED"}: ${name}: ${killed} of ${counted.length} killed (${Math.floor(percent * 10) / 10}%, ` +
      `at least ${leastKilledPercent}% wanted), and ${mutants.length - counted.length} equivalent`,
  );
  return passes;
}

async function mutate(named: string[]): Promise<boolean> {
  const files = [...new Set((named.length > 0 ? named : GROUPS.flatMap(({ paths }) => paths)).flatMap(filesUnder))];
  const { script, mutants } = await bundle(files);
  const survivors = await findSurvivors(script, mutants);

  const excused: Mutant[] = [];
  let passes = true;
  for (const { file, change } of EQUIVALENTS.filter(({ file }) => named.length === 0 || files.includes(file))) {
    const found = survivors.find((one) => one.file === file && one.change === change && !excused.includes(one));
    if (found) excused.push(found);
    else console.log(`FAILED: listed as equivalent, but no such mutant survives: ${file} ${change}`);
    passes &&= found !== undefined;
  }
  for (const { file, line, change } of survivors.filter((mutant) => !excused.includes(mutant))) {
    console.log(`${file}:${line} ${change}`);
  }
  for (const group of GROUPS) {
    const own = files.filter((file) => groupOf(file) === group);
    const ownMutants = mutants.filter(({ file }) => own.includes(file));
    if (own.length > 0 && !judge(group, ownMutants, survivors, excused)) passes = false;
  }
  console.log(`${mutants.length} mutants in ${Math.round(performance.now() / 1000)}s`);
  return passes;
}

try {
  process.exitCode = (await mutate(process.argv.slice(2))) ? 0 : 1;
} catch (error) {
  console.error(`error: ${(error as Error).message}`);
  process.exitCode = 2;
}
