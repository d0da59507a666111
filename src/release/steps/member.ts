/** One lock among those of a release. It goes on by itself, and shares only the eviction of its Pod with the others. */

import { holderOf } from "../../lock/lock.ts";
import { hasFinalPhase, type Pod } from "../../lock/pod.ts";
import { SECOND_MS } from "../../lock/time.ts";
import { type Effect, isChange, type Step, waitFor } from "../../runtime/steps/effects.ts";
import type { EarlyEnd, Halted } from "../../runtime/steps/ends.ts";
import { type Facts, podsToEvict } from "../../runtime/steps/facts.ts";
import { currentLeader } from "../../safety/ledger.ts";
import { isPreferring } from "./placement.ts";
import { asEvictable, stepRelease } from "./release.ts";
import type { Release, ReleaseEnd } from "./state.ts";

/** A renewal can still be on its way when its Pod is reported to have ended. */
const LAST_RENEWAL_MS = 3 * SECOND_MS;

export type MemberEnd =
  | ReleaseEnd
  /** An extra lock that no eviction touched after all. */
  | { how: "left" }
  | EarlyEnd
  | Halted;

export interface Member {
  readonly release: Release;
  /** The user did not ask for it. We free it only because a Pod that we evict holds it. */
  readonly isExtra: boolean;
  /** What its last step would do, whether or not that was let through. Empty before the first. */
  readonly effects: Effect[];
  /** It does nothing until its likely Pod has been evicted for another lock. */
  readonly awaitsEviction?: boolean;
  /** When we saw that Pod end. */
  readonly podEndedMs?: number;
  /** Our rights, admission and the user have let it begin. */
  readonly isCleared?: boolean;
  readonly end?: MemberEnd;
}

export interface Company {
  /** The other locks of its likely Pod, as of their last steps. */
  mates: Member[];
  /** After this the eviction waits for none of them. */
  waitsUntilMs: number;
}

export function stepMember(before: Member, company: Company, facts: Facts): Step<Member, MemberEnd> {
  const mates = company.mates.filter(({ end }) => !end);
  const member = decide(before, mates, facts);
  const { effects, awaitsEviction, end } = member;
  const preferring = effects.filter(isPreferring);
  const evictsNow = effects.some(({ kind }) => kind === "evict");
  // An evicted holder may release its locks at once, so every preference is in place first.
  if (preferring.length > 0 && (awaitsEviction || evictsNow)) return { state: member, effects: preferring };
  const isEarly = facts.nowMs < company.waitsUntilMs && mates.some((mate) => !isReadyForEviction(mate));
  if (!awaitsEviction && !(evictsNow && isEarly)) return { state: member, effects, end };
  return { state: member, effects: [waitFor("eviction", `the other locks of pod ${member.release.likelyPod?.name}`)] };
}

export function isReadyForEviction({ isCleared, effects, end }: Member): boolean {
  return end !== undefined || (isCleared === true && !effects.some(isPreferring));
}

/** Whether it has come to its first change. */
export function acts({ effects, awaitsEviction }: Member): boolean {
  return awaitsEviction || effects.some(isChange);
}

function decide(member: Member, mates: Member[], facts: Facts): Member {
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
  const mayEvict = (mate: Member) => !mate.isExtra && (mate.effects.length === 0 || evicts(mate, pod, facts));
  if (!mates.some(mayEvict)) return isExtra ? leave : take(release);
  const imagined = take(afterEviction);
  return imagined.end
    ? imagined
    : { ...imagined, release: { ...release, hasPreferred: imagined.release.hasPreferred }, awaitsEviction: true };
}

/** Whether this lock's own holder is reason enough to evict the Pod. */
function evicts({ release, isExtra }: Member, { uid }: Pod, facts: Facts): boolean {
  const history = facts.history(release.first);
  return (
    !isExtra &&
    podsToEvict({ ...history, leaders: history.leaders.map(asEvictable) }, facts).some((pod) => pod.uid === uid)
  );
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
