import { ownerOf } from "../../holders/rules/pod-index.ts";
import { podOf, workloadOf } from "../../lock/holder.ts";
import { sameRef } from "../../lock/object.ts";
import { type Pod, type Revision, type Workload, workloadKey } from "../../lock/pod.ts";
import type { LockEvent, LockReport } from "../../lock/report.ts";
import { isWorkloadOf } from "../../lock/rollout.ts";
import type { Subject } from "./problem.ts";
import type { Inquiry } from "./wanted.ts";

/** A workload that a lock belongs to, and how we know. From `manager` on, these are guesses. */
export interface User {
  workload: Workload;
  by: "holder" | "inquiry" | "manager" | "name" | "namespace";
}

/** What one look at the cluster showed. What we could not see is missing here, and nothing is concluded from it. */
export interface Scene {
  reports: LockReport[];
  serverNowMs: number;
  /** The partners of the migrations among `reports`, whether or not they exist. */
  partners: LockReport[];
  users: Map<LockReport, User[]>;
  /** By `workloadKey`: the locks that each leads under, and the Pods of those that a diagnosis turns on. */
  held: Map<string, LockReport[]>;
  pods: Map<string, Pod[]>;
  inquiries: Map<string, Inquiry>;
  /** By the `workloadKey` of a lock or a Pod. */
  events: Map<string, LockEvent[]>;
  /** By Pod UID, for leaders whose workload leads in more than one revision. */
  revisions: Map<string, Revision>;
}

export function partnerOf({ lock }: LockReport, scene: Pick<Scene, "partners">): LockReport | undefined {
  const partner = lock.marker?.partner;
  return partner && reportOf(partner, scene.partners);
}

export function reportOf(ref: Subject, reports: LockReport[]): LockReport | undefined {
  return reports.find(({ lock }) => lock.parts.some((part) => sameRef(part.ref, ref)));
}

export function holderWorkload({ holder }: LockReport): Workload | undefined {
  return holder && workloadOf(holder);
}

/** The same, where a Pod with no controller stands for itself. */
export function holderApp(report: LockReport): Workload | undefined {
  const pod = podOf(report.holder);
  return pod ? ownerOf(pod) : holderWorkload(report);
}

export function podsOf(workload: Workload, { pods }: Pick<Scene, "pods">): Pod[] {
  return pods.get(workloadKey(workload)) ?? [];
}

export function heldBy(workload: Workload, { held }: Pick<Scene, "held">): LockReport[] {
  return held.get(workloadKey(workload)) ?? [];
}

export function usersOf(report: LockReport, { users }: Pick<Scene, "users">): User[] {
  return users.get(report) ?? [];
}

/** Whether the workload holds the lock, held it last, or is being migrated from or to it. */
export function isLockOf(workload: Workload, report: LockReport): boolean {
  const [holding, rollout] = [holderWorkload(report), report.lock.marker?.rollout];
  return (
    (holding !== undefined && sameRef(holding, workload)) || (rollout !== undefined && isWorkloadOf(rollout, workload))
  );
}
