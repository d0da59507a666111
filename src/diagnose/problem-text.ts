import type { Adviser } from "../command/adviser.ts";
import { groupBy } from "../lock/groups.ts";
import { nameOf, type Subject } from "../lock/object.ts";
import { workloadKey } from "../lock/pod.ts";
import { formatTime } from "../lock/time.ts";
import type { Problem } from "./rules/problem.ts";
import type { Quote } from "./rules/wanted.ts";

const MOST_ALIKE = 3;

export function problemLines(problem: Problem, adviser: Adviser): string[] {
  const { code, subject, message, advice, quote } = problem;
  return [
    `${code}: ${subjectWords(subject)}${doubtsAbout(problem)}`,
    `  ${message}`,
    ...quoteLines(quote),
    ...adviser.adviceLines(advice),
  ];
}

export function quoteLines(quote: Quote | undefined): string[] {
  if (!quote) return [];
  const { pod, container, isPrevious, timeMs, text } = quote;
  const when = `${isPrevious ? ", before its restart" : ""}${timeMs === undefined ? "" : `, at ${formatTime(timeMs)}`}`;
  return [`  container ${container} of pod ${pod.name} logged${when}:`, `    ${text}`];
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
  const { code, subject, isGuess = false, mayBeNormal = false, quote } = problem;
  const time = quote?.timeMs === undefined ? null : formatTime(quote.timeMs);
  const quoted = quote && {
    pod: quote.pod.name,
    container: quote.container,
    previous: quote.isPrevious,
    time,
    text: quote.text,
  };
  return { code, object: subject, guess: isGuess, early: mayBeNormal, quote: quoted ?? null, ...adviser.json(problem) };
}
