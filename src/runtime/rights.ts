import type { Cluster } from "../kube/cluster.ts";
import type { Named } from "../lock/object.ts";
import type { Right } from "../lock/rights.ts";

/** Those of `rights` that the server says we, or `account`, lack. */
export async function missingRights(cluster: Cluster, rights: Right[], account?: Named): Promise<Right[]> {
  const answers = await Promise.all(rights.map((right) => cluster.can(right, account)));
  return rights.filter((_, index) => answers[index] === false);
}
