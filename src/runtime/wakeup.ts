import type { Clock } from "../kube/env.ts";

/** Lets watches wake one waiting loop. A call between two waits is not lost. */
export class Wakeup {
  private woken = new AbortController();

  /** Without a reason, every call would build an exception. */
  readonly wake = (): void => this.woken.abort("woken");

  /** Whether a call, rather than the time, ended the wait. */
  async wait(clock: Clock, ms: number): Promise<boolean> {
    if (!this.woken.signal.aborted) await clock.sleep(ms, this.woken.signal);
    const wasWoken = this.woken.signal.aborted;
    if (wasWoken) this.woken = new AbortController();
    return wasWoken;
  }
}
