/** Whether a command that the plugin printed would be taken as it stands. */

import { asCommanderReads } from "../../src/cli/command-line.ts";
import { buildProgram } from "../../src/cli/program.ts";
import { parseLockOrWorkload } from "../../src/command/values.ts";
import { migrateRequest } from "../../src/migrate/command.ts";
import { releaseRequest } from "../../src/release/command.ts";

/** `words` follow `kubectl leader`. Throws what the plugin would say against them, and sends no request. */
export function checkPasted(words: string[]): void {
  // The one thing that advice asks the user to fill in.
  const filled = words.map((word) => word.replaceAll("REDACTED", "secret"));
  const dashes = filled.includes("--") ? filled.indexOf("--") : filled.length;
  const wrapped = dashes < filled.length ? filled.slice(dashes + 1) : undefined;
  const program = buildProgram(wrapped);
  for (const command of program.commands.flatMap((it) => (it.commands.length > 0 ? it.commands : it))) {
    command.configureOutput({ outputError() {}, writeOut() {} }).action(() => {
      if (command.name() === "migrate") migrateRequest(command, wrapped);
      else if (command.name() === "release") releaseRequest(command);
      else if (command.parent === program) command.args.forEach(parseLockOrWorkload);
    });
  }
  try {
    program.parse(asCommanderReads(filled.slice(0, dashes), program), { from: "user" });
  } catch (error) {
    if (error.code === "commander.helpDisplayed") return;
    throw new Error(`this advice does not run: kubectl leader ${words.join(" ")}\n${(error as Error).message}`);
  }
}
