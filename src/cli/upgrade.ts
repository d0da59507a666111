import { type ChildProcess, spawn } from "node:child_process";
import { SECOND_MS } from "../lock/time.ts";
import type { UpgradeCommand } from "../run/env.ts";

/** Time for Helm to record that it was cancelled. */
const KILL_AFTER_MS = 30 * SECOND_MS;

/** The command after `--`. It runs as given, with no shell. */
export class WrappedCommand implements UpgradeCommand {
  /** Settles when nothing of it is running. */
  ended: Promise<string | undefined> = Promise.resolve(undefined);
  private readonly argv: string[];
  private readonly interrupt: AbortSignal;
  private readonly stdout: "inherit" | 2;
  private child: ChildProcess | undefined;

  /** Where stdout is for our JSON, the command's output goes to stderr. */
  constructor(argv: string[], interrupt: AbortSignal, mayUseStdout: boolean) {
    this.argv = argv;
    this.interrupt = interrupt;
    this.stdout = mayUseStdout ? "inherit" : 2;
  }

  start(): Promise<string | undefined> {
    const [file = "", ...args] = this.argv;
    this.ended = new Promise((resolve) => {
      this.child = spawn(file, args, { stdio: ["inherit", this.stdout, "inherit"] })
        .on("error", (error: NodeJS.ErrnoException) => resolve(`could not be started (${file}: ${error.code})`))
        .on("exit", (code, signal) =>
          resolve(code === 0 ? undefined : signal ? `was ended by ${signal}` : `exited with ${code}`),
        );
    });
    return this.ended;
  }

  stop(): void {
    const { child, interrupt } = this;
    child?.kill(interrupt.aborted ? interrupt.reason : "SIGTERM");
    setTimeout(() => child?.kill("SIGKILL"), KILL_AFTER_MS);
  }
}
