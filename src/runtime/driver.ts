/** Steps a machine and performs its effects, until it ends or the time is up. */

import { isTrouble } from "../kube/cluster.ts";
import type { Lock, LockId } from "../lock/lock.ts";
import { sameRef } from "../lock/object.ts";
import { SECOND_MS } from "../lock/time.ts";
import type { EvictablePod } from "../safety/eviction.ts";
import type { EnvWithReporter, UpgradeCommand } from "./env.ts";
import { Observer } from "./observer.ts";
import {
  changeOf,
  type Effect,
  type Halt,
  isWrite,
  lockOf,
  noticeOf,
  type Step,
  type Wait,
  type Write,
} from "./steps/effects.ts";
import { type Changes, type Facts, hasUpgradeEnded, type Upgrade } from "./steps/facts.ts";
import type { PlannedStep } from "./steps/progress.ts";

/** We read each lock this often even if its watch is quiet: a broken watch is quiet too. */
const POLL_MS = SECOND_MS;
/** After a wait that ran its time, all but the freshest readings are taken again. */
const FRESH_MS = 200;
const RETRY_MS = 500;
/** Conflicts can come as fast as we write. After this many in a row we slow down. */
const HASTY_STEPS = 20;
const PACE_MS = 50;
/** Between the seal and the opening nobody leads, so a handover that is proved may finish a little late. */
const OVERTIME_MS = 5 * SECOND_MS;

export interface Machine<State, End> {
  first: State;
  step(state: State, facts: Facts): Step<State, End>;
  /** Comes before each step's effects. It may let them go ahead, have the step taken afresh, or end the run. */
  review?(effects: Effect[], facts: Facts): Promise<"go" | "again" | { end: End }>;
  /** For a machine with facts and effects of its own. */
  refresh?(maxAgeMs: number): Promise<void>;
  perform?(effect: Effect): Promise<void>;
}

export type Halted = { how: "halted"; halt: Halt };

export class Driver {
  readonly observer: Observer;
  /** Something that we sent has, or may have, changed the cluster. */
  hasWritten = false;
  /** Asked once the upgrade command has ended. */
  changes: (() => Promise<Changes>) | undefined;
  thirdLock: Facts["thirdLock"];
  policyInForce: Facts["policyInForce"];
  private readonly env: EnvWithReporter;
  private readonly command: UpgradeCommand | undefined;
  private readonly evictions = new Map<string, { atMs: number; blocked?: string }>();
  /** The UIDs of the Pods whose eviction got no reply. */
  private readonly unanswered = new Set<string>();
  private readonly writtenIds: LockId[] = [];
  private deadlineMs: number;
  private latestDeadlineMs: number;
  private upgrade: Upgrade;

  /** A machine may move the deadline, up to `longestMs` from now. */
  constructor(env: EnvWithReporter, timeoutMs: number, longestMs: number, command?: UpgradeCommand) {
    this.env = env;
    this.command = command;
    this.observer = new Observer(env);
    this.deadlineMs = env.clock.nowMs() + timeoutMs;
    this.latestDeadlineMs = this.deadlineMs + Math.max(0, longestMs - timeoutMs);
    this.upgrade = { state: command ? "pending" : "none" };
    env.interrupt.addEventListener("abort", this.observer.wakeup.wake);
  }

  get facts(): Facts {
    const { deadlineMs, latestDeadlineMs, evictions, policyInForce, upgrade, thirdLock } = this;
    const { history, lookup: pods } = this.observer;
    const [nowMs, serverNowMs] = [this.env.clock.nowMs(), this.env.cluster.serverNowMs()];
    return {
      nowMs,
      serverNowMs,
      deadlineMs,
      latestDeadlineMs,
      history,
      pods,
      evictions,
      policyInForce,
      upgrade,
      thirdLock,
    };
  }

  /** The locks that we have, or may have, changed. */
  get written(): Lock[] {
    return this.writtenIds.map((id) => this.observer.history(id).lock);
  }

  readonly mayHaveEvicted = (uid: string): boolean => {
    const attempt = this.evictions.get(uid);
    return this.unanswered.has(uid) || (attempt !== undefined && !attempt.blocked);
  };

  async drive<State, End>(machine: Machine<State, End>): Promise<{ state: State; end: End | Halted }> {
    const { clock, reporter, interrupt } = this.env;
    let state = machine.first;
    const halted = (halt: Halt) => ({ state, end: { how: "halted", halt } as const });
    let maxAgeMs = POLL_MS;
    let steps = 0;
    while (!interrupt.aborted) {
      try {
        if (machine.refresh) await machine.refresh(maxAgeMs);
        await this.observer.refresh(maxAgeMs);
        await this.noteChanges();
        if (interrupt.aborted) break;
        const { facts } = this;
        const { state: next, effects, end } = machine.step(state, facts);
        const verdict = end === undefined ? await machine.review?.(effects, facts) : undefined;
        if (typeof verdict === "object") return { state: next, end: verdict.end };
        maxAgeMs = verdict === "again" ? 0 : POLL_MS + RETRY_MS;
        if (verdict === "again") continue;

        state = next;
        for (const effect of effects) this.performAtOnce(effect);
        const wait = effects.find((effect) => effect.kind === "wait");
        if (end === undefined && facts.nowMs >= this.deadlineMs + (wait ? 0 : OVERTIME_MS)) {
          return halted({ cause: "timeout", waitingFor: wait?.reason });
        }
        steps = wait && wait.untilMs > facts.nowMs ? 0 : steps + 1;
        if (steps > HASTY_STEPS) await clock.sleep(PACE_MS, interrupt);
        // All must have ended before the next read, or that could not tell our writes from an intruder's.
        const results = await Promise.allSettled(
          effects.map((effect) => (effect.kind === "gate" ? machine.perform?.(effect) : this.perform(effect))),
        );
        for (const result of results) if (result.status === "rejected") throw result.reason;
        if (end !== undefined) return { state, end };
        if (wait && !(await this.wait(wait))) maxAgeMs = FRESH_MS;
      } catch (error) {
        if (!isTrouble(error) && !this.hasWritten) throw error;
        // Once we have written, even a fault of our own must not end a run without a word on how things stand.
        if (!isTrouble(error)) return halted({ cause: "error", error: String(error), thrown: error });
        if (interrupt.aborted) break;
        if (error.trouble !== "unavailable") return halted({ cause: "error", error: error.message });
        if (clock.nowMs() >= this.deadlineMs) return halted({ cause: "timeout", error: error.message });
        reporter.waiting({ for: "server", error: error.message }, this.deadlineMs);
        await clock.sleep(RETRY_MS, interrupt);
        maxAgeMs = 0;
      }
    }
    return halted({ cause: "interrupt" });
  }

  /** Asks the user, whose time to think is not the run's. */
  async confirm(plan: PlannedStep[]): Promise<boolean> {
    const { clock, reporter } = this.env;
    const askedMs = clock.nowMs();
    const isAgreed = (await reporter.confirm?.(plan)) ?? true;
    const thoughtMs = clock.nowMs() - askedMs;
    this.deadlineMs += thoughtMs;
    this.latestDeadlineMs += thoughtMs;
    return isAgreed;
  }

  /** Has the server check `effects` without performing them. Resolves to its reason against an eviction. */
  async rehearse(effects: Effect[]): Promise<string | undefined> {
    const { cluster } = this.env;
    for (const effect of effects) {
      if (effect.kind === "evict") return cluster.evict(effect.pod, true);
      if (!isWrite(effect)) continue;
      await cluster.write(changeOf(effect, cluster.serverNowMs()), true).catch((error) => {
        if (!isTrouble(error, "conflict", "no-namespace")) throw error;
      });
    }
    return undefined;
  }

  close(): void {
    this.stopUpgrade();
    this.env.interrupt.removeEventListener("abort", this.observer.wakeup.wake);
    this.observer.close();
  }

  /** The effects that cannot fail, and that the deadline does not hold up. */
  private performAtOnce(effect: Effect): void {
    if (effect.kind === "report") this.env.reporter.report(effect.notice);
    if (effect.kind === "extend") this.deadlineMs = Math.max(this.deadlineMs, effect.untilMs);
    if (effect.kind === "stop-upgrade") this.stopUpgrade();
  }

  private async perform(effect: Effect): Promise<void> {
    if (isWrite(effect)) await this.write(effect);
    if (effect.kind === "evict") await this.evict(effect.pod);
    if (effect.kind === "start-upgrade") this.startUpgrade();
  }

  async write(write: Write): Promise<void> {
    const { cluster, clock, reporter } = this.env;
    const lock = lockOf(write);
    const sent = { intent: write.kind, change: changeOf(write, cluster.serverNowMs()) };
    this.observer.note(lock, { kind: "sending", ...sent, nowMs: clock.nowMs() });
    try {
      await cluster.write(sent.change);
      this.noteWritten(lock);
      this.observer.note(lock, { kind: "applied", ...sent });
      const notice = noticeOf(write, sent.change);
      if (notice) reporter.report(notice);
    } catch (error) {
      if (isTrouble(error, "unavailable")) this.noteWritten(lock);
      // Half a pair can be neither completed nor left unfenced, so there we wait for the deletion to finish.
      if (isTrouble(error, "no-namespace")) this.observer.note(lock, { kind: "no-namespace" });
      else if (!isTrouble(error, "conflict")) throw error;
    } finally {
      this.observer.outdate(lock);
    }
  }

  private noteWritten(lock: LockId): void {
    this.hasWritten = true;
    if (!this.writtenIds.some((id) => sameRef(id, lock))) this.writtenIds.push(lock);
  }

  private async evict(pod: EvictablePod): Promise<void> {
    const { cluster, clock, reporter } = this.env;
    const blocked = await cluster.evict(pod).catch((error) => {
      if (isTrouble(error, "unavailable")) this.unanswered.add(pod.uid);
      this.hasWritten ||= this.unanswered.size > 0;
      throw error;
    });
    this.evictions.set(pod.uid, { atMs: clock.nowMs(), blocked });
    if (blocked) return;
    this.hasWritten = true;
    reporter.report({ kind: "evicted", pod });
  }

  private startUpgrade(): void {
    if (!this.command || this.upgrade.state !== "pending") return;
    this.upgrade = { state: "running" };
    this.env.reporter.report({ kind: "upgrade-started" });
    void this.command.start().then((failure) => {
      if (this.upgrade.state !== "running") return;
      const atMs = this.env.clock.nowMs();
      this.upgrade = failure === undefined ? { state: "succeeded" } : { state: "failed", how: failure, atMs };
      this.env.reporter.report({ kind: "upgrade-ended", failure });
      this.observer.wakeup.wake();
    });
  }

  private async noteChanges(): Promise<void> {
    const { upgrade } = this;
    if (!this.changes || !hasUpgradeEnded(upgrade)) return;
    this.upgrade = { ...upgrade, ...(await this.changes()) };
    this.changes = undefined;
  }

  /** The run goes on as if there had been no command. */
  private stopUpgrade(): void {
    const isRunning = this.upgrade.state === "running";
    this.upgrade = { state: "none" };
    if (isRunning) this.command?.stop();
  }

  /** Whether something happened before the time was up. */
  private wait({ reason, untilMs, endsAtMs = this.deadlineMs }: Wait): Promise<boolean> {
    const { clock, reporter } = this.env;
    reporter.waiting(reason, Math.min(endsAtMs, this.deadlineMs));
    const ms = Math.min(untilMs, this.deadlineMs) - clock.nowMs();
    return this.observer.wakeup.wait(clock, Math.max(0, Math.min(ms, POLL_MS)));
  }
}
