import { workloadOf } from "../../lock/holder.ts";
import { sameRef } from "../../lock/object.ts";
import type { Pod, Revision, Workload } from "../../lock/pod.ts";
import { isWorkloadOf } from "../../lock/rollout.ts";
import type { LockReport } from "../report.ts";
import type { Subject } from "./problem.ts";

/** What one look at the cluster showed. What we could not see is missing here, and nothing is concluded from it. */
export interface Scene {
  reports: LockReport[];
  serverNowMs: number;
  /** The partners of the migrations among `reports`, whether or not they exist. */
  partners: LockReport[];
  /** The Pods of the workloads that a diagnosis turns on. */
  pods: Pod[];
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

/** Whether the workload holds the lock, held it last, or is being migrated from or to it. */
export function isLockOf(workload: Workload, report: LockReport): boolean {
  const [holding, rollout] = [holderWorkload(report), report.lock.marker?.rollout];
  return (
    (holding !== undefined && sameRef(holding, workload)) || (rollout !== undefined && isWorkloadOf(rollout, workload))
  );
}
