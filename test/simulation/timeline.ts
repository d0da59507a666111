/** The virtual clock. It jumps from one event to the next, and lets the plugin's promises settle in between. */

/** The server's clock at the start. */
export const EPOCH_MS = Date.UTC(2030, 0, 1);

/** A broken promise of the product. */
export class Violation extends Error {}

export class Timeline {
  nowMs = 0;
  /** Kept only in a replay: `log?.(…)` does not even build its text otherwise. */
  readonly log: ((who: string, what: string) => void) | undefined;
  /** The latest first. Few are pending at a time, so an array beats a heap. */
  private readonly events: { atMs: number; happen: () => void }[] = [];
  private hasWoken = true;
  private failure: Violation | undefined;

  constructor(transcript?: string[]) {
    this.log =
      transcript &&
      ((who, what) => transcript.push(`${(this.nowMs / 1000).toFixed(3).padStart(8)}  ${who.padEnd(16)} ${what}`));
  }

  after(ms: number, happen: () => void): void {
    const atMs = this.nowMs + Math.max(0, ms);
    let index = this.events.length;
    for (; index > 0 && this.events[index - 1].atMs <= atMs; index--) this.events[index] = this.events[index - 1];
    this.events[index] = { atMs, happen };
  }

  /** Says that the current event has resolved a promise. */
  wake(): void {
    this.hasWoken = true;
  }

  /** Ends the play from within a promise that the story may not be waiting for. */
  fail(violation: Violation): void {
    this.failure ??= violation;
  }

  sleep(ms: number): Promise<void> {
    return new Promise((resolve) =>
      this.after(ms, () => {
        this.wake();
        resolve();
      }),
    );
  }

  /** Whether `holds` came true within `ms`. */
  async until(holds: () => boolean, ms: number): Promise<boolean> {
    const endMs = this.nowMs + ms;
    while (!holds() && this.nowMs < endMs) await this.sleep(500);
    return holds();
  }

  /** Runs events until `story` has ended. */
  play(story: () => Promise<void>, limitMs: number): Promise<void> {
    return new Promise((resolve, reject) => {
      let isOver = false;
      // A tick queued from a microtask runs once all microtasks have, and costs far less than an immediate.
      const settle = () => process.nextTick(advance);
      const advance = () => {
        try {
          if (this.failure) throw this.failure;
          this.hasWoken = false;
          while (!isOver && !this.hasWoken) {
            const event = this.events.pop();
            if (!event || event.atMs > limitMs) throw new Violation("dead end: a command never returned");
            this.nowMs = event.atMs;
            event.happen();
          }
          if (!isOver) void Promise.resolve().then(settle);
        } catch (error) {
          reject(error);
        }
      };
      void story()
        .then(() => (this.failure ? reject(this.failure) : resolve()), reject)
        .finally(() => {
          isOver = true;
        });
      void Promise.resolve().then(settle);
    });
  }
}
