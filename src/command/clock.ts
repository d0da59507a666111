import { setTimeout } from "node:timers/promises";
import type { Clock } from "../kube/env.ts";

export const clock: Clock = {
  nowMs: () => performance.now(),
  sleep: (ms, signal) => setTimeout(ms, undefined, { signal }).catch(() => {}),
};
