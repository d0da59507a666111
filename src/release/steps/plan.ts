/** The plan of a release, for a dry run and for the question before a disruptive one. */

import { formatSpan } from "../../lock/time.ts";
import { listed } from "../../output/words/grammar.ts";
import { leadersWords, lockWords, provingWords } from "../../output/words/names.ts";
import type { Effect } from "../../runtime/steps/effects.ts";
import type { Facts } from "../../runtime/steps/facts.ts";
import { ownPods } from "../../safety/leader.ts";
import { type LockHistory, silenceNeededMs, unproved } from "../../safety/ledger.ts";
import type { Member } from "./member.ts";
import { isAskedFor, preferenceLastsMs, wishWords } from "./placement.ts";

/** The steps of all `members` as one list, in which a kind of write stands once with all its locks. */
export function describePlan(members: Member[], facts: Facts): string[] {
  const showsNamespace = new Set(members.map(({ release }) => release.first.namespace)).size > 1;
  const all = members.map((member) => workFor(member, facts));
  const locksOf = (some: Work[]) => listed(some.map(({ history }) => lockWords(history.lock, showsNamespace)));
  const write = (verb: string, some: Work[], when = "") => (some.length > 0 ? [`${verb} ${locksOf(some)}${when}`] : []);

  const evictions = all
    .flatMap(({ evicted }) => evicted)
    .map((name) => {
      const held = all.length > 1 ? all.filter(({ endsWith }) => endsWith.includes(name)) : [];
      return `evict pod ${name}${held.length > 0 ? `, which holds ${locksOf(held)}` : ""}`;
    });
  const [fenced, watched] = [all.filter(({ fences }) => fences), all.filter(({ mayFence }) => mayFence)];
  const [pending, proved] = [all.filter(({ isPending }) => isPending), all.filter(({ isPending }) => !isPending)];
  const [timed, forLife] = [true, false].map((isTimed) => all.filter(({ history }) => history.lock.timed === isTimed));
  const steps = [
    ...evictions,
    ...write("fence", fenced),
    ...write("fence", watched, " if it is renewed"),
    ...pending.map(({ history, fences }) => provingWords(history.leaders, silenceNeededMs(history, fences))),
    ...proved.flatMap(({ history }) => accepting(history)),
    ...write("open", timed ?? []),
    ...write("delete", forLife ?? []),
    ...all.flatMap(({ preference }) => preference ?? []),
    ...(members.some(({ release }) => release.options.successorWaitMs > 0) ? ["wait for a successor"] : []),
  ];
  // Locks with one holder have some steps in common.
  return [...new Set(steps)];
}

type Work = ReturnType<typeof workFor>;

/** What one lock takes, from its member's effects on. */
function workFor({ release: { first, options, choice, likelyPod }, effects, awaitsEviction }: Member, facts: Facts) {
  const history = facts.history(first);
  const evicted = effects.flatMap((effect) => (effect.kind === "evict" ? effect.pod.name : []));
  const stepsDown = first.timed && !options.force && history.leaders.some((leader) => ownPods(leader).length > 0);
  const fences = effects.some(({ kind }) => kind === "fence") || (evicted.length > 0 && !stepsDown);
  const isPending = unproved(history, facts.nowMs).length > 0;
  const mayFence = !fences && isPending && options.force;
  const rule = choice && (fences || mayFence || isAskedFor(choice)) ? wishWords(choice.wish).rule : undefined;
  const preference = rule && `${rule}, for up to ${formatSpan(preferenceLastsMs(history))}`;
  const endsWith = awaitsEviction && likelyPod ? [likelyPod.name] : evicted;
  return { history, evicted, endsWith, fences, mayFence, isPending, preference };
}

function accepting({ leaders }: LockHistory): string[] {
  const proofs = leaders.flatMap(({ proof }) => proof?.kind ?? []);
  const how = proofs.includes("assumed") ? "on your word" : `proved by ${proofs[0]}`;
  return leaders.length > 0 ? [`take ${leadersWords(leaders)} as stopped, ${how}`] : [];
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
