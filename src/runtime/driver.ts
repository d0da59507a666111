/** Steps a machine and performs its effects, until it ends or the time is up. */

import { allEnded } from "../holders/lanes.ts";
import { isTrouble } from "../kube/cluster.ts";
import type { Lock, LockId } from "../lock/lock.ts";
import { sameRef } from "../lock/object.ts";
import { SECOND_MS } from "../lock/time.ts";
import type { EvictablePod } from "../safety/eviction.ts";
import { Backoff } from "./backoff.ts";
import type { EnvWithProgress, UpgradeCommand } from "./env.ts";
import { Observer } from "./observer.ts";
import type { PodTracker } from "./pod-tracker.ts";
import { changeOf, type Effect, isWrite, lockOf, newsOf, type Step, type Wait, type Write } from "./steps/effects.ts";
import type { EarlyEnd, Halt, Halted } from "./steps/ends.ts";
import { type Changes, type Facts, hasUpgradeEnded, type Upgrade } from "./steps/facts.ts";
import type { DryRun } from "./steps/options.ts";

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

/** It lets a step's effects go ahead, has the step taken afresh, or ends the run. */
export type Review<End> = "go" | "again" | { end: End };

/** `Own` is what only this machine asks for. */
export interface Machine<State, End, Own = never> {
  first: State;
  /** It follows this lock alone, beside other machines that neither wait for it nor end with it. */
  lock?: LockId;
  step(state: State, facts: Facts): Step<State, End, Own>;
  /** Comes before each step's effects. */
  review?(effects: Effect<Own>[], facts: Facts, next: State): Promise<Review<End>>;
  /** Brings any facts of its own up to date. */
  refresh?(maxAgeMs: number): Promise<void>;
  perform?(act: Own): Promise<void>;
  /** While the API server is in trouble, the pause between attempts may grow to this. */
  longestPauseMs?: number;
}

export interface Plan {
  steps: string[];
  dryRun: DryRun;
  /** On a terminal. */
  mustAsk: boolean;
  /** Has the server check the first writes, and resolves to any objection of its. */
  rehearse(): Promise<string | undefined>;
}

/** `OwnFacts` are those that a feature adds. */
export class Driver<OwnFacts extends object = object> {
  readonly own: Partial<OwnFacts> = {};
  readonly observer: Observer;
  /** Something that we sent has, or may have, changed the cluster. */
  hasWritten = false;
  /** Asked once the upgrade command has ended. */
  changes: (() => Promise<Changes>) | undefined;
  private readonly env: EnvWithProgress;
  private readonly command: UpgradeCommand | undefined;
  private readonly evictions = new Map<string, { atMs: number; blocked?: string }>();
  /** The UIDs of the Pods whose eviction got no reply. */
  private readonly unanswered = new Set<string>();
  private readonly evicting = new Set<string>();
  /** What each machine waits for. The user hears of the first, which keeps the message steady. */
  private readonly waits = new Map<object, Pick<Wait, "reason" | "endsAtMs"> | undefined>();
  private readonly writtenIds: LockId[] = [];
  private deadlineMs: number;
  private latestDeadlineMs: number;
  private upgrade: Upgrade;

  /** A machine may move the deadline, up to `longestMs` from now. */
  constructor(env: EnvWithProgress, timeoutMs: number, longestMs: number, command?: UpgradeCommand, pods?: PodTracker) {
    this.env = env;
    this.command = command;
    this.observer = new Observer(env, pods);
    this.deadlineMs = env.clock.nowMs() + timeoutMs;
    this.latestDeadlineMs = this.deadlineMs + Math.max(0, longestMs - timeoutMs);
    this.upgrade = { state: command ? "pending" : "none" };
    env.interrupt.addEventListener("abort", this.observer.wake);
  }

  get facts(): Facts & Partial<OwnFacts> {
    const { deadlineMs, latestDeadlineMs, evictions, upgrade } = this;
    const { history, lookup: pods } = this.observer;
    const [nowMs, serverNowMs] = [this.env.clock.nowMs(), this.env.cluster.serverNowMs()];
    return { ...this.own, nowMs, serverNowMs, deadlineMs, latestDeadlineMs, history, pods, evictions, upgrade };
  }

  /** The locks that we have, or may have, changed. */
  get written(): Lock[] {
    return this.writtenIds.map((id) => this.observer.history(id).lock);
  }

  readonly mayHaveEvicted = (uid: string): boolean => {
    const attempt = this.evictions.get(uid);
    return this.unanswered.has(uid) || (attempt !== undefined && !attempt.blocked);
  };

  drive<State, End, Own>(machine: Machine<State, End, Own>): Promise<{ state: State; end: End | Halted }> {
    this.waits.set(machine, undefined);
    return this.loop(machine).finally(() => this.waits.delete(machine));
  }

  private async loop<State, End, Own>(machine: Machine<State, End, Own>): Promise<{ state: State; end: End | Halted }> {
    const { clock, interrupt } = this.env;
    let state = machine.first;
    const halted = (halt: Halt) => ({ state, end: { how: "halted", halt } as const });
    let maxAgeMs = POLL_MS;
    let steps = 0;
    const backoff = new Backoff(clock, RETRY_MS, machine.longestPauseMs ?? RETRY_MS);
    while (!interrupt.aborted) {
      try {
        if (machine.refresh) await machine.refresh(maxAgeMs);
        await this.observer.refresh(maxAgeMs, machine.lock);
        await this.noteChanges();
        if (interrupt.aborted) break;
        const { facts } = this;
        const { state: next, effects, end } = machine.step(state, facts);
        const verdict = end === undefined ? await machine.review?.(effects, facts, next) : undefined;
        if (typeof verdict === "object") return { state: next, end: verdict.end };
        maxAgeMs = verdict === "again" ? 0 : POLL_MS + RETRY_MS;
        if (verdict === "again") continue;

        state = next;
        for (const effect of effects) this.performAtOnce(effect);
        const wait = effects.find((effect) => effect.kind === "wait");
        if (end === undefined && facts.nowMs >= this.deadlineMs + (wait ? 0 : OVERTIME_MS)) {
          return halted({ cause: "timeout", waitingFor: wait });
        }
        steps = wait && wait.untilMs > facts.nowMs ? 0 : steps + 1;
        if (steps > HASTY_STEPS) await clock.sleep(PACE_MS, interrupt);
        // All must have ended before the next read, or that could not tell our writes from an intruder's.
        const work = allEnded(effects.map((it) => (it.kind === "own" ? machine.perform?.(it.act) : this.perform(it))));
        await allEnded<unknown>([work, onlyRefreshes(effects) && this.readDuring(work, machine.lock)]);
        backoff.reset();
        if (end !== undefined) return { state, end };
        if (wait && !(await this.wait(machine, wait))) maxAgeMs = FRESH_MS;
      } catch (error) {
        if (!isTrouble(error) && !this.hasWritten) throw error;
        // Once we have written, even a fault of our own must not end a run without a word on how things stand.
        if (!isTrouble(error)) return halted({ cause: "error", error: String(error), thrown: error });
        if (interrupt.aborted) break;
        if (error.trouble !== "unavailable") return halted({ cause: "error", error: error.message });
        if (clock.nowMs() >= this.deadlineMs) return halted({ cause: "timeout", error: error.message });
        this.show(machine, { reason: `the API server (${error.message})` });
        await backoff.pause(interrupt);
        maxAgeMs = 0;
      }
    }
    return halted({ cause: "interrupt" });
  }

  /** Ends a dry run, or asks the user. Their time to think is not the run's, and the facts may change meanwhile. */
  async consent({ steps, dryRun, mustAsk, rehearse }: Plan): Promise<Review<EarlyEnd>> {
    const { clock, progress } = this.env;
    const objection = dryRun === "server" ? await rehearse() : undefined;
    if (dryRun !== "none") return { end: { how: "dry-run", plan: steps, objection } };
    if (!mustAsk || !progress.confirm) return "go";
    const askedMs = clock.nowMs();
    const isAgreed = await progress.confirm(steps);
    const thoughtMs = clock.nowMs() - askedMs;
    this.deadlineMs += thoughtMs;
    this.latestDeadlineMs += thoughtMs;
    return isAgreed ? "again" : { end: { how: "cancelled" } };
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
    this.env.interrupt.removeEventListener("abort", this.observer.wake);
    this.observer.close();
  }

  /** The effects that cannot fail, and that the deadline does not hold up. */
  private performAtOnce(effect: Effect<unknown>): void {
    if (effect.kind === "report") this.env.progress.trace?.(effect.event);
    if (effect.kind === "report" && effect.news) this.env.progress.step(effect.news);
    if (effect.kind === "extend") this.deadlineMs = Math.max(this.deadlineMs, effect.untilMs);
    if (effect.kind === "stop-upgrade") this.stopUpgrade();
  }

  private async perform(effect: Effect): Promise<void> {
    if (isWrite(effect)) await this.write(effect);
    if (effect.kind === "evict") await this.evict(effect.pod);
    if (effect.kind === "start-upgrade") this.startUpgrade();
  }

  async write(write: Write): Promise<void> {
    const { cluster, clock, progress } = this.env;
    const lock = lockOf(write);
    const sent = { intent: write.kind, change: changeOf(write, cluster.serverNowMs()) };
    this.observer.note(lock, { kind: "sending", ...sent, nowMs: clock.nowMs() });
    try {
      await cluster.write(sent.change);
      this.noteWritten(lock);
      this.observer.note(lock, { kind: "applied", ...sent });
      const news = newsOf(write, sent.change);
      if (news) progress.step(news);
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

  /** The locks of one Pod share its eviction, and all hear of the answer. */
  private async evict(pod: EvictablePod): Promise<void> {
    const { cluster, clock, progress } = this.env;
    if (this.evicting.has(pod.uid)) return clock.sleep(PACE_MS);
    if (this.evictions.has(pod.uid) && !this.evictions.get(pod.uid)?.blocked) return;
    this.evicting.add(pod.uid);
    try {
      const blocked = await cluster.evict(pod);
      this.evictions.set(pod.uid, { atMs: clock.nowMs(), blocked });
      this.hasWritten ||= !blocked;
      if (!blocked) progress.step(`evicted pod ${pod.name}`);
    } catch (error) {
      if (isTrouble(error, "unavailable")) this.unanswered.add(pod.uid);
      this.hasWritten ||= this.unanswered.size > 0;
      throw error;
    } finally {
      this.evicting.delete(pod.uid);
      this.observer.wake();
    }
  }

  private startUpgrade(): void {
    if (!this.command || this.upgrade.state !== "pending") return;
    this.upgrade = { state: "running" };
    this.env.progress.step("started the upgrade command");
    void this.command.start().then((failure) => {
      if (this.upgrade.state !== "running") return;
      const atMs = this.env.clock.nowMs();
      this.upgrade = failure === undefined ? { state: "succeeded" } : { state: "failed", how: failure, atMs };
      this.env.progress.step(`the upgrade command ${failure ?? "succeeded"}`);
      this.observer.wake();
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

  /** Silence counts only between reads that are close together, so they go on while a slow refresh is under way. */
  private async readDuring(work: Promise<unknown>, only: LockId | undefined): Promise<void> {
    const done = new AbortController();
    void Promise.allSettled([work]).then(() => done.abort("done"));
    for (;;) {
      await this.env.clock.sleep(POLL_MS, done.signal);
      if (done.signal.aborted) return;
      await this.observer.refresh(0, only);
    }
  }

  /** Whether something happened before the time was up. */
  private wait(machine: { lock?: LockId }, wait: Wait): Promise<boolean> {
    this.show(machine, wait);
    const ms = Math.min(wait.untilMs, this.deadlineMs) - this.env.clock.nowMs();
    return this.observer.wait(Math.max(0, Math.min(ms, POLL_MS)), machine.lock);
  }

  private show(machine: object, wait: Pick<Wait, "reason" | "endsAtMs">): void {
    const { reason, endsAtMs = this.deadlineMs } = [...this.waits.set(machine, wait).values()].find(Boolean) ?? wait;
    this.env.progress.waiting(reason, Math.min(endsAtMs, this.deadlineMs));
  }
}

function onlyRefreshes(effects: Effect<unknown>[]): boolean {
  const writes = effects.filter(isWrite);
  return writes.length > 0 && writes.every((write) => write.kind === "fence" && write.why === "refresh");
}
