/** The moves that take a workload's last migration back, read from the markers that it left. */

import { type Lock, migrationMarker } from "../../lock/lock.ts";
import { isWayBack, type Marker, type Rollout } from "../../lock/marker.ts";
import { FIELD_MANAGER, keyOf, nameOf, sameRef } from "../../lock/object.ts";
import type { Workload } from "../../lock/pod.ts";
import { isWorkloadOf } from "../../lock/rollout.ts";
import { parseTime } from "../../lock/time.ts";
import { migrateCommand, migrationAdvice, type Route, routeOf, swap } from "../../output/words/commands.ts";
import { RefusalError } from "../../output/words/outcome.ts";

interface Trail {
  lock: Lock;
  marker: Marker;
  rollout: Rollout;
  route: Route;
}

/** If the last migration was itself a way back, these are its own moves, so that a second run only finishes it. */
export function routesBack(workload: Workload, locks: Lock[]): Route[] {
  const trails = locks.flatMap((lock) => trailOf(lock, workload) ?? []).sort((a, b) => writtenMs(b) - writtenMs(a));
  const [last] = trails;
  if (!last) return [];
  // An old server keeps no times, and a second is too coarse to tell two runs apart.
  const tied = trails.filter((trail) => writtenMs(trail) === writtenMs(last));
  if (tied.some((trail) => isWayBack(trail.marker) !== isWayBack(last.marker) || !isSameUpgrade(trail, last))) {
    throw eachByName(
      `we cannot tell which migration of ${nameOf(workload)} was the last`,
      tied.map(({ route }) => swap(route)),
    );
  }
  const related = trails.filter(
    (trail) => isWayBack(trail.marker) === isWayBack(last.marker) && isSameUpgrade(trail, last),
  );
  const unfinished = related.find((trail) => !isWayBack(trail.marker) && trail.marker.role !== "sealed");
  if (unfinished) {
    const advice = migrationAdvice(unfinished.lock, unfinished.marker);
    throw new RefusalError(`the last migration of ${nameOf(workload)} is not finished`, ...advice);
  }
  const routes = related
    .map(({ route }) => (isWayBack(last.marker) ? route : swap(route)))
    .filter((route, index, all) => all.findIndex(({ source }) => sameRef(source, route.source)) === index)
    .sort((a, b) => keyOf(a.source).localeCompare(keyOf(b.source)));
  if (new Set(routes.map(({ source, target }) => `${source.namespace} ${target.namespace}`)).size === 1) return routes;
  throw eachByName("its locks moved between different namespaces, so each needs a run of its own", routes);
}

function eachByName(why: string, routes: Route[]): RefusalError {
  const advice = routes.map((it) => ({ purpose: `to go back to ${nameOf(it.target)}`, command: migrateCommand([it]) }));
  return new RefusalError(why, ...advice);
}

function trailOf(lock: Lock, workload: Workload): Trail | undefined {
  const marker = migrationMarker(lock);
  const route = marker && routeOf(lock, marker);
  const rollout = marker?.rollout;
  return route && rollout && isWorkloadOf(rollout, workload) ? { lock, marker, rollout, route } : undefined;
}

/** One upgrade can take several runs. */
function isSameUpgrade(a: Trail, b: Trail): boolean {
  const isShared = (revision: string) => b.rollout.oldRevisions.includes(revision);
  return a.marker.id === b.marker.id || a.rollout.oldRevisions.some(isShared);
}

function writtenMs({ lock }: Trail): number {
  const ours = lock.parts
    .flatMap(({ object }) => object?.managedFields ?? [])
    .filter(({ manager }) => manager === FIELD_MANAGER);
  return Math.max(0, ...ours.map(({ time }) => parseTime(time) ?? 0));
}
