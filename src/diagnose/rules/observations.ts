import type { LockUser } from "../../holders/rules/attribution.ts";
import { type Subject, sameRef } from "../../lock/object.ts";
import { type Pod, type Revision, type Workload, workloadKey } from "../../lock/pod.ts";
import type { LockEvent, LockReport } from "../../lock/report.ts";
import type { Inquiry } from "./wanted.ts";

/** A dry-run write that was refused or slow, and the webhooks that may be to blame. */
export interface Trial {
  ms: number;
  objection: string | undefined;
  webhooks: { name: string; configuration: string }[];
}

/** What one look at the cluster showed. What we could not see is missing here, and nothing is concluded from it. */
export interface Observations {
  reports: LockReport[];
  serverNowMs: number;
  /** The partners of the migrations among `reports`, whether or not they exist. */
  partners: LockReport[];
  users: Map<LockReport, LockUser[]>;
  /** By `workloadKey`: the locks that each leads under, and the Pods of those that a diagnosis turns on. */
  held: Map<string, LockReport[]>;
  pods: Map<string, Pod[]>;
  inquiries: Map<string, Inquiry>;
  /** By the `workloadKey` of a lock or a Pod. */
  events: Map<string, LockEvent[]>;
  /** By the `workloadKey` of a lock. */
  trials: Map<string, Trial>;
  /** Where each Endpoints that is a lock routes to. */
  routes: Map<string, string[]>;
  /** By Pod UID, for leaders whose workload leads in more than one revision. */
  revisions: Map<string, Revision>;
}

export function partnerOf({ lock }: LockReport, scene: Pick<Observations, "partners">): LockReport | undefined {
  const partner = lock.marker?.partner;
  return partner && reportOf(partner, scene.partners);
}

export function reportOf(ref: Subject, reports: LockReport[]): LockReport | undefined {
  return reports.find(({ lock }) => lock.parts.some((part) => sameRef(part.ref, ref)));
}

export function podsOf(workload: Workload, { pods }: Pick<Observations, "pods">): Pod[] {
  return pods.get(workloadKey(workload)) ?? [];
}

export function heldBy(workload: Workload, { held }: Pick<Observations, "held">): LockReport[] {
  return held.get(workloadKey(workload)) ?? [];
}

export function usersOf(report: LockReport, { users }: Pick<Observations, "users">): LockUser[] {
  return users.get(report) ?? [];
}
