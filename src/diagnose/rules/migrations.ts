/** Migrations that stopped short, or that the workload has since walked out of. */

import { holderWorkload } from "../../holders/rules/attribution.ts";
import { isThirdLock, wrongTargetRemark } from "../../holders/rules/wrong-target.ts";
import { DEFAULT_DURATION_S } from "../../lock/fence.ts";
import { describeHolder, podOf } from "../../lock/holder.ts";
import { exists, migrationMarker } from "../../lock/lock.ts";
import { isWayBack } from "../../lock/marker.ts";
import { nameOf, sameRef } from "../../lock/object.ts";
import { isUp, runningForMs, type Workload } from "../../lock/pod.ts";
import { isLed, type LockReport } from "../../lock/report.ts";
import { sideOf } from "../../lock/rollout.ts";
import { renewalAgeMs } from "../../lock/verdict.ts";
import { migrateCommand, type Route, routeOf, swap, undoCommand } from "../../output/words/commands.ts";
import { fullSilenceMs } from "../../safety/proof.ts";
import { heldBy, type Observations, partnerOf, podsOf, reportOf } from "./observations.ts";
import { type Problem, problem } from "./problem.ts";
import { remedyFor } from "./remedy.ts";
import { recordOf } from "./single.ts";

export function migrationProblem(report: LockReport, scene: Observations): Problem | undefined {
  const { lock, holder, state, reason } = report;
  const marker = migrationMarker(lock);
  const route = marker && routeOf(lock, marker);
  if (!route) return undefined;
  const partner = partnerOf(report, scene);

  if (!lock.parts.some(({ fenced }) => fenced)) {
    const what = marker.role === "reserved" ? "reservation" : "seal";
    const message = `${holder ? describeHolder(holder) : "someone"} broke its ${what}, so there may be two leaders`;
    const advice = { purpose: "to hand over safely", command: migrateCommand([route], "--now") };
    return { ...problem("broken-fence", lock, message, advice), lingers: holder?.identity ?? "" };
  }
  const wrong = wrongTarget(report, route, partner, scene);
  if (wrong) return wrong === "told" ? undefined : wrong;
  const isUnfinished = state !== "Sealed" || partner?.state === "Reserved";
  if (!isUnfinished) return partner && waitingOnSeal(report, partner, scene);
  // One finding for the two locks of a migration.
  if (state !== "Reserved" && partner?.state === "Reserved" && reportOf(partner.lock, scene.reports)) return undefined;
  const nobody = partner && !isLed(partner) ? "; nobody leads" : "";
  const target = state === "Sealed" && partner ? partner : report;
  // A run that is under way refreshes its fence.
  return {
    ...problem("unfinished-migration", lock, `${state}: ${reason}${nobody}`, ...remedyFor(target)),
    lingers: recordOf(report),
    involves: [route.source, route.target],
  };
}

/** One finding for the two locks of a migration, so the source's is "told" by the target's. */
function wrongTarget(report: LockReport, route: Route, partner: LockReport | undefined, scene: Observations) {
  const { lock, state } = report;
  const target = state === "Reserved" ? report : partner;
  const rollout = lock.marker?.rollout;
  if (!rollout || !target || isLed(target)) return undefined;
  const held = heldBy(rollout.workload, scene).filter((other) => !scene.partners.includes(other));
  const third = held.find((other) => isThirdLock(other.lock, podOf(other.holder), target.lock, rollout));
  if (!third) return undefined;
  if (target !== report && target.state === "Reserved" && reportOf(target.lock, scene.reports)) return "told";
  const { message, advice } = wrongTargetRemark(route, third.lock, target.state === "Reserved");
  const involves = [route.source, route.target, third.lock];
  // Once the source is sealed there is one leader, and only the way back is wrong.
  return {
    ...problem("wrong-target", lock, message, ...advice),
    involves,
    isGuess: true,
    mayBeNormal: target.state !== "Reserved",
  };
}

/** The workload that may be waiting on a seal, because nobody leads under the lock that took its place. */
export function workloadBehindSeal(seal: LockReport, target: LockReport | undefined): Workload | undefined {
  // A target that is sealed in turn has handed over to yet another lock.
  if (seal.state !== "Sealed" || !target || isLed(target) || target.state === "Sealed") return undefined;
  return seal.lock.marker?.rollout?.workload ?? holderWorkload(target);
}

function waitingOnSeal(seal: LockReport, target: LockReport, scene: Observations): Problem | undefined {
  const { reports, serverNowMs } = scene;
  const workload = workloadBehindSeal(seal, target);
  const rollout = seal.lock.marker?.rollout;
  const running = workload ? podsOf(workload, scene).filter(isUp) : [];
  const old = running.find((pod) => rollout && sideOf(pod, rollout) === "old");
  // A new elector waits a whole lease from its own start, so only after that does its idleness say anything.
  const patienceMs = fullSilenceMs(target.lock.parts[0].record.durationS ?? DEFAULT_DURATION_S);
  const isLapsed = !exists(target.lock) || (renewalAgeMs(target.lock, serverNowMs) ?? 0) > patienceMs;
  const idle = isLapsed && running.some((pod) => runningForMs(pod, serverNowMs) > patienceMs);
  const pod = old ?? running[0];
  if (!workload || !pod) return undefined;

  const message =
    `nobody leads ${nameOf(workload)}: pod ${pod.name} ${old ? "is of the version that uses" : "probably waits on"} ` +
    `this sealed lock, and ${nameOf(target.lock)} is ${target.state}`;
  const isOneOfSeveral = reports.some(
    ({ lock }) => lock.marker?.id === seal.lock.marker?.id && !sameRef(lock, seal.lock),
  );
  const command =
    isOneOfSeveral && seal.lock.marker?.rollout && !isWayBack(seal.lock.marker)
      ? undoCommand(workload, "--now")
      : migrateCommand([swap({ source: seal.lock, target: target.lock })], "--now");
  return {
    ...problem("waiting-on-seal", seal.lock, message, { purpose: "to lead under this lock again", command }),
    isGuess: !old,
    mayBeNormal: !old && !idle,
    lingers: recordOf(target),
    involves: [target.lock],
  };
}
