/** Why an upgrade's command was not run, and the ways on. */

import { gateNameOf } from "../../lock/gate.ts";
import { migrationMarker } from "../../lock/lock.ts";
import { nameOf } from "../../lock/object.ts";
import { describeRights } from "../../lock/rights.ts";
import { migrationAdvice, undoCommand } from "../../output/words/commands.ts";
import { type Advice, type Finding, finding } from "../../output/words/outcome.ts";
import { commandWords, type UpgradeAsked, upgradeAgain } from "../../runtime/steps/again.ts";
import { type GateRefusal, MAX_GATED_PODS } from "./preflight.ts";

export function gateRefusalWords(refusal: GateRefusal, asked: UpgradeAsked): Finding {
  const { workload } = refusal;
  const { namespace } = workload;
  const name = nameOf(workload);
  const noGate = (why: string, ...first: Advice[]) =>
    finding(
      `no gate can be set on ${name}: ${why}`,
      ...first,
      { purpose: "if a lock changes, name it and its successor; see", command: ["leader", "migrate", "--help"] },
      {
        purpose: "if you know that no lock changes",
        command: upgradeAgain(asked, { sameLocks: true, reserveOnly: false }),
      },
    );
  switch (refusal.why) {
    case "too-old":
      return noGate("gates need Kubernetes 1.30 or later");
    case "no-policy":
      return noGate(
        `no admission policy enforces gates in ${namespace}${refusal.objection ? ` (${refusal.objection})` : ""}`,
        {
          purpose: "for the policy that an administrator installs once",
          command: ["leader", "manifests", "policy", `--gates-in=${namespace}`],
        },
      );
    case "rights":
      return noGate(`you are not allowed to ${describeRights(refusal.missing)}`, {
        purpose: "for a role with those rights",
        command: ["leader", "manifests", "rbac", "gate", name, "-n", namespace],
      });
    case "no-token":
      return noGate("its Pods have no token that names them, and write no holder that does");
    case "too-many-pods":
      return noGate(`it has more than ${MAX_GATED_PODS} Pods`);
    case "namesake":
      return noGate(`pod ${refusal.pod.name} is not its own, and has a name like those that are`);
    case "per-node": {
      const some = refusal.locks.slice(0, 2).map(nameOf).join(" and ");
      return noGate(
        `it has a lock for each node, such as ${some}, so upgraded nodes would have no leader until the last`,
      );
    }
    case "off-limits":
      return noGate(`a gate does not know the election of ${nameOf(refusal.lock)} (${refusal.reason})`);
    case "two-revisions":
      return finding(
        `${name} has Pods of more than one revision (${refusal.pods.map((pod) => pod.name).join(", ")}) and no gate, so each may lead already`,
        { purpose: "to wait until that rollout has ended", command: ["rollout", "status", name, "-n", namespace] },
        { purpose: "to look for two leaders", command: ["leader", "check", name, "-n", namespace] },
      );
    case "unreadable-gate":
      return finding(`the gate on ${name} ${refusal.problem}`, {
        purpose: "to remove it, once only one revision has Pods",
        command: ["delete", `serviceaccount/${gateNameOf(workload)}`, "-n", namespace],
      });
    case "other-replacement":
      return finding(`the gate on ${name} is not for that --to-workload`, {
        purpose: "to remove it first",
        command: refusal.command,
      });
    case "in-migration": {
      const marker = migrationMarker(refusal.lock);
      const advice = marker ? migrationAdvice(refusal.lock, marker) : [];
      return finding(`${nameOf(refusal.lock)} is in a migration of ${name} that has not ended`, ...advice);
    }
    case "returns-to-seal":
      return finding(`a rollback would return ${name} to ${nameOf(refusal.lock)}, which an earlier migration sealed`, {
        purpose: "to take that migration back with it",
        command: undoCommand(workload, ...commandWords(asked.command)),
      });
  }
}
