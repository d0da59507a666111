/** What a seed decides before anything happens. */

import type { LockId } from "../../src/lock/lock.ts";
import type { ObjectKind } from "../../src/lock/object.ts";
import type { Style } from "../../src/lock/style.ts";
import { deceptionsBeside, doubtsAdmission, drawDoubt, drawTerms } from "./doubts.ts";
import type { Random } from "./random.ts";
import { DECEPTIONS, drawSetting, NAMESPACE, type Setting } from "./setting.ts";
import { outlastsLease, SLOW } from "./timings.ts";

/** One job that only a leader may do, with the lock that a version holds for it and the ways of its library. */
export interface Role {
  /** The same in both versions. */
  index: number;
  lock: LockId;
  /** Whose duration a contender goes by, and whether it counts from its own reading or from the stored time. */
  expiry: "record" | "own" | "wall-record" | "wall-own";
  /** Release-on-cancel, with the version that it last read, or with a fresh one: the late wipe. */
  onCancel: "nothing" | "release" | "wipe";
  onLoss: "exit" | "campaign";
  identity: "host_uuid" | "host" | "opaque";
  competes: boolean;
  /** A job that this one's leader does too, as after a merge of two sidecars. */
  alsoDoes?: number;
  /** Its container runs for this long before it first competes. */
  delayMs?: number;
}

export interface Version {
  revision: string;
  /** Each has a container of its own. */
  roles: Role[];
  readyOnlyAsLeader: boolean;
}

/** What only the seeds of gates have. */
interface OfGates {
  /** The user's rights end at the workload's namespace. */
  isTeam?: boolean;
  showsLogs?: boolean;
  /** A second Deployment of the same image competes for the same locks. */
  hasTwin?: boolean;
  lapseMs?: number;
}

export type Scenario = ReturnType<typeof drawScenario> & OfGates;

const TIMED_STYLES = ["lease", "lease", "configmap", "endpoints", "configmap+lease", "endpoints+lease"] as const;

export function drawScenario(random: Random) {
  const doubt = drawDoubt(random);
  const setting = drawSetting(random, deceptionsBeside(doubt, DECEPTIONS));
  const goal = random.pick("release", "release", "release", "migrate", "migrate", "abort", "abort", "roll back");
  const hasSideContainer = setting.deception === "sidecar" || setting.deception === "ephemeral container";
  const hasSeveral = !hasSideContainer && random.chance(goal === "release" ? 0.25 : 0.12);
  const moves = (hasSeveral ? [0, 1] : [0]).map((index) => drawMove(random, setting, index));
  const replicas = random.pick(1, 2, 2, 3);

  const old: Version = { revision: "bbbbb", roles: moves.map(([from]) => from), readyOnlyAsLeader: false };
  // With more replicas such a rollout never ends, whatever the lock.
  const readyOnlyAsLeader = replicas === 1 && random.chance(0.08);
  const next: Version = { revision: "ccccc", roles: moves.map(([, to]) => to), readyOnlyAsLeader };
  if (goal === "abort") for (const role of next.roles) role.competes = random.chance(0.5);
  // A rollout that stalls leaves old Pods for a migration to go back to.
  next.readyOnlyAsLeader ||= next.roles.every(({ competes }) => !competes) && random.chance(0.6);

  // Only an elector that goes by its own duration tries a fence, and so only that one needs the policy.
  if (doubtsAdmission(doubt) && random.chance(0.8)) {
    for (const role of moves.flat()) if (role.onCancel !== "wipe") role.expiry = "own";
  }

  // A healthy holder looks gone only if it is silent for long between renewals.
  const isSlow = setting.isOutside && goal === "release" && random.chance(0.4);
  const mayBeStatic = goal === "release" && setting.deception === "no deception" && setting.workload === "deployment";
  const [isStatic, isByNode] = random.aside("maintenance", () => [
    mayBeStatic && !hasForLifeLock(old) && random.chance(0.5),
    goal === "release" && random.chance(0.4),
  ]);
  return {
    ...setting,
    ...(isStatic && { isStatic, hostNetwork: true }),
    /** The user names the leader's Node, and no lock. */
    isByNode,
    ...drawTerms(random, doubt, goal === "release" ? 0.2 : 0.02),
    ...(isSlow && SLOW),
    goal,
    way: random.pick("wrapped", "two steps", "now"),
    replicas,
    hasPolicy: doubtsAdmission(doubt) || random.chance(0.5),
    hasRival: random.chance(0.35),
    /** The upgrade deletes the old lock, as Helm does with an object that has left the chart. */
    deletesSource: random.chance(0.12),
    /** An earlier install has left the new lock behind, with a holder that has gone. */
    hasStaleTarget: random.chance(0.15),
    /** Scales the chance of every fault. */
    hostility: random.pick(0.1, 0.3, 1, 1, 2),
    old,
    next,
  };
}

/** What sets a seed apart, beside its doubt. */
export function kindOf(scenario: Scenario): string {
  return `${scenario.deception}, P + R ${outlastsLease(scenario) ? ">" : "<"} L`;
}

export function jobsOf({ index, alsoDoes }: Role): number[] {
  return alsoDoes === undefined ? [index] : [index, alsoDoes];
}

export function hasForLifeLock({ roles }: Version): boolean {
  return roles.some(({ lock }) => lock.style === "for-life");
}

export function drawMove(random: Random, setting: Setting, index: number): [Role, Role] {
  const { lockNamespace: namespace, misleadsByName, deception } = setting;
  const canBeForLife = index === 0 && namespace === NAMESPACE && !misleadsByName;
  const isForLife = canBeForLife && random.chance(deception === "no deception" ? 0.2 : 0.3);
  const style = isForLife ? "for-life" : random.pick(...TIMED_STYLES);
  const kind = isForLife ? "configmap" : (style.split("+")[0] as ObjectKind);
  const source: LockId = { kind, namespace, name: `old-lock${index || ""}`, style };

  const toKind = random.pick("lease", "lease", kind, random.pick("configmap", "endpoints"));
  const keepsName = toKind === "lease" && kind !== "lease" && !style.includes("+") && random.chance(0.3);
  const toStyle: Style = toKind === kind ? style : toKind;
  const name = keepsName ? source.name : `new-lock${index || ""}`;
  const target: LockId = { kind: toKind, namespace, name, style: toStyle };
  return [drawRole(random, setting, index, source), drawRole(random, setting, index, target)];
}

export function drawRole(random: Random, { misleadsByName }: Setting, index: number, lock: LockId): Role {
  const expiry = lock.style.includes("+")
    ? random.pick("record", "own")
    : random.pick("record", "record", "own", "own", "wall-record", "wall-own");
  const canWipe = lock.kind === "lease" && expiry === "record";
  return {
    index,
    lock,
    expiry,
    onCancel: random.pick("nothing", canWipe ? "wipe" : "nothing", canWipe ? "wipe" : "release", "release"),
    onLoss: random.pick("exit", "campaign"),
    identity: random.pick("host_uuid", "host_uuid", "host", misleadsByName ? "host" : "opaque"),
    competes: true,
  };
}
