import type { Lock } from "../lock/lock.ts";
import { nameOf, type OwnerReference } from "../lock/object.ts";
import { formatSpan, SECOND_MS } from "../lock/time.ts";
import type { RunOptions } from "../plan/options.ts";
import { type Ending, ending } from "../plan/outcome.ts";
import {
  abandonedAmong,
  deletions,
  freeLocksNote,
  type Leftover,
  objectsOf,
  type PruneScope,
  pruneEnding,
  whyKept,
} from "../plan/prune.ts";
import { rightsToDelete } from "../plan/rights.ts";
import { counted } from "../plan/words.ts";
import { type Cluster, isTrouble, unlessForbidden, WORKLOAD_KINDS } from "./cluster.ts";
import type { Env, EnvWithProgress } from "./env.ts";
import { requireNamespace } from "./find.ts";
import { inLanes } from "./lanes.ts";
import { listLocks } from "./list.ts";
import { lackOfRights, missingRights } from "./rights.ts";

const FINALIZER_MS = SECOND_MS;

export interface PruneOptions extends PruneScope, Pick<RunOptions, "timeoutMs" | "graceMs" | "dryRun"> {
  isAgreed: boolean;
  /** Otherwise the question has to name each lock. */
  isPreviewShown: boolean;
}

export async function previewPrune(cluster: Cluster, scope: PruneScope) {
  const { namespace, labelSelector, olderThanMs, includesFree } = scope;
  const { reports, serverNowMs, unseen } = await listLocks(cluster, { namespace, labelSelector });
  if (namespace && reports.length === 0) await requireNamespace(cluster, namespace);
  const silent = abandonedAmong(reports, serverNowMs, olderThanMs);
  const chosen = silent.filter(({ report }) => includesFree || report.state !== "Free");
  const leftovers = await inLanes(chosen, async (found): Promise<Leftover> => {
    const why = whyKept(found.report.lock, await livingOwners(cluster, found.report.lock));
    return { ...found, fate: why ? "kept" : "would-delete", why };
  });
  const notes = chosen.length < silent.length ? [freeLocksNote(silent.length - chosen.length, scope)] : [];
  return { leftovers, unseen, notes };
}

/** An owner of a kind that we do not know, or may not read, counts as living. */
async function livingOwners(cluster: Cluster, lock: Lock): Promise<OwnerReference[]> {
  const lookups = objectsOf(lock)
    .flatMap(({ ownerReferences }) => ownerReferences)
    .map(async (owner) => {
      const known = { v1: ["pod"] as const, "apps/v1": WORKLOAD_KINDS }[owner.apiVersion];
      const kind = known?.find((candidate) => candidate === owner.kind.toLowerCase());
      const lives =
        !kind || (await unlessForbidden(cluster.get(kind, { namespace: lock.namespace, name: owner.name })));
      return lives ? [owner] : [];
    });
  return (await Promise.all(lookups)).flat();
}

export async function prune(env: EnvWithProgress, doomed: Leftover[], options: PruneOptions): Promise<Ending> {
  const { clock, progress, interrupt } = env;
  const { dryRun, graceMs, timeoutMs } = options;
  const isPreview = dryRun === "client" || (dryRun === "none" && !options.isAgreed && !progress.confirm);
  if (isPreview) return pruneEnding(doomed, options, true);

  if (dryRun === "none") {
    const steps = options.isPreviewShown
      ? [`delete ${counted(doomed.length, "lock")}`]
      : doomed.map(({ report: { lock } }) => `delete ${nameOf(lock)} in ${lock.namespace}`);
    if (!((await progress.confirm?.(steps)) ?? true)) return ending("failed", "cancelled: nothing was deleted");
    if (graceMs > 0) progress.step(`waiting ${formatSpan(graceMs)} before deleting`);
    await clock.sleep(Math.min(graceMs, timeoutMs), interrupt);
  }
  await deleteEach(env, doomed, clock.nowMs() + timeoutMs - graceMs, dryRun === "server");
  return pruneEnding(doomed, options, dryRun === "server");
}

/** Sets the fate of each. Those that the deadline or an interrupt leaves over stay `would-delete`. */
async function deleteEach(env: Env, doomed: Leftover[], deadlineMs: number, isRehearsal: boolean): Promise<void> {
  const { cluster, clock, interrupt } = env;
  for (const leftover of doomed.filter(({ report }) => report.lock.parts.length > 1)) {
    // Half a pair must not be left behind for want of a right.
    const missing = await missingRights(cluster, rightsToDelete(leftover.report.lock));
    if (missing.length > 0) throw lackOfRights(missing);
  }
  for (const leftover of doomed) {
    if (interrupt.aborted || clock.nowMs() >= deadlineMs) return;
    try {
      for (const change of deletions(leftover.report.lock)) await cluster.write(change, isRehearsal);
      if (!isRehearsal) Object.assign(leftover, await fateAfterDeletion(env, leftover.report.lock));
    } catch (error) {
      if (!isTrouble(error)) throw error;
      leftover.fate = error.trouble === "conflict" ? "kept" : "failed";
      leftover.why = error.trouble === "conflict" ? "it has changed since the preview" : error.message;
    }
  }
}

/** Whoever put a finalizer on the lock gets a moment to take it off. */
async function fateAfterDeletion(
  { cluster, clock, interrupt }: Env,
  lock: Lock,
): Promise<Pick<Leftover, "fate" | "why">> {
  for (const { kind, namespace, name, uid } of objectsOf(lock).filter(({ finalizers }) => finalizers?.length)) {
    await clock.sleep(FINALIZER_MS, interrupt);
    // The role for pruning may list, and may not get.
    const [left] = (await cluster.list(kind, { namespace, name })).items;
    if (left?.uid === uid)
      return { fate: "failed", why: `the finalizer ${left.finalizers?.join(" and ")} keeps it in place` };
  }
  return { fate: "deleted" };
}
