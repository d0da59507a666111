import type { Pod } from "../../lock/pod.ts";
import type { Advice } from "../outcome.ts";
import type { LockEvent, LockReport } from "../report.ts";
import type { Problem, Subject } from "./problem.ts";
import { remedyFor } from "./remedy.ts";

/** All that we know of one lock. */
export interface Dossier {
  report: LockReport;
  /** The other lock of its migration. */
  partner: LockReport | undefined;
  /** The other running Pods of the holder's workload. Undefined where we cannot tell. */
  standbys: Pod[] | undefined;
  events: LockEvent[];
  /** It has expired because its holder now leads under another lock. */
  isLeftover: boolean;
}

export interface Description {
  subject: Subject;
  locks: Dossier[];
  problems: Problem[];
  serverNowMs: number;
  unseen: string[];
}

/** Where something is wrong, its remedy is the next command, and the everyday advice would only distract. */
export function everydayAdvice({ report, isLeftover }: Dossier, { problems, locks }: Description): Advice[] {
  if (isLeftover) return [{ purpose: "but this is a leftover: another lock has taken its place, so restart nothing" }];
  const isIdle = report.state === "Expired" || (locks.length > 1 && report.state === "Sealed");
  return problems.length > 0 || isIdle ? [] : remedyFor(report);
}
