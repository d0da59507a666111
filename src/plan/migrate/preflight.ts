/** What stands in the way of a migration, found before its first write. */

import { holderOf, migrationMarker, objectRefsOf } from "../../lock/lock.ts";
import { nameOf, sameRef } from "../../lock/object.ts";
import { isLeaving } from "../../lock/pod.ts";
import { releaseSilenceMs } from "../../lock/proof.ts";
import { judge } from "../../lock/verdict.ts";
import { migrateCommand, migrationAdvice } from "../commands.ts";
import type { Journal } from "../journal/journal.ts";
import { describeSuspect } from "../journal/suspect.ts";
import { type Finding, finding } from "../outcome.ts";
import {
  type Again,
  noTimeForSilence,
  offLimits,
  ownerMayRun,
  silenceTooLongMs,
  unreadableRecord,
} from "../refusals.ts";
import { done, type Planner, type Step, type View, waitFor } from "../step.ts";
import { type LegOptions, type Move, routesOf } from "./move.ts";
import { podsOn } from "./sides.ts";

export interface Clearance {
  refusals: Finding[];
  /** Targets that someone leads under already. */
  liveTargets: Set<Journal>;
}

export class Preflight implements Planner<Clearance> {
  private readonly moves: Move[];
  private readonly options: LegOptions;
  private readonly again: Again;

  constructor(moves: Move[], options: LegOptions, again: Again) {
    this.moves = moves;
    this.options = options;
    this.again = again;
  }

  next(view: View): Step<Clearance> {
    // Our own markers come first: where one stands, a holder is an intruder and not the other version at work.
    const unmarked = this.moves.filter(
      ({ source, target }) => !migrationMarker(source.lock) && !migrationMarker(target.lock),
    );
    const live = unmarked.filter(({ target }) => isLive(target, view));
    const undecided = [...unmarked.map(({ target }) => target), ...live.map(({ source }) => source)].find(
      (journal) => isLive(journal, view) === undefined,
    );
    if (undecided) return waitFor(`a renewal of ${nameOf(undecided.lock)}, if one comes`);

    const refusals = this.moves.flatMap((move) => {
      const blocked = [...blockedLocks(move, this.again), ...unfitTarget(move)];
      return blocked.length > 0 ? blocked : this.hazards(move, live.includes(move), view);
    });
    return done({ refusals, liveTargets: new Set(live.map(({ target }) => target)) });
  }

  private hazards(move: Move, targetIsLive: boolean, view: View): Finding[] {
    const { source, target, rollout } = move;
    const { now, reserveOnly, evict, unseal } = this.options;
    if (targetIsLive && isLive(source, view) && !now) return [twoLeaders(move)];
    if (reserveOnly) return [];

    const hasBegun = migrationMarker(source.lock) !== undefined;
    const opensTarget = migrationMarker(target.lock) !== undefined || (!hasBegun && !targetIsLive);
    const startsAtOnce = now || hasBegun || targetIsLive;
    const findings = [
      !startsAtOnce && !rollout && view.upgrade.state === "none" ? this.noWorkload(move) : undefined,
      ...this.unprovable(source, evict || !(startsAtOnce || !rollout), view),
      ...(opensTarget ? this.unprovable(target, evict, view) : []),
      unseal ? this.sealStillNeeded(move, !opensTarget, view) : undefined,
    ];
    return findings.filter((found) => found !== undefined);
  }

  /** `ownerWillEnd`: an eviction or the rollout is going to stop a for-life owner. */
  private unprovable(journal: Journal, ownerWillEnd: boolean, view: View): (Finding | undefined)[] {
    const pending = journal.unproved(view.nowMs);
    if (!journal.lock.timed) return pending.map((owner) => ownerMayRun(journal, owner, ownerWillEnd, view, this.again));
    const tooLongMs = silenceTooLongMs(journal, view);
    const onlySilence = pending.some(
      ({ pod, proof, wrote }) => !pod && !proof && (wrote || !journal.rules.assumeStopped),
    );
    return tooLongMs && onlySilence ? [noTimeForSilence(journal, tooLongMs, view, this.again)] : [];
  }

  private noWorkload({ source }: Move): Finding {
    const holder = holderOf(source.lock);
    const why = holder ? `its holder ${holder} is no Pod of a workload that we can see` : "it has no holder";
    return finding(
      `we cannot tell when to hand over ${nameOf(source.lock)}: ${why}. Name the workload with --workload, or wrap the upgrade after --`,
      { purpose: "to reserve the target before the upgrade", command: this.again("--reserve-only") },
      { purpose: "to hand over once the new version runs", command: this.again("--now") },
    );
  }

  private sealStillNeeded({ source, rollout }: Move, isFinished: boolean, view: View): Finding | undefined {
    if (source.rules.assumeStopped) return undefined;
    const name = nameOf(source.lock);
    if (!rollout) {
      return finding(`we cannot tell whether anything would still use ${name}: name its workload with --workload`, {
        purpose: "only if you are certain that nothing does",
        command: this.again("--assume-stopped"),
      });
    }
    const staying = podsOn("old", rollout, view.sight).find((pod) => !isLeaving(pod));
    if (!staying || !isFinished || view.upgrade.state !== "none") return undefined;
    return finding(
      `pod ${staying.name} would lead under ${name} if it were unsealed: remove the Pods that use it first`,
    );
  }
}

/** Undefined until we have watched for long enough to tell. In doubt, a holder is live. */
function isLive(journal: Journal, { sight, serverNowMs }: View): boolean | undefined {
  const { current, lock, silentMs, durationS, rules } = journal;
  if (!current || current.proof) return false;
  if (current.wrote || !lock.timed) return true;
  const { state } = judge(lock, journal.holder(current, sight), serverNowMs);
  if (state === "Expired" || state === "Abandoned" || (durationS && silentMs >= releaseSilenceMs(durationS)))
    return false;
  return silentMs >= rules.shortWatchMs ? state !== "Stuck" : undefined;
}

function blockedLocks({ source, target }: Move, again: Again): Finding[] {
  const check = (journal: Journal, other: Journal) => {
    const { lock } = journal;
    const marker = migrationMarker(lock);
    if (!marker?.partner || objectRefsOf(other.lock).some((ref) => marker.partner && sameRef(ref, marker.partner))) {
      return offLimits(lock) ?? (marker ? undefined : unreadableRecord(journal, again));
    }
    const message = `${nameOf(lock)} is ${marker.role} for a migration with a third lock, ${nameOf(marker.partner)}`;
    return finding(message, ...migrationAdvice(lock, marker));
  };
  return [check(source, target), check(target, source)].filter((found) => found !== undefined);
}

function unfitTarget({ source, target, rollout }: Move): Finding[] {
  const { lock } = target;
  if (lock.timed) return [];
  if (lock.parts[0].object?.holdsData) {
    return [finding(`${nameOf(lock)} holds data, so it cannot be a for-life lock: opening one deletes it`)];
  }
  const podNamespaces = rollout?.toWorkload?.namespaces ?? [rollout?.workload.namespace ?? source.lock.namespace];
  if (podNamespaces.includes(lock.namespace) || migrationMarker(lock)) return [];
  return [
    finding(
      `${nameOf(lock)} would be a for-life lock outside its Pods' namespace, and owner references cannot cross one`,
    ),
  ];
}

function twoLeaders(move: Move): Finding {
  const leads = ({ current, lock }: Journal) => `${current && describeSuspect(current)} under ${nameOf(lock)}`;
  return finding(`there are two leaders: ${leads(move.source)}, and ${leads(move.target)}`, {
    purpose: "to stop the first and keep the second",
    command: migrateCommand(routesOf([move]), "--now", ...(move.source.lock.timed ? [] : ["--evict"])),
  });
}
