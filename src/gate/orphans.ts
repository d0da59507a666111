/** A gate's own policy outlives a record that someone deletes, and goes on keeping Pods out. */

import { ifAllowed } from "../kube/cluster.ts";
import { gateNameOf } from "../lock/gate.ts";
import { ownPolicyOf } from "../lock/gate-policy.ts";
import type { Workload } from "../lock/pod.ts";
import type { EnvWithProgress } from "../runtime/env.ts";

/** Resolves to how many there were. Whoever may not list policies has made none. */
export async function removeOrphans({ cluster, progress }: EnvWithProgress, workloads: Workload[]): Promise<number> {
  const all = (await ifAllowed(cluster.quiet().gates.orphans(workloads[0]?.namespace))) ?? [];
  const ours = all.filter(({ name }) => workloads.some((workload) => gateNameOf(workload) === name));
  for (const orphan of ours) {
    await cluster.gates.removePolicy(orphan);
    progress.step(`removed the admission policy ${ownPolicyOf(orphan)}, whose gate had been deleted`);
  }
  return ours.length;
}
