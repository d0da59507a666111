import { nameOf } from "../../lock/object.ts";
import { describeRights } from "../../lock/rights.ts";
import { wrongTargetFinding } from "../../migrate/steps/wrong-target.ts";
import { unplacedWords } from "../../output/summary.ts";
import { POLICY_ADVICE } from "../../output/words/commands.ts";
import { either } from "../../output/words/grammar.ts";
import { type Finding, finding } from "../../output/words/outcome.ts";
import { type MigrateAsked, migrateAgain } from "./again.ts";
import type { Warning } from "./progress.ts";
import { refusalWords } from "./refusal-words.ts";

export function warningWords(warning: Warning, asked: MigrateAsked | undefined): Finding {
  switch (warning.about) {
    case "seal-crashes":
      return finding(
        `${usedBy(warning)}, which crashes on a sealed lock: any old Pod that remains will keep restarting`,
      );
    case "reservation-crashes":
      return withoutPolicy(
        warning,
        `${usedBy(warning)}, which crashes on this reservation: new Pods will keep restarting until you go on`,
      );
    case "breaks-in":
      return withoutPolicy(
        warning,
        `${usedBy(warning)}, which takes a closed lock one lease duration after this plugin has stopped, and so gives two leaders`,
      );
    case "unattended":
      return withoutPolicy(
        warning,
        `while this plugin is not running, ${warning.locks.map(nameOf).join(" and ")} will not hold back ${either(warning.electors)}`,
      );
    case "wrong-target":
      return wrongTargetFinding(warning.route, warning.lock, warning.isReserved);
    case "account":
      return finding(
        `service account ${warning.account.name} may not ${describeRights(warning.missing)}: unless the upgrade ` +
          `grants that, no Pod can take ${nameOf(warning.lock)}`,
      );
    case "no-workload":
      return finding(
        `we cannot tell which workload holds ${nameOf(warning.lock)}, so we follow the one that the upgrade command ` +
          `changes in ${warning.lock.namespace}. If it changes none, its success starts the handover`,
      );
    case "not-opened":
      return finding(
        `we could not open ${nameOf(warning.lock)}, so a standby will wait out its lease: ${warning.reason}`,
      );
    case "no-standby": {
      const { pod, owner, node } = warning;
      const others = owner.kind === "pod" ? `no other ${owner.name} Pod` : `no other Pod of ${nameOf(owner)}`;
      const where = node ? " on another node" : "";
      return finding(
        `pod ${pod.name} has no standby: ${others} will be running${where}, so nobody leads until a Pod starts or restarts`,
      );
    }
    case "node-may-win":
      return finding(
        `the admission policy for successors is not in force, so a Pod on node ${warning.node} may take a lock again`,
        POLICY_ADVICE,
      );
    case "stranger-chosen":
      return finding(
        `pod ${warning.pod.name} is not part of the leader's ${nameOf(warning.owner)}, and may not compete`,
      );
    case "left-behind": {
      const { refusal } = warning;
      const message =
        refusal.why === "rights"
          ? `you may not ${describeRights(refusal.missing)}`
          : refusalWords(refusal, () => []).message;
      return finding(`pod ${warning.pod.name} also holds ${nameOf(warning.lock)}, which we will not free: ${message}`);
    }
    case "untraced": {
      const question = warning.node ? `it runs on ${warning.node}` : "it is a Pod of a workload that you named";
      return finding(`${unplacedWords(warning.reports, question)}. We leave it alone`);
    }
    case "workload-deleted":
      return finding(
        `${nameOf(warning.workload)} has been deleted. A workload that replaces it is gated only with --to-workload`,
      );
    case "hidden-pods":
      return finding(
        `you are not allowed to list pods in ${warning.namespace}, so we cannot follow ${nameOf(warning.workload)}`,
      );
    case "unseal-migrates": {
      const [source, target] = [warning.route.source, warning.route.target].map(nameOf);
      const abort = { abort: true, now: false, command: undefined };
      return finding(`this migrates to ${target}, and then unseals ${source}`, {
        purpose: `only to lift the seal on ${target}`,
        command: asked && migrateAgain(warning.routes, asked)(abort),
      });
    }
  }
}

function usedBy({ lock, library }: Extract<Warning, { library: unknown }>): string {
  return `${nameOf(lock)} is for ${library.title}`;
}

function withoutPolicy({ policyInForce }: { policyInForce: false | undefined }, harm: string): Finding {
  const policy =
    policyInForce === false ? "the admission policy is not in force" : "unless the admission policy is in force";
  return finding(`${policy}: ${harm}`, POLICY_ADVICE);
}
