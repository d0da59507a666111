/** Locks that nobody leads, and nobody should. */

import { isWrittenBy } from "../../holders/rules/users.ts";
import { podOf } from "../../lock/holder.ts";
import { mainPart } from "../../lock/lock.ts";
import { sameName } from "../../lock/object.ts";
import { runningForMs } from "../../lock/pod.ts";
import type { LockReport } from "../../lock/report.ts";
import { DAY_MS, SECOND_MS } from "../../lock/time.ts";
import { renewalAgeMs } from "../../lock/verdict.ts";
import { electorsOf, isAskedFor, isFailing } from "./electors.ts";
import { heldBy, type Observations, usersOf } from "./observations.ts";
import { stillRuns } from "./remedy.ts";

/** Its users have moved on: to the Lease of a former pair, or in a later process to another lock. */
export function isLeftover(report: LockReport, scene: Observations): boolean {
  const { lock } = report;
  const [users, pod] = [usersOf(report, scene), podOf(report.holder)];
  const others = users.flatMap(({ workload }) => heldBy(workload, scene));
  if (others.some((other) => sameName(other.lock, lock))) return true;
  if (others.length === 0 || users.some((user) => isAskedFor(user, report, scene))) return false;

  const ageMs = renewalAgeMs(lock, scene.serverNowMs) ?? 0;
  if (pod && stillRuns(report) && runningForMs(pod, scene.serverNowMs) >= ageMs) return false;
  const electors = users.flatMap((user) => electorsOf(user, lock, scene));
  const writer = electors.find(({ container }) => isWrittenBy(lock, container.programs));
  const isSidecars = ({ lock: theirs }: LockReport) =>
    writer?.pod.containers.some((it) => it !== writer.container && isWrittenBy(theirs, it.programs));
  // Its program is still there, and all the locks that are held belong to other containers.
  if (others.every(isSidecars)) return false;
  return ageMs > DAY_MS || !electors.some(({ container }) => isFailing(container, scene.serverNowMs));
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
