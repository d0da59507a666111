/** What the user asked of a migration, and the commands that go on from it. */

import { migrationMarker } from "../../lock/lock.ts";
import { nameOf } from "../../lock/object.ts";
import type { Style } from "../../lock/style.ts";
import { migrateCommand, swap } from "../commands.ts";
import { type Advice, type Finding, finding } from "../outcome.ts";
import { present } from "../words.ts";
import { type LegOptions, type Move, routesOf } from "./move.ts";
import type { WorkloadFlags } from "./sides.ts";

const MODES = ["--reserve-only", "--now", "--abort"];

export interface MigrateFlags extends Omit<LegOptions, "goesBack" | "givesWay">, WorkloadFlags {
  abort: boolean;
  assumeStopped: boolean;
  toStyle?: Style;
}

/** The flags that describe the upgrade, as typed. Advice and Jobs both pass them on. */
export function upgradeFlags({ workload, toWorkload, toStyle }: WorkloadFlags & { toStyle?: Style }): string[] {
  return present([
    workload && `--workload=${nameOf(workload)}`,
    toWorkload && `--to-workload=${nameOf(toWorkload)}`,
    toStyle && `--to-style=${toStyle}`,
  ]);
}

export class Request {
  /** In the direction that the user named, even for an abort. */
  private readonly moves: Move[];
  private readonly flags: MigrateFlags;

  constructor(moves: Move[], flags: MigrateFlags) {
    this.moves = moves;
    this.flags = flags;
  }

  /** The wrapped command is left out: it may hold a credential. */
  readonly again = (...more: string[]): string[] => {
    const { reserveOnly, now, abort, evict, unseal, assumeStopped } = this.flags;
    const mode = more.some((flag) => MODES.includes(flag)) ? undefined : MODES[[reserveOnly, now, abort].indexOf(true)];
    const given = present([
      mode,
      evict && "--evict",
      unseal && "--unseal",
      assumeStopped && "--assume-stopped",
      ...upgradeFlags(this.flags),
    ]);
    return migrateCommand(routesOf(this.moves), ...new Set([...given, ...more]));
  };

  get rollBack(): Advice {
    const command = migrateCommand(routesOf(this.moves).map(swap), "--now");
    return { purpose: "to lead under the old lock again", command };
  }

  /** The ways out of a migration that has stopped short. */
  waysOn(): Advice[] {
    if (this.moves.length === 0) return [];
    const { abort, now } = this.flags;
    const needsNow = !abort && !now && this.moves.some(({ rollout, source }) => !rollout && !source.lock.marker);
    const goOn = needsNow
      ? { purpose: "to hand over once the new version runs", command: this.again("--now") }
      : { purpose: "to go on", command: this.again() };
    if (abort) return [goOn];
    const undo = { purpose: "to undo it", command: migrateCommand(routesOf(this.moves), "--abort") };
    return [goOn, this.moves.some(isCommitted) ? this.rollBack : undo];
  }

  tooLateToAbort(): Finding | undefined {
    const move = this.flags.abort ? this.moves.find(isCommitted) : undefined;
    return move && finding(`it is too late to abort: ${nameOf(move.target.lock)} has been opened`, this.rollBack);
  }

  /** `--unseal` speaks of the source, and is easily meant for the seal that an abort left on the target. */
  unsealWarning(): Finding | undefined {
    const { unseal, abort } = this.flags;
    const move = this.moves.find(({ source, target }) => target.lock.marker?.role === "sealed" && !source.lock.marker);
    if (!unseal || abort || !move) return undefined;
    const name = nameOf(move.target.lock);
    return finding(`this migrates to ${name}, and then unseals ${nameOf(move.source.lock)}`, {
      purpose: `only to lift the seal on ${name}`,
      command: this.again("--abort"),
    });
  }
}

export function isUnderWay({ source, target }: Move): boolean {
  return migrationMarker(source.lock) !== undefined || migrationMarker(target.lock) !== undefined;
}

function isCommitted({ source, target }: Move): boolean {
  return migrationMarker(source.lock) !== undefined && migrationMarker(target.lock) === undefined;
}
