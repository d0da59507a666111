import { type Cluster, isTrouble } from "../kube/cluster.ts";
import type { Refusal } from "./steps/refusals.ts";
import { alterationOf, type Trial } from "./steps/rehearsal.ts";

/** What admission has against each lock, if anything. The server stores none of it. */
export async function rehearseAll(cluster: Cluster, trials: Trial[]): Promise<Refusal[]> {
  const answers = await Promise.allSettled(trials.map((trial) => rehearse(cluster, trial)));
  const refusals = new Map<unknown, Refusal>();
  for (const answer of answers) {
    if (answer.status === "rejected") throw answer.reason;
    const refusal = answer.value;
    const key = refusal && `${refusal.ref.namespace}/${refusal.ref.name}`;
    if (refusal && !refusals.has(key)) refusals.set(key, refusal);
  }
  return [...refusals.values()];
}

async function rehearse(cluster: Cluster, trial: Trial): Promise<Extract<Refusal, { act: unknown }> | undefined> {
  const { act, part } = trial;
  try {
    const altered = alterationOf(trial, await cluster.rehearse(trial.change));
    return altered && { why: "admission-alters", act, ref: part.ref, altered };
  } catch (error) {
    // The lock has come or gone since we read it, or a webhook has side effects and cannot be asked.
    if (isTrouble(error, "conflict", "no-namespace")) return undefined;
    if (!isTrouble(error, "forbidden", "rejected")) throw error;
    if (/does not support dry run/.test(error.message)) return undefined;
    return { why: "admission-denies", act, ref: part.ref, reason: error.message };
  }
}
