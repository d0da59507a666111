/** What a migration warns of. Most are electors that a fence will harm, or not hold back once we have gone. */

import { isExposed } from "../../lock/fence.ts";
import { electorsThatBreakIn } from "../../lock/library.ts";
import { type Facts, type Locks, locksOf } from "../../runtime/steps/facts.ts";
import type { MigrateOptions } from "../../runtime/steps/options.ts";
import type { Warning } from "../../runtime/steps/progress.ts";
import type { LockHistory } from "../../safety/ledger.ts";
import { type Move, targetLibrary } from "./move.ts";

/** Before the first write, about the fence that the run is to leave, where the locks show their library. */
export function libraryWarning(
  locks: Locks,
  reserveOnly: boolean,
  policyInForce: boolean | undefined,
): Warning | undefined {
  const { lock } = reserveOnly ? locks.target : locks.source;
  const library = reserveOnly ? targetLibrary(locks) : locks.source.library;
  if (!library || !lock.timed) return undefined;
  const canBar = lock.parts[0].format.bar !== undefined;
  if (canBar && library.crashesOnBar && !reserveOnly) return { about: "seal-crashes", lock, library };
  if (policyInForce) return undefined;
  if (canBar) return library.crashesOnBar ? { about: "reservation-crashes", lock, library, policyInForce } : undefined;
  return library.hasOwnDuration ? { about: "breaks-in", lock, library, policyInForce } : undefined;
}

/** At the end of a run, about the fences that it leaves. */
export function unattendedWarning(histories: LockHistory[], policyInForce: boolean | undefined): Warning | undefined {
  const locks = histories.map(({ lock }) => lock).filter(({ parts }) => isExposed(parts[0]));
  const library = histories.find((history) => history.library)?.library;
  const identities = histories.flatMap(({ leaders, opening }) => [...leaders, ...(opening?.deposed ?? [])]);
  const names = histories.map(({ lock }) => lock.name);
  const electors = electorsThatBreakIn(library, identities.map(({ identity }) => identity).filter(Boolean), names);
  return policyInForce || locks.length === 0 || electors.length === 0
    ? undefined
    : { about: "unattended", locks, electors, policyInForce };
}

/** `--unseal` speaks of the source, and is easily meant for the seal that an abort left on the target. */
export function unsealWarning(routes: Move[], { unseal, abort }: MigrateOptions, facts: Facts): Warning | undefined {
  const route = routes.find((move) => {
    const { source, target } = locksOf(move, facts);
    return target.lock.marker?.role === "sealed" && !source.lock.marker;
  });
  return unseal && !abort && route ? { about: "unseal-migrates", route, routes } : undefined;
}
