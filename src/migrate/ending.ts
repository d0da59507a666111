/** How a migration ended, in words. */

import { wrongTargetRemark } from "../holders/rules/wrong-target.ts";
import { holderOf, type Lock, migrationMarker } from "../lock/lock.ts";
import { nameOf } from "../lock/object.ts";
import { formatSpan } from "../lock/time.ts";
import { describeCommand, type Route } from "../output/words/commands.ts";
import { successionWords } from "../output/words/names.ts";
import {
  type Advice,
  type Ending,
  ending,
  type Outcome,
  type Remark,
  remark,
  type Status,
} from "../output/words/outcome.ts";
import { withTimeToFinish } from "../runtime/steps/again.ts";
import { earlyEnding, haltEnding } from "../runtime/steps/ends.ts";
import type { Locks } from "../runtime/steps/facts.ts";
import { refusalRemark } from "../runtime/steps/refusals.ts";
import type { LockHistory } from "../safety/ledger.ts";
import type { HandoverReport, MigrationResult, Skipped } from "./result.ts";
import { isCommitted } from "./steps/move.ts";
import { type MigrateOptions, migrateAgain, rollBack, WAY_BACK } from "./steps/options.ts";
import { namesOf } from "./steps/plan.ts";

export function migrationOutcome(result: MigrationResult, asked: MigrateOptions): Outcome {
  const { end, attempt, handovers, skipped, stoppedUpgrade } = result;
  const { status, remarks } = endingOf(result, end.how === "halted" ? withTimeToFinish(asked, end.halt) : asked);
  const stopped = attempt === "late" && stoppedUpgrade ? [remark("we had stopped the upgrade command by then")] : [];
  // These two endings speak of it themselves.
  const failure = end.how === "finished" || end.how === "upgrade-failed" ? undefined : upgradeFailure(result);
  return {
    status: stopped.length > 0 ? "failed" : status,
    standing: result.named.flatMap(({ source, target }) => [source.lock, target.lock]),
    remarks: [...stopped, ...(failure ? [remark(failure)] : []), ...remarks, ...skipped.map(skippedWords)],
    successions: handovers.map(({ succession }) => succession),
    plan: end.how === "dry-run" ? end.plan : undefined,
  };
}

function endingOf(result: MigrationResult, asked: MigrateOptions): Ending {
  const { end, attempt, named, handovers } = result;
  const again = migrateAgain(named.map(routeBetween), asked);
  const waited = formatSpan(result.successorWaitMs);
  const standing = handovers.map(standingWords).join("; ") || "no lock was changed";
  const stoppedShort = (status: Status, why: string) => ending(status, `${why}: ${standing}`, ...waysOn(result, asked));
  switch (end.how) {
    case "refused": {
      const remarks = end.refusals.map((refusal) => refusalRemark(refusal, again));
      if (result.written.length === 0) {
        return { status: end.refusals.some(({ why }) => why === "rights") ? "failed" : "refused", remarks };
      }
      const stands = remark(named.map(standingWords).join("; "), { purpose: "once that is fixed", command: again() });
      return { status: "failed", remarks: [...remarks, stands] };
    }
    case "dry-run":
    case "cancelled":
      return earlyEnding(end);
    case "halted":
      return haltEnding(end.halt, attempt ? remark(standing, ...waysOn(result, asked)) : remark("nothing was written"));
    case "replaced":
      return ending(
        "failed",
        `another run has taken over: ${standing}`,
        ...named
          .slice(0, 1)
          .map(({ source }) => ({ purpose: "to see how it goes on", command: describeCommand(source.lock) })),
      );
    case "upgrade-failed":
      return stoppedShort("failed", upgradeFailure(result) ?? "the upgrade command failed");
    case "split":
      return stoppedShort("unfinished", `only some locks found a successor in ${waited}`);
    case "no-successor":
      return stoppedShort("unfinished", `no successor came in ${waited}`);
    case "nobody-competes":
      if (result.thirdLock) {
        const { message, advice } = wrongTargetRemark(result.thirdLock.route, result.thirdLock.lock, false);
        return ending("unfinished", `${message}; ${standing}`, ...advice);
      }
      return stoppedShort(
        "unfinished",
        attempt === "forward"
          ? `no successor came in ${waited}, and no old Pod remains to go back to`
          : "nobody competes for either lock",
      );
    case "went-back":
      return wentBack(result, asked);
    case "finished":
      return finished(result, asked);
  }
}

function wentBack(result: MigrationResult, asked: MigrateOptions): Ending {
  const { attempt, named, handovers } = result;
  const targets = named.map(({ target }) => nameOf(target.lock)).join(" or ");
  const [why, when] =
    attempt === "returned"
      ? ["the workload returned to the old version", "the upgrade is fixed"]
      : attempt === "target-gone"
        ? [`the namespace ${named[0]?.target.lock.namespace} is being deleted`, "it exists again"]
        : [`nobody took ${targets} in ${formatSpan(result.successorWaitMs)}`, "the new version competes for its lock"];
  const told = handovers.map((handover) => finishedWords(handover, WAY_BACK)).join("; ");
  const command = migrateAgain(named.map(routeBetween), asked)();
  return ending("went-back", `${why}, so we went back: ${told}`, { purpose: `to try again, once ${when}`, command });
}

function finished(result: MigrationResult, asked: MigrateOptions): Ending {
  const { handovers, named } = result;
  const told = handovers.map((handover) => remark(finishedWords(handover, asked)));
  const breaches = handovers
    .filter(({ intruders }) => intruders.length > 0)
    .map(({ intruders, source }) =>
      remark(
        `${intruders.join(" and ")} broke the seal on ${nameOf(source.lock)} and may have led beside the successor ` +
          "until we fenced it again: remove whatever still runs the old version",
      ),
    );
  const failure = upgradeFailure(result);
  const failures = failure
    ? [remark(failure, ...(told.length > 0 ? [rollBack(named.map(routeBetween), asked)] : []))]
    : [];
  const problems = [...breaches, ...failures];
  return { status: problems.length > 0 ? "failed" : successStatus(result, asked), remarks: [...problems, ...told] };
}

function successStatus(
  { handovers, written }: MigrationResult,
  { reserveOnly, abort, unseal }: MigrateOptions,
): Status {
  const opensAny = handovers.some(({ opensTarget }) => opensTarget);
  if (handovers.length === 0) return "unchanged";
  if (reserveOnly) return opensAny ? "reserved" : "unchanged";
  if (abort) return "aborted";
  if (opensAny) return "migrated";
  if (unseal) return "unsealed";
  return written.length > 0 ? "migrated" : "unchanged";
}

function upgradeFailure({ upgrade }: MigrationResult): string | undefined {
  return upgrade.state === "failed" ? `the upgrade command ${upgrade.how}` : undefined;
}

/** The ways out of a migration that has stopped short. */
function waysOn({ end, attempt, named, upgrade }: MigrationResult, asked: MigrateOptions): Advice[] {
  if (named.length === 0) return [];
  const again = migrateAgain(named.map(routeBetween), asked);
  const goOn = { purpose: "to go on", command: again() };
  if (asked.abort) return [goOn];
  if (attempt === "returned") return [rollBack(named.map(routeBetween), asked)];
  const needsNow = !asked.now && named.some(({ rollout, source }) => !rollout && !source.lock.marker);
  const handOver = {
    purpose: "to hand over once the new version runs",
    command: again({ reserveOnly: false, now: true, command: undefined }),
  };
  const bare = needsNow
    ? handOver
    : { purpose: "to go on without running the upgrade again", command: again({ command: undefined }) };
  const forward = asked.command ? [goOn, ...(upgrade.state === "succeeded" ? [bare] : [])] : [needsNow ? bare : goOn];
  // Which Pods are old is a guess, and a namesake can mislead it.
  const waitedFor = end.how === "halted" && end.halt.cause === "timeout" ? end.halt.waitingFor?.why : undefined;
  if (waitedFor === "new-pod" && !forward.includes(handOver)) forward.push(handOver);
  if (waitedFor === "old-pods" && !asked.unseal) {
    const command = again({ successorWaitMs: 0, allowUnguarded: true, command: undefined });
    forward.push({ purpose: "to finish, if those Pods do not use the old lock", command });
  }
  const undo = { purpose: "to undo it", command: again({ ...WAY_BACK, abort: true }) };
  if (named.some(({ source }) => source.hasNoNamespace)) return forward;
  return [...forward, named.some(isCommitted) ? rollBack(named.map(routeBetween), asked) : undo];
}

function routeBetween({ source, target }: Locks): Route {
  return { source: source.lock, target: target.lock };
}

/** The state of both locks, and who may lead. */
function standingWords(locks: Locks): string {
  const { source, target } = namesOf(routeBetween(locks));
  const isClosed = (lock: Lock) => migrationMarker(lock) !== undefined && lock.parts.some((part) => part.fenced);
  const state = ({ lock, hasNoNamespace }: LockHistory) => {
    if (hasNoNamespace) return "gone with its namespace";
    if (isClosed(lock)) return migrationMarker(lock)?.role;
    return holderOf(lock) ? `held by ${holderOf(lock)}` : "open";
  };
  const nobody = [locks.source, locks.target].every((it) => it.hasNoNamespace || isClosed(it.lock))
    ? ", so nobody leads"
    : "";
  return `${source} is ${state(locks.source)} and ${target} is ${state(locks.target)}${nobody}`;
}

function finishedWords(handover: HandoverReport, options: Pick<MigrateOptions, "reserveOnly" | "unseal">): string {
  const { opensTarget, succession } = handover;
  const { source, target } = namesOf(routeBetween(handover));
  if (options.reserveOnly) {
    return opensTarget
      ? `${target} is reserved, and ${source} stays open`
      : `${target} is in use already: nothing to reserve`;
  }
  const closed = `${source} is ${handover.source.hasNoNamespace ? "gone with its namespace" : options.unseal ? "unsealed" : "sealed"}`;
  if (!succession.successor) return `${closed}, and ${target} is open`;
  const told = opensTarget ? succession : { ...succession, previous: undefined, leaderlessMs: undefined };
  return `${closed}; under ${target}, ${successionWords(told)}`;
}

function skippedWords(skipped: Skipped): Remark {
  switch (skipped.why) {
    case "no-source":
      return remark(`there is no lock ${skipped.source.name} in ${skipped.source.namespace}: nothing to migrate`);
    case "half-of-pair":
      return remark(
        `${nameOf(skipped.target)} is half of the pair that the leader holds already: it needs no migration`,
      );
    case "nothing-to-undo":
      return remark("the workload has had no migration: nothing to undo");
    case "nothing-to-abort":
      return remark("no migration is under way: nothing to abort");
  }
}
