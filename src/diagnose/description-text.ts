/** The answer first, then the evidence, and last the next command, where the eye lands. */

import type { Adviser } from "../command/adviser.ts";
import { type Holder, placeOf, podOf } from "../lock/holder.ts";
import { mainPart } from "../lock/lock.ts";
import { nameOf, type ObjectRef, sameRef } from "../lock/object.ts";
import type { Pod } from "../lock/pod.ts";
import { isLed } from "../lock/report.ts";
import { formatSpan, formatTime, parseTime } from "../lock/time.ts";
import { renewalAgeMs } from "../lock/verdict.ts";
import { clueOf, isProbable, lockIdJson, lockJson } from "../output/locks.ts";
import { summaryLines, unplacedWords, watchedLines } from "../output/summary.ts";
import { counted, listed, present } from "../output/words/grammar.ts";
import { holderWords } from "../output/words/names.ts";
import { doubtsAbout, problemBlocks, problemJson, quoteLines } from "./problem-text.ts";
import { type Description, everydayAdvice, type LockDetails, MAX_EVENTS, type PodPart } from "./rules/description.ts";
import type { Problem } from "./rules/problem.ts";
import { exitWords, type Term } from "./rules/terms.ts";

const LABEL_WIDTH = 14;
/** A workload with more locks gets a summary. */
const MOST_IN_FULL = 5;
/** More than a slow write and a rounded time explain. */
const SKEW_MS = 15_000;

export function descriptionLines(description: Description, adviser: Adviser): string[] {
  const { subject, locks, unplaced, watched, problems, serverNowMs } = description;
  const isTroubled = ({ report }: LockDetails) => problems.some((problem) => sameRef(problem.subject, report.lock));
  const shown = locks.length > MOST_IN_FULL ? locks.filter(isTroubled).slice(0, 1) : locks;
  const restating = shown.map(({ report: { lock, state, reason } }) =>
    problems.find((problem) => sameRef(problem.subject, lock) && problem.message === `${state}: ${reason}`),
  );
  const others = problems.filter((problem) => !restating.includes(problem));
  const blocks = [
    [answerTo(description), ...watchedLines(watched)],
    ...(shown === locks ? [] : [manyLocksLines(description, adviser)]),
    ...shown.map((dossier, index) => [
      ...dossierLines(dossier, restating[index], serverNowMs),
      ...quoteLines(restating[index]?.quote),
      ...adviser.adviceLines(restating[index]?.advice ?? everydayAdvice(dossier, description)),
    ]),
    ...(unplaced.length > 0 ? [[`Note: ${unplacedWords(unplaced, `it is a Pod of ${nameOf(subject)}`)}.`]] : []),
    ...problemBlocks(others, adviser),
  ];
  return blocks.flatMap((block, index) => (index > 0 ? ["", ...block] : block));
}

function partWords({ leads, waitsFor }: PodPart): string {
  const some = (locks: ObjectRef[]) =>
    locks.length > MOST_IN_FULL ? counted(locks.length, "lock") : listed(locks.map(nameOf));
  const waits = `${waitsFor.some(({ isGuess }) => isGuess) ? "probably " : ""}waits for ${some(waitsFor)}`;
  const said = present([leads.length > 0 && `leads under ${some(leads)}`, waitsFor.length > 0 && waits]);
  return said.join(", and ") || "neither leads nor waits for a lock, as far as we can see";
}

function answerTo({ subject, locks, problems, part }: Description): string {
  if (part) return `${nameOf(subject)} ${partWords(part)}.`;
  const worst = problems.find(({ mayBeNormal }) => !mayBeNormal);
  if (worst) return `${nameOf(subject)}: ${worst.message}.`;
  const own = locks.filter(({ isOthers }) => !isOthers).map(({ report }) => report);
  const leaders = new Set(own.filter(isLed).flatMap(({ holder }) => (holder ? holderWords(holder) : [])));
  const doubt = problems[0] ? `, but see ${problems[0].code} below` : "";
  const who = leaders.size > 1 ? `${leaders.size} holders lead` : `${[...leaders][0] ?? "nobody"} leads`;
  return own.length > 0
    ? `${nameOf(subject)}: ${who}${doubt}.`
    : `We see no lock of ${nameOf(subject)} in ${subject.namespace}.`;
}

function manyLocksLines({ subject, locks }: Description, adviser: Adviser): string[] {
  const reports = locks.map(({ report }) => report);
  const command = ["leader", "ls", ...(subject.kind === "pod" ? [] : [nameOf(subject)]), "-n", subject.namespace];
  return [
    `${nameOf(subject)} in ${subject.namespace} has ${counted(locks.length, "lock")}:`,
    ...summaryLines(reports, subject.namespace).map((line) => `  ${line}`),
    ...adviser.adviceLines([{ purpose: "to list them", command }]),
  ];
}

/** `problem` is one that the verdict says all about. */
function dossierLines(
  { report, partner, standbys, events, terms }: LockDetails,
  problem: Problem | undefined,
  serverNowMs: number,
): string[] {
  const { lock, holder, state, reason } = report;
  const item = lockJson(report);
  const ago = (ms: number | undefined) =>
    ms === undefined
      ? undefined
      : `${ms > serverNowMs + SKEW_MS ? "in the future" : `${formatSpan(serverNowMs - ms)} ago`} (${formatTime(ms)})`;
  const renewedMs = renewalAgeMs(lock, serverNowMs);
  const { marker } = lock;
  const { writtenAtMs, record } = mainPart(lock);
  const aheadMs = (record.renewMs ?? Number.NaN) - (writtenAtMs ?? Number.NaN);
  const skewMs = holder && Math.abs(aheadMs) > SKEW_MS ? aheadMs : 0;
  const acquiredMs = parseTime(item.acquireTime);
  const other = marker?.partner && `${nameOf(marker.partner)} in ${marker.partner.namespace}`;
  const fields: Record<string, string | string[] | false | null | undefined> = {
    Lock: `${nameOf(lock)} in ${lock.namespace}`,
    Style: lock.style,
    Role: item.role,
    Created: ago(parseTime(item.creationTimestamp)),
    Owners: listOrNone(item.ownerReferences.map(({ kind, name }) => `${kind.toLowerCase()}/${name}`)),
    Holder: holder?.identity ?? "<none>",
    Pod: holder && podLine(holder),
    Node:
      holder?.node &&
      `${holder.node}${holder.nodeReady === undefined ? "" : holder.nodeReady ? " (Ready)" : " (not Ready)"}`,
    Workload: item.holder?.workload,
    Acquired: holder && acquiredMs !== undefined && ago(acquiredMs - skewMs),
    Renewed: renewedMs !== undefined && ago(serverNowMs - renewedMs),
    Clock:
      skewMs !== 0 &&
      `its holder's is ${formatSpan(Math.abs(skewMs))} ${skewMs > 0 ? "ahead of" : "behind"} the API server's`,
    Duration: holder && item.leaseDurationSeconds !== null && `${item.leaseDurationSeconds}s`,
    Transitions: item.transitions !== null && `${item.transitions}`,
    Standbys: standbys && listOrNone(standbys.map((pod) => `probably ${pod.name} (${podState(pod)})`)),
    Migration:
      other && `${marker?.role === "reserved" ? "from" : "to"} ${other}${partner ? `, which is ${partner.state}` : ""}`,
    Displaced: marker?.displaced.map(({ identity }) => identity || "whoever last held it"),
    Terms: terms.length > 1 && [...terms.flatMap(termLines), historyLimit(terms)],
    Events: events
      .filter(({ message }) => terms.length <= 1 || !message.endsWith(" became leader"))
      .map(
        ({ timeMs, reason, message }) =>
          `${formatSpan(serverNowMs - (timeMs ?? serverNowMs))} ago: ${reason}: ${message}`,
      ),
    Verdict: `${state}: ${reason}`,
    Finding: problem && `${problem.code}${doubtsAbout(problem)}`,
  };
  return Object.entries(fields).flatMap(([label, value]) =>
    [value || []].flat().map((line, index) => (index === 0 ? `${label}:` : "").padEnd(LABEL_WIDTH) + line),
  );
}

function listOrNone(lines: string[]): string[] {
  return lines.length > 0 ? lines : ["<none>"];
}

function podLine(holder: Holder): string {
  const [place, pod] = [placeOf(holder), podOf(holder)];
  if (!place) return "not identified";
  const line = `${place.name} in ${place.namespace} (${pod ? podState(pod) : "not found"})`;
  return isProbable(holder) ? `probably ${line}: ${clueOf(holder)}` : line;
}

function historyLimit(terms: Term[]): string {
  const why =
    terms.length < MAX_EVENTS
      ? "the server has no earlier Event, and keeps them for an hour by default"
      : "earlier terms are left out";
  return `(from ${formatTime(terms[0]?.fromMs ?? 0)}: ${why})`;
}

function termLines({ identity, fromMs, untilMs: endMs, gap, pod, exit }: Term): string[] {
  const clock = (ms: number) => formatTime(ms).slice(11);
  const ending = exit ? `; container ${exit.container} ${exitWords(exit)}` : "";
  const term = `${clock(fromMs)} to ${endMs === undefined ? "now" : clock(endMs)}: ${pod ? `pod ${pod.name}` : identity}${ending}`;
  return gap
    ? [term, `  nobody for ${formatSpan(gap.ms)}${gap.wasClosed ? ", as a migration had closed the lock" : ""}`]
    : [term];
}

function podState({ phase, reason, terminating, ready, containers }: Pod): string {
  const restarts = containers.reduce((sum, container) => sum + container.restarts, 0);
  return [
    terminating ? "Terminating" : (reason ?? phase),
    ready ? "Ready" : "not Ready",
    restarts > 0 && counted(restarts, "restart"),
  ]
    .filter(Boolean)
    .join(", ");
}

export function descriptionJson(description: Description, adviser: Adviser) {
  const { subject, locks, unplaced, watched, problems, unseen, part } = description;
  return {
    kind: "Description",
    object: { kind: subject.kind, namespace: subject.namespace, name: subject.name },
    ...(part && {
      leads: part.leads,
      waitsFor: part.waitsFor.map(({ isGuess, ...lock }) => ({ ...lock, guess: isGuess })),
    }),
    locks: locks.map((dossier) => ({
      ...lockJson(dossier.report),
      standbys: dossier.standbys?.map(({ namespace, name }) => ({ namespace, name })) ?? null,
      events: dossier.events.map(({ timeMs, reason, message }) => ({
        time: timeMs === undefined ? null : formatTime(timeMs),
        reason,
        message,
      })),
      terms: dossier.terms.map(({ identity, fromMs, untilMs, gap, pod, exit }) => ({
        identity,
        pod: pod ? { namespace: pod.namespace, name: pod.name } : null,
        from: formatTime(fromMs),
        until: untilMs === undefined ? null : formatTime(untilMs),
        gapSeconds: gap ? Math.round(gap.ms / 1000) : null,
        exit: exit ? { container: exit.container, reason: exit.reason, code: exit.code } : null,
      })),
      advice: adviser.adviceJson(everydayAdvice(dossier, description)),
    })),
    unplaced: unplaced.map(({ lock }) => lockIdJson(lock)),
    watched: watched.length > 0,
    findings: problems.map((problem) => problemJson(problem, adviser)),
    unseen,
  };
}
