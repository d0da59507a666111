/** Sees to it that the admission policy guards a migration's fences, where it can. */

import type { Cluster } from "../kube/cluster.ts";
import { askUntil, type Env } from "../kube/env.ts";
import { FENCE_POLICY } from "../lock/lock-policy.ts";
import { SECOND_MS } from "../lock/time.ts";
import { Failure } from "../output/words/outcome.ts";
import type { EnvWithProgress } from "../runtime/env.ts";
import type { LockHistory } from "../safety/ledger.ts";

/** A new policy is in force within a second. We wait longer for our own than for one that may be bound elsewhere. */
const [OWN_POLICY_MS, OTHER_POLICY_MS] = [10 * SECOND_MS, 3 * SECOND_MS];
const PROBE_MS = 100;

/** `installable`: it is missing, and we may create it. */
export type PolicyState = "in-force" | "installable" | "missing" | "unknown";

export async function findPolicy(env: Env, locks: LockHistory[]): Promise<PolicyState> {
  // A for-life fence holds by itself.
  if (!locks.some(({ lock }) => lock.timed)) return "unknown";
  const isInForce = await probe(env.cluster, locks);
  if (isInForce !== false) return isInForce ? "in-force" : "unknown";
  const policy = await env.cluster.quiet().installFencePolicy(true);
  if (policy === "created") return "installable";
  // Another run may have installed it a moment ago.
  return policy === "there" && (await comesIntoForce(env, locks, OTHER_POLICY_MS)) ? "in-force" : "missing";
}

/** The plan counts on the policy, so no lock is written until that is in force. */
export async function installPolicy(env: EnvWithProgress, locks: LockHistory[]): Promise<void> {
  await env.cluster.installFencePolicy();
  if (!(await comesIntoForce(env, locks, OWN_POLICY_MS))) {
    throw new Failure(`the admission policy ${FENCE_POLICY} is not in force yet, so no lock was changed: try again`);
  }
  env.progress.step(`installed the admission policy ${FENCE_POLICY}`);
}

function comesIntoForce(env: Env, locks: LockHistory[], withinMs: number): Promise<boolean | undefined> {
  return askUntil(env, { withinMs, everyMs: PROBE_MS }, () => probe(env.cluster, locks));
}

/** Only an object that exists can be tried. */
async function probe(cluster: Cluster, locks: LockHistory[]): Promise<boolean | undefined> {
  const refs = locks.flatMap(({ lock }) => (lock.parts[0].object ? lock.parts[0].ref : []));
  const answers = await Promise.all(refs.map((ref) => cluster.quiet().isGuarded(ref)));
  return answers.includes(false) ? false : answers.includes(true) || undefined;
}
