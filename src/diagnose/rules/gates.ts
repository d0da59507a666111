/** The gates that stand. One that no run attends to keeps new Pods out of their elections until someone goes on. */

import {
  GATE_KEY,
  gateCommand,
  hasLapsed,
  isAttended,
  quietMsOf,
  type StoredGate,
  type UnreadableGate,
  WATCHER_LABEL,
  workloadsOf,
} from "../../lock/gate.ts";
import { INSTALLED_POLICY, ownPolicyOf } from "../../lock/gate-policy.ts";
import { type Named, nameOf } from "../../lock/object.ts";
import { formatSpan } from "../../lock/time.ts";
import { removalAdvice } from "../../output/words/commands.ts";
import { type Problem, problem } from "./problem.ts";

export function isWatched(found: StoredGate | UnreadableGate, serverNowMs: number): boolean {
  if (!("gate" in found) || !found.gate.watcher) return false;
  return isAttended(found.gate, serverNowMs) && !hasLapsed(found.gate, serverNowMs);
}

export function gateProblem(found: StoredGate | UnreadableGate, serverNowMs: number): Problem {
  if ("problem" in found) {
    const subject = { kind: "serviceaccount", namespace: found.namespace, name: found.name };
    const message = `this gate ${found.problem}, and may keep Pods out of their elections`;
    return problem("left-gate", subject, message, removalAdvice(found));
  }
  const { gate } = found;
  const [workload] = workloadsOf(gate);
  const revisionName = `revision ${gate.revision.split("/").at(-1)}`;
  const locks = gate.shared ? `any lock but ${nameOf(gate.shared)}` : "a lock";
  const effect = {
    setting: "lets only its running Pods lead",
    open: `lets only ${revisionName} take ${locks}`,
    closing: `lets no Pod take ${locks}`,
    lifted: "is lifted, but not yet removed",
  }[gate.stage];
  const quiet = formatSpan(quietMsOf(gate, serverNowMs));
  const abort = {
    purpose: "to remove the gate, once only one revision has Pods",
    command: gateCommand(gate, "--abort"),
  };
  if (gate.watcher) {
    const { namespace = gate.namespace } = gate.watcher.pod ?? {};
    const state = hasLapsed(gate, serverNowMs) ? "has lapsed and keeps nobody out" : effect;
    const look = {
      purpose: "to see why",
      command: ["describe", "pods", "-n", namespace, `--selector=${WATCHER_LABEL}`],
    };
    return problem(
      "quiet-watcher",
      workload,
      `its watcher has been quiet for ${quiet}, and its gate ${state}`,
      look,
      abort,
    );
  }
  if (hasLapsed(gate, serverNowMs)) {
    const remove = { ...abort, purpose: "to remove it" };
    return {
      ...problem("left-gate", workload, "an upgrade left its gate, which has lapsed and keeps nobody out", remove),
      mayBeNormal: true,
    };
  }
  if (isAttended(gate, serverNowMs)) {
    return { ...problem("left-gate", workload, `an upgrade is under way, and its gate ${effect}`), mayBeNormal: true };
  }
  return problem(
    "left-gate",
    workload,
    `an upgrade left its gate ${quiet} ago, which ${effect}`,
    { purpose: "to follow the rollout to its end", command: gateCommand(gate) },
    abort,
  );
}

export function orphanProblem(orphan: Named & { id: string }): Problem {
  const kinds = "validatingadmissionpolicybindings,validatingadmissionpolicies";
  return problem(
    "left-gate",
    { kind: "serviceaccount", ...orphan },
    `this gate was deleted, but its admission policy ${ownPolicyOf(orphan)} may still keep Pods out of their elections`,
    {
      purpose: "to remove it, once only one revision has Pods",
      command: ["delete", kinds, `--selector=${GATE_KEY}=${orphan.id}`],
    },
  );
}

/** `account` is that of an extension API server. */
export function blindServerProblem(account: Named): Problem {
  return problem(
    "policy-breaks-server",
    { kind: "serviceaccount", ...account },
    `its extension API server may not list ServiceAccounts, so it is unready for as long as the policy ${INSTALLED_POLICY} is installed`,
    {
      purpose: "for the role that it needs, to pass to `kubectl apply -f -`",
      command: ["leader", "manifests", "policy", "--extension-servers"],
    },
  );
}
