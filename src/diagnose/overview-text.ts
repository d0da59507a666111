/** `describe` with no argument: a line for each workload, and then the next command. */

import type { Adviser } from "../command/adviser.ts";
import { uniqueBy } from "../lock/groups.ts";
import { describeHolder } from "../lock/holder.ts";
import { keyOf, sameRef } from "../lock/object.ts";
import { isLed, type LockReport } from "../lock/report.ts";
import { formatSpan, SECOND_MS } from "../lock/time.ts";
import { tableFor } from "../output/fit.ts";
import { lockJson, shortHolder } from "../output/locks.ts";
import { terminalWidth } from "../output/streams.ts";
import { watchedLines } from "../output/summary.ts";
import { describeCommand } from "../output/words/commands.ts";
import { counted } from "../output/words/grammar.ts";
import { problemJson, problemLines } from "./problem-text.ts";
import type { Overview, Participant } from "./rules/overview.ts";
import { WEAKNESSES } from "./rules/readiness.ts";

const HEADER = ["NAMESPACE", "WORKLOAD", "STATE", "LEADER", "LOCKS", "FINDING", "STANDBYS", "GAP", "NODES"];
const NONE = "<none>";
/** The kinds that `describe` takes, each with the short name that a terminal gets. */
const SHORT_KINDS: Record<string, string> = { deployment: "deploy", statefulset: "sts", daemonset: "ds" };
/** For each weakness. */
const MOST_NAMED = 40;

export function overviewTable({ participants, namespace }: Overview): string {
  const width = terminalWidth();
  const rows = participants.map((it) => rowOf(it, namespace ?? it.subject.namespace, width !== undefined));
  const [header = [], ...cells] = [HEADER, ...rows].map((row) => row.slice(namespace ? 1 : 0));
  return tableFor(width, header, cells, {
    name: "WORKLOAD",
    holder: namespace ? "LEADER" : "NAMESPACE",
    usual: { FINDING: NONE },
    optional: [...(namespace ? [] : ["LEADER"]), "NODES", "LOCKS"],
  });
}

function rowOf({ subject, locks, problems, readiness }: Participant, namespace: string, isShort: boolean): string[] {
  const holders = locks.filter(isLed).flatMap(({ holder }) => holder ?? []);
  const leaders = uniqueBy(holders, describeHolder).map((holder) => shortHolder({ namespace }, holder));
  // A workload that leads is not in the state of its leftovers.
  const isTroubled = ({ lock }: LockReport) =>
    problems.some((it) => [it.subject, ...(it.involves ?? [])].some((ref) => ref.name === lock.name));
  const telling = locks.find(isTroubled) ?? locks.find(isLed) ?? locks[0];
  const codes = [...new Set(problems.map(({ code, mayBeNormal }) => (mayBeNormal ? `${code}?` : code)))];
  return [
    subject.namespace || "-",
    `${(isShort && SHORT_KINDS[subject.kind]) || subject.kind}/${subject.name}`,
    telling?.state ?? "-",
    leaders.length > 1 ? counted(leaders.length, "pod") : (leaders[0] ?? NONE),
    `${locks.length}`,
    codes.join() || NONE,
    `${readiness?.standbys.length ?? "-"}`,
    readiness?.gapMs === undefined ? "-" : `${formatSpan(readiness.gapMs)}${readiness.standbys.length > 0 ? "" : "+"}`,
    readiness ? [...new Set(readiness.standbys.map(({ node }) => node))].sort().join() || NONE : "-",
  ];
}

/** However long the table is, the last screen has these. */
function weaknessLines({ participants, namespace }: Overview): string[] {
  return Object.entries(WEAKNESSES).flatMap(([weakness, title]) => {
    const weak = participants.filter(({ readiness }) => readiness?.weaknesses.some((it) => it === weakness));
    const names = weak.slice(0, MOST_NAMED).map(({ subject }) => (namespace ? subject.name : keyOf(subject)));
    const more = weak.length > MOST_NAMED ? ` and ${weak.length - MOST_NAMED} more` : "";
    return weak.length > 0 ? `${title} (${weak.length}): ${names.join(", ")}${more}.` : [];
  });
}

/** What is wrong with the first workload, or else how to look closer. */
export function nextLines(overview: Overview, adviser: Adviser): string[] {
  const { participants, namespace = "the cluster", watched, unseen } = overview;
  const [first] = participants;
  if (!first) return [];
  const { subject, locks, problems } = first;
  const problem = problems.find(({ mayBeNormal }) => !mayBeNormal) ?? problems[0];
  const target = subject.kind in SHORT_KINDS ? subject : locks[0]?.lock;
  const closer = target
    ? [{ purpose: problem ? "for all the evidence" : "to look at one", command: describeCommand(target) }]
    : [];
  const untraced = participants.filter((it) => it.locks.some(({ lock }) => lock.kind === it.subject.kind)).length;
  return [
    "",
    ...weaknessLines(overview),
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
    namespace: namespace ?? null,
    items: participants.map(({ subject, locks, problems, readiness }) => ({
      object: subject,
      locks: locks.map(lockJson),
      failover: readiness
        ? {
            standbys: readiness.standbys.map(({ namespace, name, node = null }) => ({ namespace, name, node })),
            gapSeconds: readiness.gapMs === undefined ? null : Math.floor(readiness.gapMs / SECOND_MS),
            remarks: readiness.weaknesses,
          }
        : null,
      watched: watched.some((it) => sameRef(it, subject)),
      findings: problems.map((problem) => problemJson(problem, adviser)),
    })),
    unseen,
  };
}
