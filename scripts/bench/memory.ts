/** Samples the memory of `ls -w` and of a waiting `migrate`, beside real renewals and Pods that come and go. */

import { readFileSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import type { Json } from "../../test/bed/api.ts";
import type { Cluster } from "../../test/bed/control-plane.ts";
import { USUAL } from "../../test/bed/elector.ts";
import { identityOf, microTime } from "../../test/bed/locks.ts";
import { Process } from "../../test/bed/process.ts";
import { Sandbox } from "../../test/bed/sandbox.ts";

const PACE_MS = 1000;
const FIFTHS = 5;

/** Resolves to each command's highest resident memory, in MB, in each fifth of the time. */
export async function watchMemory(cluster: Cluster, executable: string, minutes: number) {
  const bed = await Sandbox.create(cluster);
  const start = (args: string) =>
    bed.adopt(new Process([executable, ...args.split(" ")], { env: { KUBECONFIG: bed.kubeconfig } }));
  try {
    const [owner, node] = await Promise.all([bed.workloads.replicaSet(), bed.workloads.node()]);
    await bed.leader("old", "old", { pod: await bed.workloads.pod({ owner, node }), timings: USUAL });
    const lease = await bed.locks.lease("changing", { holder: "nobody" });
    const commands = { "ls -w": start("ls -w"), migrate: start(`migrate old new --timeout ${minutes + 10}m`) };
    const peaks = Object.entries(commands).map(([name, command]) => ({ name, command, mb: [] as number[] }));

    let last: Json;
    for (let fifth = 0; fifth < FIFTHS; fifth++) {
      const endMs = performance.now() + (minutes * 60_000) / FIFTHS;
      while (performance.now() < endMs) {
        const pod = await bed.workloads.pod({ owner, node });
        await bed.api.patch(lease, { spec: { holderIdentity: identityOf(pod), renewTime: microTime(new Date()) } });
        if (last) await bed.api.delete(last);
        last = pod;
        await sleep(PACE_MS);
        for (const { command, mb } of peaks) mb[fifth] = Math.max(mb[fifth] ?? 0, residentMb(command));
      }
      console.error(peaks.map(({ name, mb }) => `${name}: ${mb.join(", ")} MB`).join("; "));
    }
    return peaks.map(({ name, mb }) => ({ name, mb }));
  } finally {
    await bed.close();
  }
}

export function residentMb({ running, pid, command, stderr }: Process): number {
  if (!running) throw new Error(`${command} ended early\n${stderr}`);
  const kib = /VmRSS:\s*(\d+)/.exec(readFileSync(`/proc/${pid}/status`, "utf8"))?.[1];
  return Math.round((Number(kib) * 1024) / 1e6);
}
