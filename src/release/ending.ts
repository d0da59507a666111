/** How a release ended, in words. */

import { groupBy, uniqueBy } from "../lock/groups.ts";
import { nameOf } from "../lock/object.ts";
import { grantAdvice } from "../output/words/commands.ts";
import { counted, listed, present } from "../output/words/grammar.ts";
import { type Ending, ending, type Outcome, type Remark, remark, type Status } from "../output/words/outcome.ts";
import { type Again, withTimeToFinish } from "../runtime/steps/again.ts";
import { type EarlyEnd, earlyEnding, type Halted, haltEnding } from "../runtime/steps/ends.ts";
import { isBegun, lockEnding, standing } from "./lock-ending.ts";
import type { LockRelease, ReleaseResult } from "./result.ts";
import type { MemberEnd } from "./steps/member.ts";
import { type ReleaseOptions, releaseAgain } from "./steps/options.ts";

/** The way forward from these is the same for every lock, and none of it is `--assume-stopped`. */
const SHARED_ADVICE: string[] = [
  "renewing",
  "static-pod",
  "ambiguous-pod",
  "eviction-blocked",
  "owner-runs",
  "lost-node",
];
const GOOD: Status[] = ["released", "unchanged", "dry-run"];

type Ended = LockRelease & { ending: Ending };

export function releaseOutcome(result: ReleaseResult, typed: ReleaseOptions): Outcome {
  const end = endOfRun(result);
  const asked = end?.how === "halted" ? withTimeToFinish(typed, end.halt) : typed;
  const locks = shownLocks(result).map((each) => ({ ...each, ending: lockEnding(each, againFor([each], asked)) }));
  const own = locks.length === 1 && locks[0] ? locks[0].ending : endingOfAll(locks, result, asked);
  const { status, remarks } = withDoubts(locks.length === 0 ? { ...own, remarks: [] } : own, result, asked) ?? own;
  const misjudged = result.locks.filter((each) => each.isExtra && each.isChanged && each.end.how === "left");
  return {
    status,
    remarks: [
      ...remarks,
      ...misjudged.map((each) => remark(`${nameOfLock(each)} is still being renewed, so we left it alone`)),
    ],
    successions: locks.map(({ succession }) => succession),
    standing: locks.map(({ history }) => history.lock),
    locks: locks.map(({ ending: own, succession, isChanged }) => ({
      ...own,
      succession,
      isMoved: isChanged || succession.successor !== undefined,
    })),
    plan: end?.how === "dry-run" ? end.plan : undefined,
  };
}

/** What ended the locks that did not end by themselves. An error is each lock's own. */
function endOfRun({ locks }: ReleaseResult): EarlyEnd | Halted | undefined {
  return locks
    .map(({ end }) => end)
    .find((end) => end.how === "dry-run" || end.how === "cancelled" || isCutShort(end)) as
    | EarlyEnd
    | Halted
    | undefined;
}

function isCutShort(end: MemberEnd): boolean {
  return end.how === "halted" && end.halt.cause !== "error";
}

/** Exit 0 says that none of the leaders that the user meant is left. */
function withDoubts(
  own: Ending,
  { doubts: { hidden, untraced } }: ReleaseResult,
  asked: ReleaseOptions,
): Ending | undefined {
  const left = asked.node
    ? `a leader may be left on node ${asked.node}`
    : `${listed(asked.scope.words, "or")} may still lead`;
  const doubts = [
    ...(hidden.length > 0
      ? [remark(`our rights hide ${listed([...new Set(hidden)])}, so ${left}`, grantAdvice("release"))]
      : []),
    ...untraced.map(({ lock }) =>
      remark(`${left}: we could not trace who holds ${nameOf(lock)} in ${lock.namespace}`, {
        purpose: "to depose that holder, wherever it runs",
        command: releaseAgain(asked)({
          ...{ node: undefined, force: true, evict: false, assumeStopped: false },
          scope: { words: [nameOf(lock)], namespace: lock.namespace },
        }),
      }),
    ),
  ];
  if (doubts.length === 0) return undefined;
  const status = !GOOD.includes(own.status) ? own.status : hidden.length > 0 ? "failed" : "unfinished";
  return { status, remarks: [...doubts, ...own.remarks] };
}

/** An extra lock is part of the result only if we took it on. */
export function shownLocks({ locks }: ReleaseResult): LockRelease[] {
  const isTakenOn = ({ end: { how }, isChanged }: LockRelease) =>
    how === "dry-run" || (isChanged && how !== "refused" && how !== "left");
  return locks.filter((each) => !each.isExtra || isTakenOn(each));
}

function nameOfLock({ history }: LockRelease): string {
  return nameOf(history.lock);
}

/** Naming a lock would make the user's word cover it, so that is passed on only where it did already. */
function againFor(locks: LockRelease[], asked: ReleaseOptions): Again<ReleaseOptions> {
  const scope = { words: locks.map(nameOfLock), namespace: locks[0]?.history.lock.namespace };
  return releaseAgain({ ...asked, scope, assumeStopped: locks.every(({ history }) => history.rules.assumeStopped) });
}

function endingOfAll(locks: Ended[], result: ReleaseResult, asked: ReleaseOptions): Ending {
  const end = endOfRun(result);
  const all = counted(locks.length, "lock");
  if (locks.length === 0) return ending("unchanged", `no lock is held ${whereWords(asked)}: nothing to release`);
  const early =
    end?.how === "cancelled" || end?.how === "dry-run" ? earlyEnding(end, `all ${all} are unchanged`) : undefined;
  if (early && early.status !== "dry-run") return early;
  const left = locks.filter((each) => !GOOD.includes(each.ending.status));
  if (left.length === 0) return early ?? success(locks);

  const isUntouched = !result.locks.some(({ isChanged }) => isChanged);
  const isAll = left.length === locks.length;
  const what = `${asked.to || asked.node ? "place" : "release"} ${isAll ? "any" : left.length} of the ${all}`;
  const summary = remark(`${end?.how === "dry-run" ? "would" : "could"} not ${what}: ${listed(left.map(nameOfLock))}`);
  const reasons = reasonsFor(left, asked, isUntouched && isAll);
  const has = (status: Status) => left.some((each) => each.ending.status === status);
  const status = has("failed") ? "failed" : isUntouched && !has("unfinished") ? "refused" : "unfinished";
  return {
    status,
    remarks: [...(end?.how === "halted" ? haltEnding(end.halt, summary).remarks : [summary]), ...reasons],
  };
}

function success(locks: Ended[]): Ending {
  const all = counted(locks.length, "lock");
  const released = locks.filter((each) => each.ending.status === "released").length;
  const idle = locks.filter(({ end }) => end.how === "done" && end.waitedMs !== undefined).map(nameOfLock);
  const clauses = present([
    released === 0
      ? `none of the ${all} needed a release`
      : `released ${released === locks.length ? all : `${released} of ${all}`}`,
    released > 0 && released < locks.length && "the rest needed no release",
    idle.length > 0 && `nobody is competing for ${listed(idle)}`,
  ]);
  return ending(released > 0 ? "released" : "unchanged", clauses.join("; "));
}

/**
 * One line for each lock, and the advice once for all that are alike. Unless `mayRepeat`, it names only those: the
 * typed command would also depose the leaders that we have just put in place.
 */
function reasonsFor(left: LockRelease[], asked: ReleaseOptions, mayRepeat: boolean): Remark[] {
  const kinds = new Set(left.map(sharedKindOf));
  const repeats = mayRepeat && kinds.size === 1 && !kinds.has(undefined);
  const keyOf = (each: LockRelease) => `${each.history.lock.namespace} ${sharedKindOf(each) ?? nameOfLock(each)}`;
  return [...groupBy(left, (each) => (repeats ? "" : keyOf(each))).values()].flatMap((alike) => {
    const again = repeats ? releaseAgain(asked) : againFor(alike, asked);
    const all = alike.flatMap((each) =>
      isCutShort(each.end) ? standing(each, again) : lockEnding(each, again).remarks,
    );
    const advice = uniqueBy(
      all.flatMap((it) => it.advice),
      ({ purpose, command }) => command?.join(" ") ?? purpose,
    );
    const messages = [...new Set(all.map(({ message }) => message))];
    return messages.map((message, index) => remark(message, ...(index === messages.length - 1 ? advice : [])));
  });
}

function sharedKindOf(each: LockRelease): string | undefined {
  const { end } = each;
  if (end.how === "refused") return SHARED_ADVICE.find((why) => why === end.refusal.why);
  return end.how === "halted" ? `${end.how} ${isBegun(each)}` : undefined;
}

function whereWords({ node, scope: { words, namespace } }: ReleaseOptions): string {
  const where = present([node && `on node ${node}`, namespace && `in namespace ${namespace}`]).join(" ");
  if (words.length === 0) return where;
  return node ? `${where}, of those that you named` : `by ${listed(words, "or")} ${where}`;
}
