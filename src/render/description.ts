/** The evidence first, and last the verdict and the next command, where the eye lands. */

import { type Holder, placeOf, podOf } from "../lock/holder.ts";
import { nameOf, sameRef } from "../lock/object.ts";
import type { Pod } from "../lock/pod.ts";
import { formatSpan, formatTime, parseTime } from "../lock/time.ts";
import { renewalAgeMs } from "../lock/verdict.ts";
import { type Description, type Dossier, everydayAdvice } from "../plan/diagnose/description.ts";
import type { Problem } from "../plan/diagnose/problem.ts";
import { counted } from "../plan/words.ts";
import type { Adviser } from "./findings.ts";
import { lockJson } from "./locks.ts";
import { doubtsAbout, problemJson, problemLines } from "./problems.ts";

const LABEL_WIDTH = 14;

export function descriptionLines(description: Description, adviser: Adviser): string[] {
  const { subject, locks, problems, serverNowMs } = description;
  const restating = locks.map(({ report: { lock, state, reason } }) =>
    problems.find((problem) => sameRef(problem.subject, lock) && problem.message === `${state}: ${reason}`),
  );
  const blocks = [
    ...locks.map((dossier, index) => [
      ...dossierLines(dossier, restating[index], serverNowMs),
      ...adviser.adviceLines(restating[index]?.advice ?? everydayAdvice(dossier, description)),
    ]),
    ...(locks.length === 0 ? [[`We see no lock of ${nameOf(subject)} in ${subject.namespace}.`]] : []),
    ...problems.filter((problem) => !restating.includes(problem)).map((problem) => problemLines(problem, adviser)),
  ];
  return blocks.flatMap((block, index) => (index > 0 ? ["", ...block] : block));
}

/** `problem` is one that the verdict says all about. */
function dossierLines(
  { report, partner, standbys, events }: Dossier,
  problem: Problem | undefined,
  serverNowMs: number,
): string[] {
  const { lock, holder, state, reason } = report;
  const item = lockJson(report);
  const ago = (ms: number | undefined) =>
    ms === undefined ? undefined : `${formatSpan(serverNowMs - ms)} ago (${formatTime(ms)})`;
  const renewedMs = renewalAgeMs(lock, serverNowMs);
  const { marker } = lock;
  const other = marker?.partner && `${nameOf(marker.partner)} in ${marker.partner.namespace}`;
  const fields: Record<string, string | string[] | false | null | undefined> = {
    Lock: `${nameOf(lock)} in ${lock.namespace}`,
    Style: lock.style,
    Created: ago(parseTime(item.creationTimestamp)),
    Owners: listOrNone(item.ownerReferences.map(({ kind, name }) => `${kind.toLowerCase()}/${name}`)),
    Holder: holder?.identity ?? "<none>",
    Pod: holder && podLine(holder),
    Node:
      holder?.node &&
      `${holder.node}${holder.nodeReady === undefined ? "" : holder.nodeReady ? " (Ready)" : " (not Ready)"}`,
    Workload: item.holder?.workload,
    Acquired: holder && ago(parseTime(item.acquireTime)),
    Renewed: renewedMs !== undefined && ago(serverNowMs - renewedMs),
    Duration: holder && item.leaseDurationSeconds !== null && `${item.leaseDurationSeconds}s`,
    Transitions: item.transitions !== null && `${item.transitions}`,
    Standbys: standbys && listOrNone(standbys.map((pod) => `probably ${pod.name} (${podState(pod)})`)),
    Migration:
      other && `${marker?.role === "reserved" ? "from" : "to"} ${other}${partner ? `, which is ${partner.state}` : ""}`,
    Displaced: marker?.displaced.map(({ identity }) => identity || "whoever last held it"),
    Events: events.map(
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
  return place ? `${place.name} in ${place.namespace} (${pod ? podState(pod) : "not found"})` : "not identified";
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
  const { subject, locks, problems, unseen } = description;
  return {
    kind: "Description",
    object: { kind: subject.kind, namespace: subject.namespace, name: subject.name },
    locks: locks.map((dossier) => ({
      ...lockJson(dossier.report),
      standbys: dossier.standbys?.map(({ namespace, name }) => ({ namespace, name })) ?? null,
      events: dossier.events.map(({ timeMs, reason, message }) => ({
        time: timeMs === undefined ? null : formatTime(timeMs),
        reason,
        message,
      })),
      advice: adviser.adviceJson(everydayAdvice(dossier, description)),
    })),
    findings: problems.map((problem) => problemJson(problem, adviser)),
    unseen,
  };
}
