/** The faults that befall the program's Pods, and their namesakes, for as long as the world is hostile. */

import type { Replica } from "./replica.ts";
import type { World } from "./world.ts";

export function harass(world: World): void {
  if (!world.isHostile) return;
  const { random, workload, judge, time, scenario } = world;
  const leading = judge.leaders.length > 0 && random.pick(...judge.leaders).elector.host.replica;
  const victim = (random.chance(0.7) && leading) || random.pick(...workload.replicas);
  if (victim && !victim.machine.isLost) {
    trouble(world, victim);
    deceive(world, victim);
  }
  time.after(random.between(100, scenario.leaseMs), () => harass(world));
}

function trouble(world: World, victim: Replica): void {
  const { name, machine, containers } = victim;
  const container = world.random.pick(...containers);
  if (world.strikes(0.1, name, "partition of a node")) machine.cutUntilMs = world.faultEndMs();
  if (world.strikes(0.03, name, "crash")) container.kill();
  if (container.isRunning && world.strikes(0.02, name, "failed liveness probe")) {
    if (!machine.isCut) victim.announceKilling(`Container ${container.name} failed liveness probe, will be restarted`);
    container.shutDown();
  }
  if (world.strikes(0.04, name, "deletion of a Pod")) victim.terminate();
}

function deceive(world: World, victim: Replica): void {
  const { random, scenario, namesakes } = world;
  const { name, containers } = victim;
  const soonMs = random.between(100, scenario.leaseMs);
  const namesake = namesakes.find((other) => other.name === victim.hostname);
  if (namesake && world.strikes(0.25, name, "restart of a namesake")) namesake.restart();
  if (namesake && world.strikes(0.08, name, "end of a namesake")) namesake.end();

  switch (scenario.deception) {
    case "PodGC":
      if (victim.isRemoved || !world.strikes(0.25, name, "PodGC")) break;
      victim.loseMachine();
      world.troubleFor(soonMs, () => victim.collect());
      break;
    case "unknown container state":
      if (world.strikes(0.3, name, "unknown container state")) random.pick(...containers).dropFromSight();
      break;
    case "ephemeral container":
    case "sidecar":
      if (world.strikes(0.3, name, "exit of the main container")) containers[0].kill();
      break;
    case "forced deletion":
      if (world.strikes(0.2, name, "forced deletion")) victim.deleteByForce();
      if (victim.isRemoved || !world.strikes(0.15, name, "forced deletion on a lost node")) break;
      victim.loseMachine();
      world.troubleFor(soonMs, () => victim.deleteByForce());
  }
}
