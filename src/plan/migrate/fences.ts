/** The two fences of a move. Each one's marker names the other lock, so that either is enough to go on from. */

import { templateOf } from "../../lock/fence.ts";
import { idOf } from "../../lock/lock.ts";
import type { Marker, Role } from "../../lock/marker.ts";
import type { Journal } from "../journal/journal.ts";
import { asDisplaced } from "../journal/suspect.ts";
import type { View } from "../step.ts";
import { markerFor, type Upkeep, upkeep } from "../writes.ts";
import { type LegOptions, type Move, targetLibrary } from "./move.ts";

export function keepSource(move: Move, role: "fenced" | "sealed", view: View): Upkeep {
  const marker = markerOn(move, move.source, role, view);
  return upkeep(move.source, { marker, serverNowMs: view.serverNowMs }, view.nowMs);
}

export function keepReserved(move: Move, options: LegOptions, view: View): Upkeep {
  const { target, whenCreated } = move;
  const marker = { ...markerOn(move, target, "reserved", view), library: targetLibrary(move)?.id };
  const fence = { marker, serverNowMs: view.serverNowMs, whenCreated, isGentle: isGentle(move, options, view) };
  return upkeep(target, fence, view.nowMs);
}

/** New Pods that crash never finish a rollout, so theirs is barred only where nothing else would hold them back. */
export function isGentle(move: Move, { reserveOnly }: LegOptions, { policyInForce }: View): boolean {
  return targetLibrary(move)?.crashesOnBar === true && !(reserveOnly && policyInForce === false);
}

function markerOn({ source, target, rollout }: Move, journal: Journal, role: Role, view: View): Marker {
  const other = journal === source ? target : source;
  const lastHolder = other.current ?? other.suspects.findLast(({ identity }) => identity);
  const partner = {
    ...idOf(other.lock),
    durationSeconds: other.durationS,
    holder: lastHolder && asDisplaced(lastHolder),
  };
  // A new annotation is written in the dialect of the old one.
  return { ...markerFor(journal, role, view.nowMs), partner, rollout, record: templateOf(other.lock.parts[0]) };
}
