/** Finds out which workloads the upgrade command changes, for a migration that knows of none to follow. */

import { type Cluster, ifAllowed, WORKLOAD_KINDS } from "../kube/cluster.ts";
import { sameRef } from "../lock/object.ts";
import type { ListedWorkload } from "../lock/pod.ts";
import type { PodTracker } from "../runtime/pod-tracker.ts";
import type { Changes } from "../runtime/steps/facts.ts";
import { rolloutFrom } from "./steps/rollout-sides.ts";

/** Call before the command runs, and call the result once it has. What we may not see counts as unchanged. */
export async function watchChanges(cluster: Cluster, pods: PodTracker, namespace: string) {
  const workloads = (await pods.followNamespace(namespace)) ? await listWorkloads(cluster, namespace) : [];
  const running = pods.podsIn([namespace]);
  const before = workloads
    .map(({ generation, ...workload }) => ({ generation, rollout: rolloutFrom(workload, running) }))
    .filter(({ rollout }) => rollout.oldPods.length > 0);

  return async (): Promise<Changes> => {
    const after = before.length > 0 ? await listWorkloads(cluster, namespace) : [];
    const changed = before
      .map((was) => ({ ...was, now: after.find((workload) => sameRef(workload, was.rollout.workload)) }))
      .filter(({ generation, now }) => !now || now.generation !== generation);
    const [first, ...others] = changed;
    const only = first?.now && others.length === 0 ? first.rollout : undefined;
    return { changed: changed.map(({ rollout }) => rollout), only };
  };
}

async function listWorkloads(cluster: Cluster, namespace: string): Promise<ListedWorkload[]> {
  const listings = await Promise.all(WORKLOAD_KINDS.map((kind) => ifAllowed(cluster.list(kind, { namespace }))));
  return listings.flatMap((listing) => listing?.items ?? []);
}
