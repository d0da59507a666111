import type { Pod } from "../../lock/pod.ts";
import type { Wait, Write } from "../step.ts";
import type { Upkeep } from "../writes.ts";

export type Stage = "reserve" | "rollout" | "prove" | "open" | "confirm" | "guard" | "done" | "no-successor";

/** What a move needs, besides its writes, in order to go on. */
export interface Need {
  evict?: Pod;
  wait?: Wait;
}

/** Where a move stands, and what it needs. */
export interface Turn extends Need {
  stage: Stage;
  writes: Write[];
  /** When a fence next needs a refresh. */
  dueAtMs: number;
}

export function turn(stage: Stage, upkeeps: Upkeep[] = []): Turn {
  return {
    stage,
    writes: upkeeps.flatMap(({ writes }) => writes),
    dueAtMs: Math.min(...upkeeps.map(({ dueAtMs }) => dueAtMs)),
  };
}
