/** What the user's rights, and a proxy with rights of its own, let the plugin read. */

import { ClusterError } from "../../src/kube/cluster.ts";
import type { Scenario } from "./scenario.ts";
import type { Setting } from "./setting.ts";
import { NAMESPACE } from "./setting.ts";

/** Narrow rights end at the lock's namespace. A cluster-wide request has none, or "". */
export function mayRead({ deception, lockNamespace, isTeam }: Scenario, namespace: string | undefined): boolean {
  if (isTeam) return namespace === NAMESPACE;
  return deception !== "narrow rights" || namespace === lockNamespace;
}

/** The proxy goes by the name, so it refuses a Pod that has gone as it does one that runs. */
export function isHidden({ deception }: Setting, kind: string, name: string | undefined): boolean {
  return deception === "hidden Pods" && kind === "pod" && name?.startsWith("op-") === true;
}

export function forbidden(kind: string): ClusterError {
  return new ClusterError("forbidden", `you may not read that ${kind}`);
}
