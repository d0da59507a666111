/** The faults that befall the program's Pods, and their namesakes, for as long as the world is hostile. */

import { doubt } from "./doubt-faults.ts";
import type { Process } from "./process.ts";
import type { Replica } from "./replica.ts";
import type { World } from "./world.ts";

/** Each round has its own choices, so a play without the plugin meets the same faults at the same times. */
export function harass(world: World, round = 0): void {
  if (!world.isHostile) return;
  const { random, judge, time, scenario } = world;
  random.aside(`round ${round}`, () => {
    time.after(random.between(100, scenario.leaseMs), () => harass(world, round + 1));
    const [leader, any] = [random.pick(...judge.leaders), random.pick(...world.replicas)];
    const victim = (random.chance(0.7) && leader?.elector.host.replica) || any;
    if (!victim || victim.machine.isLost) return;
    random.aside(`trouble ${round}`, () => trouble(world, victim));
    random.aside(`deception ${round}`, () => deceive(world, victim, 1));
    if (!victim.machine.isLost) doubt(world, victim, 1);
  });
}

/** A deception does most harm while a run waits for proof, or between that run and the next. */
export function deceiveUnderFence(world: World, run: Process): void {
  const { random, judge, time, scenario } = world;
  if (scenario.deception === "no deception") return;
  time.after(random.between(50, 1000), () => {
    const victim = judge.leaders[0]?.elector.host.replica;
    if (!victim || victim.machine.isLost || run.isOver) return;
    deceive(world, victim, 3);
    if (!world.strikes(0.3 / scenario.hostility, run.id, "kill under a fence")) return;
    time.after(random.between(0, 1500), () => run.kill());
  });
}

function trouble(world: World, victim: Replica): void {
  const { name, machine, containers } = victim;
  const container = world.random.pick(...containers);
  if (world.strikes(0.1, name, "partition of a node")) machine.cutUntil(world.faultEndMs());
  if (world.strikes(0.03, name, "crash")) container.kill();
  if (container.isRunning && world.strikes(0.02, name, "failed liveness probe")) {
    if (!machine.isCut) victim.announceKilling(`Container ${container.name} failed liveness probe, will be restarted`);
    container.shutDown();
  }
  if (world.strikes(0.04, name, "deletion of a Pod")) victim.terminate();
}

function deceive(world: World, victim: Replica, weight: number): void {
  const { random, scenario, namesakes } = world;
  const { name, containers } = victim;
  // A deception is the point of its seed, so it comes as often where other faults are rare.
  const strikes = (chance: number, fault: string) => world.strikes((weight * chance) / scenario.hostility, name, fault);
  const soonMs = random.between(100, scenario.leaseMs);
  const namesake = namesakes.find((other) => other.name === victim.hostname);
  if (namesake && strikes(0.25, "restart of a namesake")) namesake.restart();
  if (namesake && strikes(0.08, "end of a namesake")) namesake.end();

  switch (scenario.deception) {
    case "namesake in a third namespace":
      // Beside the lock, a namesake that is left as the only candidate would pass for the holder.
      if (!strikes(0.25, "late replacement of a Pod")) break;
      world.workload.pauseUntil(world.faultEndMs());
      victim.terminate();
      break;
    case "PodGC":
      if (victim.isRemoved || !strikes(0.25, "PodGC")) break;
      victim.loseMachine();
      // PodGC leaves the Pods of a Ready Node alone.
      world.troubleFor(Math.max(soonMs, victim.machine.readyUntilMs - world.time.nowMs), () => victim.collect());
      break;
    case "unknown container state":
      if (strikes(0.3, "unknown container state")) random.pick(...containers).dropFromSight();
      break;
    case "ephemeral container":
    case "sidecar":
      if (strikes(0.3, "exit of the main container")) containers[0].kill();
      break;
    case "forced deletion":
      if (strikes(0.15, "forced deletion")) victim.deleteByForce();
      if (victim.isRemoved || !strikes(0.15, "forced deletion on a lost node")) break;
      victim.loseMachine();
      world.troubleFor(soonMs, () => victim.deleteByForce());
  }
}
