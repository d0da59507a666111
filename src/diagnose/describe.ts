import { inLanes } from "../holders/lanes.ts";
import { PodFinder } from "../holders/pod-finder.ts";
import { holderApp, holderWorkload } from "../holders/rules/attribution.ts";
import { mayTakeOver } from "../holders/rules/standbys.ts";
import { peersAmong } from "../holders/standbys.ts";
import type { Cluster } from "../kube/cluster.ts";
import { podOf } from "../lock/holder.ts";
import type { Lock } from "../lock/lock.ts";
import type { Subject } from "../lock/object.ts";
import { type Workload, workloadKey } from "../lock/pod.ts";
import { isLed, type LockReport } from "../lock/report.ts";
import { type Examination, examineLocks, examineNamespace, examineWorkload } from "./examine.ts";
import { type Description, type LockDetails, MAX_EVENTS } from "./rules/description.ts";
import { isLeftover } from "./rules/leftover.ts";
import { type Observations, partnerOf, podsOf } from "./rules/observations.ts";
import { type Overview, participantsOf } from "./rules/overview.ts";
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

export async function describeNamespace(cluster: Cluster, namespace: string): Promise<Overview> {
  const { scene, problems, watched = [], unseen } = await examineNamespace(cluster, namespace, {});
  return {
    namespace,
    watched,
    participants: participantsOf(scene, problems),
    serverNowMs: scene.serverNowMs,
    unseen: [...unseen],
  };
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
