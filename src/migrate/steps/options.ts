/** What the user asked of a migration by name. */

import { nameOf } from "../../lock/object.ts";
import type { Workload } from "../../lock/pod.ts";
import type { Style } from "../../lock/style.ts";
import { migrateCommand, type Route, swap, undoCommand } from "../../output/words/commands.ts";
import { present } from "../../output/words/grammar.ts";
import type { Advice } from "../../output/words/outcome.ts";
import { type Again, sharedFlags, switches } from "../../runtime/steps/again.ts";
import type { RunOptions } from "../../runtime/steps/options.ts";

/** The flags that describe the upgrade. */
export interface UpgradeFlags {
  workload?: Omit<Workload, "namespace">;
  toWorkload?: Omit<Workload, "namespace">;
  toStyle?: Style;
}

export interface MigrateOptions extends RunOptions, UpgradeFlags {
  reserveOnly: boolean;
  now: boolean;
  abort: boolean;
  unseal: boolean;
  ignoreNotFound: boolean;
  /** It may exit while a fence stands that only the admission policy would make every elector respect. */
  allowUnguarded?: boolean;
  /** The moves take this workload's last migration back. */
  undo?: Workload;
}

/** The flags that describe the upgrade. Advice and Jobs both pass them on. */
export function upgradeFlags({ workload, toWorkload, toStyle }: UpgradeFlags): string[] {
  return present([
    workload && `--workload=${nameOf(workload)}`,
    toWorkload && `--to-workload=${nameOf(toWorkload)}`,
    toStyle && `--to-style=${toStyle}`,
  ]);
}

export function migrateAgain(routes: Route[], asked: MigrateOptions): Again<MigrateOptions> {
  return (changes) => {
    const options = { ...asked, ...changes };
    const { reserveOnly, now, abort, evict, unseal, allowUnguarded, ignoreNotFound } = options;
    const own = switches({ reserveOnly, now, abort, evict, unseal, allowUnguarded, ignoreNotFound });
    const flags = [...own, ...upgradeFlags(options), ...sharedFlags(options)];
    return options.undo && !abort && !unseal ? undoCommand(options.undo, ...flags) : migrateCommand(routes, ...flags);
  };
}

/** A way back keeps the times. What was said of the upgrade, or of the old leader, does not hold for it. */
export const WAY_BACK = {
  ...{ reserveOnly: false, now: false, abort: false, evict: false, unseal: false, assumeStopped: false },
  ...{ ignoreNotFound: false, workload: undefined, toWorkload: undefined, toStyle: undefined, command: undefined },
  undo: undefined,
};

export function rollBack(routes: Route[], asked: MigrateOptions): Advice {
  const command = migrateAgain(routes.map(swap), asked)({ ...WAY_BACK, now: true });
  return { purpose: "to lead under the old lock again", command };
}
