/** Starts watching each move's locks, and finds the rollout that it follows. */

import { exists } from "../../lock/lock.ts";
import { nameOf, sameRef } from "../../lock/object.ts";
import { namespacesOf, sideOf } from "../../lock/rollout.ts";
import type { ProofRules } from "../../plan/journal/journal.ts";
import { helmAdoption } from "../../plan/migrate/helm.ts";
import type { Move } from "../../plan/migrate/move.ts";
import { chooseRollout, chooseWorkload, storedRollout, type WorkloadFlags } from "../../plan/migrate/sides.ts";
import { partnerNote } from "../../plan/migrate/styles.ts";
import { Failure, finding } from "../../plan/outcome.ts";
import { FORBIDDEN } from "../cluster.ts";
import type { Env } from "../env.ts";
import type { Observer } from "../observe/observer.ts";
import { fetchWorkload } from "../workloads.ts";
import type { LockPair } from "./locks.ts";

type Locks = Pick<Move, "source" | "target">;

export async function prepareMoves(
  env: Env,
  observer: Observer,
  pairs: LockPair[],
  { rules, ...flags }: WorkloadFlags & { rules: ProofRules },
): Promise<Move[]> {
  const tracked = pairs.map((pair) => track(observer, pair, rules));
  await observer.refresh(0);
  const moves: Move[] = [];
  for (const locks of tracked) moves.push(await withRollout(env, observer, locks, flags));
  observer.concerns = (pod) => moves.some(({ rollout }) => rollout && sideOf(pod, rollout));
  return moves;
}

function track(observer: Observer, pair: LockPair, rules: ProofRules): Locks {
  const [source, target] = [observer.track(pair.source, rules), observer.track(pair.target, rules)];
  const note = partnerNote(pair.target, pair.source);
  source.noteDuration(note?.durationSeconds);
  // Deleting a lock stops no leader.
  const missing = exists(pair.source) ? undefined : pair.source.timed ? { identity: "" } : note?.holder;
  if (missing) source.inherit(missing);
  return { source, target };
}

async function withRollout({ cluster, progress }: Env, { sight, pods }: Observer, locks: Locks, flags: WorkloadFlags) {
  const workload = chooseWorkload(locks, flags, sight);
  const details = workload && (await fetchWorkload(cluster, workload));
  const stored = storedRollout(locks)?.rollout.workload;
  if (workload && flags.workload && details === undefined && !(stored && sameRef(stored, workload))) {
    throw new Failure(`no ${nameOf(workload)} in namespace ${workload.namespace}`);
  }
  const owned = details === FORBIDDEN ? undefined : details?.annotations;
  const whenCreated = helmAdoption(owned) ?? helmAdoption(locks.source.lock.parts[0].object?.annotations);
  const move: Move = { ...locks, rollout: undefined, whenCreated };
  if (!workload) return move;

  const rollout = (await pods.follow({ namespace: workload.namespace }))
    ? chooseRollout(locks, workload, flags, sight)
    : undefined;
  const namespaces = rollout ? namespacesOf(rollout) : [workload.namespace];
  const visible = await Promise.all(namespaces.map((namespace) => pods.follow({ namespace })));
  if (rollout && !visible.includes(false)) return { ...move, rollout };

  const hidden = namespaces[visible.indexOf(false)];
  const message = `you are not allowed to list pods in ${hidden}, so we cannot follow ${nameOf(workload)}`;
  if (flags.workload || flags.toWorkload) throw new Failure(message);
  progress.warn(finding(message));
  return move;
}
