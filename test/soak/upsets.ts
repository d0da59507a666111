/** Migrations whose cluster changes under them. Each must end with a leader, or with advice that gives one. */

import { equal, ok } from "node:assert";
import { setTimeout as sleep } from "node:timers/promises";
import { KINDS } from "../bed/locks.ts";
import { unique } from "../bed/names.ts";
import type { Ending } from "../bed/process.ts";
import { until } from "../bed/wait.ts";
import { installWebhook, WEBHOOKS } from "../bed/webhook.ts";
import { endure, runThroughFaults, type Stage, watch } from "./ordeal.ts";
import type { Replica, Start } from "./replicas.ts";
import { referenceTo } from "./scenario.ts";

export async function playUpset(stage: Stage, start: Start): Promise<void> {
  const { bed, scenario } = stage;
  const command = `migrate ${referenceTo(scenario.source)} ${referenceTo(scenario.target)}`;
  const wanted = await { webhook, rollback, "deleted namespace": deletedNamespace }[scenario.upset](
    stage,
    start,
    command,
  );
  await until(`${wanted} to lead`, () => bed.judge.leaders.length === 1 && bed.judge.leaders[0].startsWith(wanted));
  equal(bed.judge.verdict().twoLeadersSeconds, 0, "there were two leaders");
}

/** Pastes the advice with this purpose. A run that has none was killed, or wrote nothing, and is run again. */
async function goOn(stage: Stage, command: string, ending: Ending, purpose: RegExp): Promise<Ending> {
  const advised = [...ending.stderr.matchAll(/^ {2}(.*): {2}kubectl leader (.*)$/gm)].find(([, why]) =>
    purpose.test(why),
  );
  stage.count(advised ? "went on as advised" : "went on with the same command");
  return watch(stage, advised?.[2] ?? command, stage.bed.spawn(advised?.[2] ?? command));
}

/** It comes before the handover or in the middle of it, and is then removed. */
async function webhook(stage: Stage, start: Start, command: string): Promise<string> {
  const { bed, scenario, random, log } = stage;
  await start("old", scenario.source);
  await bed.judge.term(1);
  await endure(stage, `${command} --reserve-only`);
  await start("new", scenario.target);

  const mayBeNormal = random.chance(0.5);
  // One that clamps or strips a standing fence opens it, as deleting it would.
  const kinds = Object.keys(WEBHOOKS).filter(
    (it) => it === "denies an empty holder" || (mayBeNormal && it === "strips annotations"),
  );
  const kind = random.pick(...kinds) as keyof typeof WEBHOOKS;
  const installed = sleep(mayBeNormal ? 0 : random.between(2000, 8000)).then(() => installWebhook(bed, kind));
  installed.then(
    () => log(`! a webhook ${kind}`),
    () => {},
  );
  if (mayBeNormal) await installed;
  const running = runThroughFaults(stage, `${command} --now`, mayBeNormal ? undefined : scenario.mishap);
  await Promise.allSettled([running]);
  (await installed)();
  const ending = await running;
  const isUntouched = async () => !(await bed.locks.marker(KINDS[scenario.source.style][0], scenario.source.name));
  if (mayBeNormal) ok(ending.code !== 0 && (await isUntouched()), "the old leader was deposed");
  if (ending.code !== 0) equal((await goOn(stage, `${command} --now`, ending, /to go on/)).code, 0);
  return "new";
}

/** The rollout stops the old leader, and is then taken back. One old Pod stays throughout. */
async function rollback(stage: Stage, start: Start, command: string): Promise<string> {
  const { bed, scenario, random, log } = stage;
  const deployment = await bed.workloads.deployment();
  const [old, next] = [await bed.workloads.replicaSet(deployment, 1), await bed.workloads.replicaSet(deployment, 2)];
  const remove = async (replica: Replica) => {
    await replica.stop();
    const isGone = () => bed.workloads.endPod(replica.pod).then((pod) => bed.api.delete(pod));
    await until("the Pod to go", () => isGone().catch(() => false));
  };
  const leader = await start("old-1", scenario.source, old);
  await bed.judge.term(1);
  await start("old-2", scenario.source, old);
  await endure(stage, `${command} --reserve-only`);
  const newcomer = await start("new", scenario.target, next);

  const rolledBack = (async () => {
    await sleep(3000);
    await remove(leader);
    await sleep(random.between(1000, 10_000));
    log("! rollback");
    await remove(newcomer);
  })();
  let [ending] = await Promise.all([runThroughFaults(stage, command, scenario.mishap), rolledBack]);
  // A run that ended before the rollback cannot know of it, and the next one does.
  for (let runs = 0; runs < 2 && !bed.judge.leaders.includes("old-2"); runs++) {
    ending = await goOn(stage, `${command} --timeout 40s`, ending, /to undo it|under the old lock again/);
  }
  return "old";
}

async function deletedNamespace(stage: Stage, start: Start, named: string): Promise<string> {
  const { bed, scenario, random, log } = stage;
  const { source, target, mishap } = scenario;
  const namespace = unique("target");
  const command = `${named} --to-namespace ${namespace}`;
  await bed.api.create({ kind: "Namespace", metadata: { name: namespace } });
  const old = await start("old", source);
  await bed.judge.term(1);
  await endure(stage, `${command} --reserve-only`);
  await start("new", { ...target, namespace });

  // No namespace controller runs here, so this does its work.
  const deleted = sleep(random.pick(0, random.between(1000, 10_000))).then(async () => {
    log("! the namespace is deleted");
    const objects = KINDS[source.style].map((kind) => ({
      kind,
      metadata: { namespace: bed.namespace, name: source.name },
    }));
    for (const object of [{ kind: "Namespace", metadata: { name: bed.namespace } }, ...objects]) {
      await until("a deletion", () => bed.api.delete(object).catch(() => false));
    }
    await sleep(random.between(0, 5000));
    await old.stop();
  });
  await Promise.all([endure(stage, `${command} --now --ignore-not-found`, mishap), deleted]);
  return "new";
}
