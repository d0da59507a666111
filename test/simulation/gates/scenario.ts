/** What a seed of `--gates` decides before anything happens. */

import { deceptionsBeside, doubtsAdmission, drawDoubt, drawTerms } from "../doubts.ts";
import type { Random } from "../random.ts";
import { drawMove, drawRole, type Role, type Scenario, type Version } from "../scenario.ts";
import { drawSetting, type Setting } from "../setting.ts";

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
  const hasSeveral = setting.deception !== "sidecar" && random.chance(0.15);
  const changes = (hasSeveral ? [0, 1] : [0]).map((index) => drawChange(random, setting, index));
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
  const isKnownByName =
    setting.workload === "deployment" && !setting.hostNetwork && changes.flat().every((it) => it.identity !== "opaque");
  return {
    ...setting,
    ...drawTerms(random, doubt, 0.02),
    hasToken: !isKnownByName || random.chance(0.7),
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
function drawChange(random: Random, setting: Setting, index: number): [Role, Role] {
  const [from, to] = drawMove(random, setting, index);
  if (random.chance(0.65)) return [from, to];
  const { lock } = from;
  const gainsLease = lock.style === "configmap" && random.chance(0.5);
  return [from, drawRole(random, setting, index, gainsLease ? { ...lock, style: "configmap+lease" } : lock)];
}
