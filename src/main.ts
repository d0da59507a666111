import { setMaxListeners } from "node:events";
import { runProgram } from "./cli/program.ts";
import { EXIT } from "./command/exit-codes.ts";
import { flush, note } from "./output/streams.ts";

/** The one place where the process exits. It does not wait for connections and timers to wind down. */
async function exit(): Promise<never> {
  const lost = await flush();
  return process.exit(process.exitCode || (lost ? EXIT.error : EXIT.done));
}

// Each lock's requests and waits listen to the same few signals.
setMaxListeners(0);

// A run can be killed anywhere, so ending at once is safe.
process.on("uncaughtException", (error) => {
  note(`error: ${error.message}`);
  process.exitCode = EXIT.error;
  void exit();
});

void runProgram(process.argv.slice(2)).then(exit);
