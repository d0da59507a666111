/** What a seed of `--gates` decides before anything happens. */

import { deceptionsBeside, doubtsAdmission, drawDoubt, drawTerms } from "../doubts.ts";
import type { Random } from "../random.ts";
import { drawMove, drawRole, hasForLifeLock, type Role, type Scenario, type Version } from "../scenario.ts";
import { drawSetting, NAMESPACE, type Setting } from "../setting.ts";

/** In the others the program is no workload that the user can see, and so has no gate. */
export const GATE_DECEPTIONS = [
  "namesake in a third namespace",
  "namesake of a Node",
  "PodGC",
  "unknown container state",
  "sidecar",
  "forced deletion",
  "no grace period",
] as const;

export function drawGateScenario(random: Random): Scenario {
  const doubt = drawDoubt(random);
  const setting = drawSetting(random, deceptionsBeside(doubt, GATE_DECEPTIONS));
  const hasSeveral = setting.deception !== "sidecar" && random.chance(0.3);
  const keepsAll = random.chance(0.45);
  const changes = (hasSeveral ? [0, 1] : [0]).map((index) => drawChange(random, setting, index, keepsAll));
  const goal = random.pick("migrate", "migrate", "migrate", "abort", "roll back");
  // A gate shuts out a live leader only for a rollout that has stalled, and that is where a leak tells.
  const stalls = doubtsAdmission(doubt) && random.chance(0.5);
  const replicas = stalls ? 1 : random.pick(1, 1, 2, 2, 3);
  const old: Version = { revision: "bbbbb", roles: changes.map(([from]) => from), readyOnlyAsLeader: false };
  const next: Version = { revision: "ccccc", roles: changes.map(([, to]) => to), readyOnlyAsLeader: false };
  if (replicas === 1 && setting.workload === "deployment" && (stalls || random.chance(goal === "abort" ? 0.5 : 0.15))) {
    next.readyOnlyAsLeader = true;
    if (goal === "abort") for (const role of next.roles) role.competes = false;
  }
  const terms = drawTerms(random, doubt, 0.02);
  if (hasSeveral && keepsAll && !hasForLifeLock(old) && random.chance(0.5)) {
    next.roles = [{ ...next.roles[0], alsoDoes: 1 }];
    if (random.chance(0.5)) old.roles[1].delayMs = random.between(terms.leaseMs / 2, terms.leaseMs - 2000);
  }
  // Under a hidden lock, silence goes by the usual lease duration.
  const isTeam = random.chance(0.25) && (setting.lockNamespace === NAMESPACE || terms.leaseMs <= 15_000);
  const isPlain =
    setting.workload === "deployment" && !setting.namesakesIn && !hasForLifeLock(old) && !hasForLifeLock(next);
  const hasTwin = isPlain && !next.readyOnlyAsLeader && replicas < 3 && !doubtsAdmission(doubt) && random.chance(0.15);
  const isKnownByName =
    setting.workload === "deployment" && !setting.hostNetwork && changes.flat().every((it) => it.identity !== "opaque");
  return {
    ...setting,
    ...terms,
    isTeam,
    hasTwin,
    showsLogs: random.chance(0.8),
    lapseMs: random.pick(20_000, 20_000, 60_000, 300_000),
    hasToken: !isKnownByName || isTeam || random.chance(0.7),
    goal,
    way: random.pick("wrapped", "wrapped", "two steps"),
    replicas,
    hasPolicy: false,
    hasRival: random.chance(0.25),
    deletesSource: false,
    hasStaleTarget: false,
    hostility: random.pick(0.1, 0.3, 1, 1, 2),
    old,
    next,
  };
}

/** The lock is kept, gains a Lease beside its annotation, or moves. */
function drawChange(random: Random, setting: Setting, index: number, isKept: boolean): [Role, Role] {
  const [from, to] = drawMove(random, setting, index);
  if (!isKept && random.chance(0.85)) return [from, to];
  // Nearly every lock is a Lease by now.
  if (isKept && random.chance(0.6)) from.lock = { ...from.lock, kind: "lease", style: "lease" };
  const { lock } = from;
  const gainsLease = !isKept && lock.style === "configmap" && random.chance(0.5);
  return [from, drawRole(random, setting, index, gainsLease ? { ...lock, style: "configmap+lease" } : lock)];
}
