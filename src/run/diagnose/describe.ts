import { podOf } from "../../lock/holder.ts";
import { type Lock, objectRefsOf } from "../../lock/lock.ts";
import { sameRef } from "../../lock/object.ts";
import { isPodOf, isRunning, type Pod, type Workload } from "../../lock/pod.ts";
import type { Description, Dossier } from "../../plan/diagnose/description.ts";
import { diagnose } from "../../plan/diagnose/diagnose.ts";
import type { Problem } from "../../plan/diagnose/problem.ts";
import { stillRuns } from "../../plan/diagnose/remedy.ts";
import { holderWorkload, isLockOf, partnerOf, reportOf, type Scene } from "../../plan/diagnose/scene.ts";
import { isLeftover } from "../../plan/diagnose/single.ts";
import { rolloutCycle, whyNoLock } from "../../plan/diagnose/workload.ts";
import type { LockReport } from "../../plan/report.ts";
import type { Cluster } from "../cluster.ts";
import { reportOn, snapshotLocks } from "../list.ts";
import { findWorkload } from "../workloads.ts";
import { inquire } from "./inquiry.ts";
import { gatherScene, Unseen } from "./scene.ts";

const MAX_EVENTS = 10;

export async function describeLock(cluster: Cluster, lock: Lock): Promise<Description> {
  const unseen = new Unseen();
  // Two leaders, and a leftover, show only beside the other locks.
  const around = await unseen.unless("other locks", snapshotLocks(cluster, { namespace: lock.namespace }));
  const others = around?.locks.filter((other) => !objectRefsOf(other).some((ref) => sameRef(ref, lock))) ?? [];
  const inventory = await reportOn(cluster, [lock, ...others], around?.serverNowMs ?? cluster.serverNowMs());
  const reports = inventory.reports.slice(0, 1);
  const workloads = reports.flatMap((report) => holderWorkload(report) ?? []);
  const scene = await gatherScene(cluster, inventory, unseen, workloads);
  const isAboutIt = ({ subject, involves = [] }: Problem) =>
    [subject, ...involves].some((ref) => reportOf(ref, reports));
  const problems = [...diagnose(scene).filter(isAboutIt), ...cycles(reports, scene)];
  return finish(cluster, { subject: lock, scene, problems, unseen }, reports);
}

export async function describeWorkload(cluster: Cluster, workload: Workload): Promise<Description> {
  return finish(cluster, { subject: workload, ...(await examineWorkload(cluster, workload)) });
}

export async function examineWorkload(cluster: Cluster, workload: Workload) {
  const unseen = new Unseen();
  const { details, inventory } = await findWorkload(cluster, workload);
  const scene = await gatherScene(cluster, inventory, unseen, [workload]);
  const problems = [...diagnose(scene), ...cycles(scene.reports, scene)];
  if (!details) unseen.add("the workload itself");

  const isInUse = (report: LockReport) => !["Expired", "Abandoned", "Sealed"].includes(report.state);
  const isExplained = problems.length > 0 || [...scene.reports, ...scene.partners].some(isInUse);
  const seesAll = !unseen.has("pods") && !unseen.has("leases");
  if (isExplained || !details || !seesAll) return { scene, problems, unseen };

  const mayHoldUnseen = unseen.size > 0;
  const pods = scene.pods.filter((pod) => isPodOf(workload, pod));
  const inquiry = await inquire(cluster, details, pods, unseen);
  const wanted = inquiry.candidates.filter(({ from, report }) => from !== "namespace" && !isLockOf(workload, report));
  const theirs = diagnose({ ...scene, reports: wanted.map(({ report }) => report) });
  // With no name to go by, it may hold a lock that we cannot see.
  const isBlind = mayHoldUnseen && wanted.every(({ from }) => from === "image");
  const reasons = whyNoLock(inquiry, scene).map((found) =>
    isBlind ? { ...found, isGuess: true, isEarly: true } : found,
  );
  return { scene, problems: [...theirs, ...reasons], unseen };
}

function cycles(reports: LockReport[], scene: Scene): Problem[] {
  return reports.flatMap((report) => rolloutCycle(report, scene) ?? []);
}

type Examination = Pick<Description, "subject" | "problems"> & { scene: Scene; unseen: Unseen };

async function finish(
  cluster: Cluster,
  { subject, scene, problems, unseen }: Examination,
  reports = scene.reports,
): Promise<Description> {
  const dossiers = reports.map(async (report): Promise<Dossier> => {
    const { lock } = report;
    const events = (await unseen.unless("events", cluster.eventsAbout(lock))) ?? [];
    return {
      report,
      partner: partnerOf(report, scene),
      isLeftover: report.state === "Expired" && stillRuns(report) && isLeftover(report, scene),
      standbys: unseen.has("pods") ? undefined : standbysOf(report, scene.pods),
      events: events
        .filter(({ kind }) => objectRefsOf(lock).some((ref) => ref.kind === kind))
        .sort((a, b) => (a.timeMs ?? 0) - (b.timeMs ?? 0))
        .slice(-MAX_EVENTS),
    };
  });
  return { subject, locks: await Promise.all(dossiers), problems, serverNowMs: scene.serverNowMs, unseen: [...unseen] };
}

function standbysOf(report: LockReport, pods: Pod[]): Pod[] | undefined {
  const workload = holderWorkload(report);
  return (
    workload && pods.filter((pod) => isPodOf(workload, pod) && isRunning(pod) && pod.uid !== podOf(report.holder)?.uid)
  );
}
