/** From a workload to its details and its locks. */

import { hostToFind } from "../lock/holder.ts";
import { fitsWorkload } from "../lock/identity.ts";
import { holderOf } from "../lock/lock.ts";
import { nameOf } from "../lock/object.ts";
import type { Workload, WorkloadDetails } from "../lock/pod.ts";
import { isLockOf } from "../plan/diagnose/scene.ts";
import { Failure } from "../plan/outcome.ts";
import { type Cluster, FORBIDDEN, isTrouble, unlessForbidden, WORKLOAD_KINDS } from "./cluster.ts";
import { type Inventory, reportOn, snapshotLocks } from "./list.ts";

/** A kind of controller that we do not know is as good as forbidden. */
export async function fetchWorkload(
  cluster: Cluster,
  workload: Workload,
): Promise<WorkloadDetails | typeof FORBIDDEN | undefined> {
  const kind = WORKLOAD_KINDS.find((known) => known === workload.kind);
  return kind ? unlessForbidden(cluster.get(kind, workload)) : FORBIDDEN;
}

/** Its locks may be in any namespace. `details` is undefined where we may not read the workload itself. */
export async function findWorkload(cluster: Cluster, workload: Workload) {
  const [details, inventory] = await Promise.all([fetchWorkload(cluster, workload), locksOf(cluster, workload)]);
  if (!details) throw new Failure(`no ${nameOf(workload)} in namespace ${workload.namespace}`);
  return { details: details === FORBIDDEN ? undefined : details, inventory };
}

async function locksOf(cluster: Cluster, workload: Workload): Promise<Inventory> {
  const everywhere = await snapshotLocks(cluster, {}).catch((error) => {
    if (!isTrouble(error, "forbidden")) throw error;
  });
  const isWhole = everywhere !== undefined && everywhere.unseen.length === 0;
  const near = isWhole ? everywhere : await snapshotLocks(cluster, { namespace: workload.namespace });
  const far = isWhole ? [] : (everywhere?.locks.filter(({ namespace }) => namespace !== workload.namespace) ?? []);
  const likely = [...near.locks, ...far].filter(
    (lock) =>
      lock.marker?.rollout ||
      fitsWorkload(hostToFind(lock, holderOf(lock)) ?? "", workload) ||
      lock.namespace === workload.namespace,
  );
  const inventory = await reportOn(cluster, likely, near.serverNowMs);
  return {
    reports: inventory.reports.filter((report) => isLockOf(workload, report)),
    serverNowMs: near.serverNowMs,
    unseen: [...near.unseen, ...(isWhole ? [] : ["the locks in other namespaces"]), ...inventory.unseen],
  };
}
