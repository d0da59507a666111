/** From the locks and workloads that the user named to their reports. */

import type { Cluster } from "../kube/cluster.ts";
import { uniqueBy } from "../lock/groups.ts";
import { type Workload, workloadKey } from "../lock/pod.ts";
import type { LockReport } from "../lock/report.ts";
import { findLocks, type Reference } from "./find.ts";
import { type Inventory, reportOn } from "./list.ts";
import { isLockOf, unplacedNear } from "./rules/attribution.ts";
import { locksAround, requireWorkload } from "./workloads.ts";

export interface Subjects {
  namespace: string;
  locks: Reference[];
  workloads: Workload[];
}

/** `unplaced` may be locks of those workloads too, but we could not trace their holders. */
export type SubjectReports = Omit<Inventory, "finder"> & { unplaced: LockReport[] };

export async function reportOnSubjects(
  cluster: Cluster,
  { namespace, locks, workloads }: Subjects,
): Promise<SubjectReports> {
  const [found, around] = await Promise.all([
    Promise.all(locks.map((reference) => findLocks(cluster, reference))),
    workloads.length > 0 ? locksAround(cluster, namespace, workloads) : undefined,
    ...workloads.map((workload) => requireWorkload(cluster, workload)),
  ]);
  const named = await reportOn(cluster, found.flat(), around?.serverNowMs ?? cluster.serverNowMs());
  const theirs = around?.reports.filter((report) => workloads.some((workload) => isLockOf(workload, report))) ?? [];
  const unplaced = around
    ? workloads.flatMap((workload) => unplacedNear(workload, around.reports, around.finder.index))
    : [];
  const once = (reports: LockReport[]) =>
    uniqueBy(reports, ({ lock }) => `${workloadKey(lock)} ${lock.parts[0].record.role}`);
  return {
    reports: once([...named.reports, ...theirs]),
    unplaced: once(unplaced),
    serverNowMs: named.serverNowMs,
    unseen: [...new Set([...named.unseen, ...(around?.unseen ?? [])])],
  };
}
