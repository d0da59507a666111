/** The plan of a release, for a dry run and for the question before a disruptive one. */

import { groupBy } from "../../lock/groups.ts";
import type { Effect } from "../../runtime/steps/effects.ts";
import { type Facts, ownPods } from "../../runtime/steps/facts.ts";
import type { ReleaseOptions } from "../../runtime/steps/options.ts";
import type { PlannedStep } from "../../runtime/steps/progress.ts";
import { type LockHistory, silenceNeededMs, unproved } from "../../safety/ledger.ts";
import type { Member } from "./group.ts";
import { isAskedFor, preferenceLastsMs } from "./placement.ts";

const ORDER: PlannedStep["do"][] = [
  "evict",
  "fence",
  "fence-if-renewed",
  "prove",
  "accept",
  "open",
  "delete",
  "prefer",
  "confirm",
];

/** One lock's steps from `effects` on. */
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
    !fences && isPending && options.force && { do: "fence-if-renewed", lock },
    isPending && { do: "prove", leaders, silenceMs: silenceNeededMs(history, fences) },
    !isPending && leaders.length > 0 && { do: "accept", leaders },
    { do: lock.timed ? "open" : "delete", lock },
    options.successorWaitMs > 0 && { do: "confirm" },
  ];
  return steps.filter((step) => step !== false);
}

/** The steps of all `members` as one list, in which a kind of step stands once with all its locks. */
export function outlineOfAll(members: Member[], facts: Facts): PlannedStep[] {
  const showsNamespace = new Set(members.map(({ release }) => release.first.namespace)).size > 1;
  const steps = members.flatMap(({ release: { first, options, choice }, effects }): PlannedStep[] => {
    const history = facts.history(first);
    const own = outline(history, options, effects, facts.nowMs);
    const prefers = choice && (isAskedFor(choice) || own.some((step) => step.do.startsWith("fence")));
    return prefers ? [...own, { do: "prefer", wish: choice.wish, lastsMs: preferenceLastsMs(history) }] : own;
  });
  const heldIn = (name: string) =>
    members
      .filter((member) => members.length > 1 && podsToEvict(member).includes(name))
      .map(({ release }) => ({ lock: release.first, showsNamespace }));

  const byKind = groupBy(steps, (step) => step.do);
  return ORDER.flatMap((kind) => {
    const alike = byKind.get(kind) ?? [];
    const [step] = alike;
    if (step?.do === "evict")
      return alike.map((it) =>
        it.do === "evict" ? { ...it, holds: it.pods.flatMap(({ name }) => heldIn(name)) } : it,
      );
    if (!step || !("lock" in step)) return alike;
    const [, ...others] = alike.flatMap((it) => ("lock" in it ? { lock: it.lock, showsNamespace } : []));
    return { ...step, showsNamespace, others };
  });
}

function podsToEvict({ effects, awaitsEviction, release: { likelyPod } }: Member): string[] {
  if (awaitsEviction && likelyPod) return [likelyPod.name];
  return effects.flatMap((effect) => (effect.kind === "evict" ? effect.pod.name : []));
}

/** Whether to ask before `effects`: they stop a leader that works, or rest on the user's word. */
export function isDisruptive({ leaders }: LockHistory, effects: Effect[]): boolean {
  const isDeposed = leaders.some(({ proof, wrote }) => (proof ? proof.kind === "assumed" : wrote));
  return isDeposed || effects.some(({ kind }) => kind === "evict");
}

/** A lock that we still watch may yet turn out so, and there is only one question. */
export function needsConsent({ release: { first, options, phase }, effects }: Member, facts: Facts): boolean {
  const mayTurn = phase.at === "watch" && (options.force || options.assumeStopped);
  return mayTurn || isDisruptive(facts.history(first), effects);
}
