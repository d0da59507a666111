import { nameOf } from "../../lock/object.ts";
import { STALL_MS } from "../../lock/rollout.ts";
import { formatSpan } from "../../lock/time.ts";
import type { Route } from "../../output/words/commands.ts";
import { present } from "../../output/words/grammar.ts";
import { lockWords, provingWords } from "../../output/words/names.ts";
import { locksOf, podsToEvict } from "../../runtime/steps/facts.ts";
import { silenceNeededMs, unproved } from "../../safety/ledger.ts";
import { isSealed } from "../../safety/permit.ts";
import { optionsOf } from "./attempt.ts";
import type { Handover, HandoverOptions } from "./handover.ts";
import type { Migration } from "./migration.ts";
import { isClosed, keepFromDeletion, type MigrationFacts, sealHolds } from "./move.ts";

/** What a migration will do, for a dry run and for the question before it. */
export function describePlan(migration: Migration, facts: MigrationFacts): string[] {
  const { handovers } = migration;
  const options = optionsOf(migration);
  const opened = handovers.filter(({ opensTarget }) => opensTarget);
  const isAtRisk = ({ source }: Handover) => keepFromDeletion(facts.history(source)).length > 0;
  return [
    ...opened.map((it) => `reserve ${namesOf(it).target}`),
    ...opened.filter(isAtRisk).map((it) => `mark ${namesOf(it).source}, so that the upgrade does not delete it`),
    ...(facts.upgrade.state === "pending" ? ["run the upgrade command"] : []),
    ...(options.reserveOnly ? [] : handovers.flatMap((handover) => describeHandover(handover, options, facts))),
  ];
}

function describeHandover(handover: Handover, options: HandoverOptions, facts: MigrationFacts): string[] {
  const { rollout, opensTarget } = handover;
  const { source } = locksOf(handover, facts);
  const { evict, unseal, goesBack, successorWaitMs } = options;
  const leaders = unproved(source, facts.nowMs);
  const pods = podsToEvict(source, facts);
  const seals = opensTarget || !isSealed(source);
  const follows = opensTarget && !isClosed(source) && !options.now;
  const confirms = successorWaitMs > 0 && opensTarget;
  const mustGuard = source.lock.kind === "lease" && !options.allowUnguarded && !sealHolds(source, facts);
  const stall = source.lock.timed || evict ? `, or a new Pod has been unready for ${formatSpan(STALL_MS)}` : "";
  const workload = rollout && nameOf(rollout.toWorkload ?? rollout.workload);
  const guards = rollout && (unseal || (confirms && !goesBack) || mustGuard);
  const names = namesOf(handover);
  return present([
    follows && workload && `wait until a new Pod of ${workload} runs and the old leader is stopping${stall}`,
    evict && pods.length > 0 && `evict ${pods.map(({ name }) => `pod ${name}`).join(" and ")}`,
    seals && `fence ${names.source}`,
    leaders.length > 0 && provingWords(leaders, silenceNeededMs(source)),
    seals && `seal ${names.source}`,
    opensTarget && `open ${names.target}`,
    confirms && `wait ${formatSpan(successorWaitMs)} for a successor${goesBack ? "" : ", and go back if none comes"}`,
    guards && "keep the old lock closed until the Pods that would use it have gone",
    unseal && `unseal ${names.source}`,
  ]);
}

export function namesOf({ source, target }: Route): { source: string; target: string } {
  const showsNamespace = source.namespace !== target.namespace;
  return { source: lockWords(source, showsNamespace), target: lockWords(target, showsNamespace) };
}
