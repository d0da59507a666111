/** One operator that is installed twice has a leader in each namespace. If it acts on the whole cluster, that is two. */

import { reportOn, snapshotLocks } from "../holders/list.ts";
import { holderWorkload } from "../holders/rules/attribution.ts";
import { type Cluster, ifAble, workloadIfSeen } from "../kube/cluster.ts";
import { nameOf } from "../lock/object.ts";
import type { WorkloadDetails } from "../lock/pod.ts";
import { isLed, type LockReport } from "../lock/report.ts";
import { describeCommand } from "../output/words/commands.ts";
import { type Problem, problem } from "./rules/problem.ts";
import { repositoriesOf } from "./rules/wanted.ts";

const MAX_NAMESAKES = 8;

export async function findTwins(cluster: Cluster, own: WorkloadDetails, [held]: LockReport[]): Promise<Problem[]> {
  const rolesOf = async ({ namespace, serviceAccount: name }: WorkloadDetails) =>
    (await ifAble(cluster.clusterRolesOf({ namespace, name }))) ?? [];
  const roles = held ? await rolesOf(own) : [];
  const all = held && roles.length > 0 ? await ifAble(snapshotLocks(cluster, { name: held.lock.name })) : undefined;
  const namesakes = all?.locks.filter(({ namespace }) => namespace !== held?.lock.namespace) ?? [];
  const { reports } = await reportOn(cluster, namesakes.slice(0, MAX_NAMESAKES), cluster.serverNowMs());
  const found = reports.filter(isLed).map(async (report) => {
    const workload = holderWorkload(report);
    const other = workload && (await workloadIfSeen(cluster, workload));
    if (!other || `${repositoriesOf(other)}` !== `${repositoriesOf(own)}`) return [];
    const role = (await rolesOf(other)).find((it) => roles.includes(it));
    const message =
      `${nameOf(other)} in ${other.namespace} has the same image, lock name and ClusterRole ${role}, and leads too. ` +
      "Unless each keeps to its own objects, both do the same work";
    const look = { purpose: "to look at it", command: describeCommand(other) };
    return role ? { ...problem("two-leaders", own, message, look), isGuess: true, mayBeNormal: true } : [];
  });
  return (await Promise.all(found)).flat();
}
