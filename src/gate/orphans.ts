/** A gate's own policy outlives a record that someone deletes, and goes on keeping Pods out. */

import { ifAllowed } from "../kube/cluster.ts";
import { gateNameOf } from "../lock/gate.ts";
import { ownPolicyOf } from "../lock/gate-policy.ts";
import { nameOf } from "../lock/object.ts";
import type { Workload } from "../lock/pod.ts";
import { type Failure, RefusalError } from "../output/words/outcome.ts";
import type { EnvWithProgress } from "../runtime/env.ts";
import { type GateOptions, gateAgain } from "./steps/options.ts";

/** Resolves to how many there were. Whoever may not list policies has made none. With `keep`, that is thrown instead. */
export async function removeOrphans(
  { cluster, progress }: EnvWithProgress,
  workloads: Workload[],
  keep?: Failure,
): Promise<number> {
  const all = (await ifAllowed(cluster.quiet().gates.orphans(workloads[0]?.namespace))) ?? [];
  const ours = all.filter(({ name }) => workloads.some((workload) => gateNameOf(workload) === name));
  if (keep && ours.length > 0) throw keep;
  for (const orphan of ours) {
    await cluster.gates.removePolicy(orphan);
    progress.step(`removed the admission policy ${ownPolicyOf(orphan)}, whose gate had been deleted`);
  }
  return ours.length;
}

export function reliedOn(workload: Workload, asked: GateOptions): Failure {
  return new RefusalError(
    `the gate on ${nameOf(workload)} was deleted, but its admission policy may still be keeping two revisions apart`,
    {
      purpose: "only if you are certain that they cannot both lead",
      command: gateAgain(asked)({ assumeStopped: true }),
    },
  );
}
