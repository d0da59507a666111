/** Plays one seed with real electors, and checks the plugin's promises. */

import { equal, ok } from "node:assert";
import { type ControlPlane, startControlPlane } from "../bed/control-plane.ts";
import { KINDS } from "../bed/locks.ts";
import { withPolicy } from "../bed/policy.ts";
import { Sandbox } from "../bed/sandbox.ts";
import { until } from "../bed/wait.ts";
import { Random } from "../simulation/random.ts";
import { furnish } from "./belongings.ts";
import { endure, type Stage } from "./ordeal.ts";
import { Replica, type Start } from "./replicas.ts";
import { referenceTo, scenarioOf } from "./scenario.ts";
import { playUpset } from "./upsets.ts";

/** Resolves to the seed's transcript if it fails. `count` hears of everything that happened. */
export async function soak(seed: number, shared: ControlPlane, count: Stage["count"]): Promise<string | undefined> {
  const scenario = scenarioOf(seed);
  const transcript = [JSON.stringify(scenario)];
  const startedMs = performance.now();
  const log = (line: string) => void transcript.push(`${((performance.now() - startedMs) / 1000).toFixed(2)} ${line}`);
  const replicas: Replica[] = [];
  let plane = shared;
  let sandbox: Sandbox | undefined;
  try {
    if (scenario.mishap?.kind === "API server restart") plane = await withPolicy(await startControlPlane());
    const bed = await Sandbox.create(plane.cluster);
    sandbox = bed;
    await play({ plane, bed, scenario, random: new Random(-seed), log, count }, async (who, lock, owner) => {
      const pod = scenario.inPods || owner ? await bed.workloads.pod({ owner }) : undefined;
      const replica = new Replica(bed, who, lock, pod, log);
      replicas.push(replica);
      await replica.start();
      return replica;
    });
    return undefined;
  } catch (error) {
    const verdict = JSON.stringify(sandbox?.judge.verdict());
    return [`seed ${seed} failed: ${(error as Error).message}`, ...transcript, verdict].join("\n");
  } finally {
    await Promise.all(replicas.map((replica) => replica.stop()));
    await sandbox?.close();
    if (plane !== shared) await plane.stop();
  }
}

async function play(stage: Stage, start: Start): Promise<void> {
  const { bed, scenario, count } = stage;
  const { job, source, upset, workstation } = scenario;
  if (upset) count(`upset: ${upset}`);
  if (upset && upset !== "failing credential plugin") return playUpset(stage, start);
  const first = await start("old-1", source);
  await bed.judge.term(1);
  const checkSource = await furnish(bed, source);
  if (scenario.hasOldStandby) await start("old-2", source);
  if (job === "release a stuck lock") await first.stop();

  await (job === "migrate" ? migrate(stage, start) : release(stage, start));
  await checkSource();
  equal(bed.judge.verdict().twoLeadersSeconds, 0, "there were two leaders");
  count(`${job}: ${source.style}`);
  if (workstation.stdout) count(`workstation: stdout is ${workstation.stdout}`);
  if (workstation.clockOffHours) count("workstation: the clock is hours off");
}

async function release(stage: Stage, start: Start): Promise<void> {
  const { bed, scenario } = stage;
  const { job, source, mishap } = scenario;
  const isStuck = job === "release a stuck lock";
  await endure(stage, `release ${referenceTo(source)} ${isStuck ? "--wait=false" : "--force"}`, mishap);
  for (const kind of KINDS[source.style]) {
    if (isStuck) equal((await bed.locks.record(kind, source.name)).holderIdentity, "", `the ${kind} is not open`);
    equal(await bed.locks.marker(kind, source.name), undefined, `the ${kind} is still marked`);
  }
  if (isStuck) await start("old-2", source);
  await bed.judge.term(2);
}

async function migrate(stage: Stage, start: Start): Promise<void> {
  const { bed, scenario } = stage;
  const { source, target, mishap } = scenario;
  const command = `migrate ${referenceTo(source)} ${referenceTo(target)}`;
  await endure(stage, `${command} --reserve-only`);
  const checkTarget = await furnish(bed, target);
  await start("new", target);
  await endure(stage, `${command} --now`, mishap);
  await until("the new version to lead", () => bed.judge.leaders.includes("new"));
  for (const kind of KINDS[source.style]) {
    ok((await bed.locks.marker(kind, source.name))?.includes('"role":"sealed"'), `the old ${kind} is not sealed`);
  }
  await checkTarget();
}
