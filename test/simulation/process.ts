/** One process of the plugin, as the world sees it: it can be killed, paused and cut off. */

import { ClusterError } from "../../src/kube/cluster.ts";
import type { Clock } from "../../src/kube/env.ts";
import type { Author } from "./judge.ts";
import type { World } from "./world.ts";

const REQUEST_TIMEOUT_MS = 3000;

export class Process implements Author, Clock {
  readonly id: string;
  readonly interrupt = new AbortController();
  readonly killed: Promise<"killed">;
  readonly podsSeen = new Map<string, number | undefined>();
  /** When it was first shown each version of a lock. */
  readonly versionsShown = new Map<string, number>();
  readonly startedAtMs: number;
  /** When it said that its gate was in force. */
  gateSetAtMs = Number.POSITIVE_INFINITY;
  hasTurnedForward = false;
  /** It has probed its gate while the policy was gone. */
  hasMissedPolicy = false;
  isOver = false;
  /** Until then its watches tell it nothing. */
  deafUntilMs = 0;
  /** The server's clock at its last reply. */
  dateMs: number;
  private pausedUntilMs = 0;
  private cutUntilMs = 0;
  private unwellUntilMs = Number.NEGATIVE_INFINITY;
  private onKill = () => {};
  private readonly world: World;

  constructor(world: World) {
    this.world = world;
    this.id = `run${world.serial++}`;
    this.startedAtMs = world.time.nowMs;
    this.dateMs = world.server.dateMs;
    this.killed = new Promise((resolve) => {
      this.onKill = () => resolve("killed");
    });
  }

  get isCut(): boolean {
    return this.world.time.nowMs < this.cutUntilMs;
  }

  wasWellFor(ms: number): boolean {
    return !this.isOver && this.unwellUntilMs < this.world.time.nowMs - ms;
  }

  /** None of its promises ever settles again, so not even a `finally` runs. */
  kill(): void {
    this.isOver = true;
    this.world.time.wake();
    this.onKill();
  }

  nowMs(): number {
    return this.world.time.nowMs;
  }

  sleep(ms: number, signal?: AbortSignal): Promise<void> {
    if (signal?.aborted) return Promise.resolve();
    return new Promise((resolve) => {
      const end = () => {
        signal?.removeEventListener("abort", end);
        resolve();
      };
      signal?.addEventListener("abort", end);
      this.deliver(Math.max(1, ms), end);
    });
  }

  /** Runs `act` in the process after `ms`, or once it runs again. */
  deliver(ms: number, act: () => void): void {
    const { time } = this.world;
    time.after(ms, () => {
      if (this.isOver) return;
      if (time.nowMs < this.pausedUntilMs) return this.deliver(this.pausedUntilMs - time.nowMs, act);
      time.wake();
      act();
    });
  }

  /** `answer` runs at the server. `risk` scales the chance of a fault on the way. */
  request<Reply>(answer: () => Reply, risk = 0.003): Promise<Reply> {
    const { world, id } = this;
    const { time, server } = world;
    if (world.strikes(risk, id, "pause of the plugin")) this.pausedUntilMs = this.unwellUntil(world.faultEndMs());
    if (world.strikes(risk, id, "partition of the plugin")) this.cutUntilMs = this.unwellUntil(world.faultEndMs());
    if (this.isCut) return this.timeOut();
    return new Promise((resolve, reject) => {
      const delayMs = Math.max(0, this.pausedUntilMs - time.nowMs) + this.latencyMs(risk);
      // A slow request from a paused run can arrive after that run has ended.
      if (time.nowMs < this.pausedUntilMs)
        world.troubledUntilMs = Math.max(world.troubledUntilMs, time.nowMs + delayMs);
      time.after(delayMs, () => {
        const { dateMs } = server;
        try {
          const reply = answer();
          // A lost reply can time out before it is delivered, to a process that another write then kills.
          if (reply instanceof Promise) reply.catch(() => {});
          this.deliver(this.latencyMs(risk), () => {
            this.dateMs = dateMs;
            resolve(reply);
          });
        } catch (error) {
          if (!(error instanceof ClusterError)) throw error;
          this.deliver(this.latencyMs(risk), () => reject(error));
        }
      });
    });
  }

  timeOut(): Promise<never> {
    const ms = this.world.random.between(10, REQUEST_TIMEOUT_MS);
    this.unwellUntil(this.nowMs() + ms);
    return new Promise((_, reject) => this.deliver(ms, () => reject(new ClusterError("unavailable", "no answer"))));
  }

  private latencyMs(risk: number): number {
    const { world } = this;
    if (!world.strikes(risk, this.id, "slow request")) return world.random.between(1, 15);
    const ms = world.random.between(100, REQUEST_TIMEOUT_MS);
    this.unwellUntil(this.nowMs() + ms);
    return ms;
  }

  private unwellUntil(endMs: number): number {
    this.unwellUntilMs = Math.max(this.unwellUntilMs, endMs);
    return endMs;
  }
}
