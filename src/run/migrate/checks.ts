/** The part of the preflight that has to ask the server. */

import { nameOf } from "../../lock/object.ts";
import { libraryWarning } from "../../plan/migrate/exposure.ts";
import { helmDeletionWarning } from "../../plan/migrate/helm.ts";
import type { LegOptions, Move } from "../../plan/migrate/move.ts";
import { podsOn } from "../../plan/migrate/sides.ts";
import { type Finding, finding } from "../../plan/outcome.ts";
import { describeRights, type Right, rightsToLead, rightsToWrite, rightToEvict } from "../../plan/rights.ts";
import type { Sight } from "../../plan/step.ts";
import { type Cluster, FORBIDDEN, unlessForbidden } from "../cluster.ts";
import { missingRights } from "../rights.ts";
import { fetchWorkload } from "../workloads.ts";

export interface Checks {
  missing: Right[];
  refusals: Finding[];
  warnings: Finding[];
}

export async function check(cluster: Cluster, moves: Move[], options: LegOptions, sight: Sight): Promise<Checks> {
  const [missing, refusals, unfit, libraries] = await Promise.all([
    missingRights(
      cluster,
      moves.flatMap((move) => rightsFor(move, options)),
    ),
    checkNamespace(cluster, moves[0]),
    Promise.all(moves.map((move) => (options.goesBack ? undefined : checkAccount(cluster, move, sight)))),
    Promise.all(moves.map((move) => checkLibrary(cluster, move, options))),
  ]);
  const warnings = [...unfit, ...libraries, ...moves.map(helmDeletionWarning)].filter(
    (warning) => warning !== undefined,
  );
  return { missing, refusals, warnings };
}

/** The way back opens the source. */
function rightsFor({ source, target }: Move, { reserveOnly, evict }: LegOptions): Right[] {
  if (reserveOnly) return rightsToWrite(target.lock, false);
  const evictions = source.suspects.flatMap(({ pod, proof }) => (evict && pod && !proof ? [rightToEvict(pod)] : []));
  return [...rightsToWrite(target.lock, true), ...rightsToWrite(source.lock, true), ...evictions];
}

async function checkNamespace(cluster: Cluster, move: Move | undefined): Promise<Finding[]> {
  if (!move) return [];
  const name = move.target.lock.namespace;
  const found = await unlessForbidden(cluster.get("namespace", { namespace: "", name }));
  if (found === FORBIDDEN || found?.terminating === false) return [];
  if (found) return [finding(`the target's namespace ${name} is terminating`)];
  const create = { purpose: "to create it", command: ["create", "namespace", name] };
  return [finding(`the target's namespace ${name} does not exist, and we never create one`, create)];
}

/** Most locks show no library that we must warn of, and those need no probe. */
async function checkLibrary(cluster: Cluster, move: Move, options: LegOptions): Promise<Finding | undefined> {
  if (!libraryWarning(move, options, undefined)) return undefined;
  return libraryWarning(move, options, await cluster.isGuarded(move.source.lock.parts[0].ref));
}

/** Only a warning, because the upgrade itself may bring the rights. */
async function checkAccount(cluster: Cluster, { target, rollout }: Move, sight: Sight): Promise<Finding | undefined> {
  if (!rollout) return undefined;
  const [pod] = podsOn("new", rollout, sight);
  const workload = pod || rollout.toWorkload ? undefined : await fetchWorkload(cluster, rollout.workload);
  const user = pod ?? (workload === FORBIDDEN ? undefined : workload);
  if (!user) return undefined;
  const account = { namespace: user.namespace, name: user.serviceAccount };
  const missing = await missingRights(cluster, rightsToLead(target.lock), account);
  if (missing.length === 0) return undefined;
  return finding(
    `service account ${account.name} may not ${describeRights(missing)}: unless the upgrade grants that, no Pod can ` +
      `take ${nameOf(target.lock)}`,
  );
}
