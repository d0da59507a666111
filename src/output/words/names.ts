/** How sentences name leaders and locks. */

import { describeHolder, type Holder, placeOf } from "../../lock/holder.ts";
import { podNameOf } from "../../lock/marker.ts";
import { nameOf, type ObjectRef, sameName } from "../../lock/object.ts";
import { formatSpan } from "../../lock/time.ts";
import type { PossibleLeader } from "../../safety/ledger.ts";
import type { Succession } from "./outcome.ts";

export function leaderWords(leader: PossibleLeader): string {
  const pod = podNameOf(leader);
  return pod ? `pod ${pod}` : leader.identity || "whoever last held it";
}

export function leadersWords(leaders: readonly PossibleLeader[]): string {
  return leaders.map(leaderWords).join(" and ");
}

/** Two locks can differ in nothing but their namespace. */
export function lockWords(lock: ObjectRef, showsNamespace: boolean): string {
  return showsNamespace ? `${nameOf(lock)} in ${lock.namespace}` : nameOf(lock);
}

/** The step of a plan that waits for a proof. `silenceMs` is infinite where silence proves nothing. */
export function provingWords(leaders: readonly PossibleLeader[], silenceMs: number): string {
  const silence = Number.isFinite(silenceMs) ? `, or for ${formatSpan(silenceMs)} without a renewal` : "";
  return `wait for ${leadersWords(leaders)} to end${silence}`;
}

export function holderWords(holder: Holder): string {
  return `${describeHolder(holder)}${holder.clue && !holder.isCertain ? " (probably)" : ""}`;
}

/** Who leads now, and how that came about, as a clause. */
export function successionWords(succession: Succession): string {
  const { previous, successor } = succession;
  if (!successor) return "nobody has taken it";
  const [before, after] = [previous && placeOf(previous), placeOf(successor)];
  const isSame = previous?.identity === successor.identity || (before && after && sameName(before, after));
  const who = isSame
    ? `the same ${after ? "" : "holder "}${holderWords(successor)} leads again`
    : `${holderWords(successor)} leads${previous ? ` in place of ${holderWords(previous)}` : ""}`;
  const gap = gapWords(succession);
  return gap ? `${who} (no leader for ${gap})` : who;
}

/** Without seeing the old leader end, we cannot tell for how much of the silence it worked on. */
export function gapWords({
  leaderlessMs,
  wasLeaderless,
  proof,
}: Pick<Succession, "leaderlessMs" | "wasLeaderless" | "proof">) {
  const roughly = wasLeaderless ? "at least" : proof === "termination" ? "about" : "up to";
  return leaderlessMs === undefined ? undefined : `${roughly} ${(leaderlessMs / 1000).toFixed(1)}s`;
}

/** In a line of progress. */
export const MAX_PODS_NAMED = 3;
