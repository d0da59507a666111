/** From what the user named to the locks of one release, each with our guess at its holder. */

import { findSettledLock, lookUpSettled, type Reference } from "../holders/find.ts";
import { reportOn } from "../holders/list.ts";
import { once, PodFinder } from "../holders/pod-finder.ts";
import { holderApp } from "../holders/rules/attribution.ts";
import { unseenGraceS } from "../holders/trace.ts";
import { locksAround } from "../holders/workloads.ts";
import { ifAllowed, WORKLOAD_KINDS } from "../kube/cluster.ts";
import { uniqueBy } from "../lock/groups.ts";
import { type Holder, isCertain, podOf } from "../lock/holder.ts";
import { type Lock, readLock } from "../lock/lock.ts";
import { type Named, nameOf, refOf, type Subject, sameName, sameRef } from "../lock/object.ts";
import { hasFinalPhase, type Pod, type Workload, workloadKey } from "../lock/pod.ts";
import { isLed, type LockReport } from "../lock/report.ts";
import { unplacedWords } from "../output/summary.ts";
import { Failure, type Remark, remark } from "../output/words/outcome.ts";
import type { EnvWithProgress } from "../runtime/env.ts";
import type { Doubts } from "./result.ts";
import type { ReleaseOptions } from "./steps/options.ts";
import {
  deposedFrom,
  doubtsAbout,
  fencedFor,
  isNowhere,
  isOn,
  nodeSubject,
  type ReleaseRequest,
  type Sweep,
} from "./sweep.ts";

/** Each has a watch of its own, and its fence a write every second. */
export const MAX_LOCKS = 200;

export interface Target {
  lock: Lock;
  holder?: Holder;
  /** The holder's likely Pod, unless that has ended. */
  pod?: Pod;
  workload?: Workload;
  /**
   * `guess`: by its holder's workload or Node, of which we are not certain. `eviction`: the Pod of another holds it too.
   * `fence`: an earlier run fenced it for that reason.
   */
  chosenBy: "name" | "holder" | "guess" | "eviction" | "fence";
  chosenFor?: Subject[];
}

/** One lock that the user asked for. It is looked up by itself, and a lookup that fails selects nothing. */
export interface Choice {
  /** All that we know of it before that. */
  lock: Lock;
  /** With the other locks of its Pod. Empty if the user did not mean it after all. */
  find(): Promise<Target[]>;
}

export class Selection {
  readonly doubts: Doubts;
  readonly choices: Choice[];
  readonly finder: PodFinder;
  private readonly env: EnvWithProgress;
  private readonly request: ReleaseRequest;
  private readonly options: ReleaseOptions;
  private readonly swept: Sweep;
  private readonly around = new Map<string, Promise<LockReport[]>>();
  /** By `workloadKey`, the objects that are part of the run. */
  private readonly taken = new Set<string>();

  constructor(env: EnvWithProgress, request: ReleaseRequest, options: ReleaseOptions, swept: Sweep) {
    this.env = env;
    this.request = request;
    this.options = options;
    this.swept = swept;
    this.doubts = swept.doubts;
    this.finder = new PodFinder(env.cluster.quiet());
    const named = request.locks.map(({ kind = "lease", ...place }, index) => ({
      lock: readLock({ ...place, kind, style: kind }, []),
      find: () => this.findNamed(request.locks[index] as Reference),
    }));
    const listed = swept.chosen.filter(({ lock }) => !this.isNamed(lock));
    this.choices = [...named, ...listed.map((report) => ({ lock: report.lock, find: () => this.findListed(report) }))];
    checkLimit(this.choices.length);
    this.warnOfUntraced(swept.untraced);
    for (const { lock } of swept.leftovers) env.progress.warn(leftoverWarning(lock));
  }

  private async findNamed(reference: Reference): Promise<Target[]> {
    const { cluster } = this.env;
    const { node } = this.options;
    const lock = await findSettledLock(this.env, reference);
    const { reports } = await reportOn(cluster.quiet(), [lock], cluster.serverNowMs(), undefined, this.finder);
    const report = reports[0] as LockReport;
    if (!node || isOn(node, report)) return this.withOthers(report, "name");
    if (!isNowhere(report)) return [];
    const { hidden, untraced } = await doubtsAbout(cluster, node, [report]);
    this.doubts.hidden.push(...hidden);
    this.doubts.untraced.push(...untraced);
    this.warnOfUntraced([report]);
    return [];
  }

  /** A listing can show a pair that is changing hands as two locks. One that has gone since is left out. */
  private async findListed(report: LockReport): Promise<Target[]> {
    const { lock: listed, holder } = report;
    const mayBeHalf = this.swept.reports.some(({ lock }) => lock !== listed && sameName(lock, listed));
    const [lock] = mayBeHalf ? (await lookUpSettled(this.env, listed)).locks : [listed];
    const isSure = holder ? isCertain(holder) : deposedFrom(listed).every(({ pods }) => pods);
    // As it was listed: whoever has taken it since is not the holder that the user meant.
    const found = lock && { ...report, lock: lock.style === listed.style ? listed : lock };
    return found ? this.withOthers(found, isSure ? "holder" : "guess") : [];
  }

  private async withOthers(report: LockReport, chosenBy: Target["chosenBy"]): Promise<Target[]> {
    const { lock, holder } = report;
    const { node, evict } = this.options;
    const seen = podOf(holder);
    const whole = seen && (await this.wholeOf(seen));
    const pod = whole && !hasFinalPhase(whole) ? whole : undefined;
    const earlier = fencedFor(lock);
    const workload = holderApp(report) ?? earlier.find(({ kind }) => WORKLOAD_KINDS.some((it) => it === kind));
    const reasons = [...earlier, ...(node ? [nodeSubject(node)] : []), ...(workload ? [workload] : [])];
    const target = { lock, holder, pod, workload, chosenBy, chosenFor: uniqueBy(reasons, workloadKey) };
    const others = evict && !pod?.isStatic ? await this.othersOf(target) : [];
    return this.take(lock) ? [target, ...others.filter((other) => this.take(other.lock))] : [];
  }

  /** If it has gone since, all we have is its outline, which shows no grace period. */
  private async wholeOf(pod: Pod): Promise<Pod> {
    return (await this.finder.whole(pod)) ?? { ...pod, graceS: await unseenGraceS(this.env.cluster, pod.workload) };
  }

  /** The other locks of its Pod, as far as our rights show them. */
  private async othersOf({ lock: own, pod, workload, chosenFor = [] }: Target): Promise<Target[]> {
    const { namespace } = pod ?? workload ?? own;
    const look = async () => (await ifAllowed(locksAround(this.env.cluster.quiet(), namespace)))?.reports ?? [];
    const reports = this.request.isEverywhere ? this.swept.reports : await once(this.around, namespace, look);
    const isAsked = (lock: Lock) => this.isNamed(lock) || this.swept.chosen.some((it) => sameRef(it.lock, lock));
    const shared = { workload, chosenFor: [...chosenFor, refOf(own)] };
    return reports.flatMap((report): Target[] => {
      const { lock, holder } = report;
      const isItsPod = (other: Named | undefined) => pod !== undefined && other !== undefined && sameName(other, pod);
      const wasItsPods = deposedFrom(lock).some(({ pods }) => pods?.some(isItsPod));
      const isLeftFenced = fencedFor(lock).some((it) => sameRef(it, own)) || (wasItsPods && !holder);
      if (isAsked(lock) || !(isLeftFenced || (isLed(report) && isItsPod(podOf(holder))))) return [];
      return [
        isLeftFenced ? { ...shared, lock, chosenBy: "fence" } : { ...shared, lock, holder, pod, chosenBy: "eviction" },
      ];
    });
  }

  private isNamed(lock: Lock): boolean {
    const isIt = ({ kind, ...place }: Reference) =>
      lock.parts.some(({ ref }) => sameRef(ref, { kind: kind ?? ref.kind, ...place }));
    return this.request.locks.some(isIt);
  }

  /** False if it is part of the run already. */
  private take(lock: Lock): boolean {
    const keys = lock.parts.map(({ ref }) => workloadKey(ref));
    if (keys.some((key) => this.taken.has(key))) return false;
    for (const key of keys) this.taken.add(key);
    return true;
  }

  private warnOfUntraced(reports: LockReport[]): void {
    const { node } = this.options;
    const question = node ? `it runs on ${node}` : "it is a Pod of a workload that you named";
    if (reports.length > 0) this.env.progress.warn(remark(`${unplacedWords(reports, question)}. We leave it alone`));
  }
}

export function checkLimit(count: number): void {
  if (count > MAX_LOCKS)
    throw new Failure(`that is ${count} locks, and one release takes at most ${MAX_LOCKS}: name fewer`);
}

function leftoverWarning(lock: Lock): Remark {
  return remark(`${nameOf(lock)} is left out: it has expired, and its workload now leads under another lock`, {
    purpose: "to remove it, once it has been unused for a day",
    command: ["leader", "prune", "-n", lock.namespace, "--older-than=1d"],
  });
}
