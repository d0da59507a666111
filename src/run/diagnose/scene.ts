/** Gathers what a diagnosis needs beyond the locks themselves, and only that. */

import { migrationMarker } from "../../lock/lock.ts";
import type { Revision, Workload } from "../../lock/pod.ts";
import { workloadBehindSeal } from "../../plan/diagnose/migrations.ts";
import { partnerOf, reportOf, type Scene } from "../../plan/diagnose/scene.ts";
import { leadersAcrossRevisions } from "../../plan/diagnose/two-leaders.ts";
import { type Cluster, FORBIDDEN, unlessForbidden } from "../cluster.ts";
import { fetchLock } from "../find.ts";
import { type Inventory, reportOn } from "../list.ts";

/** Notes each lookup that our rights do not allow. */
export class Unseen extends Set<string> {
  async unless<T>(what: string, lookup: Promise<T>): Promise<T | undefined> {
    const result = await unlessForbidden(lookup);
    if (result === FORBIDDEN) this.add(what);
    return result === FORBIDDEN ? undefined : result;
  }

  note({ unseen }: Pick<Inventory, "unseen">): void {
    for (const what of unseen) this.add(what);
  }
}

/** `workloads` are those whose Pods matter in any case. */
export async function gatherScene(cluster: Cluster, inventory: Inventory, unseen: Unseen, workloads: Workload[] = []) {
  const { reports, serverNowMs } = inventory;
  unseen.note(inventory);
  const [partners, revisions] = await Promise.all([
    findPartners(cluster, inventory, unseen),
    findRevisions(cluster, inventory, unseen),
  ]);
  const waiting = reports.flatMap((report) => workloadBehindSeal(report, partnerOf(report, { partners })) ?? []);
  const namespaces = new Set([...workloads, ...waiting].map(({ namespace }) => namespace));
  const listings = await Promise.all(
    [...namespaces].map((namespace) => unseen.unless("pods", cluster.list("pod", { namespace }))),
  );
  const pods = listings.flatMap((listing) => listing?.items ?? []);
  return { reports, serverNowMs, partners, revisions, pods } satisfies Scene;
}

async function findPartners(cluster: Cluster, { reports }: Inventory, unseen: Unseen) {
  const ids = reports.flatMap(({ lock }) => migrationMarker(lock)?.partner ?? []);
  const lookups = ids
    .filter((id) => !reportOf(id, reports))
    .map((id) => unseen.unless(`the locks in ${id.namespace}`, fetchLock(cluster, id)));
  const locks = (await Promise.all(lookups)).filter((lock) => lock !== undefined);
  const others = await reportOn(cluster, locks, cluster.serverNowMs());
  unseen.note(others);
  return [...ids.flatMap((id) => reportOf(id, reports) ?? []), ...others.reports];
}

async function findRevisions(cluster: Cluster, { reports }: Inventory, unseen: Unseen) {
  const revisions = new Map<string, Revision>();
  const lookups = leadersAcrossRevisions(reports)
    .flat()
    .map(async ({ pod }) => {
      const revision = await unseen.unless("the revisions of workloads", cluster.revisionOf(pod));
      if (revision) revisions.set(pod.uid, revision);
    });
  await Promise.all(lookups);
  return revisions;
}
