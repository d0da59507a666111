import { type ChildProcess, spawn } from "node:child_process";
import { EventEmitter } from "node:events";
import { writeFile } from "node:fs/promises";
import { createInterface } from "node:readline";
import { until } from "./wait.ts";

// The shell leaves a watcher on descriptor 3 and becomes the program. The kernel closes our end of that pipe
// however we die, SIGKILL included, and the watcher then kills the program's whole process group.
// The watcher is forked twice, because some programs wait for every child that they have.
const TETHER = '( (read _ <&3; kill -KILL 0) & ) >/dev/null 2>&1; exec "$@" 3<&-';

/** Most of the bed's programs are written in Go, and `npm test` tunes its runtime. */
export const GO_SETTINGS = { GOGC: process.env.GOGC, GOMAXPROCS: process.env.GOMAXPROCS };

export interface Ending {
  /** Null when a signal ended the process. */
  code: number | null;
  signal: NodeJS.Signals | null;
  stdout: string;
  stderr: string;
}

export interface ProcessOptions {
  env?: NodeJS.ProcessEnv;
  cwd?: string;
}

/** A child process that cannot outlive us. It emits `line` for each line of either stream, and `exit`. */
export class Process extends EventEmitter<{ line: [string]; exit: [] }> {
  readonly command: string;
  readonly ended: Promise<Ending>;
  stdout = "";
  stderr = "";
  running = true;
  readonly #child: ChildProcess;
  #drained = false;

  constructor(argv: string[], { env = { PATH: process.env.PATH, ...GO_SETTINGS }, cwd }: ProcessOptions = {}) {
    super();
    this.command = argv.join(" ");
    const child = spawn("/bin/sh", ["-c", TETHER, "sh", ...argv], {
      env,
      cwd,
      detached: true,
      stdio: ["pipe", "pipe", "pipe", "pipe"],
    });
    this.#child = child;
    // Typing at a process that has just ended is no fault of the bed; its ending tells the story.
    child.stdin.on("error", () => {});
    for (const name of ["stdout", "stderr"] as const) {
      child[name].setEncoding("utf8").on("data", (text) => {
        this[name] += text;
      });
      createInterface({ input: child[name] }).on("line", (line) => this.emit("line", line));
    }
    child.on("exit", () => {
      this.running = false;
      this.emit("exit");
      child.stdio[3]?.destroy();
    });
    this.ended = new Promise((resolve, reject) => {
      child.on("error", reject);
      child.on("close", (code, signal) => {
        this.#drained = true;
        resolve({ code, signal, stdout: this.stdout, stderr: this.stderr });
      });
    });
  }

  get pid(): number | undefined {
    return this.#child.pid;
  }

  /**
   * Puts it first in line for the processor, where Linux lets us. An elector whose renewals wait behind a dozen
   * starting plugins loses its lock. Each process has a session of its own, and Linux shares time among sessions.
   */
  favour(): this {
    void writeFile(`/proc/${this.pid}/autogroup`, "-10").catch(() => {});
    return this;
  }

  type(text: string): void {
    this.#child.stdin?.write(text);
  }

  closeInput(): void {
    this.#child.stdin?.end();
  }

  signal(signal: NodeJS.Signals): void {
    this.#child.kill(signal);
  }

  kill(signal: NodeJS.Signals = "SIGKILL"): Promise<Ending> {
    this.signal(signal);
    return this.ended;
  }

  /** Like `until`, but gives up as soon as this process has ended, and shows its last words. */
  async until<T>(what: string, probe: () => T | Promise<T>, timeoutMs?: number): Promise<T> {
    const probeWhileAlive = async () => {
      const over = this.#drained;
      const value = await probe();
      if (!value && over) throw new Error(`the process ended while we waited for ${what}`);
      return value;
    };
    try {
      return await until(what, probeWhileAlive, timeoutMs);
    } catch (error) {
      const lastWords = (this.stdout + this.stderr).slice(-3000);
      throw new Error(`${(error as Error).message}\n$ ${this.command}\n${lastWords}`);
    }
  }

  async printed(pattern: RegExp, timeoutMs?: number): Promise<void> {
    await this.until(`output like ${pattern}`, () => pattern.test(this.stdout + this.stderr), timeoutMs);
  }

  /** Waits for the end; a process that outstays the bound is killed and reported. */
  async finished(timeoutMs = 120_000): Promise<Ending> {
    let late = false;
    const timer = setTimeout(() => {
      late = true;
      this.signal("SIGKILL");
    }, timeoutMs);
    const ending = await this.ended.finally(() => clearTimeout(timer));
    if (late)
      throw new Error(`still running after ${timeoutMs / 1000}s\n$ ${this.command}\n${this.stdout}${this.stderr}`);
    return ending;
  }
}
