import { requireNamespace } from "../holders/find.ts";
import { inLanes } from "../holders/lanes.ts";
import { PodFinder } from "../holders/pod-finder.ts";
import { holderApp, holderWorkload } from "../holders/rules/attribution.ts";
import { ownerOf } from "../holders/rules/pod-index.ts";
import { mayTakeOver } from "../holders/rules/standbys.ts";
import { mentionsBy, peersAmong } from "../holders/standbys.ts";
import type { Cluster } from "../kube/cluster.ts";
import { podOf } from "../lock/holder.ts";
import type { Lock } from "../lock/lock.ts";
import { type Named, type Subject, sameName } from "../lock/object.ts";
import { type Workload, workloadKey } from "../lock/pod.ts";
import { isLed, type LockReport } from "../lock/report.ts";
import { Failure } from "../output/words/outcome.ts";
import { type Examination, examine, examineLocks, examineWorkload, type Scope } from "./examine.ts";
import { participantsIn } from "./overview.ts";
import { type Description, type LockDetails, MAX_EVENTS, partOf } from "./rules/description.ts";
import { isLeftover } from "./rules/leftover.ts";
import { type Observations, partnerOf, podsOf } from "./rules/observations.ts";
import type { Overview } from "./rules/overview.ts";
import { eventsOf, termsOf } from "./rules/terms.ts";
import { isUnled } from "./rules/unled.ts";

export async function describeLocks(cluster: Cluster, locks: [Lock, ...Lock[]]): Promise<Description> {
  return describe(cluster, locks[0], await examineLocks(cluster, locks, { wantsEvents: true }), []);
}

export async function describeWorkload(cluster: Cluster, workload: Workload): Promise<Description> {
  const examination = await examineWorkload(cluster, workload, { wantsEvents: true });
  const { inquiries, reports } = examination.scene;
  const awaited = (inquiries.get(workloadKey(workload))?.candidates ?? [])
    .filter(({ from, report }) => from === "log" && isLed(report) && !reports.includes(report))
    .map(({ report }) => report);
  return describe(cluster, workload, examination, awaited);
}

/** Of its workload's locks, those that it leads under or waits for. */
export async function describePod(cluster: Cluster, place: Named): Promise<Description> {
  const pod = await cluster.get("pod", place);
  if (!pod) await requireNamespace(cluster, place.namespace);
  if (!pod) throw new Failure(`no pod/${place.name} in namespace ${place.namespace}`);
  const [description, mentions] = await Promise.all([
    describeWorkload(cluster, ownerOf(pod)),
    mentionsBy(pod, new PodFinder(cluster.quiet())),
  ]);
  const part = partOf(pod, mentions, description.locks);
  const isIts = (lock: Named) => [...part.leads, ...part.waitsFor].some((it) => sameName(it, lock));
  const locks = description.locks.filter(({ report }) => isIts(report.lock));
  return { ...description, subject: { kind: "pod", ...place }, locks, part };
}

export async function describeScope(cluster: Cluster, scope: Scope): Promise<Overview> {
  const found = await examine(cluster, scope);
  const { watched = [], unseen } = found;
  return { namespace: scope.namespace, watched, participants: await participantsIn(found), unseen: [...unseen] };
}

/** `awaited` are locks that the subject waits for while others hold them. */
async function describe(
  cluster: Cluster,
  subject: Subject,
  examination: Examination,
  awaited: LockReport[],
): Promise<Description> {
  const { scene, problems, unplaced, watched = [], unseen } = examination;
  const finder = new PodFinder(cluster.quiet());
  const locks = await inLanes([...scene.reports, ...awaited], async (report): Promise<LockDetails> => {
    const isOthers = awaited.includes(report);
    const workload = unseen.has("pods") || isOthers ? undefined : holderWorkload(report);
    const peers = workload && (await peersAmong(podsOf(workload, scene), report.lock, podOf(report.holder), finder));
    return {
      report: withWholePod(report, scene),
      partner: partnerOf(report, scene),
      isLeftover: isUnled(report) && isLeftover(report, scene),
      isOthers,
      standbys: peers?.filter(mayTakeOver).map(({ pod }) => pod),
      events: eventsOf(report, scene).slice(-MAX_EVENTS),
      terms: termsOf(report, scene).slice(-MAX_EVENTS),
    };
  });
  return { subject, locks, unplaced, watched, problems, serverNowMs: scene.serverNowMs, unseen: [...unseen] };
}

/** An outline has no restarts to show. */
function withWholePod(report: LockReport, scene: Observations): LockReport {
  const [{ holder }, app] = [report, holderApp(report)];
  const pod = app && podsOf(app, scene).find(({ uid }) => uid === podOf(holder)?.uid);
  return holder && pod ? { ...report, holder: { ...holder, pod: { kind: "found", pod } } } : report;
}
