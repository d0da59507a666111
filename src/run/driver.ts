/** Asks a planner for the next step and performs it, until the planner is done or the time is up. */

import type { Pod } from "../lock/pod.ts";
import { SECOND_MS } from "../lock/time.ts";
import { type Ending, ending, type Finding } from "../plan/outcome.ts";
import type { Planner, Step, Upgrade, View, Wait, Write } from "../plan/step.ts";
import { isTrouble } from "./cluster.ts";
import type { Env, UpgradeCommand } from "./env.ts";
import { Observer } from "./observe/observer.ts";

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

/** A run that ended before its planner was done. */
export class Halt {
  readonly cause: "timeout" | "interrupt" | "error";
  readonly why: string;

  constructor(cause: Halt["cause"], why: string) {
    this.cause = cause;
    this.why = why;
  }

  /** `standing` says how things stand, and how to go on. */
  ending({ message, advice }: Finding): Ending {
    return ending(this.cause === "error" ? "failed" : "unfinished", `${this.why}: ${message}`, ...advice);
  }
}

/** Comes before each step. It may let the step go ahead, have it planned afresh, or end the run. */
export type Gate<End> = (step: Step<End>, view: View) => Promise<"go" | "again" | { end: End }>;

export class Driver {
  readonly observer: Observer;
  deadlineMs: number;
  /** Something that we sent has, or may have, changed the cluster. */
  hasWritten = false;
  upgrade: Upgrade;
  private readonly env: Env;
  private readonly command: UpgradeCommand | undefined;
  private readonly evictions: View["evictions"] = new Map();
  private policyInForce: boolean | undefined;

  constructor(env: Env, timeoutMs: number, command?: UpgradeCommand) {
    this.env = env;
    this.command = command;
    this.observer = new Observer(env);
    this.deadlineMs = env.clock.nowMs() + timeoutMs;
    this.upgrade = { state: command ? "pending" : "none" };
    env.interrupt.addEventListener("abort", this.observer.bell.ring);
  }

  get view(): View {
    const { deadlineMs, evictions, policyInForce, upgrade } = this;
    const [nowMs, serverNowMs] = [this.env.clock.nowMs(), this.env.cluster.serverNowMs()];
    return { nowMs, serverNowMs, deadlineMs, sight: this.observer.sight, evictions, policyInForce, upgrade };
  }

  async drive<End>(planner: Planner<End>, gate?: Gate<End>): Promise<End | Halt> {
    const { clock, progress, interrupt } = this.env;
    let maxAgeMs = POLL_MS;
    let steps = 0;
    while (!interrupt.aborted) {
      try {
        await this.observer.refresh(maxAgeMs);
        if (interrupt.aborted) break;
        const { view } = this;
        const step = planner.next(view);
        if (step.kind === "done") return step.end;
        const verdict = (await gate?.(step, view)) ?? "go";
        if (typeof verdict === "object") return verdict.end;

        maxAgeMs = verdict === "again" ? 0 : POLL_MS + RETRY_MS;
        if (verdict === "again") continue;
        if (view.nowMs >= this.deadlineMs + (step.kind === "wait" ? 0 : OVERTIME_MS)) {
          return new Halt("timeout", `timed out${step.kind === "wait" ? ` waiting for ${step.reason}` : ""}`);
        }
        steps = step.kind === "wait" && step.untilMs > view.nowMs ? 0 : steps + 1;
        if (steps > HASTY_STEPS) await clock.sleep(PACE_MS, interrupt);
        if (step.kind !== "wait") await this.perform(step);
        else if (!(await this.wait(step))) maxAgeMs = FRESH_MS;
      } catch (error) {
        if (!isTrouble(error)) throw error;
        if (interrupt.aborted) break;
        if (error.trouble !== "unavailable") return new Halt("error", error.message);
        if (clock.nowMs() >= this.deadlineMs) return new Halt("timeout", `timed out: ${error.message}`);
        progress.waiting(`the API server (${error.message})`, this.deadlineMs);
        await clock.sleep(RETRY_MS, interrupt);
        maxAgeMs = 0;
      }
    }
    return new Halt("interrupt", "interrupted");
  }

  /** Asks the user, whose time to think is not the run's. */
  async confirm(steps: string[]): Promise<boolean> {
    const { clock, progress } = this.env;
    const askedMs = clock.nowMs();
    const isAgreed = (await progress.confirm?.(steps)) ?? true;
    this.deadlineMs += clock.nowMs() - askedMs;
    return isAgreed;
  }

  /** Has the server check `step` without performing it. Resolves to its reason against an eviction. */
  async rehearse(step: Step<unknown>): Promise<string | undefined> {
    const { cluster } = this.env;
    if (step.kind === "evict") return cluster.evict(step.pod, true);
    for (const { change } of step.kind === "write" ? step.writes : []) {
      await cluster.write(change, true).catch((error) => {
        if (!isTrouble(error, "conflict")) throw error;
      });
    }
    return undefined;
  }

  startUpgrade(): void {
    if (!this.command || this.upgrade.state !== "pending") return;
    this.upgrade = { state: "running" };
    this.env.progress.step("started the upgrade command");
    void this.command.start().then((how) => {
      if (this.upgrade.state !== "running") return;
      this.upgrade = how === undefined ? { state: "succeeded" } : { state: "failed", how };
      this.env.progress.step(`the upgrade command ${how ?? "succeeded"}`);
      this.observer.bell.ring();
    });
  }

  /** Stops the upgrade command, and goes on as if there were none. Returns how it stood. */
  dismissUpgrade(): Upgrade {
    const { upgrade } = this;
    this.upgrade = { state: "none" };
    if (upgrade.state === "running") this.command?.stop();
    return upgrade;
  }

  close(): void {
    this.dismissUpgrade();
    this.env.interrupt.removeEventListener("abort", this.observer.bell.ring);
    this.observer.close();
  }

  private async perform(step: Exclude<Step<unknown>, Wait>): Promise<void> {
    if (step.kind === "start-upgrade") this.startUpgrade();
    if (step.kind === "evict") await this.evict(step.pod);
    if (step.kind === "probe") this.policyInForce = (await this.env.cluster.isGuarded(step.ref)) ?? false;
    if (step.kind !== "write") return;
    // All must have ended before the next read, or that could not tell our writes from an intruder's.
    const results = await Promise.allSettled(step.writes.map((write) => this.write(write)));
    for (const result of results) if (result.status === "rejected") throw result.reason;
  }

  private async write(write: Write): Promise<void> {
    const { cluster, clock, progress } = this.env;
    write.journal.sending(write, clock.nowMs());
    try {
      await this.sending(cluster.write(write.change));
      write.journal.applied(write);
      if (write.summary) progress.step(write.summary);
    } catch (error) {
      if (!isTrouble(error, "conflict")) throw error;
    } finally {
      this.observer.outdate(write.journal);
    }
  }

  private async evict(pod: Pod): Promise<void> {
    const { cluster, clock, progress } = this.env;
    const blocked = await this.sending(cluster.evict(pod), (reason) => reason === undefined);
    this.evictions.set(pod.uid, { atMs: clock.nowMs(), blocked });
    if (!blocked) progress.step(`evicted pod ${pod.name}`);
  }

  private async sending<T>(request: Promise<T>, tookEffect: (result: T) => boolean = () => true): Promise<T> {
    try {
      const result = await request;
      this.hasWritten ||= tookEffect(result);
      return result;
    } catch (error) {
      this.hasWritten ||= isTrouble(error, "unavailable");
      throw error;
    }
  }

  /** Whether something happened before the time was up. */
  private wait({ reason, untilMs, endsAtMs = this.deadlineMs }: Wait): Promise<boolean> {
    const { clock, progress } = this.env;
    progress.waiting(reason, Math.min(endsAtMs, this.deadlineMs));
    const ms = Math.min(untilMs, this.deadlineMs) - clock.nowMs();
    return this.observer.bell.wait(clock, Math.max(0, Math.min(ms, POLL_MS)));
  }
}
