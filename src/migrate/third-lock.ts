/** Looks out for a lock that the new version takes in place of the target. It is a guess, and opens nothing. */

import { snapshotLocks } from "../holders/list.ts";
import { PodFinder } from "../holders/pod-finder.ts";
import { isThirdLock, wrongTargetRemark } from "../holders/rules/wrong-target.ts";
import { mentionsBy } from "../holders/standbys.ts";
import { type Cluster, ifAble } from "../kube/cluster.ts";
import { hostToFind } from "../lock/holder.ts";
import { holderOf } from "../lock/lock.ts";
import { sameName } from "../lock/object.ts";
import { isUp } from "../lock/pod.ts";
import { SECOND_MS } from "../lock/time.ts";
import type { Driver } from "../runtime/driver.ts";
import type { EnvWithProgress } from "../runtime/env.ts";
import type { Facts } from "../runtime/steps/facts.ts";
import type { MigrationFacts, Move } from "./steps/move.ts";
import { podsOn } from "./steps/rollout-sides.ts";

const LOOK_EVERY_MS = 3 * SECOND_MS;

/** Warns once, and tells the driver, so that the run does not go back to a second leader. */
export async function watchForThirdLock(
  env: EnvWithProgress,
  driver: Driver<MigrationFacts>,
  moves: readonly Move[],
): Promise<void> {
  const { signal } = driver.observer;
  const cluster = env.cluster.quiet();
  const cleared = new Set<string>();
  while (!signal.aborted) {
    await env.clock.sleep(LOOK_EVERY_MS, signal);
    for (const move of signal.aborted ? [] : moves) {
      const lock = await ifAble(find(cluster, move, moves, driver.facts, cleared));
      if (!lock || signal.aborted) continue;
      driver.own.thirdLock = { route: move, lock };
      const isReserved = driver.facts.history(move.target).lock.marker !== undefined;
      return env.progress.warn(wrongTargetRemark(move, lock, isReserved));
    }
  }
}

/** `cleared` has the UIDs of the Pods that ask for the target too. Their other lock is one that the upgrade adds. */
async function find(cluster: Cluster, move: Move, all: readonly Move[], facts: Facts, cleared: Set<string>) {
  const { rollout } = move;
  const target = facts.history(move.target).lock;
  const pods = rollout ? podsOn("new", rollout, facts.pods).filter((pod) => isUp(pod) && !cleared.has(pod.uid)) : [];
  if (!rollout || pods.length === 0 || holderOf(target)) return undefined;
  for (const namespace of new Set([target.namespace, ...pods.map((pod) => pod.namespace)])) {
    for (const lock of (await snapshotLocks(cluster, { namespace })).locks) {
      const pod = pods.find(({ name }) => name === hostToFind(lock, holderOf(lock)));
      const isNamed = all.some(({ source, target }) => sameName(source, lock) || sameName(target, lock));
      if (!pod || isNamed || !isThirdLock(lock, pod, target, rollout)) continue;
      if (!(await mentionsBy(pod, new PodFinder(cluster))).some((it) => sameName(it, target))) return lock;
      cleared.add(pod.uid);
    }
  }
  return undefined;
}
