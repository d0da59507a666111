import { setTimeout as sleep } from "node:timers/promises";
import type { Json } from "../bed/api.ts";
import { CAMPAIGNING, CLIENT_GO, spawnElector, type Timings } from "../bed/elector.ts";
import type { Process } from "../bed/process.ts";
import type { Sandbox } from "../bed/sandbox.ts";
import type { LockPlan } from "./scenario.ts";

/** With room between the deadline and the duration, so that the election's own failover is safe on a busy machine. */
const TIMINGS: Timings = { leaseSeconds: 7, renewSeconds: 3, retrySeconds: 1 };
const BACKOFF_MS = 1000;

/** `owner` is the ReplicaSet of its Pod. */
export type Start = (who: string, lock: LockPlan, owner?: Json) => Promise<Replica>;

/** A real elector that is started again whenever it exits, as a kubelet would. */
export class Replica {
  #process?: Process;
  #stopped = false;

  constructor(
    private readonly bed: Sandbox,
    private readonly who: string,
    private readonly lock: LockPlan,
    readonly pod: Json,
    private readonly log: (line: string) => void,
  ) {}

  async start(): Promise<void> {
    await (await this.#spawn()).printed(CAMPAIGNING, 120_000);
  }

  async stop(): Promise<void> {
    this.#stopped = true;
    await this.#process?.kill();
  }

  async #spawn(): Promise<Process> {
    const { kubeconfig, judge } = this.bed;
    const { name: lock, style, namespace = this.bed.namespace } = this.lock;
    const hostname = this.pod?.metadata.name;
    const elector = await spawnElector({ kubeconfig, namespace, lock, style, hostname, timings: TIMINGS });
    this.#process = elector;
    judge.follow(this.who, elector, CLIENT_GO);
    elector.on("line", (line) => {
      if (/successfully acquired|failed to renew|leaderelection lost/i.test(line)) this.log(`${this.who}: ${line}`);
    });
    elector.on("exit", () => void this.#restart());
    if (this.#stopped) await elector.kill();
    return elector;
  }

  async #restart(): Promise<void> {
    this.log(`${this.who} exited`);
    await sleep(BACKOFF_MS);
    while (this.pod && !this.#stopped && !(await this.#report())) await sleep(BACKOFF_MS);
    if (!this.#stopped) await this.#spawn();
  }

  /** Fails while the API server is down. */
  #report(): Promise<boolean> {
    return this.bed.workloads.restartContainer(this.pod, "main").then(Boolean, () => false);
  }
}
