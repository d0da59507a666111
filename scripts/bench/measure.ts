/** Runs commands in turn, and takes their time, memory and traffic. */

import { execFile } from "node:child_process";
import { mkdtempSync } from "node:fs";
import { delimiter, dirname, join, resolve } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { promisify } from "node:util";
import { writeKubeconfig } from "../../test/bed/access.ts";
import type { Cluster } from "../../test/bed/control-plane.ts";
import { startProxy } from "../../test/bed/proxy.ts";

export const EXECUTABLE = resolve(process.env.KUBECTL_LEADER_TEST_PLUGIN || "dist/bin/kubectl-leader");
const LONGEST_RUN_MS = 120_000;

export interface Trial {
  cluster: Cluster;
  command: string;
  /** Sets the scene for each run, outside its time. */
  prepare?(): Promise<void>;
  /** A quick wrong answer must not count. */
  isRight(stdout: string): boolean;
  endsBySignal?: boolean;
}

export interface Figures {
  /** The median, as is `cpuMs`. */
  ms: number;
  cpuMs: number;
  peakMb: number;
  requests: number;
  /** The replies' bodies, as sent. */
  bytes: number;
}

/** Without a delay, only one untimed run of each goes through the proxy that counts. */
export async function inTurn(trials: Trial[], runs: number, delayMs = 0): Promise<Figures[]> {
  const contenders = await Promise.all(trials.map((trial) => enter(trial, delayMs)));
  try {
    for (const contender of contenders) await contender.warmUp();
    for (let run = 0; run < runs; run++) for (const contender of contenders) await contender.time();
    return contenders.map((contender) => contender.figures());
  } finally {
    for (const contender of contenders) contender.close();
  }
}

async function enter(trial: Trial, delayMs: number) {
  const traffic = { requests: 0, bytes: 0 };
  const proxy = await startProxy(
    trial.cluster,
    async ({ forward, relay }) => {
      traffic.requests++;
      await sleep(delayMs);
      const reply = await forward();
      await relay(reply);
      reply.on("data", (chunk) => {
        traffic.bytes += chunk.length;
      });
    },
    { hasHttp2: true },
  );
  const counted = runner(trial, proxy.cluster);
  const timed = delayMs > 0 ? counted : runner(trial, trial.cluster);
  const samples: Awaited<ReturnType<typeof timed>>[] = [];
  let ofOneRun = traffic;
  return {
    /** kubectl's first run against an address also fills its discovery cache. */
    async warmUp() {
      for (const run of new Set([timed, counted])) await run();
      Object.assign(traffic, { requests: 0, bytes: 0 });
      await counted();
      ofOneRun = { ...traffic };
    },
    time: async () => samples.push(await timed()),
    figures: (): Figures => ({
      ms: median(samples.map(({ ms }) => ms)),
      cpuMs: median(samples.map(({ cpuMs }) => cpuMs)),
      peakMb: Math.max(...samples.map(({ peakMb }) => peakMb)),
      ...ofOneRun,
    }),
    close: proxy.close,
  };
}

function runner({ command, prepare, isRight, endsBySignal }: Trial, cluster: Cluster) {
  const env = {
    HOME: mkdtempSync(join(cluster.dir, "home-")),
    PATH: [dirname(EXECUTABLE), cluster.bin].join(delimiter),
    KUBECONFIG: writeKubeconfig(cluster),
  };
  const options = { env, timeout: LONGEST_RUN_MS, maxBuffer: 2 ** 28 };
  return async () => {
    await prepare?.();
    const startMs = performance.now();
    const { stdout, stderr } = await promisify(execFile)(
      "/usr/bin/time",
      ["-f", "\n%U %S %M", ...command.split(" ")],
      options,
    ).catch((error) => (endsBySignal ? error : Promise.reject(error)));
    const ms = performance.now() - startMs;
    if (!isRight(stdout)) throw new Error(`${command} gave a wrong answer\n${stdout.slice(0, 2000)}${stderr}`);
    const [user = 0, system = 0, kib = 0] = stderr.trim().split(/\s/).slice(-3).map(Number);
    return { ms, cpuMs: (user + system) * 1000, peakMb: (kib * 1024) / 1e6 };
  };
}

function median(values: number[]): number {
  const sorted = values.toSorted((a, b) => a - b);
  const middle = (sorted.length - 1) / 2;
  return ((sorted[Math.floor(middle)] ?? Number.NaN) + (sorted[Math.ceil(middle)] ?? Number.NaN)) / 2;
}
