import type { Subject } from "../../lock/object.ts";
import type { Advice, Remark } from "../../output/words/outcome.ts";
import type { Quote } from "./wanted.ts";

/** Scripts depend on these. */
export const CODES = [
  "stuck",
  "holder-unreachable",
  "no-owner",
  "unreadable",
  "expired-holder-runs",
  "two-leaders",
  "pair-disagrees",
  "unfinished-migration",
  "left-gate",
  "quiet-watcher",
  "policy-breaks-server",
  "broken-fence",
  "waiting-on-seal",
  "rollout-waits-for-itself",
  "missing-rights",
  "shared-lock",
  "no-lock",
  "no-leader",
  "waiting-for-expiry",
  "restart-loop",
  "flapping",
  "lost-lock",
  "late-holder",
  "stale-address",
  "wrong-target",
  "unseen",
] as const;
export type ProblemCode = (typeof CODES)[number];

export interface Problem extends Remark {
  code: ProblemCode;
  subject: Subject;
  /** The other locks that it is about. */
  involves?: Subject[];
  /** Whose lock it is. */
  workload?: Subject;
  /** The elector's own last error. */
  quote?: Quote;
  /** The evidence allows another explanation. */
  isGuess?: boolean;
  /** A healthy cluster can look like this. `describe` mentions it, and `check` does not fail for it. */
  mayBeNormal?: boolean;
  /** A healthy election passes through this in a moment, so it counts only if a second look gives the same value. */
  lingers?: string;
}

export function problem(
  code: ProblemCode,
  { kind, namespace, name }: Subject,
  message: string,
  ...advice: Advice[]
): Problem {
  return { code, subject: { kind, namespace, name }, message, advice };
}

/** Those of `second` that are worth failing for, given what an earlier look found. */
export function confirmed(first: Problem[], second: Problem[]): Problem[] {
  // An outage is one, even if its symptom has changed.
  const key = ({ subject, lingers }: Problem) => JSON.stringify([subject, lingers]);
  const seen = new Set(first.map(key));
  const lasting = first.filter(({ lingers }) => lingers === undefined);
  return [...lasting, ...second.filter((found) => found.lingers !== undefined && seen.has(key(found)))];
}
