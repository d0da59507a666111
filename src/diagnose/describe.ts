import { holderApp, holderWorkload } from "../holders/rules/attribution.ts";
import type { Cluster } from "../kube/cluster.ts";
import { podOf } from "../lock/holder.ts";
import type { Lock } from "../lock/lock.ts";
import type { Subject } from "../lock/object.ts";
import { isUp, type Workload, workloadKey } from "../lock/pod.ts";
import { isLed, type LockReport } from "../lock/report.ts";
import { type Examination, examineLocks, examineNamespace, examineWorkload } from "./examine.ts";
import type { Description, LockDetails } from "./rules/description.ts";
import { isLeftover } from "./rules/leftover.ts";
import { type Observations, partnerOf, podsOf } from "./rules/observations.ts";
import { type Overview, participantsOf } from "./rules/overview.ts";
import { eventsOf, termsOf } from "./rules/terms.ts";
import { isUnled } from "./rules/unled.ts";

const MAX_EVENTS = 10;

export async function describeLocks(cluster: Cluster, locks: [Lock, ...Lock[]]): Promise<Description> {
  return describe(locks[0], await examineLocks(cluster, locks, { wantsEvents: true }), []);
}

export async function describeWorkload(cluster: Cluster, workload: Workload): Promise<Description> {
  const examination = await examineWorkload(cluster, workload, { wantsEvents: true });
  const { inquiries, reports } = examination.scene;
  const awaited = (inquiries.get(workloadKey(workload))?.candidates ?? [])
    .filter(({ from, report }) => from === "log" && isLed(report) && !reports.includes(report))
    .map(({ report }) => report);
  return describe(workload, examination, awaited);
}

export async function describeNamespace(cluster: Cluster, namespace: string): Promise<Overview> {
  const { scene, problems, unseen } = await examineNamespace(cluster, namespace, {});
  return {
    namespace,
    participants: participantsOf(scene, problems),
    serverNowMs: scene.serverNowMs,
    unseen: [...unseen],
  };
}

/** `awaited` are locks that the subject waits for while others hold them. */
function describe(subject: Subject, examination: Examination, awaited: LockReport[]): Description {
  const { scene, problems, unplaced, unseen } = examination;
  const locks = [...scene.reports, ...awaited].map((report): LockDetails => {
    const isOthers = awaited.includes(report);
    const workload = unseen.has("pods") || isOthers ? undefined : holderWorkload(report);
    return {
      report: withWholePod(report, scene),
      partner: partnerOf(report, scene),
      isLeftover: isUnled(report) && isLeftover(report, scene),
      isOthers,
      standbys: workload && podsOf(workload, scene).filter((pod) => isUp(pod) && pod.uid !== podOf(report.holder)?.uid),
      events: eventsOf(report, scene).slice(-MAX_EVENTS),
      terms: termsOf(report, scene).slice(-MAX_EVENTS),
    };
  });
  return { subject, locks, unplaced, problems, serverNowMs: scene.serverNowMs, unseen: [...unseen] };
}

/** An outline has no restarts to show. */
function withWholePod(report: LockReport, scene: Observations): LockReport {
  const [{ holder }, app] = [report, holderApp(report)];
  const pod = app && podsOf(app, scene).find(({ uid }) => uid === podOf(holder)?.uid);
  return holder && pod ? { ...report, holder: { ...holder, pod: { kind: "found", pod } } } : report;
}
