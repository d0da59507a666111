/** Why a workload, or its new revision, does not lead. */

import { describeHolder, podOf } from "../../lock/holder.ts";
import { exists } from "../../lock/lock.ts";
import { nameOf } from "../../lock/object.ts";
import { isPodOf, isRunning, type Pod, runningForMs, type Workload, type WorkloadDetails } from "../../lock/pod.ts";
import { formatSpan } from "../../lock/time.ts";
import { describeCommand, podCommand, releaseCommand } from "../commands.ts";
import type { Advice } from "../outcome.ts";
import { isLed, type LockReport } from "../report.ts";
import { describeRights, pluralOf, type Right } from "../rights.ts";
import { STALL_MS } from "../rollout/trigger.ts";
import { type Problem, problem } from "./problem.ts";
import { holderWorkload, type Scene } from "./scene.ts";
import type { Wanted } from "./wanted.ts";

/** A lock that a workload may be waiting for. */
export interface Candidate {
  report: LockReport;
  from: Wanted["from"] | "image" | "namespace";
}

/** What we found out about a workload that holds no lock. */
export interface Inquiry {
  workload: WorkloadDetails;
  candidates: Candidate[];
  /** What its service account lacks in order to compete. */
  missing: Right[];
}

const EVIDENCE: Record<Candidate["from"], string> = {
  log: "its log asks for",
  arguments: "its arguments or environment name",
  role: "its role names",
  image: "another workload with its image uses",
  namespace: "nothing shows which lock it wants, but its namespace has",
};

/** The rollout keeps the old leader until a new Pod is Ready, and no new Pod is Ready without the lock. */
export function rolloutCycle(report: LockReport, { pods, serverNowMs }: Scene): Problem | undefined {
  const { lock, state } = report;
  const leader = podOf(report.holder);
  const workload = leader?.workload;
  if (state !== "Held" || lock.marker || !workload || leader.terminating) return undefined;
  const others = pods.filter((pod) => isPodOf(workload, pod) && pod.revision !== leader.revision && isRunning(pod));
  const waiting = others.find((pod) => pod.createdMs >= leader.createdMs);
  if (!waiting || others.some(({ ready }) => ready)) return undefined;

  const waitedMs = runningForMs(waiting, serverNowMs);
  const message =
    `its rollout may wait for itself: new pod ${waiting.name} has run for ${formatSpan(waitedMs)} without becoming ` +
    `Ready, perhaps for want of ${nameOf(lock)}, and old pod ${leader.name} keeps that until a new Pod is Ready`;
  const advice = { purpose: "to make the old leader step down", command: releaseCommand(lock, "--evict") };
  return {
    ...problem("rollout-waits-for-itself", workload, message, advice),
    isGuess: true,
    isEarly: waitedMs < STALL_MS,
  };
}

export function whyNoLock(inquiry: Inquiry, { pods, serverNowMs }: Scene): Problem[] {
  const { workload, candidates } = inquiry;
  const running = pods.filter((pod) => isPodOf(workload, pod) && isRunning(pod));
  const [pod] = running;
  const rights = missingRights(inquiry);
  if (!pod) return [...rights, { ...problem("no-lock", workload, "none of its Pods is running"), isEarly: true }];

  const known = candidates.filter(({ from }) => from !== "namespace");
  const isEarly = running.every((each) => runningForMs(each, serverNowMs) < STALL_MS);
  const held = (some: Candidate[]) => some.flatMap((candidate) => heldByOther(workload, candidate, running) ?? []);
  // A leader that steps down leaves its workload with no lock for a moment.
  const explained = [...rights, ...held(known)].map((found) => ({ ...found, lingers: "" }));
  if (explained.length > 0) return explained;

  const nearby = known.length > 0 ? [] : held(candidates);
  const mayLead = nearby.some((found) => found.isEarly);
  if (nearby.length > 0) return nearby.map((found) => ({ ...found, isEarly: isEarly || mayLead, lingers: "" }));

  const wants = known.map(({ report: { lock, state }, from }) => {
    return `${EVIDENCE[from]} ${nameOf(lock)} in ${lock.namespace}, which ${exists(lock) ? `is ${state}` : "does not exist"}`;
  });
  const advice = known.filter(({ report }) => exists(report.lock)).map(({ report }) => lookAt(report));
  const message = `none of its Pods holds a lock: ${wants.join("; ") || "nothing shows that it wants one"}`;
  const logs = {
    purpose: "to see what it waits for",
    command: podCommand("logs", pod, "--all-containers", "--tail=100"),
  };
  return [{ ...problem("no-lock", workload, message, ...advice, logs), isEarly, lingers: "" }];
}

function heldByOther(workload: Workload, { report, from }: Candidate, running: Pod[]): Problem | undefined {
  const { lock, holder } = report;
  if (!holder || !isLed(report)) return undefined;
  const evidence = `${EVIDENCE[from]} ${nameOf(lock)} in ${lock.namespace}`;
  const other = holderWorkload(report);
  if (!podOf(holder)) {
    const here = running.find(({ node }) => node !== undefined && node === holder.node);
    if (from === "namespace" && holder.node && !here) return undefined;
    const whose = here ? `probably pod ${here.name}, under its node's name` : "not identified, and may be its own";
    const found = problem("no-lock", workload, `${evidence}, whose holder is ${whose}`, lookAt(report));
    return { ...found, isGuess: true, isEarly: true };
  }
  const who = `${describeHolder(holder)}${other ? ` of ${nameOf(other)}` : ""}`;
  const advice = {
    purpose: "give each workload a lock name of its own; a release will not help, as one would still wait",
  };
  const found = problem("shared-lock", workload, `${evidence}, which ${who} holds`, advice, lookAt(report));
  return { ...found, isGuess: from !== "log" };
}

function missingRights({ workload, missing, candidates }: Inquiry): Problem[] {
  const [first] = missing;
  if (!first) return [];
  const { namespace, serviceAccount } = workload;
  const role = [`${workload.name}-election`, "-n", first.namespace];
  const resources = [...new Set(missing.map(({ kind }) => pluralOf(kind)))];
  const advice = [
    {
      purpose: "to create a role",
      command: ["create", "role", ...role, "--verb=get,create,update", `--resource=${resources.join()}`],
    },
    {
      purpose: "and to bind it",
      command: [
        "create",
        "rolebinding",
        ...role,
        `--role=${role[0]}`,
        `--serviceaccount=${namespace}:${serviceAccount}`,
      ],
    },
  ];
  const message = `its service account ${serviceAccount} may not ${describeRights(missing)}`;
  const isGuess = !candidates.some(({ from }) => from === "log");
  return [{ ...problem("missing-rights", workload, message, ...advice), isGuess }];
}

function lookAt({ lock }: LockReport): Advice {
  return { purpose: "to look at that lock", command: describeCommand(lock) };
}
