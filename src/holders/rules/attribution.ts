/** Whose lock it is, where its holder does not say. */

import { podOf, workloadOf } from "../../lock/holder.ts";
import { sameRef } from "../../lock/object.ts";
import type { Workload } from "../../lock/pod.ts";
import { isLed, type LockReport } from "../../lock/report.ts";
import { isWorkloadOf } from "../../lock/rollout.ts";
import { type App, ownerOf, type PodIndex } from "./pod-index.ts";
import { isWrittenBy, likelyUsers } from "./users.ts";

export function guessUsers(report: LockReport, index: PodIndex): LockUser[] {
  const { lock, holder } = report;
  const known = holderApp(report);
  if (known) return [{ workload: known, by: "holder" }];
  if (isLed(report) || lock.marker) return [];
  const user = ({ kind, namespace, name }: App, by: LockUser["by"]) => ({ workload: { kind, namespace, name }, by });
  const named = likelyUsers(lock, index).map((app) => user(app, isWrittenBy(lock, app.names) ? "manager" : "name"));
  if (named.length > 0) return named;

  if (lock.style === "for-life") {
    // operator-lib's lock is `<project>-lock`, and the project's Deployment often `<project>-controller-manager`.
    const stem = `${lock.name.replace(/-lock$/, "")}-`;
    const alike = index.appsIn(lock.namespace).filter(({ name }) => `${name}-`.startsWith(stem));
    return alike.map((app) => user(app, "name"));
  }
  // A holder that goes by its Node's name most likely has hostNetwork.
  const beside = lock.namespace.startsWith("kube-") || !holder ? [] : index.appsIn(lock.namespace);
  const onHost = holder?.node ? beside.filter(({ pods }) => pods[0]?.hostname === undefined) : [];
  const likely = onHost.length > 0 ? onHost : holder?.node || report.state === "Expired" ? beside : [];
  return likely.length === 1 ? likely.map((app) => user(app, "namespace")) : [];
}

/** Someone leads under it, and we cannot say which Pod. */
function isUnplaced(report: LockReport): boolean {
  return isLed(report) && !podOf(report.holder) && !holderApp(report);
}

/** The unplaced locks that may be this workload's: beside it, or written by its program, and on no Node where it has no Pod. */
export function unplacedNear(workload: Workload, reports: LockReport[], index: PodIndex): LockReport[] {
  const { pods = [], names } = index.app(workload) ?? {};
  return reports.filter((report) => {
    const { lock, holder } = report;
    const isNear = lock.namespace === workload.namespace || isWrittenBy(lock, names);
    return isUnplaced(report) && isNear && (!holder?.node || pods.some((pod) => pod.node === holder.node));
  });
}

export function isUser(workload: Workload, users: LockUser[]): boolean {
  return users.some((user) => sameRef(user.workload, workload));
}

/** A workload that a lock belongs to, and how we know. From `manager` on, these are guesses. */
export interface LockUser {
  workload: Workload;
  by: "holder" | "inquiry" | "manager" | "name" | "namespace";
}

export function holderWorkload({ holder }: LockReport): Workload | undefined {
  return holder && workloadOf(holder);
}

/** The same, where a Pod with no controller stands for itself. */
export function holderApp(report: LockReport): Workload | undefined {
  const pod = podOf(report.holder);
  return pod ? ownerOf(pod) : holderWorkload(report);
}

/** Whether the workload holds the lock, held it last, or is being migrated from or to it. */
export function isLockOf(workload: Workload, report: LockReport): boolean {
  const [holding, rollout] = [holderWorkload(report), report.lock.marker?.rollout];
  return (
    (holding !== undefined && sameRef(holding, workload)) || (rollout !== undefined && isWorkloadOf(rollout, workload))
  );
}

/** What `locksAround` has not seen, if our rights end at one namespace. */
export const ELSEWHERE = "the locks in other namespaces";
