/** Many locks in few words. */

import { groupBy } from "../lock/groups.ts";
import { nameOf } from "../lock/object.ts";
import type { Workload } from "../lock/pod.ts";
import type { LockReport } from "../lock/report.ts";
import { shortHolder } from "./locks.ts";
import { counted, listed } from "./words/grammar.ts";

const MOST_NAMED = 3;

/** Such as "lease/a, lease/b and 28 more". */
export function someOf(reports: LockReport[], most = MOST_NAMED): string {
  const names = reports.slice(0, most).map(({ lock }) => nameOf(lock));
  return `${names.join(", ")}${reports.length > most ? ` and ${reports.length - most} more` : ""}`;
}

/** One line for each state and holder. */
export function summaryLines(reports: LockReport[], namespace: string): string[] {
  const groups = groupBy(reports, ({ state, holder }) => {
    const by = state === "Held" ? "by" : "last held by";
    return holder ? `${state} ${by} ${shortHolder({ namespace }, holder)}` : state;
  });
  return [...groups].map(([what, some]) => `${counted(some.length, "lock")} ${what}: ${someOf(some, 1)}`);
}

/** For an answer that leaves out the locks whose holders we could not trace. */
export function unplacedWords(reports: LockReport[], question: string): string {
  const [first] = reports;
  const which = reports.length === 1 && first ? `${someOf(reports)} (${first.holder?.identity})` : someOf(reports);
  return `we could not trace who holds ${which}, so we cannot tell whether ${question}`;
}

/** The workloads that a `migrate --watch` attends to. */
export function watchedLines(watched: Workload[]): string[] {
  const which = watched.length > MOST_NAMED ? `${watched.length} workloads` : listed(watched.map(nameOf));
  return watched.length > 0 ? [`A watcher attends to ${which}.`] : [];
}
