/** Locks that nobody leads, and nobody should. */

import { hasBeenLeft } from "../../holders/rules/leftover.ts";
import { podOf } from "../../lock/holder.ts";
import { mainPart } from "../../lock/lock.ts";
import type { LockReport } from "../../lock/report.ts";
import { SECOND_MS } from "../../lock/time.ts";
import { isAskedFor } from "./electors.ts";
import { heldBy, type Observations, podsOf, usersOf } from "./observations.ts";

export function isLeftover(report: LockReport, scene: Observations): boolean {
  const users = usersOf(report, scene);
  return hasBeenLeft(report, {
    others: users.flatMap(({ workload }) => heldBy(workload, scene)),
    pods: users.flatMap(({ workload }) => podsOf(workload, scene)),
    isAskedFor: users.some((user) => isAskedFor(user, report, scene)),
    serverNowMs: scene.serverNowMs,
  });
}

/** Its last renewal fell within the run of an init container, which has done its work. */
export function isOfInitContainer({ lock, holder }: LockReport): boolean {
  const { record, renewedAtMs } = mainPart(lock);
  const atMs = record.renewMs ?? renewedAtMs ?? Number.NaN;
  return (podOf(holder)?.otherContainers ?? []).some(({ state, lastExit }) => {
    const { code, startedMs = 0, finishedMs = 0 } = lastExit ?? {};
    return state === "terminated" && code === 0 && startedMs <= atMs && atMs <= finishedMs + SECOND_MS;
  });
}
