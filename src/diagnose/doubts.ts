/** The workloads that hold no lock, although something shows that they may want one. */

import type { Inventory } from "../holders/list.ts";
import { type Cluster, ifAble } from "../kube/cluster.ts";
import { keyOf } from "../lock/object.ts";
import { type Workload, workloadKey } from "../lock/pod.ts";
import { heldBy, type Observations } from "./rules/observations.ts";
import { electionSwitch, wantedInArguments } from "./rules/wanted.ts";

/** By `workloadKey`, whether it takes part in an election. False where its flags turn that off. */
export type Signs = Map<string, boolean>;

/** What the flags, environment and rights of each workload say. It costs no request for each. */
export async function readSigns(cluster: Cluster, namespace: string | undefined) {
  const [specs = [], writers = []] = await Promise.all([
    ifAble(cluster.specs(namespace)),
    ifAble(cluster.leaseWriters(namespace)),
  ]);
  const accounts = new Set(writers.map(keyOf));
  const signs: Signs = new Map(
    specs.flatMap((spec) => {
      const hasRights = accounts.has(keyOf({ namespace: spec.namespace, name: spec.serviceAccount }));
      const sign = electionSwitch(spec) ?? (hasRights || wantedInArguments(spec).length > 0 || undefined);
      return sign === undefined ? [] : [[workloadKey(spec), sign] as const];
    }),
  );
  return { signs, specs };
}

/** One whose Pods are all down may have failed over its election, before it could leave any other sign. */
export function locklessInDoubt(
  signs: Signs,
  namespace: string | undefined,
  scene: Pick<Observations, "held">,
  { finder: { index } }: Inventory,
): Workload[] {
  return (namespace ? index.appsIn(namespace) : index.apps)
    .filter((app) => app.kind !== "job" && heldBy(app, scene).length === 0)
    .filter((app) => signs.get(workloadKey(app)) ?? app.pods.every(({ phase }) => /Error|Crash|OOM/.test(phase)))
    .map(({ kind, namespace, name }) => ({ kind, namespace, name }));
}
