/** The end of a release or a migration. */

import { holderOf, type Lock } from "../lock/lock.ts";
import type { Finding, Outcome, Succession } from "../plan/outcome.ts";
import type { Adviser } from "./findings.ts";
import { holderJson, lockIdJson } from "./locks.ts";

export function planLines(steps: string[]): string[] {
  return steps.map((step, index) => `  ${index + 1}. ${step}`);
}

export function outcomeLines({ findings, plan }: Outcome, adviser: Adviser, prefix: string): string[] {
  const steps = plan?.length ? ["a real run would:", ...planLines(plan)] : [];
  return [...findings.flatMap((finding) => adviser.lines(finding, prefix)), ...steps];
}

export function outcomeJson(outcome: Outcome, warnings: Finding[], adviser: Adviser) {
  const { status, findings, successions, standing = [], plan } = outcome;
  return {
    outcome: status,
    message: findings.map(({ message }) => message).join("; "),
    advice: adviser.adviceJson(findings.flatMap(({ advice }) => advice)),
    warnings: warnings.map((warning) => adviser.json(warning)),
    handovers: successions.map(handoverJson),
    standing: standing.map(standingJson),
    plan: plan ?? null,
  };
}

function standingJson(lock: Lock) {
  const fence = lock.parts.find(({ fenced }) => fenced)?.marker?.role;
  return { ...lockIdJson(lock), holder: holderOf(lock) || null, fence: fence ?? null };
}

function handoverJson({ source, target, previous, proof, successor, leaderlessMs }: Succession) {
  return {
    source: lockIdJson(source),
    target: lockIdJson(target),
    previous: holderJson(previous),
    proof: proof ?? null,
    successor: holderJson(successor),
    leaderlessSeconds: leaderlessMs === undefined ? null : Math.round(leaderlessMs / 100) / 10,
  };
}
