import type { Lock } from "../lock/lock.ts";
import { isWrite } from "../plan/effects.ts";
import type { Facts } from "../plan/facts.ts";
import { blankHistory, type LockHistory, unproved } from "../plan/history/history.ts";
import { LONGEST_DEFAULT_TIMEOUT_MS, proofRules, type ReleaseOptions } from "../plan/options.ts";
import { fenceTrials, openTrials, type Trial } from "../plan/rehearsal.ts";
import { isDisruptive, outline } from "../plan/release/outline.ts";
import { beginRelease, fenceLastsS, type Release, type ReleaseEnd, stepRelease } from "../plan/release/release.ts";
import type { EarlyEnd, ReleaseResult } from "../plan/results.ts";
import { rightsToWrite, rightToEvict } from "../plan/rights.ts";
import { successionOf } from "../plan/successor.ts";
import { Driver, type Machine } from "./driver.ts";
import type { EnvWithReporter } from "./env.ts";
import { rehearseAll } from "./rehearse.ts";
import { lackOfRights, missingRights } from "./rights.ts";

type ReleaseMachine = Machine<Release, ReleaseEnd | EarlyEnd>;

export async function release(env: EnvWithReporter, lock: Lock, options: ReleaseOptions): Promise<ReleaseResult> {
  const { timeoutMs, isDefaultTimeout } = options;
  const driver = new Driver(env, timeoutMs, isDefaultTimeout ? LONGEST_DEFAULT_TIMEOUT_MS : timeoutMs);
  try {
    driver.observer.track(blankHistory(lock, proofRules("release", options)));
    const review = beforeFirstWrite(env, driver, lock, options);
    const machine: ReleaseMachine = { first: beginRelease(lock, options), step: stepRelease, review };
    const { state, end } = await driver.drive(machine);
    const { facts } = driver;
    const history = facts.history(lock);
    return {
      end,
      history,
      unproved: unproved(history, facts.nowMs),
      succession: successionOf(state.tracker, { source: history, target: history }, facts),
      written: driver.hasWritten ? [history.lock.parts[0].object ? history.lock : lock] : [],
    };
  } finally {
    driver.close();
  }
}

/** Up to the first write or eviction, a dry run and a real one are the same. */
function beforeFirstWrite(
  env: EnvWithReporter,
  driver: Driver,
  lock: Lock,
  options: ReleaseOptions,
): ReleaseMachine["review"] {
  let isCleared = false;
  return async (effects, facts) => {
    const history = facts.history(lock);
    const evictions = effects.filter((effect) => effect.kind === "evict");
    const hasWatched = options.dryRun !== "none" && history.silentMs >= history.rules.shortWatchMs;
    if (isCleared || !(effects.some(isWrite) || evictions.length > 0 || hasWatched)) return "go";

    const rights = [...rightsToWrite(history.lock, true), ...evictions.map(({ pod }) => rightToEvict(pod))];
    const missing = await missingRights(env.cluster, rights);
    if (missing.length > 0) throw lackOfRights(missing);

    const isFenceDue = evictions.length > 0 || effects.some(({ kind }) => kind === "fence");
    const [refusal] =
      isFenceDue && options.dryRun !== "client" ? await rehearseAll(env.cluster, trials(history, facts)) : [];
    if (refusal) return { end: { how: "refused", refusal } };

    const plan = outline(history, options, effects, facts.nowMs);
    if (options.dryRun !== "none") {
      const objection = options.dryRun === "server" ? await driver.rehearse(effects) : undefined;
      return { end: { how: "dry-run", plan, objection } };
    }
    isCleared = true;
    if (!isDisruptive(history, effects) || !env.reporter.confirm) return "go";
    return (await driver.confirm(plan)) ? "again" : { end: { how: "cancelled" } };
  };
}

function trials(history: LockHistory, { serverNowMs }: Facts): Trial[] {
  const lastsS = fenceLastsS(history);
  return [...fenceTrials(history, "releasing", serverNowMs, lastsS), ...openTrials(history, serverNowMs)];
}
