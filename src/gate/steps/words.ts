/** A gate's news, waits and plan, in words. */

import { nameOf } from "../../lock/object.ts";
import { formatSpan } from "../../lock/time.ts";
import { STALL_MS } from "../../migrate/steps/rollout-trigger.ts";
import type { Notice, PlannedStep, Restraint, WaitReason } from "../../runtime/steps/progress.ts";

const MAX_PODS_NAMED = 3;

const RESTRAINTS: Record<Restraint, string> = {
  untraced:
    "the old Pods may hold a lock that we cannot trace, so we leave them leading; to go on, scale it to zero and back",
  "needs-evict": "an old Pod holds a for-life lock, and only --evict can stop it",
  "eviction-blocked": "a disruption budget keeps the old leader from being evicted",
  "no-duration": "a lock stores no duration, so nothing would prove that its holder has stopped",
  "out-of-time": "too little of --timeout is left to hand over",
  tried: "its new Pods did not lead when we let them",
};

/** The template's hash, which is in the labels of its Pods. */
export function revisionWords(revision: string): string {
  return `revision ${revision.slice(revision.lastIndexOf("/") + 1) || "(none)"}`;
}

export function gateNewsWords({ news, workload, revision }: Extract<Notice, { kind: "gate" }>): string {
  const [name, which] = [nameOf(workload), revisionWords(revision)];
  return {
    set: `set a gate on ${name}: only ${which} may take locks`,
    resumed: `took over the gate on ${name}`,
    closed: `closed the gate on ${name} to new leaders`,
    reopened: `opened the gate on ${name} to ${which} again`,
    deposing: `the rollout of ${name} has stalled: deposing the old Pods for ${which}`,
    "going-back": `no successor came: ${name} goes back to ${which}`,
    admitted: `admitted ${which} of ${name}: its Pods may now lead`,
    removed: `lifted the gate on ${name}`,
  }[news];
}

export function gateWaitWords(reason: Extract<WaitReason, { for: "gate" }>): string {
  const name = nameOf(reason.workload);
  switch (reason.on) {
    case "pods":
      return `proof that ${reason.names
        .slice(0, MAX_PODS_NAMED)
        .map((pod) => `pod ${pod}`)
        .join(", ")} stopped`;
    case "stall":
      return `the rollout of ${name}, which has stalled (${RESTRAINTS[reason.restraint]})`;
    case "settling":
      return `the gate on ${name} to be in force`;
    case "change":
      return `a change to ${name}`;
    case "rollout":
      return `the rollout of ${name}`;
    case "successor":
      return `the new Pods of ${name} to lead`;
  }
}

export function gateStepWords(step: Extract<PlannedStep, { do: `${string}-gate` }>): string {
  const name = nameOf(step.workload);
  if (step.do !== "follow-gate") {
    return {
      "set-gate": `set a gate on ${name} so that only its running revision may take locks`,
      "take-gate": `take over the gate on ${name}`,
      "remove-gate": `remove the gate on ${name}`,
    }[step.do];
  }
  const admitting = step.isImagined ? "" : ", and admit the next revision once the last one has stopped";
  const deposing = step.mayDepose ? `; depose the old Pods if a new one is unready for ${formatSpan(STALL_MS)}` : "";
  return `follow the rollout of ${name}: open each lock whose holder has stopped${admitting}${deposing}`;
}
