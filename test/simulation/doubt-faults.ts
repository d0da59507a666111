/** The faults that a seed's doubt brings on the leader. Its other effects are in the part that they befall. */

import { doubtsAdmission } from "./doubts.ts";
import type { Process } from "./process.ts";
import type { Replica } from "./replica.ts";
import type { World } from "./world.ts";

/** `weight` scales the chance. A doubt is the point of its seed, so it comes as often where other faults are rare. */
export function doubt(world: World, victim: Replica, weight: number): void {
  const { random, scenario, flaws } = world;
  const { name, machine } = victim;
  const strikes = (chance: number, fault: string) => world.strikes((weight * chance) / scenario.hostility, name, fault);

  switch (scenario.doubt) {
    case "a deleted Pod runs on": {
      const [hasEvent, isKubeletDead] = [random.chance(0.7) && !machine.isCut, random.chance(0.6) || machine.isCut];
      const kubelet = isKubeletDead ? "a dead kubelet" : "a live kubelet";
      const fault = `a deleted Pod runs on, with ${kubelet} and ${hasEvent ? "an" : "no"} Event`;
      if (!victim.isRemoved && strikes(0.1, fault)) victim.deleteAndRunOn(hasEvent, isKubeletDead);
      break;
    }
    case "clocks jump":
      if (machine.mayJump && strikes(0.2, "jump of a clock")) machine.jump();
      break;
    case "admission vanishes":
      if (!flaws.isGone && strikes(0.1, "loss of the admission policy")) flaws.vanish();
  }
}

/** A doubt does most harm just before a run begins, and as a rollout does. `moment` tells one call from another. */
export function doubtLeader(world: World, moment: string, weight: number): void {
  const victim = world.judge.leaders[0]?.elector.host.replica;
  if (victim && !victim.machine.isLost) world.random.aside(moment, () => doubt(world, victim, weight));
}

export function doubtRollout(world: World, generation: number): void {
  const { random, time } = world;
  if (!world.isHostile) return;
  random.aside(`rollout ${generation}`, () => {
    time.after(random.between(0, 3000), () => doubtLeader(world, `leader ${generation}`, 7));
  });
}

/** A run's own refreshes keep a fence up, so only one that is left alone shows whether the policy holds. */
export function doubtFence(world: World, run: Process): void {
  const { random, time, scenario } = world;
  if (!doubtsAdmission(scenario.doubt) || !world.strikes(0.5 / scenario.hostility, run.id, "kill under a fence"))
    return;
  time.after(random.between(0, 200), () => run.isOver || run.kill());
}
