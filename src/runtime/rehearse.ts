import { allEnded } from "../holders/lanes.ts";
import { type Cluster, isTrouble } from "../kube/cluster.ts";
import { uniqueBy } from "../lock/groups.ts";
import { keyOf, nameOf } from "../lock/object.ts";
import { type Refusal, refusal } from "./steps/refusals.ts";
import { alterationOf, type Trial } from "./steps/rehearsal.ts";

/** What admission has against each lock, if anything. The server stores none of it. */
export async function rehearseAll(cluster: Cluster, trials: Trial[]): Promise<Refusal[]> {
  const answers = await allEnded(trials.map((trial) => rehearse(cluster, trial)));
  const refused = trials.flatMap(({ part }, index) => (answers[index] ? { part, answer: answers[index] } : []));
  return uniqueBy(refused, ({ part }) => keyOf(part.ref)).map(({ answer }) => answer);
}

async function rehearse(cluster: Cluster, trial: Trial): Promise<Refusal | undefined> {
  const write = `${trial.act} ${nameOf(trial.part.ref)}`;
  try {
    const altered = alterationOf(trial, await cluster.rehearse(trial.change));
    if (!altered) return undefined;
    const remedy = "exempt the lock from the webhook or policy that does so";
    return refusal("admission-alters", `the cluster's admission would ${altered} when we ${write}: ${remedy}`);
  } catch (error) {
    // The lock has come or gone since we read it, or a webhook has side effects and cannot be asked.
    if (isTrouble(error, "conflict", "no-namespace")) return undefined;
    if (!isTrouble(error, "forbidden", "rejected")) throw error;
    if (/does not support dry run/.test(error.message)) return undefined;
    return refusal("admission-denies", `the cluster's admission would not let us ${write}: ${error.message}`);
  }
}
