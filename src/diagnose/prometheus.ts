/** `check -o prometheus`, in the text format that a textfile collector reads. */

import { groupBy } from "../lock/groups.ts";
import { mainPart } from "../lock/lock.ts";
import type { LockReport } from "../lock/report.ts";
import { SECOND_MS } from "../lock/time.ts";
import { renewalAgeMs, STATES } from "../lock/verdict.ts";
import { printable } from "../output/text.ts";
import type { Checkup } from "./check.ts";

type Labels = Record<string, string | undefined>;
type Sample = [labels: Labels, value: number | undefined];

export function metricsText({ reports, problems, participants, serverNowMs, unseen }: Checkup): string {
  const ready = participants.flatMap(({ subject, readiness }) => (readiness ? { subject, ...readiness } : []));
  const labelsOf = ({ lock }: LockReport): Labels => {
    return { namespace: lock.namespace, kind: lock.kind, name: lock.name, role: mainPart(lock).record.role };
  };
  const ageS = ({ lock }: LockReport) => {
    const ms = lock.timed ? renewalAgeMs(lock, serverNowMs) : undefined;
    return ms === undefined ? undefined : ms / SECOND_MS;
  };
  const alike = groupBy(problems, ({ code, subject }) => JSON.stringify([code, subject])).values();
  return [
    metric(
      "lock_state",
      "gauge",
      "1 for the state that the lock is in, and 0 for each other.",
      reports.flatMap((it) => STATES.map((state): Sample => [{ ...labelsOf(it), state }, Number(it.state === state)])),
    ),
    metric(
      "lock_renewal_age_seconds",
      "gauge",
      "Time since the lock was last renewed.",
      reports.map((it) => [labelsOf(it), ageS(it)]),
    ),
    metric(
      "lock_transitions_total",
      "counter",
      "How often the lock has changed its holder.",
      reports.map((it) => [labelsOf(it), mainPart(it.lock).record.transitions]),
    ),
    metric(
      "workload_standbys",
      "gauge",
      "Pods that could take over from the workload's leader.",
      ready.map(({ subject, standbys }) => [{ ...subject }, standbys.length]),
    ),
    metric(
      "workload_node_standbys",
      "gauge",
      "Those of them that run on this node.",
      ready.flatMap(({ subject, standbys }) =>
        [...groupBy(standbys, (pod) => pod.node)].map(([node, pods]): Sample => [{ ...subject, node }, pods.length]),
      ),
    ),
    metric(
      "workload_failover_seconds",
      "gauge",
      "The time with no leader to expect if its leader died.",
      ready.map(({ subject, gapMs }) => [{ ...subject }, gapMs && Math.floor(gapMs / SECOND_MS)]),
    ),
    metric(
      "finding",
      "gauge",
      "Findings of this code about this object.",
      [...alike].map((some) => [{ code: some[0]?.code, ...some[0]?.subject }, some.length]),
    ),
    metric("findings", "gauge", "All findings.", [[{}, problems.length]]),
    metric("unseen", "gauge", "Kinds of evidence that the check could not read.", [[{}, unseen.length]]),
  ].join("\n");
}

function metric(suffix: string, type: string, help: string, samples: Sample[]): string {
  const name = `kubectl_leader_${suffix}`;
  const lines = samples.flatMap(([labels, value]) => {
    const pairs = Object.entries(labels).flatMap(([key, text]) =>
      text === undefined ? [] : `${key}="${printable(text).replace(/["\\]/g, "\\$&")}"`,
    );
    return value === undefined ? [] : `${name}${pairs.length > 0 ? `{${pairs.join()}}` : ""} ${value}`;
  });
  return [`# HELP ${name} ${help}`, `# TYPE ${name} ${type}`, ...lines].join("\n");
}
