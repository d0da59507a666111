/** Why a workload, or its new revision, does not lead. */

import { holderApp } from "../../holders/rules/attribution.ts";
import { isFailing } from "../../holders/rules/leftover.ts";
import { describeHolder, podOf } from "../../lock/holder.ts";
import { exists, type Lock } from "../../lock/lock.ts";
import { nameOf, pluralOf, sameRef } from "../../lock/object.ts";
import {
  allContainers,
  isMeantToRun,
  isRunning,
  isUp,
  type Pod,
  presentForMs,
  runningForMs,
  type Workload,
} from "../../lock/pod.ts";
import { isLed, type LockReport } from "../../lock/report.ts";
import { describeRights, type Right } from "../../lock/rights.ts";
import { STALL_MS } from "../../lock/rollout.ts";
import { formatSpan } from "../../lock/time.ts";
import { describeCommand, podCommand, releaseCommand } from "../../output/words/commands.ts";
import type { Advice } from "../../output/words/outcome.ts";
import { heldBy, type Observations, podsOf } from "./observations.ts";
import { type Problem, problem } from "./problem.ts";
import { failureWords, SETTLE_MS } from "./unled.ts";
import { type Candidate, electionSwitch, type Inquiry, onlyWaitsFor } from "./wanted.ts";

const EVIDENCE: Record<Candidate["from"], string> = {
  log: "its log asks for",
  past: "it last held",
  arguments: "its arguments or environment name",
  role: "its role names",
  image: "another workload with its image and arguments uses",
};

/** The rollout keeps the old leader until a new Pod is Ready, and no new Pod is Ready without the lock. */
export function rolloutCycle(report: LockReport, scene: Observations): Problem | undefined {
  const { lock, state } = report;
  const leader = podOf(report.holder);
  const workload = leader?.workload;
  if (state !== "Held" || lock.marker || !workload || leader.terminating) return undefined;
  const others = podsOf(workload, scene).filter((pod) => pod.revision !== leader.revision && isRunning(pod));
  const waiting = others.find((pod) => pod.createdMs >= leader.createdMs);
  if (!waiting || others.some(({ ready }) => ready)) return undefined;

  const waitedMs = runningForMs(waiting, scene.serverNowMs);
  const message =
    `its rollout may wait for itself: new pod ${waiting.name} has run for ${formatSpan(waitedMs)} without becoming ` +
    `Ready, perhaps because it needs ${nameOf(lock)}, and old pod ${leader.name} keeps that until a new Pod is Ready`;
  const advice = { purpose: "to make the old leader step down", command: releaseCommand(lock, "--evict") };
  return {
    ...problem("rollout-waits-for-itself", workload, message, advice),
    involves: [lock],
    isGuess: true,
    mayBeNormal: waitedMs < STALL_MS,
  };
}

/** Whether something of the workload's own shows that it runs an election. A role or an image is only a hint. */
export function wantsElection({ candidates, details, quotes }: Inquiry): boolean {
  if (quotes.some(({ isOfElection }) => isOfElection)) return true;
  if (candidates.some(({ from }) => from === "log" || from === "past")) return true;
  return electionSwitch(details) ?? candidates.some(({ from }) => from === "arguments");
}

/** The locks that it waits for while another workload holds them. That may be meant, if it leads under others. */
export function sharedLocks(inquiry: Inquiry, scene: Observations): Problem[] {
  const { workload, candidates } = inquiry;
  const mayBeNormal = !wantsElection(inquiry) || heldBy(workload, scene).length > 0;
  return candidates.flatMap(({ report, from }) => {
    const { lock, holder } = report;
    const other = holderApp(report);
    const isAnothers = other && podOf(holder) && !sameRef(other, workload);
    const isOutsiders = !other && onlyWaitsFor(lock, inquiry, podsOf(workload, scene).filter(isMeantToRun));
    if (!holder || !isLed(report) || !(isAnothers || isOutsiders)) return [];
    const whose = !other ? ", none of its Pods," : other.kind === "pod" ? "" : ` of ${nameOf(other)}`;
    const who = `${describeHolder(holder)}${whose}`;
    const message = `${EVIDENCE[from]} ${nameOf(lock)} in ${lock.namespace}, which ${who} holds`;
    const advice = {
      purpose: "give each workload a lock name of its own; a release will not help, as one would still wait",
    };
    const found = problem("shared-lock", workload, message, advice, lookAt(report));
    // A leader that steps down leaves its workload with no lock for a moment.
    return [{ ...found, involves: [lock], isGuess: from !== "log", mayBeNormal, lingers: "" }];
  });
}

/** For a workload that holds no lock, with nothing else to explain it. One of `unplaced` may be its own. */
export function noLock(inquiry: Inquiry, scene: Observations, unplaced: LockReport[]): Problem | undefined {
  const { workload, candidates } = inquiry;
  const running = podsOf(workload, scene).filter(isUp);
  const [pod] = running;
  const guess = (message: string, ...advice: Advice[]) => ({
    ...problem("no-lock", workload, message, ...advice),
    isGuess: true,
    mayBeNormal: true,
  });
  if (!wantsElection(inquiry)) return undefined;
  const down = whyAllAreDown(inquiry, scene, unplaced);
  if (down) return down;
  if (!pod) return guess("none of its Pods is running");
  const named = candidates.filter(({ from }) => from === "log" || from === "arguments");
  if (named.some(({ report }) => isLed(report)) || (named.length === 0 && unplaced.length > 0)) return undefined;

  const wants = candidates.map(({ report: { lock, state }, from }) => {
    return `${EVIDENCE[from]} ${nameOf(lock)} in ${lock.namespace}, which ${exists(lock) ? `is ${state}` : "does not exist"}`;
  });
  const advice = candidates.filter(({ report }) => exists(report.lock)).map(({ report }) => lookAt(report));
  const message = `none of its Pods holds a lock: ${wants.join("; ") || "its arguments turn an election on"}`;
  const logs = {
    purpose: "to see what it waits for",
    command: podCommand("logs", pod, "--all-containers", "--tail=100"),
  };
  // With no name to go by, it may lead somewhere under an identity that we cannot trace.
  if (named.length === 0 && !inquiry.quotes.some((it) => it.cause || it.isOfElection))
    return guess(message, ...advice, logs);
  const isDone =
    named.length > 0 && named.every(({ mention }) => mention?.status === "leads" || mention?.status === "lost");
  const mayBeNormal = isDone || running.every((each) => runningForMs(each, scene.serverNowMs) < STALL_MS);
  return { ...problem("no-lock", workload, message, ...advice, logs), mayBeNormal, lingers: "" };
}

/** Whatever its lock, nobody leads if each Pod's elector has kept failing, or no Pod has started, for minutes. */
function whyAllAreDown(
  { workload, quotes }: Inquiry,
  scene: Observations,
  unplaced: LockReport[],
): Problem | undefined {
  const { serverNowMs } = scene;
  const pods = podsOf(workload, scene).filter(isMeantToRun);
  const failing = pods.flatMap((pod) => {
    const container = allContainers(pod).find((it) => isFailing(it, serverNowMs));
    return container ? { pod, container } : [];
  });
  const isDown = (pod: Pod) => !isUp(pod) || (unplaced.length === 0 && failing.some((it) => it.pod === pod));
  const [[pod], [first]] = [pods, failing];
  if (!pod || !pods.every(isDown)) return undefined;
  const { who, how, logs } = first ? failureWords(first) : { who: undefined, how: "", logs: undefined };
  const describe = { purpose: "to see why", command: ["describe", `pod/${pod.name}`, "-n", pod.namespace] };
  const why = who ? `${who} keeps failing (${how})` : "none of its Pods is running";
  const isLong = pods.some((it) => presentForMs(it, serverNowMs) > SETTLE_MS);
  if (!isLong && !quotes.some(({ isOfElection, hasFailed }) => isOfElection && hasFailed)) return undefined;
  return {
    ...problem("no-leader", workload, `nobody leads ${nameOf(workload)}: ${why}`, logs ?? describe),
    lingers: "",
  };
}

export function missingRights(inquiry: Inquiry): Problem[] {
  const { workload, serviceAccount, missing, candidates, hasQuietLog } = inquiry;
  const isWanted = wantsElection(inquiry);
  // With no lock to go by we guess at the rights, and its log knows better.
  if (candidates.length === 0 && inquiry.quotes.some(({ cause }) => cause && cause !== "rights")) return [];
  if (missing.length === 0 || (!isWanted && (hasQuietLog || electionSwitch(inquiry.details) === false))) return [];
  const locks = candidates
    .map(({ report }) => report.lock)
    .filter((lock) =>
      missing.some(({ namespace, name }) => namespace === lock.namespace && (name ?? lock.name) === lock.name),
    );
  const lack = `its service account ${serviceAccount} may not ${describeRights(missing)}`;
  const message = isWanted
    ? `${lack}${locks.length > 0 ? `, so it cannot hold ${locks.map(nameOf).join(" or ")}` : ""}`
    : `if it runs an election at all, ${lack}`;
  return [
    {
      ...problem("missing-rights", workload, message, ...grant(workload, serviceAccount, missing, locks)),
      involves: locks,
      isGuess: !candidates.some(({ from }) => from === "log"),
      mayBeNormal: !isWanted,
    },
  ];
}

/** The right to create cannot be narrowed to one name, and a lock that exists does not need it. */
function grant({ namespace, name }: Workload, serviceAccount: string, missing: Right[], locks: Lock[]): Advice[] {
  const role = [`${name}-election`, "-n", missing[0]?.namespace ?? namespace];
  const listed = (words: string[]) => [...new Set(words)].join();
  const names = missing.flatMap((right) => right.name ?? []);
  const isNarrow = names.length === missing.length;
  const rule = [
    `--verb=${isNarrow ? "get,update" : "get,create,update"}`,
    `--resource=${listed(missing.map(({ kind }) => pluralOf(kind)))}`,
    ...(isNarrow ? [`--resource-name=${listed(names)}`] : []),
  ];
  const binding = [`--role=${role[0]}`, `--serviceaccount=${namespace}:${serviceAccount}`];
  // `create role` makes one rule. A for-life elector looks up its own Pod, and the others record Events.
  const isForLife = locks.some(({ timed }) => !timed);
  const value = {
    apiGroups: [""],
    resources: [isForLife ? "pods" : "events"],
    verbs: isForLife ? ["get"] : ["create", "patch"],
  };
  const patch = JSON.stringify([{ op: "add", path: "/rules/-", value }]);
  return [
    { purpose: "to create a role", command: ["create", "role", ...role, ...rule] },
    {
      purpose: isForLife ? "to let it find its own Pod" : "to let it record Events",
      command: ["patch", "role", ...role, "--type=json", `--patch=${patch}`],
    },
    { purpose: "and to bind it", command: ["create", "rolebinding", ...role, ...binding] },
  ];
}

function lookAt({ lock }: LockReport): Advice {
  return { purpose: "to look at that lock", command: describeCommand(lock) };
}
