import { setTimeout as sleep } from "node:timers/promises";

type Falsy = false | undefined | null | "" | 0;

/** Polls until `probe` gives a truthy value. The bound is generous: it ends a hang and measures nothing. */
export async function until<T>(
  what: string,
  probe: () => T | Falsy | Promise<T | Falsy>,
  timeoutMs = 60_000,
): Promise<T> {
  const deadlineMs = performance.now() + timeoutMs;
  for (;;) {
    const value = await probe();
    if (value) return value;
    if (performance.now() > deadlineMs) throw new Error(`waited ${timeoutMs / 1000}s for ${what}`);
    await sleep(50);
  }
}
