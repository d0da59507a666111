/** `release`: looks up each lock, and drives it to its end beside the others. */

import { requireNode } from "../holders/find.ts";
import { allEnded } from "../holders/lanes.ts";
import { reportOn } from "../holders/list.ts";
import { type Cluster, ifAble, isTrouble } from "../kube/cluster.ts";
import type { Env } from "../kube/env.ts";
import { type Holder, podOf } from "../lock/holder.ts";
import { sameRef } from "../lock/object.ts";
import { SECOND_MS } from "../lock/time.ts";
import { Failure, type Succession } from "../output/words/outcome.ts";
import { Driver } from "../runtime/driver.ts";
import type { EnvWithProgress } from "../runtime/env.ts";
import type { Halted } from "../runtime/steps/ends.ts";
import { LONGEST_DEFAULT_TIMEOUT_MS, proofRules } from "../runtime/steps/options.ts";
import { successionOf } from "../runtime/steps/successor.ts";
import { Wakeup } from "../runtime/wakeup.ts";
import { blankHistory, type LockHistory, unproved } from "../safety/ledger.ts";
import { type Assignment, assign, plainAssignment, wishOf } from "./members.ts";
import { adviceForUnled } from "./outlook.ts";
import type { LockRelease, ReleaseResult } from "./result.ts";
import { ReleaseReview } from "./review.ts";
import { checkLimit, Selection, type Target } from "./select.ts";
import type { Member, MemberEnd } from "./steps/member.ts";
import type { ReleaseOptions } from "./steps/options.ts";
import { isAskedWish, placementOf } from "./steps/placement.ts";
import { stepRelease } from "./steps/release.ts";
import type { Release } from "./steps/state.ts";
import { type ReleaseRequest, sweep } from "./sweep.ts";

/** A lookup that the server does not answer is made again for this long. */
const RETRY_FOR_MS = 5 * SECOND_MS;
const RETRY_MS = 500;
/** A misspelt name should stop the run before its first write, but a slow lock must not hold up the rest. */
const STRAGGLER_MS = SECOND_MS;

export async function release(
  env: EnvWithProgress,
  request: ReleaseRequest,
  options: ReleaseOptions,
): Promise<ReleaseResult> {
  const { cluster } = env;
  const { node, timeoutMs, isDefaultTimeout } = options;
  const swept = await retrying(env, () => sweep(cluster, request, node));
  // A fence that an earlier run left may outlive its Node.
  if (node && swept.chosen.length === 0) await requireNode(cluster, node);
  const { choices, finder, doubts } = new Selection(env, request, options, swept);
  const driver = new Driver(env, timeoutMs, isDefaultTimeout ? LONGEST_DEFAULT_TIMEOUT_MS : timeoutMs);
  const review = new ReleaseReview(env, driver, options);
  const errors: unknown[] = [];
  const takeOn = async (target: Target) => {
    // A for-life owner that no run saw counts as stopped once it has gone, so this sight of it must not be lost.
    if (target.pod && !target.lock.timed) await driver.observer.pods.follow(target.pod, target.pod);
    return assign(cluster, finder, target, options);
  };
  try {
    const lookups = choices.map(async ({ lock, find }, index) => {
      const assigned = await retrying(env, find)
        .then((targets) => Promise.all(targets.map((it) => retrying(env, () => takeOn(it)))))
        .catch((error) => {
          errors.push(error);
          const failed = plainAssignment({ lock, chosenBy: "name" }, options);
          return [{ ...failed, member: { ...failed.member, end: haltedBy(error) } }];
        });
      review.assigned[index] = assigned;
      for (const { member } of assigned.filter(({ member }) => !member.end)) driver.observer.track(blankOf(member));
      return assigned;
    });
    await (review.hasPlan ? Promise.all(lookups) : allButStragglers(env, lookups));
    const fatal = errors.find((error) => choices.length === 1 || !isTrouble(error));
    if (fatal) throw fatal;
    checkLimit(review.all.length);

    const all = lookups.map(async (lookup) =>
      Promise.all((await lookup).map((it) => carryOut(env, driver, review, it))),
    );
    const locks = (await allEnded(all)).flat();
    // With no lock to look beside, a misspelt `--to` must still be noticed.
    if (locks.length === 0) await wishOf(cluster, finder, [request], options);
    return { doubts, locks };
  } finally {
    driver.close();
  }
}

async function retrying<Result>({ clock, interrupt }: Env, lookUp: () => Promise<Result>): Promise<Result> {
  const endMs = clock.nowMs() + RETRY_FOR_MS;
  for (;;) {
    try {
      return await lookUp();
    } catch (error) {
      if (!isTrouble(error, "unavailable") || clock.nowMs() >= endMs || interrupt.aborted) throw error;
      await clock.sleep(RETRY_MS, interrupt);
    }
  }
}

/** Resolves once all have ended, or after the first, once none has for a moment. */
async function allButStragglers({ clock }: Env, tasks: Promise<unknown>[]): Promise<void> {
  const wakeup = new Wakeup();
  let left = tasks.length;
  const noted = tasks.map((task) => task.then(() => left--).then(wakeup.wake));
  if (left > 0) await Promise.race(noted);
  while (left > 0 && (await wakeup.wait(clock, STRAGGLER_MS)));
}

function haltedBy(error: unknown): Halted {
  if (error instanceof Failure || isTrouble(error))
    return { how: "halted", halt: { cause: "error", error: error.message } };
  return { how: "halted", halt: { cause: "error", error: String(error), thrown: error } };
}

function blankOf({ release: { first, options } }: Member): LockHistory {
  return blankHistory(first, proofRules("release", options));
}

async function carryOut(env: Env, driver: Driver, review: ReleaseReview, own: Assignment): Promise<LockRelease> {
  const { state, end } = own.member.end
    ? { state: own.member, end: own.member.end }
    : await driver.drive(review.machineOf(own));
  review.note(own, { ...state, end });
  if (end.how === "halted" && state.isCleared && !(end.halt.cause === "timeout" && end.halt.error))
    await ifAble(openIfProved(driver, state.release));
  const result = reportOf(own, end, driver);
  const isUnled = end.how === "done" && end.waitedMs !== undefined && own.outlook.isWanted;
  const unled = isUnled ? await adviceForUnled(env.cluster.quiet(), own.target) : undefined;
  // A run traces holders only by name. Its report can afford the clues that `ls` goes by.
  const isWorthTracing = end.how === "done" && (review.all.length > 1 || isAskedWish(own.wish));
  const succession = isWorthTracing ? await withSuccessorTraced(env.cluster.quiet(), result) : result.succession;
  const { wish } = own;
  const { choice, wasEnforced = false } = state.release;
  const placing = isAskedWish(wish)
    ? { wish, placement: placementOf(wish, succession, wasEnforced), hadPolicy: choice !== undefined }
    : undefined;
  return { ...result, succession, placing, unled };
}

/** However a run ends, it leaves no lock closed that it could open. A pair takes two writes. */
async function openIfProved(driver: Driver, state: Release): Promise<void> {
  for (let writes = 0; writes <= state.first.parts.length; writes++) {
    await driver.observer.refresh(0, state.first);
    const open = stepRelease(state, driver.facts).effects.find((effect) => effect.kind === "open");
    if (!open) return;
    await driver.write(open);
  }
}

function reportOf({ member, target }: Assignment, end: MemberEnd, driver: Driver): LockRelease {
  const { first, tracker, likelyPod, evicted = "" } = member.release;
  const { facts } = driver;
  const history = driver.observer.isTracking(first) ? facts.history(first) : blankOf(member);
  const uids = [likelyPod, ...history.leaders.flatMap(({ pods }) => pods)].flatMap((pod) => pod?.uid ?? []);
  const succession = successionOf(tracker, { source: history, target: history }, facts);
  const orAsFound = (holder: Holder | undefined) =>
    !holder || (holder.pod.kind === "unseen" && holder.identity === target.holder?.identity) ? target.holder : holder;
  const { previous, successor } = succession;
  return {
    end,
    isExtra: member.isExtra,
    history,
    unproved: unproved(history, facts.nowMs),
    succession: { ...succession, previous: orAsFound(previous), successor: successor && orAsFound(successor) },
    isChanged: driver.written.some((lock) => sameRef(lock, first)) || [...uids, evicted].some(driver.mayHaveEvicted),
    isEvicted: [...uids, evicted].some((uid) => facts.evictions.has(uid) && driver.mayHaveEvicted(uid)),
    lastSeen: history.lock.parts[0].object ? history.lock : first,
  };
}

async function withSuccessorTraced(cluster: Cluster, { succession, history }: LockRelease): Promise<Succession> {
  const { successor } = succession;
  if (successor?.pod.kind !== "unseen") return succession;
  const holder = (await ifAble(reportOn(cluster, [history.lock], cluster.serverNowMs())))?.reports[0]?.holder;
  return holder?.identity === successor.identity && podOf(holder) ? { ...succession, successor: holder } : succession;
}
