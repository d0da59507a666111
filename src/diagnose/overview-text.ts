/** `describe` with no argument: a line for each workload, and then the next command. */

import type { Adviser } from "../command/adviser.ts";
import { uniqueBy } from "../lock/groups.ts";
import { describeHolder } from "../lock/holder.ts";
import { nameOf, sameRef } from "../lock/object.ts";
import { isLed, type LockReport } from "../lock/report.ts";
import { fitTable } from "../output/fit.ts";
import { lockJson, shortHolder } from "../output/locks.ts";
import { terminalWidth } from "../output/streams.ts";
import { watchedLines } from "../output/summary.ts";
import { Columns } from "../output/table.ts";
import { describeCommand } from "../output/words/commands.ts";
import { counted } from "../output/words/grammar.ts";
import { problemJson, problemLines } from "./problem-text.ts";
import type { Overview, Participant } from "./rules/overview.ts";

const HEADER = ["WORKLOAD", "STATE", "LEADER", "LOCKS", "FINDING"];
const NONE = "<none>";
/** The kinds that `describe` takes. */
const DESCRIBABLE = ["deployment", "statefulset", "daemonset"];

export function overviewTable({ participants, namespace }: Overview): string {
  const rows = participants.map((participant) => rowOf(participant, namespace));
  const width = terminalWidth();
  const fitting = { name: "WORKLOAD", holder: "LEADER", usual: { FINDING: NONE } };
  return width ? fitTable(HEADER, rows, width, fitting) : new Columns().layOut([HEADER, ...rows]);
}

function rowOf({ subject, locks, problems }: Participant, namespace: string): string[] {
  const holders = locks.filter(isLed).flatMap(({ holder }) => holder ?? []);
  const leaders = uniqueBy(holders, describeHolder).map((holder) => shortHolder({ namespace }, holder));
  // A workload that leads is not in the state of its leftovers.
  const isTroubled = ({ lock }: LockReport) =>
    problems.some((it) => [it.subject, ...(it.involves ?? [])].some((ref) => ref.name === lock.name));
  const telling = locks.find(isTroubled) ?? locks.find(isLed) ?? locks[0];
  const codes = [...new Set(problems.map(({ code, mayBeNormal }) => (mayBeNormal ? `${code}?` : code)))];
  return [
    nameOf(subject),
    telling?.state ?? "-",
    leaders.length > 1 ? counted(leaders.length, "pod") : (leaders[0] ?? NONE),
    `${locks.length}`,
    codes.join() || NONE,
  ];
}

/** What is wrong with the first workload, or else how to look closer. */
export function nextLines({ participants, namespace, watched, unseen }: Overview, adviser: Adviser): string[] {
  const [first] = participants;
  if (!first) return [];
  const { subject, locks, problems } = first;
  const problem = problems.find(({ mayBeNormal }) => !mayBeNormal) ?? problems[0];
  const target = DESCRIBABLE.includes(subject.kind) ? subject : locks[0]?.lock;
  const closer = target
    ? [{ purpose: problem ? "for all the evidence" : "to look at one", command: describeCommand(target) }]
    : [];
  const untraced = participants.filter((it) => it.locks.some(({ lock }) => lock.kind === it.subject.kind)).length;
  return [
    "",
    ...watchedLines(watched),
    ...(untraced > 0
      ? [`We could tie ${counted(untraced, "lock")} to no workload, so each has a line of its own.`]
      : []),
    ...(problem
      ? problemLines(problem, adviser)
      : [`No problems found in ${namespace}${unseen.length > 0 ? ", as far as we could see" : ""}.`]),
    ...adviser.adviceLines(closer),
  ];
}

export function overviewJson({ namespace, participants, watched, unseen }: Overview, adviser: Adviser) {
  return {
    kind: "Overview",
    namespace,
    items: participants.map(({ subject, locks, problems }) => ({
      object: subject,
      locks: locks.map(lockJson),
      watched: watched.some((it) => sameRef(it, subject)),
      findings: problems.map((problem) => problemJson(problem, adviser)),
    })),
    unseen,
  };
}
