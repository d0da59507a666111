import type { Library } from "../../lock/library.ts";
import type { Rollout } from "../../lock/marker.ts";
import type { Edit } from "../../lock/object.ts";
import { reverse } from "../../lock/rollout.ts";
import type { Route } from "../commands.ts";
import type { Journal } from "../journal/journal.ts";

/** One lock's way from its source to its target. Every way back is the same move with the two swapped. */
export interface Move {
  source: Journal;
  target: Journal;
  /** Undefined when no workload is known. */
  rollout: Rollout | undefined;
  /** For a target that we create, so that a Helm chart which contains it can adopt it. */
  whenCreated?: Edit;
}

export interface LegOptions {
  reserveOnly: boolean;
  now: boolean;
  evict: boolean;
  unseal: boolean;
  /** How long to wait for a successor; 0 for not at all. */
  successorWaitMs: number;
  /** An abort or an automatic return, which ends once a successor leads: the Pods on the other side are to stay. */
  goesBack?: boolean;
  /** The leg exists only because the other way found no successor. If one turns up after all, it gives way. */
  givesWay?: boolean;
}

/** A target that nobody has held is taken to be for the source's library. */
export function targetLibrary({ source, target }: Move): Library | undefined {
  return target.library ?? (target.durationS === undefined ? source.library : undefined);
}

export function swapMove({ source, target, rollout }: Move): Move {
  return { source: target, target: source, rollout: rollout && reverse(rollout) };
}

export function routesOf(moves: Move[]): Route[] {
  return moves.map(({ source, target }) => ({ source: source.lock, target: target.lock }));
}
