import type { Lock } from "../lock/lock.ts";
import type { OwnerReference } from "../lock/object.ts";
import { abandonedAmong, deletions, type Leftover, objectsOf, whyKept } from "../plan/prune.ts";
import { rightsToDelete } from "../plan/rights.ts";
import { type Cluster, isTrouble, type Query, unlessForbidden, WORKLOAD_KINDS } from "./cluster.ts";
import type { Env } from "./env.ts";
import { listLocks } from "./list.ts";
import { lackOfRights, missingRights } from "./rights.ts";

export async function previewPrune(cluster: Cluster, query: Query, olderThanMs: number) {
  const { reports, serverNowMs, unseen } = await listLocks(cluster, query);
  const leftovers: Leftover[] = [];
  for (const found of abandonedAmong(reports, serverNowMs, olderThanMs)) {
    const why = whyKept(found.report.lock, await livingOwners(cluster, found.report.lock));
    leftovers.push({ ...found, fate: why ? "kept" : "would-delete", why });
  }
  return { leftovers, unseen };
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

/** Sets the fate of each. Those that the deadline or an interrupt leaves over stay `would-delete`. */
export async function prune(env: Env, doomed: Leftover[], deadlineMs: number, isRehearsal: boolean): Promise<void> {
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
      if (!isRehearsal) leftover.fate = "deleted";
    } catch (error) {
      if (!isTrouble(error)) throw error;
      leftover.fate = error.trouble === "conflict" ? "kept" : "failed";
      leftover.why = error.trouble === "conflict" ? "it has changed since the preview" : error.message;
    }
  }
}
