import type { Clock } from "../env.ts";

/** Lets watches wake one waiting loop. A ring between two waits is not lost. */
export class Bell {
  private rung = new AbortController();

  /** Without a reason, every ring would build an exception. */
  readonly ring = (): void => this.rung.abort("rung");

  /** Whether the bell, rather than the time, ended the wait. */
  async wait(clock: Clock, ms: number): Promise<boolean> {
    if (!this.rung.signal.aborted) await clock.sleep(ms, this.rung.signal);
    const wasRung = this.rung.signal.aborted;
    if (wasRung) this.rung = new AbortController();
    return wasRung;
  }
}
