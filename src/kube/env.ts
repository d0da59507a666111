/** The world outside a command: a cluster, a clock, and the user's Ctrl-C. */

import type { Cluster } from "./cluster.ts";

export interface Clock {
  /** Monotonic. */
  nowMs(): number;
  /** Resolves early, and without an error, when `signal` aborts. */
  sleep(ms: number, signal?: AbortSignal): Promise<void>;
}

export interface Env {
  cluster: Cluster;
  clock: Clock;
  /** Aborted when the user interrupts the command. */
  interrupt: AbortSignal;
}

/** Resolves to the first answer that is good enough, or else to the last one in time. */
export async function askUntil<Answer>(
  { clock, interrupt }: Env,
  { withinMs, everyMs }: { withinMs: number; everyMs: number },
  ask: () => Promise<Answer>,
  isGood: (answer: Answer) => boolean = Boolean,
): Promise<Answer> {
  const endMs = clock.nowMs() + withinMs;
  for (;;) {
    const answer = await ask();
    if (isGood(answer) || clock.nowMs() >= endMs || interrupt.aborted) return answer;
    await clock.sleep(everyMs, interrupt);
  }
}
