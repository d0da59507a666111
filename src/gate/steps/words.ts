/** A gate's waits and revisions, in words. */

import type { LockId } from "../../lock/lock.ts";
import { nameOf } from "../../lock/object.ts";
import { allContainers, type Pod, type Workload } from "../../lock/pod.ts";
import { STALL_MS } from "../../lock/rollout.ts";
import { formatSpan, SECOND_MS } from "../../lock/time.ts";
import { present } from "../../output/words/grammar.ts";
import { MAX_PODS_NAMED } from "../../output/words/names.ts";
import { type Wait, waitFor } from "../../runtime/steps/effects.ts";
import type { GatePod } from "../../safety/gate-ledger.ts";
import { alive } from "../../safety/gate-pods.ts";
import type { GateFacts } from "./view.ts";
import { rolloutsOf } from "./wanted.ts";

/** Why we leave the old Pods leading, although a rollout waits for them to stop. */
const RESTRAINTS = {
  untraced:
    "the old Pods may hold a lock that we cannot trace, so we leave them leading; to go on, scale it to zero and back",
  "needs-evict": "an old Pod holds a for-life lock, and only --evict can stop it",
  "eviction-blocked": "a disruption budget keeps the old leader from being evicted",
  "no-duration": "a lock stores no duration, so nothing would prove that its holder has stopped",
  "out-of-time": "too little of --timeout is left to hand over",
  restarted: "it has restarted, so it may be broken; if it only needs a lock, --evict hands over all the same",
  tried: "its new Pods did not lead well when we let them",
};

export type Restraint = keyof typeof RESTRAINTS;

/** The template's hash, which is in the labels of its Pods. */
export function revisionWords(revision: string): string {
  return `revision ${revision.slice(revision.lastIndexOf("/") + 1) || "(none)"}`;
}

export type GateWait =
  | { on: "settling" | "share" | "tokens" | "change" | "successor" }
  | { on: "pods"; pods: readonly GatePod[]; serverNowMs: number }
  | { on: "holder"; lock: LockId }
  | { on: "peer"; workload: Workload }
  | { on: "rollout"; causes: string[] };

const HELD: Partial<Record<string, string>> = {
  paused: "it is paused, until `kubectl rollout resume`",
  "on delete": "its update strategy is OnDelete, so someone must delete its old Pods",
};

/** What every Pod passes through as it starts. */
const STARTING = [undefined, "ContainerCreating", "PodInitializing"];

export function rolloutWait(pods: readonly GatePod[], now: GateFacts, restraint?: Restraint): GateWait {
  const { serverNowMs } = now.facts;
  const unready = alive(pods).filter(({ last }) => !last.ready || last.containers.some(({ restarts }) => restarts > 0));
  const [pod] = unready.toSorted((a, b) => b.last.createdMs - a.last.createdMs);
  const held = rolloutsOf(now).map((rollout) => HELD[rollout]);
  const causes = present([...held, pod && stateOf(pod.last, serverNowMs), restraint && RESTRAINTS[restraint]]);
  return { on: "rollout", causes };
}

/** Undefined while it is nothing to remark on. The time is rough, since each change of these words is a new line. */
function stateOf(pod: Pod, serverNowMs: number): string | undefined {
  const failure = allContainers(pod).find(({ waitsFor }) => !STARTING.includes(waitsFor))?.waitsFor;
  const sinceMs = pod.deletionMs === undefined ? pod.createdMs : pod.deletionMs - pod.graceS * SECOND_MS;
  const ms = Math.floor((serverNowMs - sinceMs) / STALL_MS) * STALL_MS;
  const state = pod.terminating
    ? "Terminating"
    : failure
      ? `in ${failure}`
      : pod.phase === "Running"
        ? "not Ready"
        : pod.phase;
  if (pod.ready && !pod.terminating) return undefined;
  if (ms > 0) return `pod ${pod.name} is ${state}, after ${formatSpan(ms)}`;
  return failure && `pod ${pod.name} is ${state}`;
}

export function gateWait(wait: GateWait, workload: Workload): Wait {
  const name = nameOf(workload);
  const because = (causes: string[]) => (causes.length > 0 ? `: ${causes.join("; ")}` : "");
  switch (wait.on) {
    case "rollout":
      return waitFor(wait.causes.length > 0 ? "stall" : wait.on, `the rollout of ${name}${because(wait.causes)}`);
    case "holder":
      return waitFor(wait.on, `proof that the last holder of ${nameOf(wait.lock)} stopped`);
    case "peer":
      return waitFor(wait.on, `${nameOf(wait.workload)}, which may share a lock with ${name}`);
    case "pods": {
      const some = wait.pods.slice(0, MAX_PODS_NAMED);
      const states = some.map(
        ({ last, isPresent }) => isPresent && last?.terminating && stateOf(last, wait.serverNowMs),
      );
      const names = some.map(({ tracked }) => `pod ${tracked.name}`).join(", ");
      return waitFor(wait.on, `proof that ${names} stopped${because(present(states))}`);
    }
  }
  const reasons = {
    settling: `the gate on ${name} to be in force`,
    share: `${name} to have led for a lease duration, which shows that it has only one lock`,
    tokens: `the tokens of any Pods of ${name} that have just gone to expire`,
    change: `a change to the Pod template of ${name}`,
    successor: `the Pods of ${name} to lead`,
  };
  return waitFor(wait.on, reasons[wait.on]);
}

export function leakWords(workload: Workload, { lock, pod }: { lock: LockId; pod?: string }): string {
  const who = pod ? `pod ${pod}` : "one of its Pods";
  return `the gate on ${nameOf(workload)} leaks: ${who} has written ${nameOf(lock)} although it is shut out, so two versions may lead at once`;
}
