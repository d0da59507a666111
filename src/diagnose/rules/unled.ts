/** A lock that nobody leads: whether something should, and why it does not. */

import type { LockUser } from "../../holders/rules/attribution.ts";
import { type Elector, electorsOf, isFailing, stillRuns } from "../../holders/rules/leftover.ts";
import { podOf } from "../../lock/holder.ts";
import { durationOf } from "../../lock/lock.ts";
import { nameOf } from "../../lock/object.ts";
import { isMeantToRun, isUp, type Pod, presentForMs, workloadKey } from "../../lock/pod.ts";
import type { LockReport } from "../../lock/report.ts";
import { formatSpan, SECOND_MS } from "../../lock/time.ts";
import { renewalAgeMs } from "../../lock/verdict.ts";
import { podCommand, releaseCommand, replacementAdvice } from "../../output/words/commands.ts";
import { counted, present } from "../../output/words/grammar.ts";
import type { Advice } from "../../output/words/outcome.ts";
import { isAskedFor, isKilled } from "./electors.ts";
import { isLeftover, isOfInitContainer } from "./leftover.ts";
import { heldBy, type Observations, podsOf, usersOf } from "./observations.ts";
import { type Problem, type ProblemCode, problem } from "./problem.ts";
import { remedyFor } from "./remedy.ts";
import { ORDINARY_LEASE_S, recordOf } from "./single.ts";
import { exitWords } from "./terms.ts";
import { electionSwitch } from "./wanted.ts";

/** Longer than any usual retry period, and than most Pods take to start. */
export const SETTLE_MS = 90 * SECOND_MS;
/** A process that ends sooner has crashed by itself, and was not waiting for the lock. */
const SHORTEST_WAIT_MS = 5 * SECOND_MS;

/** One lock, and one workload that may want it. */
interface Case {
  report: LockReport;
  user: LockUser;
  scene: Observations;
  pods: Pod[];
  electors: Elector[];
  failing: Elector | undefined;
  ageMs: number;
  durationMs: number;
  /** Empty where a release would not help. */
  release: Advice[];
}

interface Cause {
  code: ProblemCode;
  /** Left out where the lock's verdict says it all. */
  why?: string;
  advice: Advice[];
  mayBeNormal?: boolean;
}

export function isUnled({ state }: LockReport): boolean {
  return state === "Expired" || state === "Abandoned" || state === "Free";
}

export function unledProblem(report: LockReport, scene: Observations): Problem | undefined {
  if (!isUnled(report) || isLeftover(report, scene) || isOfInitContainer(report)) return undefined;
  const { lock, holder, state, reason } = report;
  if (state === "Expired" && holder?.nodeReady === false) {
    const advice = { purpose: "to see what is wrong with it", command: ["describe", `node/${holder.node}`] };
    const pod = podOf(holder);
    const found = problem(
      "holder-unreachable",
      lock,
      `${state}: ${reason}`,
      ...(pod ? replacementAdvice(pod) : []),
      advice,
    );
    return { ...found, lingers: recordOf(report) };
  }
  const found = usersOf(report, scene).flatMap((user) => problemOf(caseOf(report, user, scene)) ?? []);
  return found.find(({ mayBeNormal }) => !mayBeNormal) ?? found[0];
}

function caseOf(report: LockReport, user: LockUser, scene: Observations): Case {
  const { lock, holder } = report;
  const electors = electorsOf(podsOf(user.workload, scene), lock);
  const canRelease = lock.timed && holder !== undefined && !lock.parts[0].format.offLimits;
  return {
    report,
    user,
    scene,
    pods: podsOf(user.workload, scene).filter(isMeantToRun),
    electors,
    failing: electors.find(({ container }) => isFailing(container, scene.serverNowMs)),
    ageMs: renewalAgeMs(lock, scene.serverNowMs) ?? Number.POSITIVE_INFINITY,
    durationMs: (durationOf(lock) ?? 0) * SECOND_MS,
    release: canRelease ? [{ purpose: "to free it now", command: releaseCommand(lock) }] : [],
  };
}

function problemOf(it: Case): Problem | undefined {
  const { report, user } = it;
  const { lock, state, reason } = report;
  const should = shouldLead(it);
  if (should === "no") return undefined;
  const { code, why, advice, mayBeNormal } =
    wrongStyle(it) ?? failure(it) ?? waitForExpiry(it) ?? idleness(it) ?? absence(it);
  return {
    ...problem(code, lock, why ? `nobody leads ${nameOf(user.workload)}: ${why}` : `${state}: ${reason}`, ...advice),
    workload: user.workload,
    isGuess: user.by !== "holder" && !isAskedFor(user, report, it.scene),
    mayBeNormal: should === "perhaps" || (mayBeNormal && !isOutage(it)),
    lingers: recordOf(report),
  };
}

/** A Pod has been there, with nobody leading, for longer than any failover takes. */
function isOutage({ pods, scene, ageMs, durationMs }: Case): boolean {
  const presentMs = Math.max(0, ...pods.map((pod) => presentForMs(pod, scene.serverNowMs)));
  const hasBooted = pods.some(({ containers }) =>
    containers.some(({ restarts, lastExit }) => restarts === 1 && lastExit?.reason === "Unknown"),
  );
  return !hasBooted && Math.min(ageMs, presentMs) > SETTLE_MS + 2 * durationMs;
}

/** A for-life elector waits for as long as a ConfigMap of its lock's name exists, whatever that says. */
function wrongStyle({ report: { lock }, user, scene }: Case): Cause | undefined {
  if (lock.kind !== "configmap" || !scene.inquiries.get(workloadKey(user.workload))?.waitsForLife) return undefined;
  const why = `it wants a for-life lock, and ${nameOf(lock)} is another version's, which it can never take`;
  const command = ["delete", nameOf(lock), "-n", lock.namespace];
  return { code: "stuck", why, advice: [{ purpose: "to delete it, since emptying it would not help", command }] };
}

/** The longer a lock has been without a leader, the more it takes to believe that anyone misses it. */
function shouldLead({ report, user, scene, pods, failing }: Case): "yes" | "perhaps" | "no" {
  if (isAskedFor(user, report, scene)) return "yes";
  const { details, waitsForLife, quotes = [] } = scene.inquiries.get(workloadKey(user.workload)) ?? {};
  if (waitsForLife && report.lock.kind === "configmap") return "yes";
  const isOn = electionSwitch(details);
  if (isOn === false || (pods.length === 0 && !details?.replicas)) return "no";

  const isItsOwn = isOn || ["holder", "inquiry", "manager"].includes(user.by);
  const isMissed =
    failing || (heldBy(user.workload, scene).length === 0 && (isOn || quotes.some(({ isOfElection }) => isOfElection)));
  if (report.state === "Free") return isMissed && isItsOwn && pods.length > 0 ? "yes" : "no";
  if (report.state === "Expired") return failing || isItsOwn ? "yes" : "perhaps";
  const isSameVersion = pods.some(({ revision }) => revision && report.holder?.identity.includes(`-${revision}-`));
  return failing || isSameVersion ? "yes" : "no";
}

export function failureWords({ pod, container: { name, restarts, lastExit } }: Elector) {
  return {
    who: `container ${name} of pod ${pod.name}`,
    how: present([counted(restarts, "restart"), lastExit && `last ${exitWords(lastExit)}`]).join(", "),
    logs: { purpose: "to see why", command: podCommand("logs", pod, "-c", name, "--previous") },
  };
}

function failure({ failing, scene, durationMs, release }: Case): Cause | undefined {
  if (!failing) return undefined;
  const { lastExit } = failing.container;
  const ranMs = (lastExit?.finishedMs ?? 0) - (lastExit?.startedMs ?? 0);
  const { who, how, logs } = failureWords(failing);
  const isCutShort = release.length > 0 && ranMs >= SHORTEST_WAIT_MS && ranMs <= durationMs + SHORTEST_WAIT_MS;
  if (!isCutShort || !isKilled(failing, scene)) {
    return { code: "no-leader", why: `${who} keeps failing (${how})`, advice: [logs, ...(isCutShort ? release : [])] };
  }
  const why =
    `${who} is killed after ${formatSpan(ranMs)} (${how}), before it has waited out the stale lease of ` +
    `${formatSpan(durationMs)}, and each restart begins that wait again`;
  return { code: "restart-loop", why, advice: [...release, logs] };
}

/** An elector goes by its own clock, so one that started after the last renewal waits a duration and a retry or two. */
function waitForExpiry({ report, user, scene, electors, ageMs, durationMs, release }: Case): Cause | undefined {
  const holderPod = podOf(report.holder);
  const [longest] = electors
    .filter(({ pod, container }) => container.restarts > 0 || pod.uid !== holderPod?.uid || user.by !== "holder")
    .map(({ pod, container }) => ({ pod, waitedMs: scene.serverNowMs - (container.startedMs ?? 0) }))
    .filter(({ waitedMs }) => waitedMs < Math.min(ageMs + SECOND_MS, 1.5 * durationMs))
    .sort((a, b) => b.waitedMs - a.waitedMs);
  if (!longest || release.length === 0) return undefined;
  const why =
    `pod ${longest.pod.name} started ${formatSpan(longest.waitedMs)} ago, and a new standby waits out the stale lease of ` +
    `${formatSpan(durationMs)} in full, however old that is. A restart would begin the wait again`;
  return { code: "waiting-for-expiry", why, advice: release, mayBeNormal: durationMs <= ORDINARY_LEASE_S * SECOND_MS };
}

function idleness({ report, pods, ageMs, durationMs }: Case): Cause | undefined {
  const running = pods.find(isUp);
  if (!running) return undefined;
  // A standby sees the expiry only at its next attempt.
  const hasStandby = pods.some(({ uid }) => uid !== podOf(report.holder)?.uid);
  const mayBeNormal = report.state === "Free" ? ageMs < SETTLE_MS : hasStandby && ageMs < 2 * durationMs;
  if (stillRuns(report)) return { code: "expired-holder-runs", advice: remedyFor(report), mayBeNormal };
  const logs = { purpose: "to see why", command: podCommand("logs", running, "--all-containers", "--tail=100") };
  const why = `this lock is ${report.state}, and pod ${running.name} runs without taking it`;
  return { code: "no-leader", why, advice: [logs], mayBeNormal };
}

function absence({ user, scene, pods, ageMs }: Case): Cause {
  const [subject = user.workload] = pods.map(({ name, namespace }) => ({ kind: "pod", name, namespace }));
  const waitedMs = pods.length > 0 ? Math.max(...pods.map(({ createdMs }) => scene.serverNowMs - createdMs)) : ageMs;
  const advice = { purpose: "to see why", command: ["describe", nameOf(subject), "-n", subject.namespace] };
  return { code: "no-leader", why: "none of its Pods is running", advice: [advice], mayBeNormal: waitedMs < SETTLE_MS };
}
