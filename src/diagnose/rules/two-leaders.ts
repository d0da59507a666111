/** Two locks that guard the same work, each with a leader. */

import { isWrittenBy } from "../../holders/rules/users.ts";
import { groupBy } from "../../lock/groups.ts";
import { describeHolder, podOf } from "../../lock/holder.ts";
import { createdMsOf, mainPart } from "../../lock/lock.ts";
import { keyOf, nameOf } from "../../lock/object.ts";
import { type Pod, type Revision, workloadKey } from "../../lock/pod.ts";
import type { LockReport } from "../../lock/report.ts";
import { pairedStyle } from "../../lock/style.ts";
import { migrateCommand } from "../../output/words/commands.ts";
import type { Advice } from "../../output/words/outcome.ts";
import type { Observations } from "./observations.ts";
import { type Problem, problem } from "./problem.ts";

interface Leader {
  report: LockReport;
  pod: Pod;
}

/** The leaders of each workload that leads in more than one revision. */
export function leadersAcrossRevisions(reports: LockReport[]): Leader[][] {
  const leaders = reports.flatMap((report) => {
    const pod = report.state === "Held" && !report.lock.marker ? podOf(report.holder) : undefined;
    return pod ? [{ report, pod }] : [];
  });
  const byWorkload = groupBy(leaders, ({ pod }) => pod.workload && workloadKey(pod.workload));
  return [...byWorkload.values()].filter((some) => new Set(some.map(({ pod }) => pod.revision)).size > 1);
}

/** Shards and sidecars also spread over two revisions in a rollout, but under locks that are older than the new one. */
export function renamedLocks({ reports, revisions }: Observations): Problem[] {
  return leadersAcrossRevisions(reports).flatMap((leaders) => {
    const revisionOf = ({ pod }: Leader): Revision => revisions.get(pod.uid) ?? { createdMs: Number.NaN, number: 0 };
    if (leaders.some((leader) => Number.isNaN(revisionOf(leader).createdMs))) return [];
    const [youngest] = leaders.toSorted(
      (a, b) => revisionOf(b).createdMs - revisionOf(a).createdMs || revisionOf(b).number - revisionOf(a).number,
    );
    if (!youngest?.pod.workload) return [];
    const isNew = ({ pod }: Leader) => pod.revision === youngest.pod.revision;
    const old = leaders.filter((leader) => !isNew(leader));
    const fresh = leaders.filter((it) => isNew(it) && createdMsOf(it.report.lock) >= revisionOf(youngest).createdMs);
    const sources = old.filter((source) => fresh.some((it) => mayReplace(it, source))).map(({ report }) => report);
    const targets = fresh.filter((target) => old.some((it) => mayReplace(target, it))).map(({ report }) => report);
    if (targets.length === 0) return [];

    const message =
      `probably two leaders, as if the rollout renamed the lock: in an old revision ${sources.map(whoLeads).join(", ")}; ` +
      `in the new one ${targets.map(whoLeads).join(", ")}`;
    const found = problem("two-leaders", youngest.pod.workload, message, keepTheSecond(sources, targets));
    return [{ ...found, isGuess: true, involves: [...sources, ...targets].map(({ lock }) => lock) }];
  });
}

/** The halves of a pair differ for a moment at each failover. */
export function splitPairs({ reports }: Observations): Problem[] {
  const live = reports.filter(({ state, lock }) => state === "Held" && !lock.marker);
  return [...groupBy(live, ({ lock }) => keyOf(lock)).values()].flatMap((namesakes) => {
    const annotated = namesakes.find(({ lock }) => pairedStyle(lock.style) && lock.parts.length === 1);
    const lease = namesakes.find(({ lock }) => lock.kind === "lease");
    const holders = [annotated?.holder?.identity, lease?.holder?.identity];
    if (!annotated || !lease || holders[0] === holders[1]) return [];
    const message = `the halves of a pair disagree, so there may be two leaders: ${whoLeads(annotated)}, and ${whoLeads(lease)}`;
    const found = problem("pair-disagrees", annotated.lock, message, keepTheSecond([annotated], [lease]));
    return [{ ...found, lingers: holders.join(), involves: [lease.lock] }];
  });
}

/** Of a Pod's several programs, each can rename only its own lock. */
function mayReplace(target: Leader, source: Leader): boolean {
  const [from, to] = [source, target].map(({ report }) => mainPart(report.lock).manager);
  return from === to || !isWrittenBy(source.report.lock, target.pod.programs);
}

function whoLeads({ lock, holder }: LockReport): string {
  return `${holder && describeHolder(holder)} holds ${nameOf(lock)}`;
}

function keepTheSecond([source, ...sources]: LockReport[], [target, ...targets]: LockReport[]): Advice {
  if (!source || !target || sources.length + targets.length > 0) {
    return { purpose: "we cannot tell which lock replaces which: finish or undo the rollout" };
  }
  const flags = source.lock.timed ? ["--now"] : ["--now", "--evict"];
  return {
    purpose: `to stop the leader of ${nameOf(source.lock)} and keep the other`,
    command: migrateCommand([{ source: source.lock, target: target.lock }], ...flags),
  };
}
