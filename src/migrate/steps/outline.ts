import { type Facts, locksOf } from "../../runtime/steps/facts.ts";
import type { PlannedLock, PlannedStep } from "../../runtime/steps/progress.ts";
import { podToEvict } from "../../safety/eviction.ts";
import { silenceNeededMs, unproved } from "../../safety/ledger.ts";
import { isSealed } from "../../safety/permit.ts";
import { optionsOf } from "./attempt.ts";
import type { Handover, HandoverOptions } from "./handover.ts";
import type { Migration } from "./migration.ts";
import { isClosed, keepFromDeletion, sealHolds } from "./move.ts";
import { STALL_MS } from "./rollout-trigger.ts";

/** What a migration will do, for a dry run and for the question before it. */
export function outline(migration: Migration, facts: Facts): PlannedStep[] {
  const { handovers } = migration;
  const options = optionsOf(migration);
  const opened = handovers.filter(({ opensTarget }) => opensTarget);
  const isAtRisk = ({ source }: Handover) => keepFromDeletion(facts.history(source)).length > 0;
  return [
    ...opened.map((it): PlannedStep => ({ do: "reserve", ...planned(it, "target") })),
    ...opened.filter(isAtRisk).map((it): PlannedStep => ({ do: "keep", ...planned(it, "source") })),
    ...(facts.upgrade.state === "pending" ? [{ do: "run-upgrade" } as const] : []),
    ...(options.reserveOnly ? [] : handovers.flatMap((handover) => outlineHandover(handover, options, facts))),
  ];
}

function outlineHandover(handover: Handover, options: HandoverOptions, facts: Facts): PlannedStep[] {
  const { rollout, opensTarget } = handover;
  const { source } = locksOf(handover, facts);
  const { evict, unseal, goesBack, successorWaitMs } = options;
  const leaders = unproved(source, facts.nowMs);
  const pods = leaders
    .map((it) => podToEvict(source, it, facts.pods))
    .flatMap((it) => (it.kind === "pod" ? it.pod : []));
  const seals = opensTarget || !isSealed(source);
  const follows = opensTarget && !isClosed(source) && !options.now;
  const confirms = successorWaitMs > 0 && opensTarget;
  const mustGuard = source.lock.kind === "lease" && !options.allowUnguarded && !sealHolds(source, facts);
  const stallMs = source.lock.timed || evict ? STALL_MS : undefined;
  const steps: (PlannedStep | false | undefined)[] = [
    follows && rollout && { do: "follow-rollout", workload: rollout.toWorkload ?? rollout.workload, stallMs },
    evict && pods.length > 0 && { do: "evict", pods },
    seals && { do: "fence", ...planned(handover, "source") },
    leaders.length > 0 && { do: "prove", leaders, silenceMs: silenceNeededMs(source) },
    seals && { do: "seal", ...planned(handover, "source") },
    opensTarget && { do: "open", ...planned(handover, "target") },
    confirms && { do: "confirm", waitMs: successorWaitMs, goesBack: !goesBack },
    rollout && (unseal || (confirms && !goesBack) || mustGuard) && { do: "guard" },
    unseal && { do: "unseal", ...planned(handover, "source") },
  ];
  return steps.filter((step) => typeof step === "object");
}

function planned(handover: Handover, side: "source" | "target"): PlannedLock {
  return { lock: handover[side], showsNamespace: handover.source.namespace !== handover.target.namespace };
}
