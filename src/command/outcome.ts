/** The end of a release or a migration. */

import { holderOf, type Lock } from "../lock/lock.ts";
import { nameOf } from "../lock/object.ts";
import { tableFor } from "../output/fit.ts";
import { holderJson, lockIdJson, shortHolder } from "../output/locks.ts";
import { terminalWidth } from "../output/streams.ts";
import { gapWords } from "../output/words/names.ts";
import type { LeaderChange, Outcome, Remark, Succession } from "../output/words/outcome.ts";
import type { Adviser } from "./adviser.ts";

export function planLines(steps: string[]): string[] {
  return steps.map((step, index) => `  ${index + 1}. ${step}`);
}

export function outcomeLines({ remarks, plan }: Outcome, adviser: Adviser, prefix: string): string[] {
  const steps = plan?.length ? ["a real run would:", ...planLines(plan)] : [];
  return [...remarks.flatMap((remark) => adviser.lines(remark, prefix)), ...steps];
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
  const [titles = [], ...cells] = [header, ...rows].map((row) => row.slice(hasNamespaces ? 0 : 1));
  const fitting = { name: "LOCK", holder: "NEW HOLDER", usual: { "OLD HOLDER": "<none>" } };
  return tableFor(terminalWidth(), titles, cells, fitting);
}

export function outcomeJson(outcome: Outcome, warnings: Remark[], adviser: Adviser) {
  const { status, remarks, successions, standing = [], plan, locks = [] } = outcome;
  return {
    outcome: status,
    message: remarks.map(({ message }) => message).join("; "),
    advice: adviser.adviceJson(remarks.flatMap(({ advice }) => advice)),
    warnings: warnings.map((warning) => adviser.json(warning)),
    handovers: successions.map(handoverJson),
    standing: standing.map(standingJson),
    plan: plan ?? null,
    locks: locks.map((each) => ({
      ...lockIdJson(each.succession.source),
      outcome: each.status,
      message: each.remarks.map(({ message }) => message).join("; "),
    })),
  };
}

function standingJson(lock: Lock) {
  const fence = lock.parts.find(({ fenced }) => fenced)?.marker?.role;
  return { ...lockIdJson(lock), holder: holderOf(lock) || null, fence: fence ?? null };
}

export function handoverJson({ source, target, proof, ...change }: Succession) {
  return { source: lockIdJson(source), target: lockIdJson(target), proof: proof ?? null, ...leaderChangeJson(change) };
}

export function leaderChangeJson({ previous, successor, leaderlessMs }: LeaderChange) {
  const leaderlessSeconds = leaderlessMs === undefined ? null : Math.round(leaderlessMs / 100) / 10;
  return { previous: holderJson(previous), successor: holderJson(successor), leaderlessSeconds };
}
