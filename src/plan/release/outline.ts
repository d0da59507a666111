import type { Effect } from "../effects.ts";
import { ownPods } from "../facts.ts";
import { type LockHistory, silenceNeededMs, unproved } from "../history/history.ts";
import type { ReleaseOptions } from "../options.ts";
import type { PlannedStep } from "../progress.ts";

/** The steps from `effects` on, for a dry run and for the question before a disruptive release. */
export function outline(
  history: LockHistory,
  options: ReleaseOptions,
  effects: Effect[],
  nowMs: number,
): PlannedStep[] {
  const { lock, leaders } = history;
  const pods = effects.flatMap((effect) => (effect.kind === "evict" ? [effect.pod] : []));
  const stepsDown = lock.timed && !options.force && leaders.some((leader) => ownPods(leader).length > 0);
  const fences = effects.some(({ kind }) => kind === "fence") || (pods.length > 0 && !stepsDown);
  const isPending = unproved(history, nowMs).length > 0;
  const steps: (PlannedStep | false)[] = [
    pods.length > 0 && { do: "evict", pods },
    fences && { do: "fence", lock },
    isPending && { do: "prove", leaders, silenceMs: silenceNeededMs(history, fences) },
    !isPending && leaders.length > 0 && { do: "accept", leaders },
    { do: lock.timed ? "open" : "delete", lock },
    options.successorWaitMs > 0 && { do: "confirm" },
  ];
  return steps.filter((step) => step !== false);
}

/** Whether to ask before `effects`: they stop a leader that works, or rest on the user's word. */
export function isDisruptive({ leaders }: LockHistory, effects: Effect[]): boolean {
  const isDeposed = leaders.some(({ proof, wrote }) => (proof ? proof.kind === "assumed" : wrote));
  return isDeposed || effects.some(({ kind }) => kind === "evict");
}
