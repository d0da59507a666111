/** Frees several locks side by side. Each takes its own steps; they share the first write, and the eviction of a Pod. */

import { holderOf } from "../../lock/lock.ts";
import { hasFinalPhase, type Pod } from "../../lock/pod.ts";
import { SECOND_MS } from "../../lock/time.ts";
import { type Effect, isChange, type Step, type Wait } from "../../runtime/steps/effects.ts";
import type { Facts } from "../../runtime/steps/facts.ts";
import { podsToEvict } from "../../runtime/steps/facts.ts";
import { currentLeader } from "../../safety/ledger.ts";
import { isPreferring } from "./placement.ts";
import { stepRelease } from "./release.ts";
import type { Release, ReleaseEnd } from "./state.ts";

/** A renewal can still be on its way when its Pod is reported to have ended. */
const LAST_RENEWAL_MS = 3 * SECOND_MS;

export type MemberEnd =
  | ReleaseEnd
  /** An extra lock that no eviction touched after all. */
  | { how: "left" };

export interface Member {
  readonly release: Release;
  /** The user did not ask for it. We free it only because a Pod that we evict holds it. */
  readonly isExtra: boolean;
  /** What its last step would do, whether or not that was let through. */
  readonly effects: Effect[];
  /** It does nothing until its likely Pod has been evicted for another lock. */
  readonly awaitsEviction?: boolean;
  /** When we saw that Pod end. */
  readonly podEndedMs?: number;
  readonly end?: MemberEnd;
}

export interface Group {
  readonly members: Member[];
  /** Until then, or until each lock shows what it needs, nothing is written: there is one plan for all. */
  readonly holdsBackUntilMs: number;
}

type GroupStep = Step<Group, { how: "done" }>;

export function stepGroup(group: Group, facts: Facts): GroupStep {
  const members = group.members.map((member) =>
    member.end ? { ...member, effects: [] } : stepMember(member, group, facts),
  );
  if (facts.nowMs < group.holdsBackUntilMs && members.some(isUndecided) && members.some(acts)) {
    const held = members.map((member, index) => (acts(member) ? (group.members[index] ?? member) : member));
    const effects = members.filter((member) => !acts(member)).flatMap(effectsOf);
    return { state: { ...group, members: held }, effects: withOneWait(effects) };
  }
  const effects = withOneWait(withEachEvictionOnce(members.flatMap(effectsOf)));
  const state = {
    members,
    holdsBackUntilMs: effects.some(isChange) ? Number.NEGATIVE_INFINITY : group.holdsBackUntilMs,
  };
  return { state, effects, end: members.every(({ end }) => end) ? { how: "done" } : undefined };
}

function effectsOf({ effects, awaitsEviction }: Member): Effect[] {
  return awaitsEviction ? effects.filter(isPreferring) : effects;
}

function acts(member: Member): boolean {
  return effectsOf(member).some(isChange);
}

function isUndecided(member: Member): boolean {
  return !member.end && !member.awaitsEviction && !acts(member) && member.release.phase.at === "watch";
}

function stepMember(member: Member, group: Group, facts: Facts): Member {
  const { release, isExtra } = member;
  const { likelyPod: pod, evicted, phase } = release;
  const take = (from: Release, fields?: Partial<Member>): Member => {
    const { state, effects, end } = stepRelease(from, facts);
    return { ...member, release: state, effects, end, awaitsEviction: false, ...fields };
  };
  const leave: Member = { ...member, effects: [], awaitsEviction: false, end: { how: "left" } };
  if (!pod || !release.options.evict || evicts(member, pod, facts)) return take(release);

  if (phase.at === "step-down") {
    const podEndedMs = member.podEndedMs ?? (isOver(pod, facts) ? facts.nowMs : undefined);
    if (!outlives(release, podEndedMs, facts)) return take(release, { podEndedMs });
    return isExtra ? leave : take({ ...release, likelyPod: undefined, evicted: undefined, phase: { at: "watch" } });
  }
  if (phase.at !== "watch" || evicted !== undefined) return take(release);

  // A guess at the Pod says only when to start waiting. The lock still opens on a proof of its own.
  const afterEviction: Release = {
    ...release,
    evicted: pod.uid,
    phase: { at: release.options.force ? "prove" : "step-down" },
  };
  if (isEvicted(pod, facts)) return take(afterEviction);
  if (!group.members.some((other) => evicts(other, pod, facts))) return isExtra ? leave : take(release);
  const imagined = take(afterEviction);
  return imagined.end
    ? imagined
    : { ...imagined, release: { ...release, hasPreferred: imagined.release.hasPreferred }, awaitsEviction: true };
}

/** Whether this lock's own holder is reason enough to evict the Pod. */
function evicts({ release, isExtra, end }: Member, { uid }: Pod, facts: Facts): boolean {
  return !end && !isExtra && podsToEvict(facts.history(release.first), facts).some((pod) => pod.uid === uid);
}

function isEvicted(pod: Pod, { evictions, pods }: Facts): boolean {
  const [attempt, current] = [evictions.get(pod.uid), pods.history(pod)?.current];
  return attempt ? !attempt.blocked : current?.uid === pod.uid && current.terminating;
}

/** The same holder renews after that Pod has ended, so we guessed wrong. */
function outlives({ first }: Release, podEndedMs: number | undefined, facts: Facts): boolean {
  const history = facts.history(first);
  const leader = currentLeader(history);
  const isUnproved = leader?.identity === holderOf(first) && !leader.proof;
  return isUnproved && podEndedMs !== undefined && history.ledUntilMs > podEndedMs + LAST_RENEWAL_MS;
}

function isOver(pod: Pod, { pods }: Facts): boolean {
  const current = pods.history(pod)?.current;
  return current?.uid !== pod.uid || hasFinalPhase(current);
}

/** An evicted holder may release its locks at once, so every preference is in place first. */
function withEachEvictionOnce(effects: Effect[]): Effect[] {
  const mustWait = effects.some(isPreferring);
  const firstOf = (uid: string) => effects.find((effect) => effect.kind === "evict" && effect.pod.uid === uid);
  return effects.filter((effect) => effect.kind !== "evict" || (!mustWait && effect === firstOf(effect.pod.uid)));
}

/** The user hears of the first lock's wait, which keeps the message steady. After a write there is none. */
function withOneWait(effects: Effect[]): Effect[] {
  const waits = effects.filter((effect): effect is Wait => effect.kind === "wait");
  const rest = effects.filter((effect) => effect.kind !== "wait");
  const [first] = waits;
  if (!first || rest.some(isChange)) return rest;
  return [...rest, { ...first, untilMs: Math.min(...waits.map(({ untilMs }) => untilMs)) }];
}
