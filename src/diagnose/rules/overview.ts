/** A namespace or a cluster at one glance: each workload that takes part in an election. */

import { groupBy } from "../../lock/groups.ts";
import type { Subject } from "../../lock/object.ts";
import { type Workload, workloadKey } from "../../lock/pod.ts";
import type { LockReport } from "../../lock/report.ts";
import { type Observations, usersOf } from "./observations.ts";
import type { Problem } from "./problem.ts";
import type { Readiness } from "./readiness.ts";

export interface Participant {
  /** A workload, or a lock that we can tie to none. */
  subject: Subject;
  locks: LockReport[];
  problems: Problem[];
  /** Undefined unless we know a Pod of it that leads. */
  readiness?: Readiness;
}

export interface Overview {
  namespace: string | undefined;
  /** The troubled ones first. */
  participants: Participant[];
  /** The workloads that a watcher attends to. */
  watched: Workload[];
  unseen: string[];
}

export function participantsOf(scene: Observations, problems: Problem[]): Participant[] {
  const subjects = new Map<string, Subject>();
  const noting = ({ kind, namespace, name }: Subject) => {
    const key = workloadKey({ kind, namespace, name });
    subjects.set(key, { kind, namespace, name });
    return key;
  };
  const ownerOf = (report: LockReport) =>
    usersOf(report, scene)[0]?.workload ?? report.lock.marker?.rollout?.workload ?? report.lock;
  const owners = new Map(scene.reports.map((report) => [workloadKey(report.lock), ownerOf(report)]));
  const locks = groupBy(scene.reports, (report) => noting(ownerOf(report)));
  const found = groupBy(problems, ({ workload, subject }) =>
    noting(workload ?? owners.get(workloadKey(subject)) ?? subject),
  );
  const urgency = ({ problems: its }: Participant) =>
    Number(its.length > 0) + Number(its.some(({ mayBeNormal }) => !mayBeNormal));
  const placeOf = ({ subject }: Participant) => `${subject.namespace} ${subject.name}`;
  return [...subjects]
    .map(([key, subject]) => ({ subject, locks: locks.get(key) ?? [], problems: found.get(key) ?? [] }))
    .sort((a, b) => urgency(b) - urgency(a) || (placeOf(a) < placeOf(b) ? -1 : 1));
}
