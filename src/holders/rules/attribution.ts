/** Whose lock it is, where its holder does not say. */

import { holderApp, type User } from "../../diagnose/rules/scene.ts";
import { podOf } from "../../lock/holder.ts";
import { sameRef } from "../../lock/object.ts";
import type { Workload } from "../../lock/pod.ts";
import { isLed, type LockReport } from "../../lock/report.ts";
import type { App, PodIndex } from "./pod-index.ts";
import { isWrittenBy, likelyUsers } from "./users.ts";

export function guessUsers(report: LockReport, index: PodIndex): User[] {
  const { lock, holder } = report;
  const known = holderApp(report);
  if (known) return [{ workload: known, by: "holder" }];
  if (isLed(report) || lock.marker) return [];
  const user = ({ kind, namespace, name }: App, by: User["by"]) => ({ workload: { kind, namespace, name }, by });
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

export function isUser(workload: Workload, users: User[]): boolean {
  return users.some((user) => sameRef(user.workload, workload));
}
