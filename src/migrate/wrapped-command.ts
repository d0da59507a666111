import { spawn } from "node:child_process";
import fs from "node:fs";
import { isatty } from "node:tty";
import { clock } from "../command/clock.ts";
import { findExecutable, foldersOnPath, isBatchFile } from "../kube/connection/executable.ts";
import { SECOND_MS } from "../lock/time.ts";
import { Failure } from "../output/words/outcome.ts";
import type { UpgradeCommand } from "../runtime/env.ts";
import type { HandDown } from "./hand-down.ts";
import { signalEach, withDescendants } from "./processes.ts";

/** Time for Helm to record that it was cancelled. */
const KILL_AFTER_MS = 30 * SECOND_MS;
const POLL_MS = 100;

/** The command after `--`. It runs as given, with no shell. */
export class WrappedCommand implements UpgradeCommand {
  private ended: Promise<unknown> = Promise.resolve();
  readonly argv: string[];
  private readonly handDown: HandDown;
  private readonly interrupt: AbortSignal;
  private readonly stdout: "inherit" | 2;
  /** On a terminal it stays in our process group, where it can ask for a password. Elsewhere it gets its own. */
  private readonly sharesGroup = process.platform === "win32" || [0, 1, 2].some(isatty);
  private pid: number | undefined;

  /** Fails if it is plain already that it cannot start. Where stdout is for our JSON, its output goes to stderr. */
  constructor(argv: string[], handDown: HandDown, interrupt: AbortSignal, mayUseStdout: boolean) {
    const [name = ""] = argv;
    const flaw = flawOf(findExecutable(name, foldersOnPath()));
    // A whole command line in quotes, or a variable's assignment, is no program's name.
    const shown = name.replace(/[\s=].*/s, "...");
    if (flaw) throw new Failure(`the upgrade command cannot start, so nothing was written: ${shown} ${flaw}`);
    this.handDown = handDown;
    this.argv = argv;
    this.interrupt = interrupt;
    this.stdout = mayUseStdout ? "inherit" : 2;
  }

  start(): Promise<string | undefined> {
    const [file = "", ...args] = this.argv;
    const ended = new Promise<string | undefined>((resolve, reject) => {
      const env = this.handDown.environment();
      const child = spawn(file, args, { env, stdio: ["inherit", this.stdout, "inherit"], detached: !this.sharesGroup });
      this.pid = child.pid;
      child.on("error", reject).on("exit", (code, signal) => {
        resolve(code === 0 ? undefined : signal ? `was ended by ${signal}` : `exited with ${code}`);
      });
    }).catch((error: NodeJS.ErrnoException) => `could not be started (${file}: ${error.code})`);
    this.ended = ended;
    return ended;
  }

  /** Settles when it has ended, and if we stopped it, when all that it started has. */
  async close(): Promise<void> {
    await this.ended;
    this.handDown.remove();
  }

  /** Each of its processes gets one signal. */
  stop(): void {
    if (this.pid === undefined) return;
    const signal: NodeJS.Signals = this.interrupt.aborted ? this.interrupt.reason : "SIGTERM";
    const pids = this.sharesGroup ? withDescendants(this.pid) : [-this.pid];
    // The terminal has sent Ctrl-C to the whole group, and a second one makes many programs give up their clean-up.
    if (!(this.sharesGroup && signal === "SIGINT")) signalEach(pids, signal);
    this.ended = Promise.all([this.ended, seeOff(pids)]);
  }
}

async function seeOff(pids: number[]): Promise<void> {
  const killAtMs = clock.nowMs() + KILL_AFTER_MS;
  let left = pids;
  while (left.length > 0 && clock.nowMs() < killAtMs) {
    await clock.sleep(POLL_MS);
    left = signalEach(left, 0);
  }
  signalEach(left, "SIGKILL");
}

function flawOf(file: string | undefined): string | undefined {
  if (!file) return "is not an executable file, nor the name of one on the PATH";
  if (isBatchFile(file)) return "is a batch file: run it with cmd.exe /c";
  return isBareScript(file) ? "is a script with no #! line" : undefined;
}

/** Every format of executable has a zero byte near its start. A program may be one that we can run and not read. */
function isBareScript(file: string): boolean {
  try {
    const descriptor = fs.openSync(file, "r");
    const buffer = Buffer.alloc(256);
    const start = buffer.subarray(0, fs.readSync(descriptor, buffer));
    fs.closeSync(descriptor);
    return !start.includes(0) && start.toString("latin1", 0, 2) !== "#!";
  } catch {
    return false;
  }
}
