import type { Holder } from "../lock/holder.ts";
import type { Lock } from "../lock/lock.ts";
import type { Verdict } from "../lock/verdict.ts";

/** A lock at one glance. */
export interface LockReport extends Verdict {
  lock: Lock;
  /** Undefined if it names nobody. */
  holder: Holder | undefined;
}
