/** The part of the preflight that has to ask the server. */

import { type Cluster, FORBIDDEN, unlessForbidden, workloadIfSeen } from "../kube/cluster.ts";
import { nameOf } from "../lock/object.ts";
import { describeLack, describeRights, type Right, rightsToLead, rightsToWrite, rightToEvict } from "../lock/rights.ts";
import { type Remark, remark } from "../output/words/outcome.ts";
import { rehearseAll } from "../runtime/rehearse.ts";
import { missingRights } from "../runtime/rights.ts";
import { type Locks, locksOf, podsToEvict } from "../runtime/steps/facts.ts";
import { type Refusal, refusal } from "../runtime/steps/refusals.ts";
import { optionsOf } from "./steps/attempt.ts";
import type { HandoverOptions } from "./steps/handover.ts";
import { historiesOf, type Migration } from "./steps/migration.ts";
import { keepFromDeletion, type MigrationFacts, type Move } from "./steps/move.ts";
import { trialsOf } from "./steps/preflight.ts";
import { podsOn } from "./steps/rollout-sides.ts";
import { libraryWarning } from "./steps/warnings.ts";

export interface Checks {
  refusals: Refusal[];
  warnings: Remark[];
}

export async function check(
  cluster: Cluster,
  moves: Move[],
  options: HandoverOptions,
  facts: MigrationFacts,
): Promise<Checks> {
  const all = moves.map((move) => locksOf(move, facts));
  const rights = all.flatMap((locks) => rightsFor(locks, options, facts));
  const [missing, namespace, accounts] = await Promise.all([
    missingRights(cluster, rights),
    moves[0] && checkNamespace(cluster, moves[0].target.namespace),
    Promise.all(moves.map((move) => (options.goesBack ? undefined : checkAccount(cluster, move, facts)))),
  ]);
  const refusals: (Refusal | undefined)[] = [
    missing.length > 0 ? refusal("rights", describeLack(missing)) : undefined,
    namespace,
  ];
  const warnings = [
    ...accounts,
    ...all.map((locks) => libraryWarning(locks, options.reserveOnly, facts.policyInForce)),
  ];
  return { refusals: refusals.filter((it) => it !== undefined), warnings: warnings.filter((it) => it !== undefined) };
}

/** An account that only reserves may lack the rights to more, and then the run that hands over rehearses the rest. */
export async function rehearseMigration(
  cluster: Cluster,
  migration: Migration,
  facts: MigrationFacts,
): Promise<Refusal[]> {
  const options = optionsOf(migration);
  const trials = migration.handovers.flatMap((handover) => trialsOf(handover, options, facts));
  const rights = options.reserveOnly
    ? historiesOf(migration, facts).flatMap(({ lock }) => rightsToWrite(lock, true))
    : [];
  const mayTryAll = (await missingRights(cluster, rights)).length === 0;
  return rehearseAll(cluster, mayTryAll ? trials : trials.filter(({ act }) => act === "reserve"));
}

/** The way back opens the source. */
function rightsFor({ source, target }: Locks, { reserveOnly, evict }: HandoverOptions, facts: MigrationFacts): Right[] {
  const toKeep = keepFromDeletion(source).length > 0 ? rightsToWrite(source.lock, false) : [];
  if (reserveOnly) return [...rightsToWrite(target.lock, false), ...toKeep];
  const evictions = evict ? podsToEvict(source, facts).map(rightToEvict) : [];
  return [...rightsToWrite(target.lock, true), ...rightsToWrite(source.lock, true), ...evictions];
}

async function checkNamespace(cluster: Cluster, namespace: string): Promise<Refusal | undefined> {
  const found = await unlessForbidden(cluster.get("namespace", { namespace: "", name: namespace }));
  if (found === FORBIDDEN || found?.terminating === false) return undefined;
  if (found) return refusal("namespace", `the target's namespace ${namespace} is terminating`);
  return refusal("namespace", `the target's namespace ${namespace} does not exist, and we never create one`, {
    purpose: "to create it",
    command: ["create", "namespace", namespace],
  });
}

/** Only a warning, because the upgrade itself may bring the rights. */
async function checkAccount(
  cluster: Cluster,
  { target, rollout }: Move,
  facts: MigrationFacts,
): Promise<Remark | undefined> {
  if (!rollout) return undefined;
  const [pod] = podsOn("new", rollout, facts.pods);
  const user = pod ?? (rollout.toWorkload ? undefined : await workloadIfSeen(cluster, rollout.workload));
  if (!user) return undefined;
  const account = { namespace: user.namespace, name: user.serviceAccount };
  const missing = await missingRights(cluster, rightsToLead(facts.history(target).lock), account);
  const harm = `unless the upgrade grants that, no Pod can take ${nameOf(target)}`;
  if (missing.length === 0) return undefined;
  return remark(`service account ${account.name} may not ${describeRights(missing)}: ${harm}`);
}
