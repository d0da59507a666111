import type { Inventory } from "../holders/list.ts";
import { ELSEWHERE, holderWorkload, isLockOf, unplacedNear } from "../holders/rules/attribution.ts";
import { locksAround } from "../holders/workloads.ts";
import type { Env } from "../kube/env.ts";
import { DEFAULT_DURATION_S } from "../lock/fence.ts";
import { uniqueBy } from "../lock/groups.ts";
import { durationOf, type Lock, migrationMarker } from "../lock/lock.ts";
import { sameRef } from "../lock/object.ts";
import { type Pod, type Workload, workloadKey } from "../lock/pod.ts";
import { isLed, type LockReport } from "../lock/report.ts";
import { renewalAgeMs } from "../lock/verdict.ts";
import type { LockSurvey } from "../safety/gate-ledger.ts";
import { fullSilenceMs } from "../safety/proof.ts";

/** One look at the locks serves every gate of a run. */
export class Surveyor {
  private readonly env: Env;
  private readonly knownPods: (() => Pod[]) | undefined;
  private readonly namespace: string;
  private readonly workloads: Workload[];
  /** The other workloads of the namespace that led at our last look. */
  neighbours: Workload[] = [];
  private underWay: Promise<Inventory & { atMs: number }> | undefined;

  /** `knownPods` are all of that namespace, from a watch. */
  constructor(env: Env, namespace: string, workloads: Workload[], knownPods?: () => Pod[]) {
    this.knownPods = knownPods;
    this.namespace = namespace;
    this.env = { ...env, cluster: env.cluster.quiet() };
    this.workloads = workloads;
  }

  /** `marked` are the locks that carry a migration of `workloads`. */
  async survey(workloads: Workload[]): Promise<LockSurvey & { marked: Lock[] }> {
    this.underWay ??= this.look().finally(() => {
      this.underWay = undefined;
    });
    const { reports, finder, unseen, serverNowMs, atMs } = await this.underWay;
    const leading = reports.flatMap((report) => (isLed(report) && holderWorkload(report)) || []);
    const isOther = (it: Workload) =>
      it.namespace === this.namespace && !this.workloads.some((own) => sameRef(own, it));
    this.neighbours = uniqueBy(leading.filter(isOther), workloadKey);

    const theirs = reports.filter((report) => workloads.some((workload) => isLockOf(workload, report)));
    // A lock between two leaders is still in use. One that was let go says one second, and is no shorter than the others.
    const durationsS = theirs.flatMap(({ lock, holder }) => (holder && durationOf(lock)) || []);
    const usualS = durationsS.length > 0 ? Math.max(...durationsS) : DEFAULT_DURATION_S;
    const isRecent = ({ lock, holder }: LockReport) =>
      (renewalAgeMs(lock, serverNowMs) ?? Number.POSITIVE_INFINITY) <
      fullSilenceMs((holder && durationOf(lock)) || usualS);
    const isMarked = ({ lock }: LockReport) => migrationMarker(lock) !== undefined;
    const isInUse = (report: LockReport) =>
      !isMarked(report) && (isLed(report) || !report.lock.timed || isRecent(report));
    const isJustFreed = (report: LockReport) =>
      report.state === "Free" && report.lock.timed && !report.lock.parts[0].writtenByUs && isRecent(report);
    const unplaced = [
      ...workloads.flatMap((workload) => unplacedNear(workload, reports, finder.index)),
      ...reports.filter((report) => report.lock.namespace === this.namespace && isJustFreed(report)),
    ];
    const once = (some: LockReport[]) => uniqueBy(some.filter(isInUse), ({ lock }) => workloadKey(lock));
    return {
      atMs,
      isWhole: !unseen.includes(ELSEWHERE),
      traced: once(theirs),
      unplaced: once(unplaced),
      leases: reports
        .filter((it) => it.lock.style === "lease" && (!holderWorkload(it) || theirs.includes(it)))
        .map(({ lock }) => lock),
      marked: theirs.filter(isMarked).map(({ lock }) => lock),
    };
  }

  private async look(): Promise<Inventory & { atMs: number }> {
    const atMs = this.env.clock.nowMs();
    return { ...(await locksAround(this.env.cluster, this.namespace, this.workloads, this.knownPods?.())), atMs };
  }
}
