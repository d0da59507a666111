/** Progress on stderr: a spinner with the time left on a terminal, and plain lines elsewhere. */

import { createInterface } from "node:readline/promises";
import type { Ora } from "ora";
import type { Clock } from "../kube/env.ts";
import { formatSpan, MINUTE_MS, SECOND_MS } from "../lock/time.ts";
import { note } from "../output/streams.ts";
import { printable } from "../output/text.ts";
import type { Remark } from "../output/words/outcome.ts";
import type { Progress } from "../runtime/env.ts";
import type { Adviser } from "./adviser.ts";
import { planLines } from "./outcome.ts";

const TICK_MS = 200;
/** So that a log shows the run to be alive, and how long it has left. */
const REMINDER_MS = SECOND_MS * 30;
const ANSWER_MS = 10 * MINUTE_MS;

export interface ProgressOptions {
  clock: Clock;
  adviser: Adviser;
  interrupt: AbortSignal;
  /** False where another program shares the terminal. */
  maySpin: boolean;
  mayAsk: boolean;
}

export class TerminalProgress implements Progress {
  readonly warnings: Remark[] = [];
  readonly confirm: Progress["confirm"];
  private readonly options: ProgressOptions;
  private readonly spinner: Ora | undefined;
  private readonly ticker = setInterval(() => this.show(), TICK_MS);
  private wait: { reason: string; endsAtMs: number } | undefined;
  private shown: { reason: string; atMs: number } | undefined;

  static async open(options: ProgressOptions): Promise<TerminalProgress> {
    const spins = options.maySpin && process.stderr.isTTY && process.stderr.columns > 0 && process.env.TERM !== "dumb";
    const ora = spins ? (await import("ora")).default : undefined;
    // A cursor that we hid would stay hidden if we were killed.
    return new TerminalProgress(
      options,
      ora?.({ discardStdin: false, hideCursor: false, color: false, isEnabled: true }),
    );
  }

  private constructor(options: ProgressOptions, spinner: Ora | undefined) {
    this.options = options;
    this.spinner = spinner;
    const hasUser = process.stdin.isTTY && process.stderr.isTTY;
    this.confirm = options.mayAsk && hasUser ? (steps) => this.ask(steps) : undefined;
  }

  step(summary: string): void {
    this.pause();
    note(summary);
  }

  waiting(reason: string, endsAtMs: number): void {
    this.wait = { reason, endsAtMs };
  }

  warn(warning: Remark): void {
    this.pause();
    this.warnings.push(warning);
    note(...this.options.adviser.lines(warning, "warning: "));
  }

  close(): void {
    this.pause();
    clearInterval(this.ticker);
  }

  private pause(): void {
    this.wait = undefined;
    if (this.spinner?.isSpinning) this.spinner.stop();
  }

  private show(): void {
    if (!this.wait) return;
    const { reason, endsAtMs } = this.wait;
    const nowMs = this.options.clock.nowMs();
    const text = `waiting for ${reason} (at most ${formatSpan(endsAtMs - nowMs + SECOND_MS - 1)})`;
    if (this.spinner) this.spinner.start(printable(text));
    else if (reason !== this.shown?.reason || nowMs - this.shown.atMs >= REMINDER_MS) {
      this.shown = { reason, atMs: nowMs };
      note(text);
    }
  }

  /** No answer is a no. */
  private async ask(steps: string[]): Promise<boolean> {
    this.pause();
    note("This will:", ...planLines(steps));
    const dialogue = createInterface({ input: process.stdin, output: process.stderr, terminal: false });
    const signal = AbortSignal.any([this.options.interrupt, AbortSignal.timeout(ANSWER_MS)]);
    const ended = new Promise<string>((resolve) => dialogue.once("close", () => resolve("")));
    const answer = await Promise.race([dialogue.question("Go on? [y/N] ", { signal }).catch(() => ""), ended]);
    dialogue.close();
    return /^y(es)?$/i.test(answer.trim());
  }
}
