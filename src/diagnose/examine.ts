/** One look at the cluster, a namespace, a workload or a lock, and the problems that it shows. */

import { scopeName } from "../command/adviser.ts";
import { requireNamespace } from "../holders/find.ts";
import { type Inventory, listLocks, reportOn, snapshotLocks } from "../holders/list.ts";
import type { PodFinder } from "../holders/pod-finder.ts";
import { isLockOf, isUser, unplacedNear } from "../holders/rules/attribution.ts";
import { isFailing } from "../holders/rules/leftover.ts";
import { locksAround, requireWorkload, selectWorkloads } from "../holders/workloads.ts";
import type { Cluster } from "../kube/cluster.ts";
import { type Lock, objectRefsOf } from "../lock/lock.ts";
import { sameRef } from "../lock/object.ts";
import { isMeantToRun, type Workload, type WorkloadDetails, workloadKey } from "../lock/pod.ts";
import type { LockReport } from "../lock/report.ts";
import { Failure } from "../output/words/outcome.ts";
import { readSigns } from "./doubts.ts";
import { gateProblems, type StandingGates } from "./gates.ts";
import { type Focus, gatherObservations } from "./observations.ts";
import { diagnose } from "./rules/diagnose.ts";
import { withEvidence } from "./rules/evidence.ts";
import { heldBy, type Observations, podsOf, reportOf, usersOf } from "./rules/observations.ts";
import type { Problem } from "./rules/problem.ts";
import { onlyWaitsFor } from "./rules/wanted.ts";
import { noLock, rolloutCycle, sharedLocks } from "./rules/workload.ts";
import { findTwins } from "./twins.ts";
import { Unseen } from "./unseen.ts";

export interface Examination {
  scene: Observations;
  problems: Problem[];
  unplaced: LockReport[];
  watched?: Workload[];
  finder: PodFinder;
  /** The workloads that were read whole. */
  specs?: WorkloadDetails[];
  unseen: Unseen;
  /** The logs and Events that we did without, where they would only have added to the answer. */
  alsoUnseen: Unseen;
}

type Depth = Pick<Focus, "wantsEvents">;

async function look(cluster: Cluster, inventory: Inventory, focus: Focus, depth: Depth, unseen = new Unseen()) {
  const sight = { cluster, unseen };
  const optional = { cluster: cluster.quiet(), unseen: new Unseen() };
  const scene = await gatherObservations(sight, optional, inventory, { ...focus, wantsEvents: depth.wantsEvents });
  return {
    scene,
    problems: diagnose(scene),
    unplaced: [],
    finder: inventory.finder,
    unseen,
    alsoUnseen: optional.unseen,
  };
}

/** With none of these, the whole cluster. */
export interface Scope {
  namespace?: string;
  workload?: Workload;
  /** Of workloads. */
  selector?: string;
}

export async function examine(cluster: Cluster, { namespace, workload, selector }: Scope): Promise<Examination> {
  if (workload) return examineWorkload(cluster, workload, {});
  const [found, selected] = await Promise.all([
    namespace ? examineNamespace(cluster, namespace) : examineCluster(cluster),
    selectWorkloads(cluster, namespace, selector),
  ]);
  // A misspelt label must not pass for good news.
  if (selected?.length === 0) throw new Failure(`no workload in ${scopeName(namespace)} matches ${selector}`);
  return selected ? narrowed(found, selected) : found;
}

function narrowed(found: Examination, workloads: Workload[]): Examination {
  const keys = new Set(workloads.map(workloadKey));
  const isSelected = (it: Workload | undefined) => it !== undefined && keys.has(workloadKey(it));
  const reports = found.scene.reports.filter(
    (report) =>
      isSelected(report.lock.marker?.rollout?.workload) ||
      usersOf(report, found.scene).some(({ workload }) => isSelected(workload)),
  );
  const problems = found.problems.filter(({ subject, workload, involves = [] }) =>
    [subject, workload, ...involves].some((it) => it && (isSelected(it) || reportOf(it, reports))),
  );
  return { ...found, scene: { ...found.scene, reports }, problems, watched: found.watched?.filter(isSelected) };
}

async function examineCluster(cluster: Cluster): Promise<Examination> {
  const [inventory, gates, { signs, specs }] = await Promise.all([
    listLocks(cluster, {}),
    gateProblems(cluster),
    readSigns(cluster.quiet(), undefined),
  ]);
  const found = await look(cluster, inventory, { search: { signs, namespace: undefined } }, {});
  return withGates(withWorkloads({ ...found, specs }, inventory), gates);
}

/** Adds what each workload that we looked into says of itself. */
function withWorkloads(found: Examination, inventory: Inventory): Examination {
  const { scene } = found;
  const inquiries = [...scene.inquiries.values()];
  // Two workloads may share a lock on purpose, and a rollout may only be slow. Asking about the workload makes these count.
  const notes = inquiries.flatMap((inquiry) => sharedLocks(inquiry, scene)).concat(cycles(scene));
  const problems = [...found.problems, ...notes.map((note) => ({ ...note, mayBeNormal: true }))];
  const explained = new Set(problems.map((it) => workloadKey(it.workload ?? it.subject)));
  const unexplained = inquiries.filter(({ workload }) => !explained.has(workloadKey(workload)));
  const lockless = unexplained.flatMap(({ workload }) => whyLockless(workload, scene, [], inventory));
  return { ...found, problems: [...problems, ...lockless] };
}

/** Gates come first, since one explains why a lock has no leader. */
function withGates(found: Examination, gates: StandingGates | undefined): Examination {
  if (!gates) found.alsoUnseen.add("gates");
  return {
    ...found,
    watched: gates?.watched,
    problems: [...(gates?.problems ?? []), ...found.problems.map((it) => withEvidence(it, found.scene))],
  };
}

async function examineNamespace(cluster: Cluster, namespace: string): Promise<Examination> {
  const [inventory, gates, { signs, specs }] = await Promise.all([
    locksAround(cluster, namespace),
    gateProblems(cluster, namespace),
    readSigns(cluster.quiet(), namespace),
  ]);
  const apps = inventory.finder.index.appsIn(namespace);
  if (apps.length === 0 && inventory.reports.length === 0) await requireNamespace(cluster, namespace);
  const isRelevant: Focus["isRelevant"] = (report, scene) =>
    [
      report.lock,
      report.lock.marker?.rollout?.workload,
      ...usersOf(report, scene).map(({ workload }) => workload),
    ].some((place) => place?.namespace === namespace);
  // Only so many are looked into, so those in trouble come first.
  const workloads = apps
    .filter(({ kind }) => kind !== "job")
    .toSorted((a, b) => Number(a.pods.every(({ ready }) => ready)) - Number(b.pods.every(({ ready }) => ready)))
    .map(({ kind, name }) => ({ kind, namespace, name }));
  const found = await look(cluster, inventory, { isRelevant, workloads, search: { signs, namespace } }, {});
  return withGates(withWorkloads({ ...found, specs }, inventory), gates);
}

export async function examineWorkload(cluster: Cluster, workload: Workload, depth: Depth): Promise<Examination> {
  const [details, inventory, gates] = await Promise.all([
    requireWorkload(cluster, workload),
    locksAround(cluster, workload.namespace, [workload]),
    gateProblems(cluster, workload.namespace, [workload]),
  ]);
  const isRelevant: Focus["isRelevant"] = (report, scene) =>
    isLockOf(workload, report) || isUser(workload, usersOf(report, scene));
  const first = await look(cluster, inventory, { isRelevant, subject: workload }, depth);
  const { scene: seen, unseen } = first;
  if (!details) unseen.add("the workload itself");

  const scene = withOwnerlessLocks(workload, seen, inventory);
  const inquiry = scene.inquiries.get(workloadKey(workload));
  const isAboutIt = ({ subject }: Problem) => sameRef(subject, workload) || reportOf(subject, scene.reports);
  const problems = [
    ...diagnose(scene).filter(isAboutIt),
    ...cycles(scene),
    ...(inquiry ? sharedLocks(inquiry, scene) : []),
  ];
  const isBlind = unseen.has("pods") || unseen.has("leases");
  const lockless = isBlind ? [] : whyLockless(workload, scene, problems, inventory);
  const unplaced = unplacedNear(workload, inventory.reports, inventory.finder.index);
  // That it lacks rights which it may not even need is worth a word only if nothing else is wrong.
  const isHint = ({ code, mayBeNormal }: Problem) =>
    code === "missing-rights" && mayBeNormal && scene.reports.length > 0;
  const isWaitedFor = ({ lock }: LockReport) =>
    inquiry && onlyWaitsFor(lock, inquiry, podsOf(workload, scene).filter(isMeantToRun));
  const twins = depth.wantsEvents && details ? await findTwins(cluster.quiet(), details, heldBy(workload, scene)) : [];
  const found = [...problems.filter((problem) => !isHint(problem)), ...lockless, ...twins];
  const others = unplaced.filter((report) => !scene.reports.includes(report) && !isWaitedFor(report));
  return withGates({ ...first, scene, problems: found, unplaced: others, specs: details && [details] }, gates);
}

/** `locks` are the elections of one object. */
export async function examineLocks(cluster: Cluster, locks: [Lock, ...Lock[]], depth: Depth): Promise<Examination> {
  const [lock] = locks;
  const unseen = new Unseen();
  // Two leaders, and a leftover, show only beside the other locks.
  const around = await unseen.unless("other locks", snapshotLocks(cluster, { namespace: lock.namespace }));
  const others = around?.locks.filter((other) => !objectRefsOf(other).some((ref) => sameRef(ref, lock))) ?? [];
  const inventory = await reportOn(cluster, [...locks, ...others], around?.serverNowMs ?? cluster.serverNowMs());
  const own = inventory.reports.slice(0, locks.length);
  const first = await look(cluster, inventory, { isRelevant: (report) => own.includes(report) }, depth, unseen);
  const { scene } = first;
  const isAboutIt = ({ subject, involves = [] }: Problem) => [subject, ...involves].some((ref) => reportOf(ref, own));
  const problems = [...diagnose({ ...scene, reports: inventory.reports }), ...cycles(scene)].filter(isAboutIt);
  const users = own.flatMap((report) => usersOf(report, scene).map(({ workload }) => workload));
  const gates = users[0] ? await gateProblems(cluster, users[0].namespace, users) : { problems: [], watched: [] };
  return withGates({ ...first, scene: { ...scene, reports: own }, problems }, gates);
}

function cycles(scene: Observations): Problem[] {
  return scene.reports.flatMap((report) => rolloutCycle(report, scene) ?? []);
}

/** A Pod that keeps failing beside a for-life lock that is nobody's probably fails for want of it. */
function withOwnerlessLocks(workload: Workload, scene: Observations, { reports }: Inventory): Observations {
  const containers = podsOf(workload, scene).flatMap((pod) => pod.containers);
  if (scene.reports.length > 0 || !containers.some((it) => isFailing(it, scene.serverNowMs))) return scene;
  const isOwnerless = (report: LockReport) =>
    report.lock.style === "for-life" && report.state !== "Held" && usersOf(report, scene).length === 0;
  return { ...scene, reports: reports.filter((it) => it.lock.namespace === workload.namespace && isOwnerless(it)) };
}

function whyLockless(workload: Workload, scene: Observations, problems: Problem[], inventory: Inventory): Problem[] {
  const inquiry = scene.inquiries.get(workloadKey(workload));
  const isExplained =
    heldBy(workload, scene).length > 0 ||
    problems.some((problem) => sameRef(problem.workload ?? problem.subject, workload)) ||
    scene.reports.some((report) => report.lock.marker && isLockOf(workload, report));
  if (!inquiry || isExplained) return [];
  const found = noLock(inquiry, scene, unplacedNear(workload, inventory.reports, inventory.finder.index));
  return found ? [found] : [];
}
