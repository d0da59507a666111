/** Starts watching each move's locks, and finds the rollout that it follows. */

import { FORBIDDEN, fetchWorkload, unlessForbidden } from "../kube/cluster.ts";
import { helmAdoption } from "../lock/deployers.ts";
import { exists, idOf, type Lock } from "../lock/lock.ts";
import { nameOf, sameRef } from "../lock/object.ts";
import { namespacesOf, sideOf } from "../lock/rollout.ts";
import { Failure, remark } from "../output/words/outcome.ts";
import type { Driver } from "../runtime/driver.ts";
import type { EnvWithProgress } from "../runtime/env.ts";
import { locksOf } from "../runtime/steps/facts.ts";
import { proofRules } from "../runtime/steps/options.ts";
import { blankHistory } from "../safety/ledger.ts";
import type { LockPair } from "./locks.ts";
import { type Move, withMissingSource } from "./steps/move.ts";
import type { MigrateOptions, UpgradeFlags } from "./steps/options.ts";
import { chooseRollout, chooseWorkload, storedRollout } from "./steps/rollout-sides.ts";

export async function prepareMoves(
  env: EnvWithProgress,
  driver: Driver,
  pairs: LockPair[],
  options: MigrateOptions,
): Promise<Move[]> {
  const { observer } = driver;
  const rules = proofRules("migrate", options);
  for (const pair of pairs) {
    // The user's word is about the workload in the namespace that they named, whatever we guess of the holder.
    const { namespace } = pair.source;
    if (options.workload) await observer.pods.followNamespace(namespace);
    const workload = options.workload && { ...options.workload, namespace, listedAtMs: env.clock.nowMs() };
    const target = { ...blankHistory(pair.target, rules), workload: options.toWorkload ? undefined : workload };
    observer.track(withMissingSource({ ...blankHistory(pair.source, rules), workload }, target));
    observer.track(target);
  }
  await observer.refresh(0);
  const moves: Move[] = [];
  for (const pair of pairs) {
    moves.push({ ...(await withRollout(env, driver, pair, options)), isWayBack: options.undo !== undefined });
    await noteMissingNamespace(env, driver, pair.source);
  }
  observer.concerns = (pod) => moves.some(({ rollout }) => rollout && sideOf(pod, rollout));
  return moves;
}

/** There is then no rollout to wait for. The Pods have gone with the namespace. */
async function noteMissingNamespace({ cluster }: EnvWithProgress, { observer }: Driver, source: Lock): Promise<void> {
  if (exists(source)) return;
  const found = await unlessForbidden(cluster.get("namespace", { namespace: "", name: source.namespace }));
  if (found !== FORBIDDEN && found?.terminating !== false) observer.note(source, { kind: "no-namespace" });
}

async function withRollout(
  { cluster, progress }: EnvWithProgress,
  { facts, observer }: Driver,
  pair: LockPair,
  flags: UpgradeFlags,
): Promise<Move> {
  const locks = locksOf(pair, facts);
  const workload = chooseWorkload(locks, flags, facts.pods);
  const details = workload && (await fetchWorkload(cluster, workload));
  const stored = storedRollout(locks)?.rollout.workload;
  if (workload && flags.workload && details === undefined && !(stored && sameRef(stored, workload))) {
    throw new Failure(`no ${nameOf(workload)} in namespace ${workload.namespace}`);
  }
  const owned = details === FORBIDDEN ? undefined : details?.annotations;
  const whenCreated = helmAdoption(owned) ?? helmAdoption(locks.source.lock.parts[0].object?.annotations);
  const move: Move = { source: idOf(pair.source), target: idOf(pair.target), rollout: undefined, whenCreated };
  if (!workload) return move;

  const isVisible = (namespace: string) => observer.pods.followNamespace(namespace);
  const rollout = (await isVisible(workload.namespace)) ? chooseRollout(locks, workload, flags, facts.pods) : undefined;
  const namespaces = rollout ? namespacesOf(rollout) : [workload.namespace];
  const namespace = namespaces[(await Promise.all(namespaces.map(isVisible))).indexOf(false)];
  if (namespace === undefined) return { ...move, rollout };

  const hidden = `you are not allowed to list pods in ${namespace}, so we cannot follow ${nameOf(workload)}`;
  if (flags.workload || flags.toWorkload) throw new Failure(hidden);
  progress.warn(remark(hidden));
  return move;
}
