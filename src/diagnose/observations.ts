/** Gathers what a diagnosis needs beyond the locks themselves, and only that. */

import { fetchLock } from "../holders/find.ts";
import { FEW } from "../holders/host-search.ts";
import { inLanes } from "../holders/lanes.ts";
import { type Inventory, reportOn } from "../holders/list.ts";
import { guessUsers, holderApp, isUser } from "../holders/rules/attribution.ts";
import { isFailing } from "../holders/rules/leftover.ts";
import { ownerOf } from "../holders/rules/pod-index.ts";
import { type Cluster, ifAble } from "../kube/cluster.ts";
import { groupBy, uniqueBy } from "../lock/groups.ts";
import { podOf } from "../lock/holder.ts";
import { isPerProcess } from "../lock/identity.ts";
import { durationOf, type Lock, migrationMarker } from "../lock/lock.ts";
import { isMeantToRun, isUp, type Pod, type Revision, type Workload, workloadKey } from "../lock/pod.ts";
import { isLed, type LockReport } from "../lock/report.ts";
import { SECOND_MS } from "../lock/time.ts";
import { renewalAgeMs } from "../lock/verdict.ts";
import { locklessInDoubt, type Signs } from "./doubts.ts";
import { type ClusterView, inquire } from "./inquiry.ts";
import { workloadBehindSeal } from "./rules/migrations.ts";
import { heldBy, type Observations, partnerOf, podsOf, reportOf, usersOf } from "./rules/observations.ts";
import { mayBeFlapping } from "./rules/terms.ts";
import { leadersAcrossRevisions } from "./rules/two-leaders.ts";
import { isUnled } from "./rules/unled.ts";
import { electionSwitch, onlyWaitsFor } from "./rules/wanted.ts";
import { tryWriting } from "./trials.ts";
import type { Unseen } from "./unseen.ts";

/** Each costs a few requests and some logs. */
const MAX_IN_DOUBT = 500;
/** Of the workloads about which nothing raises a doubt. */
const MAX_INQUIRIES = 30;
/** Each may wait for a webhook. */
const MAX_TRIALS = 8;

export interface Focus {
  /** The locks that the answer is about, among those of the inventory. By default all. */
  isRelevant?(report: LockReport, scene: Pick<Observations, "users">): boolean;
  /** Those whose Pods and logs matter even if nothing seems wrong with their locks. */
  workloads?: Workload[];
  /** Those that hold no lock are looked into if these show an election. */
  search?: { signs: Signs; namespace: string | undefined };
  /** The one that the user asked about. We look further for the lock that it wants. */
  subject?: Workload;
  /** Reads the Events of every lock, and not only of those that have just changed hands. */
  wantsEvents?: boolean;
}

/** `optional` serves the lookups that only add to an answer. */
export async function gatherObservations(
  sight: ClusterView,
  optional: ClusterView,
  inventory: Inventory,
  focus: Focus,
): Promise<Observations> {
  const { cluster, unseen } = sight;
  const { serverNowMs, finder } = inventory;
  unseen.note(inventory);
  if (finder.wasDeniedLogs) optional.unseen.add("logs");
  const idle = inventory.reports.filter((report) => !isLed(report));
  const homes = new Set(idle.map((report) => (holderApp(report) ?? report.lock).namespace));
  if (focus.search) await finder.load({ namespace: focus.search.namespace });
  if (homes.size <= FEW || !(await finder.load({})))
    await inLanes([...homes], (namespace) => finder.load({ namespace }));
  const users = new Map(inventory.reports.map((report) => [report, guessUsers(report, finder.index)]));
  const led = inventory.reports.filter(({ state }) => state === "Held");
  const held = groupBy(led, (report) => usersOf(report, { users }).map(({ workload }) => workloadKey(workload)));
  const reports = inventory.reports.filter((report) => focus.isRelevant?.(report, { users }) ?? true);
  const [partners, revisions] = await Promise.all([
    findPartners(cluster, inventory.reports, reports, unseen),
    findRevisions(cluster, inventory.reports, unseen),
  ]);
  const blank = { pods: new Map(), inquiries: new Map(), events: new Map(), trials: new Map(), routes: new Map() };
  const scene: Observations = { reports, serverNowMs, partners, revisions, users, held, ...blank };

  const troubled = [...reports.filter(isUnled), ...reports.filter((report) => isLate(report, serverNowMs))];
  const suspects = troubled.flatMap((report) => suspectsFor(report, scene, inventory));
  const { search } = focus;
  // A constant may be the identity of every replica.
  const isShared = ({ holder }: LockReport) => holder?.clue && !holder.isCertain && !isPerProcess(holder.identity);
  const unsteady = reports.filter(
    (it) => mayBeFlapping(it, serverNowMs) || (isLed(it) && (focus.wantsEvents || isShared(it))),
  );
  const doubted = uniqueBy(
    [
      ...(focus.subject ? [focus.subject] : []),
      ...suspects,
      ...(search ? locklessInDoubt(search.signs, search.namespace, scene, inventory) : []),
      ...unsteady.flatMap((report) => usersOf(report, scene).map(({ workload }) => workload)),
    ],
    workloadKey,
  );
  const inDoubt = new Set(doubted.map(workloadKey));
  const untroubled = (focus.workloads ?? []).filter((it) => !inDoubt.has(workloadKey(it)));
  if (doubted.length > MAX_IN_DOUBT) unseen.add(`the logs of more than ${MAX_IN_DOUBT} troubled workloads`);
  const asked = [...doubted.slice(0, MAX_IN_DOUBT), ...untroubled.slice(0, MAX_INQUIRIES)];
  // Only an Event could prove that a holder which has gone was a Pod, so we must know whether we may read them.
  const mayBeStuck = ({ state, holder }: LockReport) => state === "Held" && holder?.pod.kind === "fits";
  const watched = reports.filter((it) => focus.wantsEvents || mayBeFlapping(it, serverNowMs) || mayBeStuck(it));
  const others = [
    ...reports.flatMap((report) => workloadBehindSeal(report, partnerOf(report, scene)) ?? []),
    ...watched.flatMap((report) => usersOf(report, scene).map(({ workload }) => workload)),
  ];
  scene.pods = await findPods(sight, [...asked, ...others]);

  const failing = [...scene.pods.values()]
    .flat()
    .filter((pod) => pod.containers.some((it) => isFailing(it, serverNowMs)));
  const withEvents = [
    ...watched.map(({ lock }) => lock),
    ...failing.slice(0, FEW).map((pod) => ({ kind: "pod", ...pod })),
  ];
  const eventSight = focus.wantsEvents ? sight : optional;
  await Promise.all([
    inLanes(withEvents, async (subject) => {
      const events = await eventSight.unseen.unless("events", eventSight.cluster.eventsAbout(subject));
      scene.events.set(workloadKey(subject), events ?? []);
    }),
    inLanes(reports.filter(mayRoute), async ({ lock }) => {
      const object = await ifAble(optional.cluster.get("endpoints", lock));
      scene.routes.set(workloadKey(lock), object?.addresses ?? []);
    }),
    inLanes(asked, async (workload) => {
      const isLockless = workload === focus.subject && heldBy(workload, scene).length === 0;
      const inquiry = await inquire(isLockless ? sight : optional, workload, scene, inventory, {
        isSubject: workload === focus.subject,
        isInDoubt: inDoubt.has(workloadKey(workload)) || heldBy(workload, scene).length === 0,
      });
      scene.inquiries.set(workloadKey(workload), inquiry);
    }),
  ]);
  unseen.note(finder);
  const whole = withWhatTheySay(scene, inventory.reports);
  await inLanes(worthTrying(whole).slice(0, MAX_TRIALS), async (lock) => {
    const trial = await tryWriting(optional.cluster, lock);
    if (trial) whole.trials.set(workloadKey(lock), trial);
  });
  return whole;
}

function mayRoute({ lock, state, holder }: LockReport): boolean {
  return state === "Held" && lock.kind === "endpoints" && !!lock.parts[0].object?.holdsData && !!podOf(holder)?.address;
}

/** The locks that someone seems to try to write, and fails to. */
function worthTrying(scene: Observations): Lock[] {
  const locks = [...scene.inquiries.values()].flatMap(({ workload, candidates, quotes }) => {
    const blames = quotes.some(({ cause }) => cause && ["slow", "limiter", "webhook", "policy"].includes(cause));
    const isSilent = (it: LockReport) => it.state === "Expired" && podsOf(workload, scene).some(isUp);
    const isShaky = (it: LockReport) =>
      !isLed(it) || isLate(it, scene.serverNowMs) || mayBeFlapping(it, scene.serverNowMs);
    return candidates.flatMap(({ report }) => (isSilent(report) || (blames && isShaky(report)) ? report.lock : []));
  });
  return uniqueBy(locks, workloadKey).filter(({ marker, timed }) => timed && !marker);
}

/** A holder renews several times in each duration, so one that is this late may be about to lose its lock. */
function isLate({ state, lock }: LockReport, serverNowMs: number): boolean {
  const durationS = durationOf(lock) ?? Number.POSITIVE_INFINITY;
  return state === "Held" && (renewalAgeMs(lock, serverNowMs) ?? 0) > (durationS * SECOND_MS) / 4;
}

/** Who may be wanting the lock. If nothing points to anyone, the logs of its lockless neighbours may. */
function suspectsFor(report: LockReport, scene: Observations, { finder }: Inventory): Workload[] {
  const { state, lock } = report;
  const users = usersOf(report, scene).map(({ workload }) => workload);
  if (state === "Held") return users;
  if (users.length > 0) return users.filter((workload) => state === "Expired" || finder.index.app(workload));
  const neighbours = state === "Expired" ? finder.index.appsIn(lock.namespace) : [];
  return neighbours
    .slice(0, MAX_INQUIRIES)
    .map(({ kind, namespace, name }) => ({ kind, namespace, name }))
    .filter((app) => heldBy(app, scene).length === 0);
}

/** Its log or its arguments tie a lock to a workload, where no Pod is known to hold that. */
function withWhatTheySay(scene: Observations, known: LockReport[]): Observations {
  const reports = new Set(scene.reports);
  const unowned = known.filter((report) => !isLed(report) && usersOf(report, scene).length === 0);
  for (const inquiry of scene.inquiries.values()) {
    const { workload, details, candidates, waitsForLife } = inquiry;
    const named = candidates.filter(({ from }) => from === "log" || from === "arguments").map(({ report }) => report);
    const isLockless = named.length === 0 && heldBy(workload, scene).length === 0;
    const isWanted = ({ lock, state }: LockReport) =>
      (lock.kind === "configmap" && waitsForLife) ||
      (state === "Expired" && lock.timed && isLockless && electionSwitch(details) === true);
    const near = unowned.filter((report) => report.lock.namespace === workload.namespace && isWanted(report));
    for (const report of [...named, ...near]) {
      if (!report.lock.parts[0].object || (isLed(report) && podOf(report.holder))) continue;
      if (isLed(report) && onlyWaitsFor(report.lock, inquiry, podsOf(workload, scene).filter(isMeantToRun))) continue;
      const users = usersOf(report, scene);
      if (!isUser(workload, users))
        scene.users.set(report, [{ workload, by: "inquiry" }, ...users.filter(({ by }) => by === "holder")]);
      reports.add(report);
    }
  }
  return { ...scene, reports: [...reports] };
}

async function findPods({ cluster, unseen }: ClusterView, workloads: Workload[]): Promise<Observations["pods"]> {
  const keys = new Set(workloads.map(workloadKey));
  const keyOf = (pod: Pod) => workloadKey(ownerOf(pod));
  const list = async (namespace?: string) =>
    (
      await unseen.unless(
        "pods",
        cluster.list("pod", { namespace }, (pod) => keys.has(keyOf(pod))),
      )
    )?.items ?? [];
  const namespaces = [...new Set(workloads.map(({ namespace }) => namespace))];
  return groupBy((await inLanes(namespaces, list)).flat(), keyOf);
}

async function findPartners(cluster: Cluster, known: LockReport[], reports: LockReport[], unseen: Unseen) {
  const ids = reports.flatMap(({ lock }) => migrationMarker(lock)?.partner ?? []);
  const lookups = ids
    .filter((id) => !reportOf(id, known))
    .map((id) => unseen.unless(`the locks in ${id.namespace}`, fetchLock(cluster, id)));
  const locks = (await Promise.all(lookups)).filter((lock) => lock !== undefined);
  const others = await reportOn(cluster, locks, cluster.serverNowMs());
  unseen.note(others);
  return [...ids.flatMap((id) => reportOf(id, known) ?? []), ...others.reports];
}

async function findRevisions(cluster: Cluster, reports: LockReport[], unseen: Unseen) {
  const revisions = new Map<string, Revision>();
  const leaders = uniqueBy(leadersAcrossRevisions(reports).flat(), ({ pod }) => pod.uid);
  await inLanes(leaders, async ({ pod }) => {
    const revision = await unseen.unless("the revisions of workloads", cluster.revisionOf(pod));
    if (revision) revisions.set(pod.uid, revision);
  });
  return revisions;
}
