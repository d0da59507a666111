/** What a migration warns of. Most are electors that a fence will harm, or not hold back once we have gone. */

import { isExposed } from "../../lock/fence.ts";
import { electorsThatBreakIn } from "../../lock/library.ts";
import { nameOf } from "../../lock/object.ts";
import { POLICY_ADVICE } from "../../output/words/commands.ts";
import { either } from "../../output/words/grammar.ts";
import { type Remark, remark } from "../../output/words/outcome.ts";
import { type Locks, locksOf } from "../../runtime/steps/facts.ts";
import type { LockHistory } from "../../safety/ledger.ts";
import { type MigrationFacts, type Move, targetLibrary } from "./move.ts";
import { type MigrateOptions, migrateAgain } from "./options.ts";

/** Before the first write, about the fence that the run is to leave, where the locks show their library. */
export function libraryWarning(
  locks: Locks,
  reserveOnly: boolean,
  policyInForce: boolean | undefined,
): Remark | undefined {
  const { lock } = reserveOnly ? locks.target : locks.source;
  const library = reserveOnly ? targetLibrary(locks) : locks.source.library;
  if (!library || !lock.timed) return undefined;
  const canBar = lock.parts[0].format.bar !== undefined;
  const usedBy = `${nameOf(lock)} is for ${library.title}`;
  if (canBar && library.crashesOnBar && !reserveOnly) {
    return remark(`${usedBy}, which crashes on a sealed lock: any old Pod that remains will keep restarting`);
  }
  if (!(canBar ? library.crashesOnBar : library.hasOwnDuration)) return undefined;
  const harm = canBar
    ? "crashes on this reservation: new Pods will keep restarting until you go on"
    : "takes a closed lock one lease duration after this plugin has stopped, and so gives two leaders";
  return withoutPolicy(policyInForce, `${usedBy}, which ${harm}`);
}

function withoutPolicy(policyInForce: boolean | undefined, harm: string): Remark | undefined {
  const policy =
    policyInForce === false ? "the admission policy is not in force" : "unless the admission policy is in force";
  return policyInForce ? undefined : remark(`${policy}: ${harm}`, POLICY_ADVICE);
}

/** At the end of a run, about the fences that it leaves. */
export function unattendedWarning(histories: LockHistory[], policyInForce: boolean | undefined): Remark | undefined {
  const locks = histories.map(({ lock }) => lock).filter(({ parts }) => isExposed(parts[0]));
  const library = histories.find((history) => history.library)?.library;
  const identities = histories.flatMap(({ leaders, opening }) => [...leaders, ...(opening?.deposed ?? [])]);
  const names = histories.map(({ lock }) => lock.name);
  const electors = electorsThatBreakIn(library, identities.map(({ identity }) => identity).filter(Boolean), names);
  if (locks.length === 0 || electors.length === 0) return undefined;
  const harm = `${locks.map(nameOf).join(" and ")} will not hold back ${either(electors)}`;
  return withoutPolicy(policyInForce, `while this plugin is not running, ${harm}`);
}

/** `--unseal` speaks of the source, and is easily meant for the seal that an abort left on the target. */
export function unsealWarning(routes: Move[], asked: MigrateOptions, facts: MigrationFacts): Remark | undefined {
  const route = routes.find((move) => {
    const { source, target } = locksOf(move, facts);
    return target.lock.marker?.role === "sealed" && !source.lock.marker;
  });
  if (!asked.unseal || asked.abort || !route) return undefined;
  return remark(`this migrates to ${nameOf(route.target)}, and then unseals ${nameOf(route.source)}`, {
    purpose: `only to lift the seal on ${nameOf(route.target)}`,
    command: migrateAgain(routes, asked)({ abort: true, now: false, command: undefined }),
  });
}
