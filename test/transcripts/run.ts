/** One process of the plugin: its clock, its terminal and the command that it wraps. */

import { seconds } from "./log.ts";
import type { World } from "./world.ts";

const NEVER = new Promise<never>(() => {});

export class Run {
  readonly id: string;
  readonly world: World;
  readonly interrupt = new AbortController();
  readonly ended: Promise<void>;
  isOver = false;
  /** Set while the wrapped command runs. It takes how that failed, if it did. */
  endUpgrade: ((failure: string | undefined) => void) | undefined;
  private onEnd: () => void;
  private readonly fences = new Map<string, { writtenAtMs: number; refreshes: number; longestGapMs: number }>();

  constructor(world: World) {
    this.world = world;
    this.id = `run${world.runs.push(this)}`;
    this.ended = new Promise((resolve) => {
      this.onEnd = resolve;
    });
  }

  nowMs(): number {
    return this.world.time.nowMs;
  }

  sleep(ms: number, signal?: AbortSignal): Promise<void> {
    if (signal?.aborted) return Promise.resolve();
    return new Promise((resolve) => {
      const wake = () => {
        signal?.removeEventListener("abort", wake);
        resolve();
      };
      signal?.addEventListener("abort", wake);
      this.deliver(Math.max(1, ms), wake);
    });
  }

  deliver(ms: number, act: () => void): void {
    this.world.time.after(ms, () => {
      if (this.isOver) return;
      this.world.time.wake();
      act();
    });
  }

  /** Once the run is killed this never settles, so not even a `finally` of the plugin runs. */
  whileAlive<T>(act: () => T): Promise<Awaited<T>> {
    return this.isOver ? NEVER : new Promise((resolve) => resolve(act() as Awaited<T>));
  }

  tell(...lines: string[]): void {
    if (!this.isOver) this.world.log.add(this.id, ...lines);
  }

  tellWait(reason: string, endsAtMs: number): void {
    if (!this.isOver) this.world.log.addWait(this.id, reason, endsAtMs);
  }

  noteWrite(object: string, isRefresh: boolean): void {
    const fence = this.fences.get(object) ?? { writtenAtMs: this.nowMs(), refreshes: 0, longestGapMs: 0 };
    if (isRefresh) fence.longestGapMs = Math.max(fence.longestGapMs, this.nowMs() - fence.writtenAtMs);
    this.fences.set(object, { ...fence, writtenAtMs: this.nowMs(), refreshes: fence.refreshes + Number(isRefresh) });
  }

  async ask(steps: string[]): Promise<boolean> {
    const { isYes, afterMs } = this.world.answer;
    this.tell("asks whether to:", ...steps);
    if (afterMs > 0) await this.sleep(afterMs);
    this.world.tell(`the user answers ${isYes ? "yes" : "no"}`);
    return isYes;
  }

  startUpgrade(): Promise<string | undefined> {
    this.tell("starts the upgrade");
    return new Promise((resolve) => {
      this.endUpgrade = (failure) => {
        this.endUpgrade = undefined;
        this.deliver(0, () => resolve(failure));
      };
    });
  }

  stopUpgrade(): void {
    this.tell("stops the upgrade");
    this.endUpgrade?.("was ended by SIGTERM");
  }

  /** A killed run has no last words. */
  end(...lastWords: string[]): void {
    const refreshed = [...this.fences]
      .filter(([, { refreshes }]) => refreshes > 0)
      .map(([object, fence]) => `${object} ${fence.refreshes}x, every ${seconds(fence.longestGapMs)}s`);
    if (refreshed.length > 0) this.tell(`has refreshed ${refreshed.join("; ")}`);
    if (lastWords.length > 0) this.tell(...lastWords);
    this.isOver = true;
    this.world.time.wake();
    this.onEnd();
  }
}
