/** Two locks that guard the same work, each with a leader. */

import { isWrittenBy } from "../../holders/rules/users.ts";
import { revisionOf as revisionKey } from "../../lock/gate.ts";
import { groupBy } from "../../lock/groups.ts";
import { describeHolder, podOf } from "../../lock/holder.ts";
import { createdMsOf, mainPart } from "../../lock/lock.ts";
import { keyOf, type Named, nameOf, sameName } from "../../lock/object.ts";
import { type Pod, type Revision, workloadKey } from "../../lock/pod.ts";
import type { LockReport } from "../../lock/report.ts";
import { pairedStyle } from "../../lock/style.ts";
import { migrateCommand } from "../../output/words/commands.ts";
import type { Advice } from "../../output/words/outcome.ts";
import type { Observations } from "./observations.ts";
import { type Problem, problem } from "./problem.ts";
import type { Inquiry } from "./wanted.ts";

interface Leader {
  report: LockReport;
  pod: Pod;
}

/** The leaders of each workload that leads in more than one revision. Any ReplicaSets may be one's, until `revisions` tell. */
export function leadersAcrossRevisions(reports: LockReport[], revisions?: Observations["revisions"]): Leader[][] {
  const leaders = reports.flatMap((report) => {
    const pod = report.state === "Held" && !report.lock.marker ? podOf(report.holder) : undefined;
    return pod ? [{ report, pod }] : [];
  });
  const ownerKey = ({ pod: { uid, workload } }: Leader) => {
    if (workload?.kind !== "replicaset") return workload && workloadKey(workload);
    const owner = revisions?.get(uid)?.owner;
    return revisions ? owner && workloadKey(owner) : workload.namespace;
  };
  const isSpread = (some: Leader[]) => new Set(some.map(({ pod }) => revisionKey(pod))).size > 1;
  return [...groupBy(leaders, ownerKey).values()].filter(isSpread);
}

/** Shards and sidecars also spread over two revisions in a rollout, but under locks that are older than the new one. */
export function renamedLocks({ reports, revisions }: Observations): Problem[] {
  return leadersAcrossRevisions(reports, revisions).flatMap((leaders) => {
    const revisionOf = ({ pod }: Leader): Revision => revisions.get(pod.uid) ?? { createdMs: Number.NaN, number: 0 };
    if (leaders.some((leader) => Number.isNaN(revisionOf(leader).createdMs))) return [];
    const [youngest] = leaders.toSorted(
      (a, b) => revisionOf(b).createdMs - revisionOf(a).createdMs || revisionOf(b).number - revisionOf(a).number,
    );
    if (!youngest?.pod.workload) return [];
    const isNew = ({ pod }: Leader) => revisionKey(pod) === revisionKey(youngest.pod);
    const old = leaders.filter((leader) => !isNew(leader));
    const fresh = leaders.filter((it) => isNew(it) && createdMsOf(it.report.lock) >= revisionOf(youngest).createdMs);
    const sources = old.filter((source) => fresh.some((it) => mayReplace(it, source))).map(({ report }) => report);
    const targets = fresh.filter((target) => old.some((it) => mayReplace(target, it))).map(({ report }) => report);
    if (targets.length === 0) return [];

    const message =
      `probably two leaders, as if the rollout renamed the lock: in an old revision ${sources.map(whoLeads).join(", ")}; ` +
      `in the new one ${targets.map(whoLeads).join(", ")}`;
    const found = problem(
      "two-leaders",
      revisionOf(youngest).owner ?? youngest.pod.workload,
      message,
      keepTheSecond(sources, targets),
    );
    return [{ ...found, isGuess: true, involves: [...sources, ...targets].map(({ lock }) => lock) }];
  });
}

/** Two Pods say that they lead: under one lock, or in two revisions of one container that know nothing of each other's. */
export function rivalClaims({ workload, claims }: Inquiry, { reports }: Observations): Problem[] {
  const knows = (pod: Pod, lock: Named) => claims.some((it) => it.pod === pod && sameName(it.mention, lock));
  const isTraced = (lock: Named) => reports.some((it) => sameName(it.lock, lock) && podOf(it.holder));
  // One that wrote its own name, and was deposed without a word, has only fallen silent.
  const isDeposed = ({ pod, mention }: Inquiry["claims"][number]) =>
    reports.some(({ lock, holder }) => sameName(lock, mention) && holder?.isCertain && podOf(holder)?.uid !== pod.uid);
  const leading = claims.filter((it) => it.mention.status === "leads" && !isDeposed(it));
  for (const [index, one] of leading.entries()) {
    for (const other of leading.slice(index + 1).filter(({ pod }) => pod !== one.pod)) {
      const isOneLock = sameName(one.mention, other.mention);
      const isRenamed =
        one.container === other.container &&
        one.pod.revision !== other.pod.revision &&
        !(isTraced(one.mention) && isTraced(other.mention)) &&
        !(knows(one.pod, other.mention) || knows(other.pod, one.mention));
      if (!isOneLock && !isRenamed) continue;
      const under = isOneLock ? one.mention.name : `${one.mention.name} and ${other.mention.name}`;
      const message = `pods ${one.pod.name} and ${other.pod.name} both say that they lead, under ${under}`;
      const purpose = isOneLock
        ? "give each replica an identity of its own, such as its Pod's name: with one for all, each takes the lock for its own"
        : "finish or undo the rollout, which has renamed the lock";
      return [{ ...problem("two-leaders", workload, message, { purpose }), lingers: "" }];
    }
  }
  return [];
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
