import { nameOf } from "../lock/object.ts";
import type { Problem } from "../plan/diagnose/problem.ts";
import type { Adviser } from "./findings.ts";

export function problemLines(problem: Problem, adviser: Adviser): string[] {
  const { code, subject, message, advice } = problem;
  return [
    `${code}: ${nameOf(subject)} in ${subject.namespace}${doubtsAbout(problem)}`,
    `  ${message}`,
    ...adviser.adviceLines(advice),
  ];
}

export function doubtsAbout({ isGuess, isEarly }: Problem): string {
  const doubts = [...(isGuess ? ["a guess"] : []), ...(isEarly ? ["may be normal for now"] : [])].join("; ");
  return doubts && ` (${doubts})`;
}

export function problemJson(problem: Problem, adviser: Adviser) {
  const { code, subject, isGuess = false, isEarly = false } = problem;
  return { code, object: subject, guess: isGuess, early: isEarly, ...adviser.json(problem) };
}
