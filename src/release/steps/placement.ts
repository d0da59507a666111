/** Where the user wants leadership, and whether it went there. None of this decides whether a lock may be opened. */

import { DEFAULT_DURATION_S } from "../../lock/fence.ts";
import { type Holder, podOf } from "../../lock/holder.ts";
import { holderOf, type Lock } from "../../lock/lock.ts";
import { sameName } from "../../lock/object.ts";
import type { Pod } from "../../lock/pod.ts";
import {
  lasting,
  notHolder,
  notOnNode,
  onlyPod,
  type Preference,
  readPreference,
  type TimedPreference,
  withPreference,
} from "../../lock/preference.ts";
import { MINUTE_MS, SECOND_MS } from "../../lock/time.ts";
import type { Succession } from "../../output/words/outcome.ts";
import type { Effect, Write } from "../../runtime/steps/effects.ts";
import type { LockHistory } from "../../safety/ledger.ts";

const SHORTEST_MS = 5 * SECOND_MS;
const LONGEST_MS = 3 * MINUTE_MS;

/** `--to`, `--node`, or else `--force`, which only prefers another Pod and is content with any. */
export type SuccessorChoice = { for: "pod"; pod: Pod } | { for: "another-node"; node: string } | { for: "another-pod" };

/** A wish that the admission policy can enforce on one lock. */
export interface EnforcedChoice {
  wish: SuccessorChoice;
  preference: Preference;
}

/** `peers` are the Pods of the holder's workload. */
export function choiceFor(wish: SuccessorChoice, lock: Lock, likelyPod: Pod | undefined, peers: Pod[]): EnforcedChoice {
  if (wish.for === "pod") return { wish, preference: onlyPod(wish.pod) };
  const identity = holderOf(lock) || (lock.marker?.displaced[0]?.identity ?? "");
  const holder = notHolder(identity, likelyPod);
  return { wish, preference: wish.for === "another-node" ? notOnNode(wish.node, holder, peers) : holder };
}

export function isAskedFor(choice: EnforcedChoice | undefined): choice is EnforcedChoice {
  return isAskedWish(choice?.wish);
}

export function isAskedWish(wish: SuccessorChoice | undefined): wish is SuccessorChoice {
  return wish !== undefined && wish.for !== "another-pod";
}

/** A standby tries at least once in each lease duration. */
export function preferenceLastsMs({ durationS = DEFAULT_DURATION_S }: LockHistory): number {
  return Math.min(Math.max(durationS * SECOND_MS, SHORTEST_MS), LONGEST_MS);
}

export function timed({ preference }: EnforcedChoice, history: LockHistory, serverNowMs: number): TimedPreference {
  return lasting(preference, serverNowMs, preferenceLastsMs(history));
}

/** For an unfenced lock, which its holder may release at any moment. Nothing if the preference stands and is fresh. */
export function keepPreferring(choice: EnforcedChoice | undefined, history: LockHistory, serverNowMs: number): Write[] {
  const { lock } = history;
  const { object } = lock.parts[0];
  if (!isAskedFor(choice) || !object) return [];
  const [stored, preference] = [readPreference(object), timed(choice, history, serverNowMs)];
  const isFresh =
    stored?.rule === preference.rule &&
    stored.names.join() === preference.names.join() &&
    preference.untilMs - stored.untilMs < preferenceLastsMs(history) / 3;
  return isFresh ? [] : [{ kind: "mark", why: "prefer", lock, object, marks: withPreference({}, preference) }];
}

export function stopPreferring(choice: EnforcedChoice | undefined, { lock }: LockHistory): Write[] {
  const { object } = lock.parts[0];
  if (!choice || !object || !readPreference(object)) return [];
  return [{ kind: "mark", why: "unprefer", lock, object, marks: withPreference({}, undefined) }];
}

export function isPreferring(effect: Effect): boolean {
  return effect.kind === "mark" && effect.why === "prefer";
}

/** Whom we wait for, and the rule that lets only them in. */
export function wishWords(wish: SuccessorChoice): { awaited: string; rule: string } {
  if (wish.for === "pod") {
    return { awaited: `pod ${wish.pod.name} to take over`, rule: `let only pod ${wish.pod.name} take over` };
  }
  if (wish.for === "another-pod") {
    return { awaited: "a successor other than the old leader", rule: "keep the old leader from taking over" };
  }
  const node = `node ${wish.node}`;
  return { awaited: `a successor that is not on ${node}`, rule: `keep the Pods on ${node} from taking over` };
}

export type Placement = "placed" | "missed" | "unknown";

/** `wasEnforced` says that the successor took the lock while our preference stood, which tells where a trace cannot. */
export function placementOf(
  wish: SuccessorChoice,
  { previous, successor }: Succession,
  wasEnforced: boolean,
): Placement {
  if (wish.for === "another-pod") return "placed";
  if (!successor) return "unknown";
  const isRight = isWished(wish, successor);
  if (isRight !== undefined) return isRight ? "placed" : "missed";
  if (successor.identity === previous?.identity) return "missed";
  return wasEnforced ? "placed" : "unknown";
}

function isWished(wish: Exclude<SuccessorChoice, { for: "another-pod" }>, holder: Holder): boolean | undefined {
  if (wish.for === "another-node") return holder.node === undefined ? undefined : holder.node !== wish.node;
  const pod = podOf(holder);
  if (pod) return sameName(pod, wish.pod);
  return holder.node !== undefined && holder.node !== wish.pod.node ? false : undefined;
}
