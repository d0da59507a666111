/** A lock that nobody leads: whether something should, and why it does not. */

import { podOf } from "../../lock/holder.ts";
import { durationOf, type Lock, mainPart } from "../../lock/lock.ts";
import { nameOf, sameName, sameRef } from "../../lock/object.ts";
import { type Container, isAlive, isUp, type Pod, runningForMs, workloadKey } from "../../lock/pod.ts";
import { DAY_MS, formatSpan, MINUTE_MS, SECOND_MS } from "../../lock/time.ts";
import { isWrittenBy } from "../../lock/users.ts";
import { renewalAgeMs } from "../../lock/verdict.ts";
import { podCommand, releaseCommand } from "../commands.ts";
import type { Advice } from "../outcome.ts";
import type { LockReport } from "../report.ts";
import { counted } from "../words.ts";
import { type Problem, type ProblemCode, problem } from "./problem.ts";
import { remedyFor, stillRuns } from "./remedy.ts";
import { heldBy, podsOf, type Scene, type User, usersOf } from "./scene.ts";
import { ORDINARY_LEASE_S, recordOf } from "./single.ts";
import { exitWords } from "./terms.ts";
import { electionSwitch } from "./wanted.ts";

/** Longer than any usual retry period, and than most Pods take to start. */
const SETTLE_MS = 90 * SECOND_MS;
/** The kubelet's longest pause between two restarts is five minutes. */
const RECENT_EXIT_MS = 6 * MINUTE_MS;
/** A process that ends sooner has crashed by itself, and was not waiting for the lock. */
const SHORTEST_WAIT_MS = 5 * SECOND_MS;

interface Elector {
  pod: Pod;
  container: Container;
}

export function isUnled({ state, lock }: LockReport): boolean {
  return (
    (state === "Expired" || state === "Abandoned" || state === "Free") &&
    !lock.parts.some((it) => it.fenced && it.marker?.partner)
  );
}

export function unledProblem(report: LockReport, scene: Scene): Problem | undefined {
  if (!isUnled(report) || isLeftover(report, scene) || wasInitContainers(report)) return undefined;
  const { lock, holder, state, reason } = report;
  if (state === "Expired" && holder?.nodeReady === false) {
    const advice = { purpose: "to see what is wrong with it", command: ["describe", `node/${holder.node}`] };
    return { ...problem("holder-unreachable", lock, `${state}: ${reason}`, advice), lingers: recordOf(report) };
  }
  const found = usersOf(report, scene).flatMap((user) => problemOf(user, report, scene) ?? []);
  return found.find(({ isEarly }) => !isEarly) ?? found[0];
}

/** Its users have moved on: to the Lease of a former pair, or in a later process to another lock. */
export function isLeftover(report: LockReport, scene: Scene): boolean {
  const { lock } = report;
  const [users, pod] = [usersOf(report, scene), podOf(report.holder)];
  const others = users.flatMap(({ workload }) => heldBy(workload, scene));
  if (others.some((other) => sameName(other.lock, lock))) return true;
  if (others.length === 0 || users.some((user) => isAskedFor(user, report, scene))) return false;

  const ageMs = renewalAgeMs(lock, scene.serverNowMs) ?? 0;
  if (pod && stillRuns(report) && runningForMs(pod, scene.serverNowMs) >= ageMs) return false;
  const electors = users.flatMap((user) => electorsOf(user, lock, scene));
  // Where the managers tell a Pod's programs apart, this one's must lead under some lock.
  if (electors.some(({ container }) => isWrittenBy(lock, container.programs))) {
    return others.some((other) => mainPart(other.lock).manager === mainPart(lock).manager);
  }
  return ageMs > DAY_MS || !electors.some(({ container }) => isFailing(container, scene.serverNowMs));
}

/** Its last renewal fell within the run of an init container, which has done its work. */
function wasInitContainers({ lock, holder }: LockReport): boolean {
  const { record, renewedAtMs } = mainPart(lock);
  const atMs = record.renewMs ?? renewedAtMs ?? Number.NaN;
  return (podOf(holder)?.otherContainers ?? []).some(
    ({ state, lastExit }) =>
      state === "terminated" && lastExit?.code === 0 && atMs <= (lastExit.finishedMs ?? 0) + SECOND_MS,
  );
}

function problemOf(user: User, report: LockReport, scene: Scene): Problem | undefined {
  const { lock, state, reason } = report;
  const { serverNowMs } = scene;
  const { details } = scene.inquiries.get(workloadKey(user.workload)) ?? {};
  const pods = podsOf(user.workload, scene).filter(isAlive);
  const electors = electorsOf(user, lock, scene);
  const failing = electors.find(({ container }) => isFailing(container, serverNowMs));
  const isAsked = isAskedFor(user, report, scene);
  if (!isAsked && (electionSwitch(details) === false || (pods.length === 0 && !details?.replicas))) return undefined;

  const isItsOwn = ["holder", "inquiry", "manager"].includes(user.by) || electionSwitch(details) === true;
  const isSameVersion = pods.some(
    ({ revision }) => revision !== "" && report.holder?.identity.includes(`-${revision}-`),
  );
  const hasEvidence =
    isAsked ||
    (state === "Free" ? failing && isItsOwn : failing || (isItsOwn && (state === "Expired" || isSameVersion)));
  if (!hasEvidence && state !== "Expired") return undefined;

  const ageMs = renewalAgeMs(lock, serverNowMs) ?? Number.POSITIVE_INFINITY;
  const durationMs = (durationOf(lock) ?? 0) * SECOND_MS;
  const found = (code: ProblemCode, why: string | undefined, isEarly: boolean, ...advice: Advice[]): Problem => ({
    ...problem(code, lock, why ? `nobody leads ${nameOf(user.workload)}: ${why}` : `${state}: ${reason}`, ...advice),
    workload: user.workload,
    isGuess: !isAsked && user.by !== "holder",
    isEarly: isEarly || !hasEvidence,
    lingers: recordOf(report),
  });
  const canRelease = lock.timed && report.holder !== undefined && !lock.parts[0].format.offLimits;
  const release = canRelease ? [{ purpose: "to free it now", command: releaseCommand(lock) }] : [];
  const lease = `the stale lease of ${formatSpan(durationMs)}`;

  const competing = electors.filter(
    ({ container }) => container.state === "running" && !isFailing(container, serverNowMs),
  );
  if (failing) {
    const { pod, container } = failing;
    const { startedMs = 0, finishedMs = 0 } = container.lastExit ?? {};
    const ranMs = finishedMs - startedMs;
    const who = `container ${container.name} of pod ${pod.name}`;
    const told = `${counted(container.restarts, "restart")}${container.lastExit ? `, last ${exitWords(container.lastExit)}` : ""}`;
    const logs = { purpose: "to see why", command: podCommand("logs", pod, "-c", container.name, "--previous") };
    const isCutShort = canRelease && ranMs >= SHORTEST_WAIT_MS && ranMs <= durationMs + SHORTEST_WAIT_MS;
    if (isCutShort && isKilled(failing, scene)) {
      const why = `${who} is killed after ${formatSpan(ranMs)} (${told}), before it has outwaited ${lease}, and each restart begins that wait again`;
      return found("restart-loop", why, false, ...release, logs);
    }
    return found("no-leader", `${who} keeps failing (${told})`, false, logs, ...(isCutShort ? release : []));
  }

  const holderPod = podOf(report.holder);
  const isLater = ({ pod, container: { restarts, startedMs = 0 } }: Elector) =>
    (restarts > 0 || pod.uid !== holderPod?.uid || user.by !== "holder") && serverNowMs - startedMs < ageMs + SECOND_MS;
  const waitedMs = ({ container }: Elector) => serverNowMs - (container.startedMs ?? 0);
  const [waiting] = competing
    .filter((it) => isLater(it) && waitedMs(it) < 1.5 * durationMs)
    .sort((a, b) => waitedMs(b) - waitedMs(a));
  if (waiting && canRelease) {
    const why =
      `pod ${waiting.pod.name} started ${formatSpan(waitedMs(waiting))} ago, and a new standby waits out ${lease} in full, ` +
      "however old that is. A restart would begin the wait again";
    return found("waiting-for-expiry", why, durationMs <= ORDINARY_LEASE_S * SECOND_MS, ...release);
  }

  const running = pods.find(isUp);
  // A standby sees the expiry only at its next attempt.
  const hasStandby = pods.some((pod) => pod.uid !== holderPod?.uid);
  const isEarly = state === "Free" ? ageMs < SETTLE_MS : hasStandby && ageMs < 2 * durationMs;
  if (stillRuns(report) && running) return found("expired-holder-runs", undefined, isEarly, ...remedyFor(report));
  if (running) {
    const logs = podCommand("logs", running, "--all-containers", "--tail=100");
    const why = `this lock is ${state}, and pod ${running.name} runs without taking it`;
    return found("no-leader", why, isEarly, { purpose: "to see why", command: logs });
  }
  const isStarting =
    pods.length > 0 ? pods.every(({ createdMs }) => serverNowMs - createdMs < SETTLE_MS) : ageMs < SETTLE_MS;
  const [subject = user.workload] = pods.map(({ name, namespace }) => ({ kind: "pod", name, namespace }));
  const advice = { purpose: "to see why", command: ["describe", nameOf(subject), "-n", subject.namespace] };
  return found("no-leader", "none of its Pods is running", isStarting, advice);
}

/** A container that is there now says so in its log. One that has let a lock go has not asked for it again. */
function isAskedFor({ workload }: User, { lock, state }: LockReport, { inquiries }: Scene): boolean {
  const candidates = inquiries.get(workloadKey(workload))?.candidates ?? [];
  const status = candidates.find(({ report, mention }) => mention && sameRef(report.lock, lock))?.mention?.status;
  return status === "waits" || status === "forbidden" || (status !== undefined && state !== "Free");
}

/** The containers that can compete for the lock: those named like its last writer, or else all. */
function electorsOf({ workload }: User, lock: Lock, scene: Scene): Elector[] {
  return podsOf(workload, scene)
    .filter(isAlive)
    .flatMap((pod) => {
      const writers = pod.containers.filter(({ programs }) => isWrittenBy(lock, programs));
      return (writers.length > 0 ? writers : pod.containers).map((container) => ({ pod, container }));
    });
}

/** It is down after a crash, or up for a moment between several. */
export function isFailing({ state, restarts, lastExit }: Container, serverNowMs: number): boolean {
  if (state !== "running") return restarts > 0 || (lastExit !== undefined && lastExit.code !== 0);
  const { startedMs = 0, finishedMs = 0 } = lastExit ?? {};
  return restarts > 1 && serverNowMs - finishedMs < RECENT_EXIT_MS && finishedMs - startedMs < RECENT_EXIT_MS;
}

/** By a probe, as the kubelet's Event says, or as an exit by SIGKILL or SIGTERM suggests. */
function isKilled({ pod, container: { lastExit } }: Elector, { events }: Scene): boolean {
  const told = events.get(workloadKey({ kind: "pod", ...pod })) ?? [];
  const bySignal = (lastExit?.code === 137 || lastExit?.code === 143) && lastExit.reason !== "OOMKilled";
  return bySignal || told.some(({ message }) => /(?:liveness|startup) probe/i.test(message));
}
