/** Two locks that guard the same work, each with a leader. */

import { describeHolder, podOf } from "../../lock/holder.ts";
import { keyOf, nameOf } from "../../lock/object.ts";
import type { Pod, Revision } from "../../lock/pod.ts";
import { pairedStyle } from "../../lock/style.ts";
import { parseTime } from "../../lock/time.ts";
import { migrateCommand } from "../commands.ts";
import type { Advice } from "../outcome.ts";
import type { LockReport } from "../report.ts";
import { type Problem, problem } from "./problem.ts";
import type { Scene } from "./scene.ts";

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
  const byWorkload = groupBy(leaders, ({ pod }) => pod.workload && `${pod.workload.kind}/${keyOf(pod.workload)}`);
  return [...byWorkload.values()].filter((some) => new Set(some.map(({ pod }) => pod.revision)).size > 1);
}

/** Shards and sidecars also spread over two revisions in a rollout, but under locks that are older than the new one. */
export function renamedLocks({ reports, revisions }: Scene): Problem[] {
  return leadersAcrossRevisions(reports).flatMap((leaders) => {
    const revisionOf = ({ pod }: Leader): Revision => revisions.get(pod.uid) ?? { createdMs: Number.NaN, number: 0 };
    if (leaders.some((leader) => Number.isNaN(revisionOf(leader).createdMs))) return [];
    const [youngest] = leaders.toSorted(
      (a, b) => revisionOf(b).createdMs - revisionOf(a).createdMs || revisionOf(b).number - revisionOf(a).number,
    );
    if (!youngest?.pod.workload) return [];
    const isNew = ({ pod }: Leader) => pod.revision === youngest.pod.revision;
    const sources = leaders.filter((leader) => !isNew(leader)).map(({ report }) => report);
    const targets = leaders
      .filter((leader) => isNew(leader) && createdMs(leader.report) >= revisionOf(youngest).createdMs)
      .map(({ report }) => report);
    if (targets.length === 0) return [];

    const message =
      `probably two leaders, as if the rollout renamed the lock: in an old revision ${sources.map(whoLeads).join(", ")}; ` +
      `in the new one ${targets.map(whoLeads).join(", ")}`;
    const found = problem("two-leaders", youngest.pod.workload, message, keepTheSecond(sources, targets));
    return [{ ...found, isGuess: true, involves: [...sources, ...targets].map(({ lock }) => lock) }];
  });
}

/** The halves of a pair differ for a moment at each failover. */
export function splitPairs({ reports }: Scene): Problem[] {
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

function createdMs({ lock }: LockReport): number {
  return Math.min(...lock.parts.map(({ object }) => parseTime(object?.creationTimestamp) ?? 0));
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

function groupBy<Item>(items: Item[], keyOf: (item: Item) => string | undefined): Map<string, Item[]> {
  const groups = new Map<string, Item[]>();
  for (const item of items) {
    const key = keyOf(item);
    if (key === undefined) continue;
    const group = groups.get(key) ?? [];
    group.push(item);
    groups.set(key, group);
  }
  return groups;
}
