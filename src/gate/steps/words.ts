/** A gate's waits and revisions, in words. */

import type { LockId } from "../../lock/lock.ts";
import { nameOf } from "../../lock/object.ts";
import type { Workload } from "../../lock/pod.ts";
import { MAX_PODS_NAMED } from "../../output/words/names.ts";
import { type Wait, waitFor } from "../../runtime/steps/effects.ts";

/** Why we leave the old Pods leading, although a rollout waits for them to stop. */
const RESTRAINTS = {
  untraced:
    "the old Pods may hold a lock that we cannot trace, so we leave them leading; to go on, scale it to zero and back",
  "needs-evict": "an old Pod holds a for-life lock, and only --evict can stop it",
  "eviction-blocked": "a disruption budget keeps the old leader from being evicted",
  "no-duration": "a lock stores no duration, so nothing would prove that its holder has stopped",
  "out-of-time": "too little of --timeout is left to hand over",
  tried: "its new Pods did not lead when we let them",
};

export type Restraint = keyof typeof RESTRAINTS;

/** The template's hash, which is in the labels of its Pods. */
export function revisionWords(revision: string): string {
  return `revision ${revision.slice(revision.lastIndexOf("/") + 1) || "(none)"}`;
}

export type GateWait =
  | { on: "settling" | "change" | "rollout" | "successor" }
  | { on: "pods"; names: string[] }
  | { on: "holder"; lock: LockId }
  | { on: "stall"; restraint: Restraint };

export function gateWait(wait: GateWait, workload: Workload): Wait {
  const name = nameOf(workload);
  if (wait.on === "stall")
    return waitFor(wait.on, `the rollout of ${name}, which has stalled (${RESTRAINTS[wait.restraint]})`);
  if (wait.on === "holder") return waitFor(wait.on, `proof that the last holder of ${nameOf(wait.lock)} stopped`);
  const pods = wait.on === "pods" ? wait.names.slice(0, MAX_PODS_NAMED).map((pod) => `pod ${pod}`) : [];
  const reasons = {
    pods: `proof that ${pods.join(", ")} stopped`,
    settling: `the gate on ${name} to be in force`,
    change: `a change to ${name}`,
    rollout: `the rollout of ${name}`,
    successor: `the new Pods of ${name} to lead`,
  };
  return waitFor(wait.on, reasons[wait.on]);
}

export function leakWords(workload: Workload, { lock, pod }: { lock: LockId; pod?: string }): string {
  const who = pod ? `pod ${pod}` : "one of its Pods";
  return `the gate on ${nameOf(workload)} leaks: ${who} has written ${nameOf(lock)} although it is shut out, so two versions may lead at once`;
}
