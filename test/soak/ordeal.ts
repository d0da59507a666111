/** One command, run through a scenario's faults and then, if it did not finish, once more in peace. */

import { doesNotMatch, equal, ok } from "node:assert";
import { setTimeout as sleep } from "node:timers/promises";
import { writeKubeconfig } from "../bed/access.ts";
import type { ControlPlane } from "../bed/control-plane.ts";
import { withFailingCredentialPlugin } from "../bed/credential-plugin.ts";
import type { Ending, Process } from "../bed/process.ts";
import { startProxy } from "../bed/proxy.ts";
import type { Sandbox } from "../bed/sandbox.ts";
import type { Random } from "../simulation/random.ts";
import { FAULTS, isWrite, pickFault, shrinkPages } from "./faults.ts";
import type { Mishap, Scenario } from "./scenario.ts";
import { environmentOf } from "./workstation.ts";

const TIMEOUT_S = 60;
/** Beyond `--timeout`: the wait for a successor, a pause, and the last requests. */
const HANG_MS = (TIMEOUT_S + 60) * 1000;
/** The plugin words an uncaught exception as one line, so its message counts as well as its trace. */
const CRASH = /^\s+at .*:\d+:\d+|TypeError|RangeError|Cannot read prop|is not (a function|an object|iterable)/m;

const WRITES = { seal: /role\\":\\"sealed/, open: /"kubectl-leader\/fence":null/ };

export interface Stage {
  plane: ControlPlane;
  bed: Sandbox;
  scenario: Scenario;
  random: Random;
  log(line: string): void;
  count(what: string): void;
}

export async function endure(stage: Stage, command: string, mishap?: Mishap): Promise<void> {
  const { code, signal, stderr } = await runThroughFaults(stage, command, mishap);
  stage.count(`run under faults: ${signal ?? `exit ${code}`}`);
  // The faults can use up the time that a silence needs, which is a refusal.
  ok(signal ? signal === mishap?.kind : [0, 1, 3, 4].includes(code ?? -1), `it ended with ${signal ?? code}`);
  if (code === 0) return;
  ok(signal || stderr.includes("error: "), "it failed without saying why");
  equal((await watch(stage, command, stage.bed.spawn(command))).code, 0, "running it again did not finish it");
  stage.count("finished by running it again");
}

export async function runThroughFaults(stage: Stage, command: string, mishap?: Mishap): Promise<Ending> {
  const { bed, scenario, random, log, count } = stage;
  let writes = 0;
  let silentUntilMs = 0;
  let befallen: Promise<void> | undefined;

  const isMoment = ({ atWrite }: Mishap, body: string) =>
    typeof atWrite === "number" ? ++writes === atWrite : WRITES[atWrite].test(body);

  async function befall({ kind, afterMs, lastsMs }: Mishap) {
    await sleep(afterMs);
    if (!plugin.running) return;
    log(`! ${kind}`);
    count(`mishap: ${kind}`);
    if (kind === "silence") silentUntilMs = performance.now() + lastsMs;
    else if (kind === "API server restart") await stage.plane.stopApiServer().then(stage.plane.startApiServer);
    else plugin.signal(kind);
    if (kind === "SIGSTOP") await sleep(lastsMs).then(() => plugin.signal("SIGCONT"));
  }

  const proxy = await startProxy(bed.cluster, async (call) => {
    await sleep(scenario.latencyMs);
    if (performance.now() < silentUntilMs) return;
    if (mishap && !befallen && isWrite(call) && isMoment(mishap, call.body)) {
      befallen = befall(mishap);
      befallen.catch(() => {});
    }
    shrinkPages(call);
    const fault = pickFault(scenario.faults, scenario.rate, call, random);
    if (!fault) return call.relay();
    log(`! ${fault}: ${call.method} ${call.url.pathname}`);
    count(`fault: ${fault}`);
    return FAULTS[fault].strike(call, random);
  });
  const line = `${command} --timeout ${TIMEOUT_S}s --request-timeout 3s`;
  const kubeconfig = writeKubeconfig(proxy.cluster, { namespace: bed.namespace });
  const plugin = bed.spawn(line, {
    kubeconfig: scenario.upset === "failing credential plugin" ? withFailingCredentialPlugin(kubeconfig) : kubeconfig,
    env: environmentOf(bed.cluster, scenario.workstation),
  });
  try {
    return await watch(stage, line, plugin);
  } finally {
    proxy.close();
    await befallen;
  }
}

export async function watch({ log }: Stage, command: string, plugin: Process): Promise<Ending> {
  log(`$ kubectl leader ${command}`);
  const ending = await plugin.on("line", (line) => log(`  ${line}`)).finished(HANG_MS);
  log(`  (${ending.signal ?? `exit ${ending.code}`})`);
  doesNotMatch(ending.stdout + ending.stderr, CRASH);
  return ending;
}
