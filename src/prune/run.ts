import { requireNamespace } from "../holders/find.ts";
import { listLocks } from "../holders/list.ts";
import { type Cluster, ifAllowed, isTrouble } from "../kube/cluster.ts";
import type { Env } from "../kube/env.ts";
import { nameOf } from "../lock/object.ts";
import { describeRights, rightsToDelete } from "../lock/rights.ts";
import { formatSpan } from "../lock/time.ts";
import { counted } from "../output/words/grammar.ts";
import { type Ending, ending } from "../output/words/outcome.ts";
import type { EnvWithProgress } from "../runtime/env.ts";
import { missingRights } from "../runtime/rights.ts";
import type { RunOptions } from "../runtime/steps/options.ts";
import {
  abandonedAmong,
  deletions,
  freeLocksNote,
  type Leftover,
  type PruneScope,
  pruneEnding,
  whyKept,
} from "./rules/disposable.ts";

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
  const unmakeable = chosen.length > 0 ? await ifAllowed(cluster.writableOnly(namespace)) : [];
  const leftovers = chosen.map((found): Leftover => {
    const why = whyKept(found.report.lock, unmakeable);
    return { ...found, fate: why ? "kept" : "would-delete", why };
  });
  const notes = chosen.length < silent.length ? [freeLocksNote(silent.length - chosen.length, scope)] : [];
  return { leftovers, unseen, notes };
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
  for (const leftover of doomed) {
    if (interrupt.aborted || clock.nowMs() >= deadlineMs) return;
    // Half a pair must not be left behind for want of a right.
    const { lock } = leftover.report;
    const missing = lock.parts.length > 1 ? await missingRights(cluster, rightsToDelete(lock)) : [];
    if (missing.length > 0) {
      Object.assign(leftover, { fate: "failed", why: `you are not allowed to ${describeRights(missing)}` });
      continue;
    }
    try {
      for (const change of deletions(lock)) await cluster.write(change, isRehearsal);
      if (!isRehearsal) leftover.fate = "deleted";
    } catch (error) {
      if (!isTrouble(error)) throw error;
      leftover.fate = error.trouble === "conflict" ? "kept" : "failed";
      leftover.why = error.trouble === "conflict" ? "it has changed since the preview" : error.message;
    }
  }
}
