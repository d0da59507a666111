/** What the end of a leg means to the user. */

import { nameOf } from "../../lock/object.ts";
import { formatSpan } from "../../lock/time.ts";
import { livePodOf } from "../journal/suspect.ts";
import { type Ending, ending, type Finding, finding, type Status } from "../outcome.ts";
import type { View } from "../step.ts";
import { tellFinished, tellStanding } from "./account.ts";
import type { Leg, LegEnd } from "./leg.ts";
import type { Move } from "./move.ts";
import type { Request } from "./request.ts";
import { podsOn } from "./sides.ts";

export function standing(moves: Move[], request: Request): Finding {
  return finding(moves.map(tellStanding).join("; ") || "no lock was changed", ...request.waysOn());
}

export function endingOf(end: LegEnd, leg: Leg, request: Request, view: View): Ending {
  const { message, advice } = standing(leg.moves, request);
  const waited = formatSpan(leg.options.successorWaitMs);
  const failure = view.upgrade.state === "failed" ? `the upgrade command ${view.upgrade.how}` : undefined;
  if (end === "finished") return finished(leg, request, view, failure);
  if (end === "upgrade-failed") return ending("failed", `${failure}: ${message}`, ...advice);
  if (end === "replaced") return ending("failed", `another run has taken over: ${message}`);
  const which = end === "split" ? "only some locks found a successor" : "no successor came";
  return ending("unfinished", `${which} in ${waited}: ${message}`, ...advice);
}

function finished(leg: Leg, request: Request, view: View, upgradeFailure: string | undefined): Ending {
  const { handovers, options } = leg;
  const told = handovers.map((handover) => finding(tellFinished(handover, options, view)));
  const breaches = handovers.flatMap(({ guard: { intruders }, move }) =>
    intruders.length === 0
      ? []
      : finding(
          `${intruders.join(" and ")} broke the seal on ${nameOf(move.source.lock)} and may have led beside the ` +
            "successor until we fenced it again: remove whatever still runs the old version",
        ),
  );
  const failures = upgradeFailure ? [finding(upgradeFailure, ...(told.length > 0 ? [request.rollBack] : []))] : [];
  const problems = [...breaches, ...failures];
  return { status: problems.length > 0 ? "failed" : successStatus(leg), findings: [...problems, ...told] };
}

function successStatus({ options, handovers, journals }: Leg): Status {
  if (options.reserveOnly) return handovers.some(({ opensTarget }) => opensTarget) ? "reserved" : "unchanged";
  if (options.goesBack && handovers.length > 0) return "aborted";
  if (handovers.some(({ opensTarget }) => opensTarget)) return "migrated";
  if (options.unseal && handovers.length > 0) return "unsealed";
  return journals.some(({ claimed }) => claimed) ? "migrated" : "unchanged";
}

export function wentBack(forward: Leg, back: Leg, request: Request, view: View): Ending {
  const targets = forward.moves.map(({ target }) => nameOf(target.lock)).join(" or ");
  const why = `nobody took ${targets} in ${formatSpan(forward.options.successorWaitMs)}, so we went back`;
  const told = back.handovers.map((handover) => tellFinished(handover, back.options, view));
  const retry = { purpose: "to try again, once the new version competes for its lock", command: request.again() };
  return ending("went-back", `${why}: ${told.join("; ")}`, retry);
}

/** Whether a Pod that could lead under the source is still there. */
export function hasOldPods({ source, rollout }: Move, { sight }: View): boolean {
  if (rollout) return podsOn("old", rollout, sight).some(({ terminating }) => !terminating);
  return source.deposed.some((suspect) => livePodOf(suspect, sight.history));
}
