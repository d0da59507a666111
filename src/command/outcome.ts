/** The end of a release or a migration. */

import { holderOf, type Lock } from "../lock/lock.ts";
import { nameOf } from "../lock/object.ts";
import { holderJson, lockIdJson, shortHolder } from "../output/locks.ts";
import { Columns } from "../output/table.ts";
import { gapWords } from "../output/words/names.ts";
import type { Finding, Outcome, Succession } from "../output/words/outcome.ts";
import type { Adviser } from "./adviser.ts";

export function planLines(steps: string[]): string[] {
  return steps.map((step, index) => `  ${index + 1}. ${step}`);
}

export function outcomeLines({ findings, plan }: Outcome, adviser: Adviser, prefix: string): string[] {
  const steps = plan?.length ? ["a real run would:", ...planLines(plan)] : [];
  return [...findings.flatMap((finding) => adviser.lines(finding, prefix)), ...steps];
}

/** For a release of several locks, of which at least one has moved. */
export function outcomeTable({ locks = [] }: Outcome): string | undefined {
  if (locks.length < 2 || !locks.some(({ isMoved }) => isMoved)) return undefined;
  const hasNamespaces = new Set(locks.map(({ succession }) => succession.source.namespace)).size > 1;
  const rows = locks.map(({ succession, succession: { source, previous, successor }, isMoved }) => [
    source.namespace,
    nameOf(source),
    previous ? shortHolder(source, previous) : "<none>",
    successor ? shortHolder(source, successor) : isMoved ? "<none>" : "<unchanged>",
    gapWords(succession) ?? "-",
  ]);
  const header = ["NAMESPACE", "LOCK", "OLD HOLDER", "NEW HOLDER", "GAP"];
  return new Columns().layOut([header, ...rows].map((row) => row.slice(hasNamespaces ? 0 : 1)));
}

export function outcomeJson(outcome: Outcome, warnings: Finding[], adviser: Adviser) {
  const { status, findings, successions, standing = [], plan, locks = [] } = outcome;
  return {
    outcome: status,
    message: findings.map(({ message }) => message).join("; "),
    advice: adviser.adviceJson(findings.flatMap(({ advice }) => advice)),
    warnings: warnings.map((warning) => adviser.json(warning)),
    handovers: successions.map(handoverJson),
    standing: standing.map(standingJson),
    plan: plan ?? null,
    locks: locks.map((each) => ({
      ...lockIdJson(each.succession.source),
      outcome: each.status,
      message: each.findings.map(({ message }) => message).join("; "),
    })),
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
