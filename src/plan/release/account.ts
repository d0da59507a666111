/** A release in words: what it will do, and how it stands. */

import { nameOf } from "../../lock/object.ts";
import { formatSpan, SECOND_MS } from "../../lock/time.ts";
import type { Journal } from "../journal/journal.ts";
import { describeSuspect } from "../journal/suspect.ts";
import { type Finding, finding } from "../outcome.ts";
import type { Again } from "../refusals.ts";
import type { Step, View } from "../step.ts";
import { present } from "../words.ts";
import type { ReleaseOptions } from "./release.ts";

/** The steps from `step` on, for a dry run and for the question before a disruptive release. */
export function outline(journal: Journal, options: ReleaseOptions, step: Step, { nowMs }: View): string[] {
  const { lock, suspects } = journal;
  const name = nameOf(lock);
  const who = suspects.map(describeSuspect).join(" and ");
  const evicts = step.kind === "evict";
  const fences = step.kind === "write" ? step.writes[0]?.intent === "fence" : evicts && (options.force || !lock.timed);
  const silence = lock.timed ? `, or for ${formatSpan(journal.silenceNeededMs)} without a renewal` : "";
  const proofs = suspects.flatMap(({ proof }) => proof?.kind ?? []);
  const how = proofs.includes("assumed") ? "on your word" : `proved by ${proofs[0]}`;
  return present([
    evicts && `evict pod ${step.pod.name}`,
    fences && `fence ${name}`,
    who && (journal.unproved(nowMs).length > 0 ? `wait for ${who} to end${silence}` : `take ${who} as stopped, ${how}`),
    `${lock.timed ? "open" : "delete"} ${name}`,
    options.successorWaitMs > 0 && "wait for a successor",
  ]);
}

/** How things stand if the run ends now, and how to go on. */
export function standing(journal: Journal, view: View, again: Again): Finding {
  const { lock } = journal;
  const name = nameOf(lock);
  if (journal.openedAtMs !== undefined) return finding(`${name} is open, and we have not seen a successor yet`);
  const goOn = { purpose: "to go on", command: again() };
  const who = journal.unproved(view.nowMs).map(describeSuspect).join(" and ");
  const unproved = who ? `, and we have no proof yet that ${who} stopped` : "";
  if (!journal.claimed) return finding(`${name} is not released${unproved}`, goOn);
  const after = lock.timed
    ? `Left alone, the fence runs out in ${formatSpan((lock.parts[0].record.durationS ?? 0) * SECOND_MS)}`
    : "It stays closed until you go on";
  return finding(`${name} is fenced${unproved}. ${after}`, goOn);
}
