import type { Style } from "../bed/elector.ts";
import { Random } from "../simulation/random.ts";
import { FAULTS, type FaultName } from "./faults.ts";
import type { Workstation } from "./workstation.ts";

const STYLES: Style[] = ["lease", "configmap", "endpoints", "configmap+lease", "endpoints+lease"];
/** A restart needs a control plane of its own, which costs as much as ten other seeds. */
const RESTART_EVERY = 25;

export interface LockPlan {
  name: string;
  style: Style;
  /** If it is not the sandbox's. */
  namespace?: string;
}

export interface Mishap {
  kind: "SIGKILL" | "SIGINT" | "SIGSTOP" | "silence" | "API server restart";
  /** It comes `afterMs` after the plugin has sent this write: the nth, counting from 1, or the first of a kind. */
  atWrite: number | "seal" | "open";
  afterMs: number;
  lastsMs: number;
}

export interface Scenario {
  job: "release a live lock" | "release a stuck lock" | "migrate";
  source: LockPlan;
  target: LockPlan;
  /** Electors in Pods can be proved stopped by their containers' restarts; the others only by silence. */
  inPods: boolean;
  hasOldStandby: boolean;
  faults: FaultName[];
  /** The share of requests that meet a fault. */
  rate: number;
  /** Added to every request. */
  latencyMs: number;
  mishap?: Mishap;
  /** The last three are for migrations only. */
  upset?: "failing credential plugin" | "webhook" | "rollback" | "deleted namespace";
  workstation: Workstation;
}

export function scenarioOf(seed: number): Scenario {
  const random = new Random(seed);
  const job = random.pick("release a live lock", "release a live lock", "release a stuck lock", "migrate", "migrate");
  const source = { name: "old", style: random.pick(...STYLES) };
  const style = source.style === "lease" ? random.pick(...STYLES.slice(0, 3)) : random.pick("lease", source.style);
  const keepsName = style !== source.style && !source.style.includes("+") && random.chance(0.5);
  const kind =
    seed % RESTART_EVERY === 0
      ? "API server restart"
      : random.pick("SIGKILL", "SIGKILL", "SIGINT", "SIGSTOP", "silence", undefined);
  const upsets = ["failing credential plugin", "webhook", "rollback", "deleted namespace"] as const;
  const upset = new Random(seed + 1e6).pick(
    undefined,
    ...(job === "migrate" ? upsets : [upsets[0], undefined, undefined]),
  );
  return {
    job,
    upset,
    source,
    target: { name: keepsName ? "old" : "new", style },
    inPods: random.chance(0.5),
    hasOldStandby: job === "release a live lock" || (job === "migrate" && random.chance(0.3)),
    faults: (Object.keys(FAULTS) as FaultName[]).filter(() => random.chance(0.6)),
    rate: random.pick(0.05, 0.1, 0.25),
    latencyMs: random.chance(0.1) ? 600 : 0,
    mishap: kind && {
      kind,
      atWrite: job === "release a stuck lock" ? 1 : random.pick(1, 2, 4, job === "migrate" ? "seal" : 3, "open"),
      afterMs: random.pick(0, random.between(0, 1000)),
      lastsMs: random.between(2000, 14_000),
    },
    workstation: {
      stdout: random.chance(0.25) ? random.pick("full", "closed", "a broken pipe") : undefined,
      clockOffHours: random.chance(0.15) ? random.pick(-9, -3, 3, 9) : undefined,
    },
  };
}

/** How a user names the lock. */
export const referenceTo = ({ name, style }: LockPlan) => `${style.split("+")[0]}/${name}`;
