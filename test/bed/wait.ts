import { setTimeout as sleep } from "node:timers/promises";

type Falsy = false | undefined | null | "" | 0;

/** Polls until `probe` gives a truthy value. The bound is generous: it ends a hang and measures nothing. */
export async function until<T>(
  what: string,
  probe: () => T | Falsy | Promise<T | Falsy>,
  timeoutMs = 60_000,
): Promise<T> {
  const startMs = performance.now();
  for (;;) {
    const value = await probe();
    if (value) return value;
    const waitedMs = performance.now() - startMs;
    if (waitedMs > timeoutMs) throw new Error(`waited ${timeoutMs / 1000}s for ${what}`);
    // Many probes are requests, and a long wait should not take the processor from the electors.
    await sleep(Math.min(250, Math.max(50, waitedMs / 10)));
  }
}
