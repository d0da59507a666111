/** Reasons not to touch a lock, each with its evidence and the ways on, and the checks that release and migrate share. */

import { apiAddressProgram } from "../../lock/api-address.ts";
import { describeHolder } from "../../lock/holder.ts";
import { keyOf, nameOf } from "../../lock/object.ts";
import { formatSpan, MINUTE_MS } from "../../lock/time.ts";
import { finalizerAdvice } from "../../output/words/commands.ts";
import { leadersWords, leaderWords } from "../../output/words/names.ts";
import { type Advice, type Remark, remark } from "../../output/words/outcome.ts";
import { podToEvict } from "../../safety/eviction.ts";
import { guessHolder, livePodOf, ownPods } from "../../safety/leader.ts";
import { isFenced, type LockHistory, type PossibleLeader, provedByMs, unproved } from "../../safety/ledger.ts";
import { isAbsenceDue } from "../../safety/proof.ts";
import type { Again } from "./again.ts";
import type { Facts } from "./facts.ts";
import { MAX_DURATION_MS, type RunOptions } from "./options.ts";

const MAX_CANDIDATES_NAMED = 10;

/** Only a release has `force`. */
type SharedOptions = RunOptions & { force: boolean };

/** The way on is another command, or else the same one with `changes`. */
export type WayOn<Options = SharedOptions> = Advice & { changes?: Partial<Options> };

export interface Refusal<Options = SharedOptions> {
  /** A name for this sort of refusal. */
  why: string;
  message: string;
  waysOn: WayOn<Options>[];
}

export type Refused<Options> = { how: "refused"; refusals: Refusal<Options>[] };

export function refusal<Options = SharedOptions>(
  why: string,
  message: string,
  ...waysOn: WayOn<NoInfer<Options>>[]
): Refusal<Options> {
  return { why, message, waysOn };
}

export function refusalRemark<Options>({ message, waysOn }: Refusal<Options>, again: Again<Options>): Remark {
  const advice = waysOn.map(({ purpose, command, changes }) => ({
    purpose,
    command: changes ? again(changes) : command,
  }));
  return remark(message, ...advice);
}

export const ASSUME = { purpose: "only if you are certain that it has stopped", changes: { assumeStopped: true } };

/** A lock that no flag makes ours to write. */
export function offLimits({ lock }: LockHistory): Refusal | undefined {
  const reason = lock.parts[0].format.offLimits;
  if (reason) return refusal("off-limits", `${nameOf(lock)} ${reason}`);
  const problem = lock.parts.map((part) => part.markerProblem).find(Boolean);
  if (!problem) return undefined;
  return refusal("unreadable-marker", `${nameOf(lock)} may be fenced, and we cannot tell for whom: ${problem}`);
}

/** A fence that is there already has cut nobody off, and must be seen through. */
export function carriesConnection({ lock }: LockHistory): Refusal | undefined {
  const program = lock.parts.some((part) => part.fenced) ? undefined : apiAddressProgram(lock);
  if (!program) return undefined;
  return refusal(
    "carries-connection",
    `${nameOf(lock)} is how ${program} places the API server's address: with no leader, we could lose our own connection and never open the lock again`,
    { purpose: `to move the address, stop ${program} on the holder's node: it gives up the lock as it exits` },
  );
}

/** A for-life lock is opened by deleting it. */
export function keptByFinalizer({ lock }: LockHistory): Refusal | undefined {
  const names = lock.parts[0].object?.finalizers?.join(" and ");
  if (lock.timed || !names) return undefined;
  const message = `${nameOf(lock)} is freed by deleting it, and the finalizer ${names} would keep it in place`;
  return refusal("finalizer", message, finalizerAdvice(lock));
}

/** A record that we cannot read may belong to an elector whose timings we know nothing of. */
export function unreadableRecord({ lock, rules }: LockHistory): Refusal | undefined {
  const problem = lock.parts.map((part) => part.record.unreadable).find(Boolean);
  if (!problem || rules.assumeStopped) return undefined;
  return refusal("unreadable-record", `we cannot tell who holds ${nameOf(lock)}: ${problem}`, ASSUME);
}

/** Why no proof will come for a for-life lock's owner. `willEnd`: an eviction or a rollout is going to stop it. */
export function ownerMayRun(
  history: LockHistory,
  leader: PossibleLeader,
  willEnd: boolean,
  { pods }: Facts,
): Refusal | undefined {
  const name = nameOf(history.lock);
  const [owner] = ownPods(leader);
  if (leader.proof) return undefined;
  if (!owner) {
    const message = `${name} has no owner, as after a restore, so we cannot tell whether its leader still runs`;
    return refusal("no-owner", message, ASSUME);
  }
  if (!pods.history(owner)) {
    return refusal("owner-unseen", `we may not look up ${leaderWords(leader)}, the owner of ${name}`, ASSUME);
  }
  const pod = livePodOf(leader, pods);
  if (!pod) return undefined;
  if (pod.isFailedByGC || pods.isNodeReady(pod.node) === false) {
    const why = pod.isFailedByGC ? "it is marked Failed, but not by its kubelet" : `its node ${pod.node} is not Ready`;
    return refusal("owner-unreachable", `pod ${pod.name}, the owner of ${name}, may still run: ${why}`, ASSUME);
  }
  if (willEnd || (pod.terminating && isFenced(history))) return undefined;
  const state = pod.terminating ? "is still terminating" : "is running";
  const purpose = pod.terminating ? "to wait for its end and hand over" : "to evict it and hand over";
  const message = `${name} is not stuck: pod ${pod.name} ${state}, and a for-life leader works until it ends`;
  return refusal("owner-runs", message, { purpose, changes: { evict: true } });
}

/** `--evict` must not pick one of several candidates. */
export function ambiguousPod(history: LockHistory, { pods }: Facts): Refusal | undefined {
  for (const leader of history.leaders) {
    const choice = podToEvict(history, leader, pods);
    if (choice.kind !== "ambiguous") continue;
    const names = choice.candidates.map((it) => (it.kind === "pod" ? `pod ${keyOf(it)}` : `node ${it.name}`));
    const some = [...names.slice(0, MAX_CANDIDATES_NAMED), ...(names.length > MAX_CANDIDATES_NAMED ? ["others"] : [])];
    const doubt = `${names.length > 1 ? "could be" : "is only probably"} ${some.join(" or ")}`;
    return refusal(
      "ambiguous-pod",
      `we will not evict on a guess: ${leader.identity}, the holder of ${nameOf(history.lock)}, ${doubt}`,
      { purpose: "to depose it without an eviction", changes: { evict: false, force: true } },
    );
  }
  return undefined;
}

/** Silence would take longer than the run may last. `willFence` asks about the silence under a fence to come. */
export function noTimeForSilence(history: LockHistory, facts: Facts, willFence = false): Refusal | undefined {
  const { nowMs, latestDeadlineMs, pods } = facts;
  const neededMs = (provedByMs(history, nowMs, willFence) ?? nowMs) - nowMs;
  if (nowMs + neededMs <= latestDeadlineMs) return undefined;
  const leaders = unproved(history, nowMs);
  if (leaders.every((it) => it.pods.length > 0 && it.pods.every((pod) => isAbsenceDue(pod, facts)))) return undefined;
  const guess = leaders[0] && guessHolder(history, leaders[0].identity, pods);
  const why = Number.isFinite(neededMs)
    ? `must go without a renewal for another ${formatSpan(neededMs)}, which is longer than --timeout`
    : "stores no duration, so its holder need never renew it, and waiting proves nothing";
  const hint = guess?.pod.kind === "fits" ? `; ${describeHolder(guess)} has probably gone` : "";
  const timeoutMs = (Math.ceil(neededMs / MINUTE_MS) + 1) * MINUTE_MS;
  const wait = { purpose: "to wait that long", changes: { timeoutMs, isDefaultTimeout: false } };
  return refusal(
    "no-time",
    `we cannot prove that ${leadersWords(leaders)} stopped: ${nameOf(history.lock)} ${why}${hint}`,
    ...(timeoutMs <= MAX_DURATION_MS ? [wait] : []),
    ...(leaders.some(({ wrote }) => wrote) ? [] : [ASSUME]),
  );
}
