/** Sees to it that the admission policy guards a migration's fences, where it can. */

import type { Cluster } from "../kube/cluster.ts";
import { FENCE_POLICY } from "../lock/lock-policy.ts";
import { SECOND_MS } from "../lock/time.ts";
import { Failure } from "../output/words/outcome.ts";
import type { EnvWithProgress } from "../runtime/env.ts";
import type { LockHistory } from "../safety/ledger.ts";

/** A new policy is in force within a second. */
const IN_FORCE_MS = 10 * SECOND_MS;
const PROBE_MS = 100;

/** `installable`: it is missing, and we may create it. */
export type PolicyState = "in-force" | "installable" | "missing" | "unknown";

export async function findPolicy(cluster: Cluster, locks: LockHistory[]): Promise<PolicyState> {
  // A for-life fence holds by itself.
  if (!locks.some(({ lock }) => lock.timed)) return "unknown";
  const isInForce = await probe(cluster, locks);
  if (isInForce !== false) return isInForce ? "in-force" : "unknown";
  return (await cluster.quiet().installFencePolicy(true)) ? "installable" : "missing";
}

/** The plan counts on the policy, so no lock is written until that is in force. */
export async function installPolicy(
  { cluster, clock, interrupt, progress }: EnvWithProgress,
  locks: LockHistory[],
): Promise<void> {
  await cluster.installFencePolicy();
  const endMs = clock.nowMs() + IN_FORCE_MS;
  while (!(await probe(cluster, locks))) {
    if (clock.nowMs() >= endMs || interrupt.aborted) {
      throw new Failure(`the admission policy ${FENCE_POLICY} is not in force yet, so no lock was changed: try again`);
    }
    await clock.sleep(PROBE_MS, interrupt);
  }
  progress.step(`installed the admission policy ${FENCE_POLICY}`);
}

/** Only an object that exists can be tried. */
async function probe(cluster: Cluster, locks: LockHistory[]): Promise<boolean | undefined> {
  const refs = locks.flatMap(({ lock }) => (lock.parts[0].object ? lock.parts[0].ref : []));
  const answers = await Promise.all(refs.map((ref) => cluster.quiet().isGuarded(ref)));
  return answers.includes(false) ? false : answers.includes(true) || undefined;
}
