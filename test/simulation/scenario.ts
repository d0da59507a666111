/** What a seed decides before anything happens. */

import type { LockId } from "../../src/lock/lock.ts";
import type { ObjectKind } from "../../src/lock/object.ts";
import type { Style } from "../../src/lock/style.ts";
import type { Random } from "./random.ts";

export const NAMESPACE = "shop";

/** One version of the program, and how its election library behaves. */
export interface Version {
  revision: string;
  lock: LockId;
  /** Whose duration a contender goes by, and whether it counts from its own reading or from the stored time. */
  expiry: "record" | "own" | "wall-record" | "wall-own";
  /** Release-on-cancel, with the version that it last read, or with a fresh one: the late wipe. */
  onCancel: "nothing" | "release" | "wipe";
  onLoss: "exit" | "campaign";
  identity: "pod_uuid" | "pod" | "opaque";
  leaseMs: number;
  renewMs: number;
  retryMs: number;
  competes: boolean;
  readyOnlyAsLeader: boolean;
}

export type Scenario = ReturnType<typeof drawScenario>;

const SHORT = { leaseMs: 4000, renewMs: 2000, retryMs: 1000 };
const MEDIUM = { leaseMs: 6000, renewMs: 3500, retryMs: 1500 };
const USUAL = { leaseMs: 15_000, renewMs: 10_000, retryMs: 2000 };

export function drawScenario(random: Random) {
  const goal = random.pick("release", "release", "release", "migrate", "migrate", "abort", "abort", "roll back");
  const style = random.pick(
    "lease",
    "lease",
    "configmap",
    "endpoints",
    "configmap+lease",
    "endpoints+lease",
    "for-life",
  );
  const kind = style === "for-life" ? "configmap" : (style.split("+")[0] as ObjectKind);
  const source: LockId = { kind, namespace: NAMESPACE, name: "old-lock", style };

  const toKind = random.pick("lease", "lease", kind, random.pick("configmap", "endpoints"));
  const keepsName = toKind === "lease" && kind !== "lease" && !style.includes("+") && random.chance(0.3);
  const toStyle: Style = toKind === kind ? style : toKind;
  const target: LockId = { ...source, kind: toKind, name: keepsName ? source.name : "new-lock", style: toStyle };

  const timings = random.chance(0.03) ? USUAL : random.pick(SHORT, SHORT, SHORT, MEDIUM);
  const version = (revision: string, lock: LockId): Version => {
    const isPair = lock.style.includes("+");
    const expiry = isPair
      ? random.pick("record", "own")
      : random.pick("record", "record", "own", "own", "wall-record", "wall-own");
    const canWipe = lock.kind === "lease" && expiry === "record";
    return {
      revision,
      lock,
      expiry,
      onCancel: random.pick("nothing", canWipe ? "wipe" : "nothing", canWipe ? "wipe" : "release", "release"),
      onLoss: random.pick("exit", "campaign"),
      identity: random.pick("pod_uuid", "pod_uuid", "pod", "opaque"),
      ...timings,
      competes: true,
      readyOnlyAsLeader: false,
    };
  };
  const next = version("ccccc", target);
  next.competes = goal !== "abort" || random.chance(0.7);
  const replicas = random.pick(1, 2, 2, 3);
  // With more replicas such a rollout never ends, whatever the lock.
  next.readyOnlyAsLeader = replicas === 1 && random.chance(0.08);
  return {
    goal,
    way: random.pick("wrapped", "two steps", "now"),
    workload: random.pick("deployment", "deployment", "statefulset"),
    replicas,
    hasPolicy: random.chance(0.5),
    hasRival: random.chance(0.35),
    /** Scales the chance of every fault. */
    hostility: random.pick(0.3, 1, 1, 2),
    old: version("bbbbb", source),
    next,
  };
}
