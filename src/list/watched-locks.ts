import { fetchLock } from "../holders/find.ts";
import { inLanes } from "../holders/lanes.ts";
import { reportOn } from "../holders/list.ts";
import type { Env } from "../kube/env.ts";
import { type Holder, hostToFind } from "../lock/holder.ts";
import { holderOf, type Lock } from "../lock/lock.ts";
import { keyOf } from "../lock/object.ts";
import type { LockReport } from "../lock/report.ts";
import { SECOND_MS } from "../lock/time.ts";
import { judge, renewalAgeMs } from "../lock/verdict.ts";
import type { Mirror } from "./mirror.ts";
import { isNews, kindOfChange, type LockChange } from "./rules/changes.ts";

/** We watch no Nodes, and no Pods outside the scope. Under a silent lock, a change to those shows within this time. */
const RELOCATE_MS = 30 * SECOND_MS;
/** An elector writes the halves of a pair one after the other. */
const PAIR_SETTLES_MS = 2 * SECOND_MS;

interface Known {
  report: LockReport;
  lastHolder: Holder | undefined;
  locatedAtMs: number;
  splitSinceMs?: number;
  /** Its Pod has changed since we located it. */
  isOutdated?: boolean;
}

/** What we last said of each lock. */
export class WatchedLocks {
  private readonly env: Env;
  private readonly known = new Map<string, Known>();

  constructor(env: Env) {
    this.env = env;
  }

  enter(report: LockReport, serverNowMs: number): LockChange {
    const { report: before, lastHolder: previous } = this.known.get(entryKey(report.lock)) ?? {};
    const locatedAtMs = this.env.clock.nowMs();
    this.known.set(entryKey(report.lock), { report, lastHolder: report.holder ?? previous, locatedAtMs });
    return { kind: before ? kindOfChange(previous, report) : "added", report, before, previous, serverNowMs };
  }

  async update({ locks, changedPods }: Mirror): Promise<LockChange[]> {
    const { cluster } = this.env;
    const serverNowMs = cluster.serverNowMs();
    for (const known of changedPods.size > 0 ? this.known.values() : []) {
      const { lock, holder } = known.report;
      known.isOutdated ||= changedPods.has((holder && hostToFind(lock, holder.identity)) ?? "");
    }
    changedPods.clear();

    const due = this.settled(locks).filter((lock) => this.isDue(lock, serverNowMs));
    // A quiet watch may be a broken one, so only a direct read says that a renewal has not come.
    const read = inLanes(due, async (lock) =>
      this.hasSameHolder(lock) && lock.timed ? fetchLock(cluster, lock) : lock,
    );
    const fresh = (await read).filter(({ parts }) => parts.every(({ object }) => object));
    const { reports } = await reportOn(cluster, fresh, serverNowMs);
    const changes = reports.map((report) => this.enter(report, serverNowMs));
    return [...changes.filter(({ before, report }) => isNews(before, report)), ...this.forget(locks, serverNowMs)];
  }

  private hasSameHolder(lock: Lock): boolean {
    const known = this.known.get(entryKey(lock));
    return known !== undefined && holderOf(known.report.lock) === holderOf(lock);
  }

  private isDue(lock: Lock, serverNowMs: number): boolean {
    const known = this.known.get(entryKey(lock));
    if (!known || known.isOutdated || !this.hasSameHolder(lock)) return true;
    const { holder, state } = known.report;
    if (judge(lock, holder, serverNowMs).state !== state) return true;
    const silentMs = Math.min(
      renewalAgeMs(lock, serverNowMs) ?? RELOCATE_MS,
      this.env.clock.nowMs() - known.locatedAtMs,
    );
    return holder !== undefined && state !== "Abandoned" && state !== "Expired" && silentMs >= RELOCATE_MS;
  }

  /** Leaves out the halves of a pair that have only just come to differ. */
  private settled(locks: Lock[]): Lock[] {
    const nowMs = this.env.clock.nowMs();
    const unsettled = new Set<string>();
    for (const lock of locks) {
      const known = this.known.get(entryKey(lock));
      if (!known) continue;
      const isSplit = known.report.lock.parts.length > lock.parts.length;
      known.splitSinceMs = isSplit ? (known.splitSinceMs ?? nowMs) : undefined;
      if (nowMs - (known.splitSinceMs ?? Number.NEGATIVE_INFINITY) < PAIR_SETTLES_MS) unsettled.add(keyOf(lock));
    }
    return locks.filter((lock) => !unsettled.has(keyOf(lock)));
  }

  private forget(locks: Lock[], serverNowMs: number): LockChange[] {
    const present = new Set(locks.map(entryKey));
    const paired = new Set(locks.filter(({ parts }) => parts.length > 1).map(keyOf));
    return [...this.known].flatMap(([key, { report, lastHolder }]): LockChange[] => {
      if (present.has(key)) return [];
      this.known.delete(key);
      if (paired.has(keyOf(report.lock))) return [];
      const gone: LockReport = { lock: report.lock, holder: undefined, state: "Free", reason: "it was deleted" };
      return [{ kind: "deleted", report: gone, before: report, previous: lastHolder, serverNowMs }];
    });
  }
}

function entryKey(lock: Lock): string {
  return `${keyOf(lock)} ${lock.kind} ${lock.parts[0].record.role}`;
}
