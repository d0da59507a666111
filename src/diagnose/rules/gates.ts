/** The gates that stand. One that no run attends to keeps new Pods out of their elections until someone goes on. */

import { gateCommand, type StoredGate, type UnreadableGate, workloadsOf } from "../../lock/gate.ts";
import { formatSpan, parseTime, SECOND_MS } from "../../lock/time.ts";
import { removalAdvice } from "../../output/words/commands.ts";
import { type Problem, problem } from "./problem.ts";

/** A run writes its gate every few seconds. */
const ATTENDED_MS = 10 * SECOND_MS;

export function gateProblem(found: StoredGate | UnreadableGate, serverNowMs: number): Problem {
  if ("problem" in found) {
    const subject = { kind: "serviceaccount", namespace: found.namespace, name: found.name };
    const message = `this gate ${found.problem}, and may keep Pods out of their elections`;
    return problem("left-gate", subject, message, removalAdvice(found));
  }
  const { gate } = found;
  const [workload] = workloadsOf(gate);
  const effect = {
    setting: "lets only its running Pods lead",
    open: "lets only the Pods that it lists take new locks",
    closing: "lets no Pod take a lock",
    lifted: "is lifted",
  }[gate.stage];
  const idleMs = serverNowMs - (parseTime(gate.attended) ?? 0);
  if (idleMs < ATTENDED_MS) {
    return { ...problem("left-gate", workload, `an upgrade is under way, and its gate ${effect}`), mayBeNormal: true };
  }
  return problem(
    "left-gate",
    workload,
    `an upgrade left its gate ${formatSpan(idleMs)} ago, which ${effect}`,
    { purpose: "to follow the rollout to its end", command: gateCommand(gate) },
    { purpose: "to remove the gate, once only one revision has Pods", command: gateCommand(gate, "--abort") },
  );
}
