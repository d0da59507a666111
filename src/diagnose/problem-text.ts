import type { Adviser } from "../command/adviser.ts";
import { groupBy } from "../lock/groups.ts";
import { nameOf, type Subject } from "../lock/object.ts";
import { workloadKey } from "../lock/pod.ts";
import type { Problem } from "./rules/problem.ts";

const MOST_ALIKE = 3;

export function problemLines(problem: Problem, adviser: Adviser): string[] {
  const { code, subject, message, advice } = problem;
  return [`${code}: ${subjectWords(subject)}${doubtsAbout(problem)}`, `  ${message}`, ...adviser.adviceLines(advice)];
}

/** One block for each problem, but only one for many of a kind in one workload, such as its bucket Leases. */
export function problemBlocks(problems: Problem[], adviser: Adviser): string[][] {
  const groups = groupBy(problems, ({ code, workload, subject }) => `${code} ${workloadKey(workload ?? subject)}`);
  return [...groups.values()].flatMap((alike) => {
    const [first] = alike;
    if (!first?.workload || alike.length <= MOST_ALIKE) return alike.map((problem) => problemLines(problem, adviser));
    const more = `  The same holds for ${alike.length - 1} more locks of ${nameOf(first.workload)}; -o json lists them.`;
    return [[...problemLines(first, adviser), more]];
  });
}

function subjectWords(subject: Subject): string {
  if (subject.namespace) return `${nameOf(subject)} in ${subject.namespace}`;
  return subject.name ? nameOf(subject) : subject.kind;
}

export function doubtsAbout({ isGuess, mayBeNormal }: Problem): string {
  const doubts = [...(isGuess ? ["a guess"] : []), ...(mayBeNormal ? ["may be normal"] : [])].join("; ");
  return doubts && ` (${doubts})`;
}

export function problemJson(problem: Problem, adviser: Adviser) {
  const { code, subject, isGuess = false, mayBeNormal = false } = problem;
  return { code, object: subject, guess: isGuess, early: mayBeNormal, ...adviser.json(problem) };
}
