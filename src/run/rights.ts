import type { Named } from "../lock/object.ts";
import { Failure } from "../plan/outcome.ts";
import { describeLack, type Right } from "../plan/rights.ts";
import type { Cluster } from "./cluster.ts";

/** Those of `rights` that the server says we, or `account`, lack. */
export async function missingRights(cluster: Cluster, rights: Right[], account?: Named): Promise<Right[]> {
  const answers = await Promise.all(rights.map((right) => cluster.can(right, account)));
  return rights.filter((_, index) => answers[index] === false);
}

export function lackOfRights(missing: Right[]): Failure {
  return new Failure(describeLack(missing));
}
