/** Fifty Leases of holders that have gone, and a proxy's part in making trouble for fifteen of them. */

import { setTimeout as sleep } from "node:timers/promises";
import { unique } from "../bed/names.ts";
import { answer, type Call } from "../bed/proxy.ts";
import type { Sandbox } from "../bed/sandbox.ts";

const SLOW_MS = 6000;
const names = (stem: string, length: number) => Array.from({ length }, (_, index) => `${stem}-${index}`);

export const GOOD = names("good", 35);
export const DENIED = names("denied", 5);
export const FIFTY = [...names("slow", 5), ...names("throttled", 5), ...DENIED, ...GOOD];

export async function createLocks(bed: Sandbox, locks: string[]): Promise<void> {
  await Promise.all(locks.map((name) => bed.locks.lease(name, { holder: unique("gone"), durationSeconds: 4 })));
}

export async function makeTrouble(call: Call): Promise<void> {
  const [, stem] = /\/leases\/(\w+)-/.exec(call.url.pathname) ?? [];
  if (stem === "denied" && call.method !== "GET") return answer(call, 403, 'admission webhook "no" denied the request');
  if (stem === "throttled") return answer(call, 429, "Too many requests");
  if (stem === "slow") await sleep(SLOW_MS);
  await call.relay();
}
