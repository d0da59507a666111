/** Every command that the plugin prints in the end-to-end tests is noted, and all are checked at the end of the run. */

import { execFileSync } from "node:child_process";
import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import type { Cluster } from "../bed/control-plane.ts";
import { ADVICE_FILE } from "../bed/plugin.ts";
import { checkPasted } from "./pasted.ts";

export function checkPrintedAdvice({ dir, bin }: Cluster): void {
  const file = join(dir, ADVICE_FILE);
  const lines = existsSync(file) ? readFileSync(file, "utf8").split("\n").filter(Boolean) : [];
  const shapes = new Set<string>();
  for (const line of new Set(lines)) {
    try {
      const [verb, ...words] = asTheShellReads(line);
      if (verb === "leader") checkPasted(words);
      // kubectl checks its flags before it prints its help.
      const shape = [verb, ...words.flatMap((word) => /^-[\w-]+/.exec(word) ?? [])].join(" ");
      if (verb !== "leader" && !shapes.has(shape))
        execFileSync(join(bin, "kubectl"), [verb, ...words, "--help"], { env: {}, stdio: "pipe" });
      shapes.add(shape);
    } catch (error) {
      console.error(`${line}\n${(error as Error).message}`);
      process.exitCode = 1;
    }
  }
}

function asTheShellReads(line: string): string[] {
  const script = `kubectl() { printf '%s\\0' "$@"; }; ${line}`;
  return execFileSync("/bin/sh", ["-c", script], { env: { PATH: "" }, encoding: "utf8" })
    .split("\0")
    .slice(0, -1);
}
