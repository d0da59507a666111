/** The next command for a lock in each state. */

import { stillRuns } from "../../holders/rules/leftover.ts";
import { describeHolder, podOf } from "../../lock/holder.ts";
import { migrationMarker, purposeOfLock } from "../../lock/lock.ts";
import type { LockReport } from "../../lock/report.ts";
import { migrationAdvice, podCommand, releaseCommand, replacementAdvice } from "../../output/words/commands.ts";
import type { Advice } from "../../output/words/outcome.ts";

export function remedyFor(report: LockReport): Advice[] {
  const { lock, holder, state } = report;
  const pod = podOf(holder);
  const marker = migrationMarker(lock);
  const release = (purpose: string, ...flags: string[]) => ({ purpose, command: releaseCommand(lock, ...flags) });
  if (lock.parts[0].format.offLimits) return [{ purpose: `it ${lock.parts[0].format.offLimits}` }];
  if (lock.parts.some((part) => part.markerProblem)) return [{ purpose: "use the kubectl-leader that fenced it" }];
  if (marker) return migrationAdvice(lock, marker);

  if (holder && purposeOfLock(lock)) {
    return [release("only if you are certain that its holder has stopped", "--assume-stopped")];
  }

  switch (state) {
    case "Held":
      // Its kubelet would not carry out an eviction.
      return holder?.nodeReady === false ? [release("to take the lock from a node that is not Ready", "--force")] : [];
    case "Stuck":
      return [release("to free it now")];
    case "Fenced":
      return [release("if that release was interrupted, to finish it")];
    case "Unknown": {
      if (holder && !pod && !lock.timed)
        return [{ purpose: "ask someone who is allowed to get pods in its namespace" }];
      const who = holder ? describeHolder(holder) : "its leader";
      const vouch = release(`only if you are certain that ${who} has stopped`, "--assume-stopped");
      const replace = pod && holder?.nodeReady === false ? replacementAdvice(pod) : [];
      // A forced deletion can take the lock with it.
      return pod?.workload?.kind === "statefulset" ? [vouch, ...replace] : [...replace, vouch];
    }
    case "Expired":
      if (!pod || !stillRuns(report)) return [];
      // `--evict` takes no Pod that only a clue points to.
      if (holder?.clue || pod.isStatic) return [{ purpose: "to restart the Pod", command: podCommand("delete", pod) }];
      return [release("to replace the Pod, and let the next one lead at once", "--evict")];
    case "Abandoned":
      return [
        { purpose: "to preview its removal", command: ["leader", "prune", "-n", lock.namespace, "--older-than=1d"] },
      ];
    default:
      return [];
  }
}
