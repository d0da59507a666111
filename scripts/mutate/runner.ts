/** Gives orders to one worker, and replaces it when a mutant hangs it or fills its memory. */

import { type ChildProcess, fork } from "node:child_process";
import type { Order, Report } from "./worker.ts";

const LOAD_LIMIT_MS = 120_000;
const HEAP_MB = 1024;

export class Runner {
  private readonly script: string;
  private worker: ChildProcess | undefined;

  constructor(script: string) {
    this.script = script;
  }

  async start(): Promise<Report> {
    this.worker = fork(new URL("worker.ts", import.meta.url), {
      execArgv: [...process.execArgv, `--max-old-space-size=${HEAP_MB}`],
      stdio: ["ignore", "ignore", "inherit", "ipc"],
    });
    const report = await this.ask({ script: this.script }, LOAD_LIMIT_MS);
    if (report.failure) throw new Error(`the tests do not load: ${report.failure}`);
    return report;
  }

  async run(order: Order, limitMs: number): Promise<Report> {
    if (!this.worker) await this.start();
    return this.ask(order, limitMs);
  }

  stop(): void {
    this.worker?.kill("SIGKILL");
    this.worker = undefined;
  }

  private ask(order: Order, limitMs: number): Promise<Report> {
    const { worker } = this;
    return new Promise((resolve) => {
      const end = (report: Report) => {
        clearTimeout(timer);
        worker.off("message", end).off("exit", onExit);
        resolve(report);
      };
      const giveUp = (failure: string) => {
        end({ failure, noted: [], ms: limitMs });
        this.stop();
      };
      const onExit = () => giveUp("the worker died");
      const timer = setTimeout(() => giveUp("timed out"), limitMs);
      worker.on("message", end).on("exit", onExit).send(order);
    });
  }
}
