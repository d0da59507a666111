/** A run's notices, waits and plan, in words. */

import { gateNewsWords, gateStepWords, gateWaitWords } from "../../gate/steps/words.ts";
import { FENCE_POLICY } from "../../lock/lock-policy.ts";
import type { Role } from "../../lock/marker.ts";
import { nameOf } from "../../lock/object.ts";
import { formatSpan } from "../../lock/time.ts";
import { listed } from "../../output/words/grammar.ts";
import { leadersWords, lockWords } from "../../output/words/names.ts";
import { type Ending, ending, type Finding } from "../../output/words/outcome.ts";
import type { Wish } from "../../release/steps/placement.ts";
import type { Progress, Reporter } from "../env.ts";
import type { MigrateAsked } from "./again.ts";
import type { Halt } from "./effects.ts";
import type { Notice, PlannedStep, WaitReason } from "./progress.ts";
import { warningWords } from "./warnings.ts";

const MAX_PODS_NAMED = 3;
const FENCED: Record<Role, string> = { releasing: "fenced", reserved: "reserved", fenced: "fenced", sealed: "sealed" };
const CLOSED: Record<Role, string> = {
  releasing: "nobody can renew or take it now",
  fenced: "nobody can renew or take it now",
  reserved: "nobody can take it yet",
  sealed: "it stays closed",
};
const TURNS = {
  back: "no successor came: going back",
  late: "a successor came after all",
  "forward-again": "nobody is left to lead under the old lock: going forward again",
  "back-again": "somebody took the old lock after all: going back again",
  returned: "the workload has returned to the old version: going back",
  forward: "the workload has moved on to the new version again: going forward",
  "target-gone": "the target's namespace is being deleted: going back",
};

/** A migration's warnings may repeat what it was `asked`. */
export function reporterFor(progress: Progress, asked?: MigrateAsked): Reporter {
  const { confirm } = progress;
  return {
    report(notice) {
      if (notice.kind === "warning") progress.warn(warningWords(notice.warning, asked));
      else if (notice.kind !== "phase") progress.step(noticeWords(notice));
    },
    waiting: (reason, endsAtMs) => progress.waiting(waitWords(reason), endsAtMs),
    confirm: confirm && ((plan) => confirm(planWords(plan))),
  };
}

function noticeWords(notice: Exclude<Notice, { kind: "warning" | "phase" }>): string {
  switch (notice.kind) {
    case "fenced":
      return `${FENCED[notice.role]} ${nameOf(notice.ref)}${notice.afterBreach ? " again: someone had overwritten it" : `: ${CLOSED[notice.role]}`}`;
    case "opened":
      return `${notice.how} ${nameOf(notice.ref)}`;
    case "kept":
      return `marked ${nameOf(notice.ref)}, so that the upgrade does not delete it`;
    case "policy-installed":
      return `installed the admission policy ${FENCE_POLICY}`;
    case "evicted":
      return `evicted pod ${notice.pod.name}`;
    case "also-held":
      return `pod ${notice.pod.name} also holds ${listed(notice.locks.map(nameOf))}, which we will free too`;
    case "gate":
      return gateNewsWords(notice);
    case "upgrade-started":
      return "started the upgrade command";
    case "upgrade-ended":
      return `the upgrade command ${notice.failure ?? "succeeded"}`;
    case "turned":
      return TURNS[notice.to];
  }
}

function waitWords(reason: WaitReason): string {
  switch (reason.for) {
    case "gate":
      return gateWaitWords(reason);
    case "renewal":
      return `a renewal of ${nameOf(reason.lock)}, if one comes`;
    case "proof": {
      const proof =
        reason.leaders.length > 0 ? `proof that ${leadersWords(reason.leaders)} stopped` : "--grace to pass";
      return reason.orRenewalOf ? `a renewal of ${nameOf(reason.orRenewalOf)}, or ${proof}` : proof;
    }
    case "eviction":
      return `permission to evict pod ${reason.pod.name}: ${reason.blocked}`;
    case "successor":
      if (reason.wish) return wishWords(reason.wish);
      return reason.lock ? `a successor under ${nameOf(reason.lock)}` : "a successor";
    case "upgrade":
      return "the upgrade command";
    case "rollback":
      return "a rollback of the workload, if one comes";
    case "changes":
      return "any Pod that the failed command has started";
    case "new-pod":
      return `a new Pod of ${nameOf(reason.workload)} to run`;
    case "rollout": {
      const staying = reason.staying ? `pod ${reason.staying}` : "every old Pod";
      return {
        moving: `the rollout to stop ${staying}`,
        unready: `a new Pod to become Ready, or the rollout to stop ${staying}`,
        "needs-evict": `the rollout, which has stalled: only --evict can stop ${staying}`,
        "out-of-time": "the rollout, which has stalled with too little time left to hand over",
      }[reason.stage];
    }
    case "old-pods":
      return `the old Pods to go: ${reason.names.slice(0, MAX_PODS_NAMED).join(", ")}`;
    case "server":
      return `the API server (${reason.error})`;
  }
}

function wishWords(wish: Wish): string {
  if (wish.for === "pod") return `pod ${wish.pod.name} to take over`;
  return wish.for === "another-node"
    ? `a successor that is not on node ${wish.node}`
    : "a successor other than the old leader";
}

/** Locks with one holder have some steps in common. */
export function planWords(plan: PlannedStep[]): string[] {
  return [...new Set(plan.map(stepWords))];
}

export function stepWords(step: PlannedStep): string {
  switch (step.do) {
    case "set-gate":
    case "take-gate":
    case "follow-gate":
    case "remove-gate":
      return gateStepWords(step);
    case "install-policy":
      return `install the admission policy ${FENCE_POLICY} for the whole cluster, which keeps closed locks closed`;
    case "keep":
      return `mark ${lockWords(step)}, so that the upgrade does not delete it`;
    case "run-upgrade":
      return "run the upgrade command";
    case "follow-rollout": {
      const stall = step.stallMs ? `, or a new Pod has been unready for ${formatSpan(step.stallMs)}` : "";
      return `wait until a new Pod of ${nameOf(step.workload)} runs and the old leader is stopping${stall}`;
    }
    case "evict": {
      const holds = step.holds?.length ? `, which holds ${listed(step.holds.map(lockWords))}` : "";
      return `evict ${step.pods.map(({ name }) => `pod ${name}`).join(" and ")}${holds}`;
    }
    case "prefer": {
      const { wish, lastsMs } = step;
      const whom = wish.for === "another-node" ? `the Pods on node ${wish.node}` : "the old leader";
      const rule = wish.for === "pod" ? `let only pod ${wish.pod.name} take over` : `keep ${whom} from taking over`;
      return `${rule}, for up to ${formatSpan(lastsMs)}`;
    }
    case "prove": {
      const silence = Number.isFinite(step.silenceMs) ? `, or for ${formatSpan(step.silenceMs)} without a renewal` : "";
      return `wait for ${leadersWords(step.leaders)} to end${silence}`;
    }
    case "accept": {
      const proofs = step.leaders.flatMap(({ proof }) => proof?.kind ?? []);
      const how = proofs.includes("assumed") ? "on your word" : `proved by ${proofs[0]}`;
      return `take ${leadersWords(step.leaders)} as stopped, ${how}`;
    }
    case "confirm": {
      const back = step.goesBack ? ", and go back if none comes" : "";
      return `wait ${step.waitMs ? `${formatSpan(step.waitMs)} ` : ""}for a successor${back}`;
    }
    case "guard":
      return "keep the old lock closed until the Pods that would use it have gone";
    default: {
      const locks = listed([step, ...(step.others ?? [])].map(lockWords));
      return step.do === "fence-if-renewed" ? `fence ${locks} if it is renewed` : `${step.do} ${locks}`;
    }
  }
}

/** `standing` says how things stand, and how to go on. */
export function haltEnding(halt: Halt, { message, advice }: Finding): Ending {
  return ending(halt.cause === "error" ? "failed" : "unfinished", `${haltWords(halt)}: ${message}`, ...advice);
}

function haltWords(halt: Halt): string {
  if (halt.cause !== "timeout") return halt.cause === "error" ? halt.error : "interrupted";
  if (halt.error) return `timed out: ${halt.error}`;
  return halt.waitingFor ? `timed out waiting for ${waitWords(halt.waitingFor)}` : "timed out";
}
