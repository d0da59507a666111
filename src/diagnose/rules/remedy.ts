/** The next command for a lock in each state. */

import { describeHolder, podOf } from "../../lock/holder.ts";
import { migrationMarker, purposeOfLock } from "../../lock/lock.ts";
import type { LockReport } from "../../lock/report.ts";
import { migrationAdvice, podCommand, releaseCommand } from "../../output/words/commands.ts";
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
      if (!pod) return [release("if its holder does no work, to depose it", "--force")];
      return [
        { purpose: "to see what the leader does", command: podCommand("logs", pod, "--all-containers", "--tail=100") },
        // `--evict` takes no Pod that only a clue points to.
        release("if it does no work, to make it step down", holder?.clue || pod.isStatic ? "--force" : "--evict"),
      ];
    case "Stuck":
      return [release("to free it now")];
    case "Fenced":
      return [release("if that release was interrupted, to finish it", "--force")];
    case "Unknown":
      if (holder && !pod && !lock.timed)
        return [{ purpose: "ask someone who is allowed to get pods in its namespace" }];
      return [
        release(
          `only if you are certain that ${holder ? describeHolder(holder) : "its leader"} has stopped`,
          "--assume-stopped",
        ),
      ];
    case "Expired":
      return pod && stillRuns(report) ? [{ purpose: "to restart the Pod", command: podCommand("delete", pod) }] : [];
    case "Abandoned":
      return [
        { purpose: "to preview its removal", command: ["leader", "prune", "-n", lock.namespace, "--older-than=1d"] },
      ];
    default:
      return [];
  }
}

export function stillRuns({ holder }: LockReport): boolean {
  const pod = podOf(holder);
  return pod?.phase === "Running" && !pod.terminating;
}
