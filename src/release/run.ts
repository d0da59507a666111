import { type Holder, podOf } from "../lock/holder.ts";
import { sameRef } from "../lock/object.ts";
import { unplacedWords } from "../output/summary.ts";
import { remark } from "../output/words/outcome.ts";
import { Driver, type Machine } from "../runtime/driver.ts";
import type { EnvWithProgress } from "../runtime/env.ts";
import type { EarlyEnd } from "../runtime/steps/ends.ts";
import type { Facts } from "../runtime/steps/facts.ts";
import { LONGEST_DEFAULT_TIMEOUT_MS, proofRules } from "../runtime/steps/options.ts";
import { successionOf } from "../runtime/steps/successor.ts";
import { blankHistory, unproved } from "../safety/ledger.ts";
import { assignMembers, type LocksToRelease } from "./members.ts";
import type { LockRelease, ReleaseResult } from "./result.ts";
import { ReleaseReview } from "./review.ts";
import { type ReleaseRequest, selectLocks, traceIfAble } from "./select.ts";
import { type Group, type Member, stepGroup } from "./steps/group.ts";
import type { ReleaseOptions } from "./steps/options.ts";
import { placementOf } from "./steps/placement.ts";

export async function release(
  env: EnvWithProgress,
  request: ReleaseRequest,
  options: ReleaseOptions,
): Promise<ReleaseResult> {
  const { cluster, clock, progress } = env;
  const selection = await selectLocks(env, request, options);
  const { targets, untraced, doubts } = selection;
  const question = options.node ? `it runs on ${options.node}` : "it is a Pod of a workload that you named";
  if (untraced.length > 0) progress.warn(remark(`${unplacedWords(untraced, question)}. We leave it alone`));
  const assigned = await assignMembers(cluster, selection, options);

  const { timeoutMs, isDefaultTimeout } = options;
  const driver = new Driver(env, timeoutMs, isDefaultTimeout ? LONGEST_DEFAULT_TIMEOUT_MS : timeoutMs);
  try {
    for (const { release: each } of assigned.members) {
      driver.observer.track(blankHistory(each.first, proofRules("release", each.options)));
    }
    const first = {
      members: assigned.members,
      holdsBackUntilMs: clock.nowMs() + proofRules("release", options).shortWatchMs,
    };
    const { state, end } = await driver.drive(
      machineOf(first, new ReleaseReview(env, driver, options, assigned.warnings)),
    );
    const { facts } = driver;
    const locks = state.members.map((member) =>
      report(member, end.how === "done" ? { how: "left" } : end, driver, facts),
    );

    // A run traces holders only by name. Its report can afford the clues that `ls` goes by.
    const isWorthTracing =
      end.how === "done" && (locks.length > 1 || (assigned.wish && assigned.wish.for !== "another-pod"));
    const nameless = locks.filter(({ succession: { successor } }) => isWorthTracing && successor && !podOf(successor));
    const traced = await traceIfAble(
      cluster.quiet(),
      nameless.map(({ history }) => history.lock),
      cluster.serverNowMs(),
    );
    const known = [...targets, ...traced].map(({ holder }) => holder);
    return {
      end,
      doubts,
      locks: locks.map((each, index) => placed(withHolders(each, known), state.members[index], assigned)),
    };
  } finally {
    driver.close();
  }
}

function machineOf(first: Group, review: ReleaseReview): Machine<Group, { how: "done" } | EarlyEnd> {
  return {
    first,
    step(group, facts) {
      const members = group.members.map((member, index): Member => {
        const refusal = review.refusals.get(index);
        return refusal ? { ...member, end: { how: "refused", refusal } } : member;
      });
      return stepGroup({ ...group, members }, facts);
    },
    review: (effects, facts, next) => review.of(next.members, effects, facts),
  };
}

function report(
  { release: state, end, isExtra }: Member,
  runEnd: LockRelease["end"],
  driver: Driver,
  facts: Facts,
): LockRelease {
  const { first, tracker, likelyPod } = state;
  const history = facts.history(first);
  const uids = [likelyPod, ...history.leaders.flatMap(({ pods }) => pods)].flatMap((pod) => pod?.uid ?? []);
  return {
    end: end ?? runEnd,
    isExtra,
    history,
    unproved: unproved(history, facts.nowMs),
    succession: successionOf(tracker, { source: history, target: history }, facts),
    isChanged:
      driver.written.some((lock) => sameRef(lock, first)) || [...uids, state.evicted ?? ""].some(driver.mayHaveEvicted),
    lastSeen: history.lock.parts[0].object ? history.lock : first,
  };
}

function withHolders(each: LockRelease, known: (Holder | undefined)[]): LockRelease {
  const best = (holder: Holder | undefined) =>
    holder?.pod.kind === "unseen"
      ? (known.findLast((it) => it?.identity === holder.identity && podOf(it)) ?? holder)
      : holder;
  const { previous, successor } = each.succession;
  return { ...each, succession: { ...each.succession, previous: best(previous), successor: best(successor) } };
}

function placed(each: LockRelease, member: Member | undefined, { wish }: LocksToRelease): LockRelease {
  if (!wish || wish.for === "another-pod" || each.isExtra || !member) return each;
  const { choice, wasEnforced = false } = member.release;
  return {
    ...each,
    placing: { wish, placement: placementOf(wish, each.succession, wasEnforced), hadPolicy: choice !== undefined },
  };
}
