/** `describe` and `check` both get their problems here, and every state from `judge`, so they cannot disagree. */

import { workloadKey } from "../../lock/pod.ts";
import type { LockReport } from "../../lock/report.ts";
import { migrationProblem } from "./migrations.ts";
import { type Observations, usersOf } from "./observations.ts";
import type { Problem } from "./problem.ts";
import { lateHolder, lockProblem, staleAddress } from "./single.ts";
import { flapping, lostLock } from "./terms.ts";
import { renamedLocks, rivalClaims, splitPairs } from "./two-leaders.ts";
import { unledProblem } from "./unled.ts";
import { missingRights } from "./workload.ts";

export function diagnose(scene: Observations): Problem[] {
  const withWorkload = (report: LockReport, problem: Problem | undefined) =>
    problem ? [{ workload: usersOf(report, scene)[0]?.workload, ...problem }] : [];
  const causes = [
    ...[...scene.inquiries.values()].flatMap(missingRights),
    ...scene.reports.flatMap((report) => withWorkload(report, migrationProblem(report, scene) ?? lockProblem(report))),
  ];
  // Where we know the cause, that nobody leads is only its symptom.
  const explained = new Set(
    causes.flatMap(({ subject, involves = [], mayBeNormal }) =>
      mayBeNormal ? [] : [subject, ...involves].map(workloadKey),
    ),
  );
  const symptoms = scene.reports.flatMap((report) => [
    ...(explained.has(workloadKey(report.lock)) ? [] : withWorkload(report, unledProblem(report, scene))),
    ...withWorkload(report, flapping(report, scene) ?? lateHolder(report, scene) ?? lostLock(report, scene)),
    ...withWorkload(report, staleAddress(report, scene)),
  ]);
  const rivals = [...scene.inquiries.values()].flatMap((inquiry) => rivalClaims(inquiry, scene));
  return [...renamedLocks(scene), ...rivals, ...splitPairs(scene), ...causes, ...symptoms];
}
