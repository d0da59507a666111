import type { Mention } from "../../lock/election-log.ts";
import { podOf } from "../../lock/holder.ts";
import { type Named, type ObjectKind, type ObjectRef, type Subject, sameName } from "../../lock/object.ts";
import { isUp, type Pod, type Workload } from "../../lock/pod.ts";
import { isLed, type LockEvent, type LockReport } from "../../lock/report.ts";
import type { Advice } from "../../output/words/outcome.ts";
import type { Problem } from "./problem.ts";
import { remedyFor } from "./remedy.ts";
import type { Term } from "./terms.ts";

/** Of one lock, and as many terms. */
export const MAX_EVENTS = 10;

/** All that we know of one lock. */
export interface LockDetails {
  report: LockReport;
  /** The other lock of its migration. */
  partner: LockReport | undefined;
  /** The Pods of the holder's workload that may take over. Undefined where we cannot tell. */
  standbys: Pod[] | undefined;
  events: LockEvent[];
  terms: Term[];
  /** It has expired because its holder now leads under another lock. */
  isLeftover: boolean;
  /** The workload that was asked about only waits for it. */
  isOthers: boolean;
}

/** What one Pod does in the elections. `isGuess` unless its own log says that it waits. */
export interface PodPart {
  leads: ObjectRef[];
  waitsFor: (ObjectRef & { isGuess: boolean })[];
}

export function partOf(pod: Pod, mentions: Mention[], locks: LockDetails[]): PodPart {
  const refOf = (lock: Named & { kind?: ObjectKind }) => ({
    kind: lock.kind ?? "lease",
    namespace: lock.namespace,
    name: lock.name,
  });
  const leads = locks
    .filter(({ report }) => isLed(report) && podOf(report.holder)?.uid === pod.uid)
    .map(({ report }) => refOf(report.lock));
  const known = (named: Named) => locks.find(({ report }) => sameName(report.lock, named))?.report.lock;
  const said = isUp(pod)
    ? mentions.filter(({ status, competesAgain }) => status === "waits" || status === "forbidden" || competesAgain)
    : [];
  const standsBy = locks.filter(({ standbys }) => standbys?.some(({ uid }) => uid === pod.uid));
  const waitsFor = [
    ...said.map((mention) => ({ ...refOf(known(mention) ?? mention), isGuess: false })),
    ...(mentions.length > 0 ? [] : standsBy).map(({ report }) => ({ ...refOf(report.lock), isGuess: true })),
  ];
  return { leads, waitsFor: waitsFor.filter((lock) => !leads.some((it) => sameName(it, lock))) };
}

export interface Description {
  subject: Subject;
  /** Only of a Pod. */
  part?: PodPart;
  locks: LockDetails[];
  /** Locks that may be the workload's too, but whose holders we could not trace. */
  unplaced: LockReport[];
  problems: Problem[];
  /** The workloads that a watcher attends to. */
  watched: Workload[];
  serverNowMs: number;
  unseen: string[];
}

/** Where something is wrong, its remedy is the next command, and the everyday advice would only distract. */
export function everydayAdvice(
  { report, isLeftover, isOthers }: LockDetails,
  { problems, locks }: Description,
): Advice[] {
  if (isLeftover && report.state === "Expired") {
    return [{ purpose: "but this is a leftover: another lock has taken its place, so restart nothing" }];
  }
  const isIdle = report.state === "Expired" || (locks.length > 1 && report.state === "Sealed");
  return problems.length > 0 || isIdle || isOthers ? [] : remedyFor(report);
}
