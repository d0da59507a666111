/** From the names that the user typed to the locks of each move. */

import { fetchLock, lookUpSettled, notFound, onlyLock, type Reference } from "../holders/find.ts";
import { snapshotLocks } from "../holders/list.ts";
import { ifAllowed } from "../kube/cluster.ts";
import type { Env } from "../kube/env.ts";
import { GUARDED_LABEL } from "../lock/fence.ts";
import { type Lock, type LockId, migrationMarker, objectRefsOf } from "../lock/lock.ts";
import { nameOf, refOf, sameName, sameRef } from "../lock/object.ts";
import type { Workload } from "../lock/pod.ts";
import type { Style } from "../lock/style.ts";
import { Failure } from "../output/words/outcome.ts";
import type { Skipped } from "./result.ts";
import { isHalfOf, targetId } from "./steps/styles.ts";
import { routesBack } from "./steps/undo.ts";

export interface References {
  source: Reference;
  target: Reference & { style?: Style };
}

export interface LockPair {
  source: Lock;
  target: Lock;
}

export interface Resolution {
  pairs: LockPair[];
  /** Why the others need no move. */
  skipped: Skipped[];
}

/** The moves of `--undo`. A migration's markers all carry one label, so the whole cluster is cheap to search. */
export async function findUndo({ cluster }: Env, workload: Workload, ignoreNotFound: boolean): Promise<References[]> {
  const query = { labelSelector: `${GUARDED_LABEL}=true` };
  const everywhere = await ifAllowed(snapshotLocks(cluster, query));
  const isWhole = everywhere?.unseen.length === 0;
  const { locks } = isWhole ? everywhere : await snapshotLocks(cluster, { ...query, namespace: workload.namespace });
  const routes = routesBack(workload, locks);
  if (routes.length > 0 || ignoreNotFound)
    return routes.map(({ source, target }) => ({ source: refOf(source), target: refOf(target) }));
  const where = isWhole ? "" : `, as far as the locks in ${workload.namespace} show`;
  throw new Failure(`${nameOf(workload)} in ${workload.namespace} has had no migration to undo${where}`, {
    purpose: "to list the seals, whose locks you can name",
    command: ["leader", "ls", "-A", "--state", "Sealed"],
  });
}

export async function resolveLocks(env: Env, all: References[], ignoreNotFound: boolean): Promise<Resolution> {
  const results = await Promise.all(all.map((references) => resolve(env, references, ignoreNotFound)));
  const pairs = results.filter((result): result is LockPair => !("why" in result));
  const refs = pairs.flatMap(({ source, target }) => [source, target].flatMap(objectRefsOf));
  const repeated = refs.find((ref, index) => refs.findIndex((other) => sameRef(ref, other)) < index);
  if (repeated) throw new Failure(`${nameOf(repeated)} is named twice: each lock can be in only one move`);
  return { pairs, skipped: results.filter((result) => "why" in result) };
}

async function resolve(env: Env, given: References, ignoreNotFound: boolean): Promise<LockPair | Skipped> {
  const { cluster } = env;
  const { style, ...named } = given.target;
  const ref = { ...named, kind: named.kind ?? "lease" };
  const [from, to] = await Promise.all([lookUpSettled(env, given.source), lookUpSettled(env, ref)]);
  const [found, target] = [onlyLock(from), onlyLock(to)];
  const remembered = rememberedSource(target, given.source);
  const isKnown = remembered && (!found || isHalfOf(found, remembered));
  const source = isKnown ? await fetchLock(cluster, remembered) : found;
  if (!source) {
    if (!ignoreNotFound) throw await notFound(cluster, given.source, from);
    return { why: "no-source", source: given.source };
  }
  if (!given.target.kind && source.kind !== "lease") {
    const { name } = ref;
    throw new Failure(`the source is no Lease, so say what the target is: lease/${name} or ${source.kind}/${name}`);
  }

  if (objectRefsOf(source).some((half) => sameRef(half, ref))) {
    if (source.parts.length === 1 || (given.source.kind ?? source.kind) === ref.kind) {
      throw new Failure(`the source and the target are the same lock, ${nameOf(ref)}`);
    }
    return { why: "half-of-pair", target: ref };
  }
  return { source, target: await fetchLock(cluster, targetId(ref, target, source, style)) };
}

/** A for-life lock goes with its Pod. The target's marker shows that a missing source is no typo. */
function rememberedSource(target: Lock | undefined, source: Reference): LockId | undefined {
  const partner = target && migrationMarker(target)?.partner;
  return partner && sameName(partner, source) && partner.kind === (source.kind ?? partner.kind) ? partner : undefined;
}
