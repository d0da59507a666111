/** Which of the things that we could not see could have changed the verdict of a check. */

import { ELSEWHERE, isUser } from "../../holders/rules/attribution.ts";
import { podOf } from "../../lock/holder.ts";
import { hostOf, isGeneratedName } from "../../lock/identity.ts";
import { isMeantToRun, type Workload } from "../../lock/pod.ts";
import { isLed, type LockReport } from "../../lock/report.ts";
import { DAY_MS } from "../../lock/time.ts";
import { renewalAgeMs, SUSPICIOUS_SILENCE_MS } from "../../lock/verdict.ts";
import { isLeftover } from "./leftover.ts";
import { heldBy, type Observations, podsOf, usersOf } from "./observations.ts";
import type { Problem } from "./problem.ts";
import { isUnled } from "./unled.ts";

export interface Look {
  scene: Observations;
  /** With those that may be normal. */
  problems: Problem[];
  unplaced: LockReport[];
}

/** Anything hidden matters, unless this file shows that it does not. `subject` is the workload that the user named. */
export function hiddenThatMatters(hidden: string[], look: Look, subject: Workload | undefined): string[] {
  if (mayLackLock(look, subject)) return hidden;
  const { scene } = look;
  const hasDoubtfulHolder = scene.reports.some((report) => isHolderInDoubt(report, scene));
  const matters: Record<string, boolean> = {
    [ELSEWHERE]: false,
    "the rights of its service account": scene.reports.some((report) => isMissed(report, scene)),
    roles: false,
    "pods in other namespaces": hasDoubtfulHolder,
    workloads: hasDoubtfulHolder,
    logs: hasDoubtfulHolder,
    nodes: hasDoubtfulHolder || scene.reports.some((report) => isNodeInDoubt(report, scene)),
    "its logs": false,
    "the workload itself": false,
  };
  const unheard = [...scene.inquiries.values()].flatMap(({ workload, forbidden }) =>
    leadsUnderAllItsLocks(workload, scene) ? [] : forbidden,
  );
  return hidden.filter((what) => (matters[what] ?? true) || unheard.includes(what));
}

/** A workload that should lead holds no lock that we can see. */
function mayLackLock({ scene, problems, unplaced }: Look, subject: Workload | undefined): boolean {
  const runs = (workload: Workload) => podsOf(workload, scene).some(isMeantToRun);
  if (subject) return runs(subject) && ![...scene.reports, ...unplaced].some(isLed);
  return problems.some(({ code, subject: workload }) => code === "no-lock" && runs(workload));
}

/** Only its log and its arguments tell whether any other workload wants a lock. */
function leadsUnderAllItsLocks(workload: Workload, scene: Observations): boolean {
  const isItsAndIdle = (report: LockReport) => isMissed(report, scene) && isUser(workload, usersOf(report, scene));
  return heldBy(workload, scene).length > 0 && !scene.reports.some(isItsAndIdle);
}

function isMissed(report: LockReport, scene: Observations): boolean {
  return isUnled(report) && usersOf(report, scene).length > 0 && !isLeftover(report, scene);
}

/** Its Pod may be where we cannot look. One that has been silent for a day counts as abandoned, as anywhere. */
function isHolderInDoubt({ lock, holder }: LockReport, { serverNowMs }: Observations): boolean {
  if (holder?.pod.kind !== "unseen" || holder.pod.why !== "forbidden") return false;
  const ageMs = renewalAgeMs(lock, serverNowMs) ?? 0;
  return ageMs <= DAY_MS && (ageMs >= SUSPICIOUS_SILENCE_MS || isGeneratedName(hostOf(holder.identity) ?? ""));
}

/** The Pods of a Node that is not Ready are marked so too. */
function isNodeInDoubt(report: LockReport, scene: Observations): boolean {
  const isSilent = (renewalAgeMs(report.lock, scene.serverNowMs) ?? SUSPICIOUS_SILENCE_MS) >= SUSPICIOUS_SILENCE_MS;
  return isSilent && podOf(report.holder)?.ready === false;
}
