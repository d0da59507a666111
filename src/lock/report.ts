import type { Holder } from "./holder.ts";
import type { Lock } from "./lock.ts";
import type { Verdict } from "./verdict.ts";

/** A lock at one glance. */
export interface LockReport extends Verdict {
  lock: Lock;
  /** Undefined if it names nobody. */
  holder: Holder | undefined;
}

export interface LockEvent {
  /** Of the object that it is about, in lower case. */
  kind: string;
  /** By its reporter's clock. */
  timeMs: number | undefined;
  /** By the server's. */
  createdMs: number | undefined;
  /** How often it happened, from `createdMs` to `timeMs`. */
  count?: number;
  reporter: string | undefined;
  /** Where a kubelet reported it. */
  node?: string;
  reason: string;
  message: string;
}

/** Whether the lock has a leader that works under it, as far as a glance can tell. */
export function isLed({ state, holder }: LockReport): boolean {
  return holder !== undefined && (state === "Held" || state === "Unknown");
}
