/** A leg in words: what it will do, how it stands, and what it did. */

import { holderOf, type Lock, migrationMarker } from "../../lock/lock.ts";
import { nameOf } from "../../lock/object.ts";
import { formatSpan } from "../../lock/time.ts";
import { describeSuspect } from "../journal/suspect.ts";
import type { View } from "../step.ts";
import { tellSuccession } from "../succession.ts";
import { present } from "../words.ts";
import type { Handover } from "./handover.ts";
import type { Leg } from "./leg.ts";
import type { LegOptions, Move } from "./move.ts";
import { STALL_MS } from "./trigger.ts";

/** Two locks can differ in nothing but their namespace. */
function namesOf({ source, target }: Move): { source: string; target: string } {
  const name = (lock: Lock) =>
    nameOf(lock) + (source.lock.namespace === target.lock.namespace ? "" : ` in ${lock.namespace}`);
  return { source: name(source.lock), target: name(target.lock) };
}

export function outline({ handovers, options }: Leg, view: View): string[] {
  const reservations = handovers
    .filter(({ opensTarget }) => opensTarget)
    .map(({ move }) => `reserve ${namesOf(move).target}`);
  const upgrade = view.upgrade.state === "pending" ? ["run the upgrade command"] : [];
  const rest = options.reserveOnly ? [] : handovers.flatMap((handover) => outlineHandover(handover, options, view));
  return [...reservations, ...upgrade, ...rest];
}

function outlineHandover({ move, opensTarget, hasBegun }: Handover, options: LegOptions, view: View): string[] {
  const { source, target } = namesOf(move);
  const { rollout } = move;
  const { lock, silenceNeededMs } = move.source;
  const who = move.source.unproved(view.nowMs).map(describeSuspect).join(" and ");
  const isSealed = !opensTarget && move.source.isFenced && lock.marker?.role === "sealed";
  const follows = opensTarget && !hasBegun && !options.now && rollout;
  const stall = lock.timed || options.evict ? `, or a new Pod has been unready for ${formatSpan(STALL_MS)}` : "";
  const confirms = options.successorWaitMs > 0 && opensTarget;
  return present([
    follows &&
      `wait until a new Pod of ${nameOf(rollout.toWorkload ?? rollout.workload)} runs and the old leader is stopping${stall}`,
    options.evict && who && `evict ${who}, if still running`,
    !isSealed && `fence ${source}`,
    who && `wait for ${who} to end${lock.timed ? `, or for ${formatSpan(silenceNeededMs)} without a renewal` : ""}`,
    !isSealed && `seal ${source}`,
    opensTarget && `open ${target}`,
    confirms &&
      `wait ${formatSpan(options.successorWaitMs)} for a successor${options.goesBack ? "" : ", and go back if none comes"}`,
    rollout &&
      (options.unseal || (confirms && !options.goesBack)) &&
      "guard the seal until the Pods that would use it have gone",
    options.unseal && `unseal ${source}`,
  ]);
}

/** The state of both locks, and who may lead. */
export function tellStanding(move: Move): string {
  const names = namesOf(move);
  const isClosed = (lock: Lock) => migrationMarker(lock) !== undefined && lock.parts.some((part) => part.fenced);
  const state = (lock: Lock) => {
    if (isClosed(lock)) return migrationMarker(lock)?.role;
    return holderOf(lock) ? `held by ${holderOf(lock)}` : "open";
  };
  const [source, target] = [move.source.lock, move.target.lock];
  const nobody = isClosed(source) && isClosed(target) ? ", so nobody leads" : "";
  return `${names.source} is ${state(source)} and ${names.target} is ${state(target)}${nobody}`;
}

export function tellFinished(handover: Handover, options: LegOptions, view: View): string {
  const { move, opensTarget } = handover;
  const { source, target } = namesOf(move);
  if (options.reserveOnly) {
    return opensTarget
      ? `${target} is reserved, and ${source} is untouched`
      : `${target} is in use already: nothing to reserve`;
  }
  const succession = handover.succeeding.report(view);
  const closed = `${source} is ${options.unseal ? "unsealed" : "sealed"}`;
  if (!succession.successor) return `${closed}, and ${target} is open`;
  const told = opensTarget ? succession : { ...succession, previous: undefined, leaderlessMs: undefined };
  return `${closed}; under ${target}, ${tellSuccession(told)}`;
}
