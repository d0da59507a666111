import type { Holder } from "../../lock/holder.ts";
import type { Lock, LockId } from "../../lock/lock.ts";
import type { ProofKind } from "../../safety/proof.ts";

/** A way forward. `command` is the arguments of `kubectl`, ready to run. */
export interface Advice {
  purpose: string;
  command?: string[];
}

export interface Remark {
  message: string;
  advice: Advice[];
}

export function remark(message: string, ...advice: Advice[]): Remark {
  return { message, advice };
}

/** An error that ends a command with a message, and perhaps a way forward. */
export class Failure extends Error {
  readonly advice: Advice[];

  constructor(message: string, ...advice: Advice[]) {
    super(message);
    this.advice = advice;
  }
}

/** A failure that is a refusal to do something unsafe. Nothing was written. */
export class RefusalError extends Failure {}

/** How a release or a migration ended. */
export type Status =
  | "released"
  | "reserved"
  | "migrated"
  | "aborted"
  | "unsealed"
  | "pruned"
  | "unchanged"
  | "dry-run"
  | "failed"
  | "went-back"
  | "refused"
  | "unfinished";

export interface Ending {
  status: Status;
  remarks: Remark[];
}

export function ending(status: Status, message: string, ...advice: Advice[]): Ending {
  return { status, remarks: [remark(message, ...advice)] };
}

/** Who led, who leads, and the gap between them. */
export interface LeaderChange {
  previous: Holder | undefined;
  successor: Holder | undefined;
  /** From the last sign of the old leader, or the start of this run, until we saw the successor. */
  leaderlessMs: number | undefined;
  /** Nobody led when this run began, so the real gap is longer. */
  wasLeaderless?: boolean;
}

/** From `source` to `target`. In a release the two are one lock. */
export interface Succession extends LeaderChange {
  source: LockId;
  target: LockId;
  proof: ProofKind | undefined;
}

export interface Outcome extends Ending {
  successions: Succession[];
  /** Each lock as we last read it. */
  standing?: Lock[];
  /** In a release, how each lock ended. `isMoved` is false for one that we left as it was. */
  locks?: (Ending & { succession: Succession; isMoved: boolean })[];
  /** The steps that a dry run would take. */
  plan?: string[];
}
