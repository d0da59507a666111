import { setTimeout as sleep } from "node:timers/promises";
import type { Json } from "../api.ts";
import { withHostname } from "../elector.ts";
import type { Judge, Signs } from "../judge.ts";
import { suffix } from "../names.ts";
import { Process } from "../process.ts";
import type { Command } from "./programs.ts";

const BACK_OFF_MS = 1000;
/** A readiness probe that passes while the program leads. Any other passes after its initial delay. */
export const READY_WHEN_LEADING = { exec: { command: ["leading"] } };

const now = () => new Date().toISOString();

/** One container of a Pod: a process under the Pod's hostname, restarted whenever it ends. */
export class Container {
  readonly status: Json;
  process: Process | undefined;
  readonly #stopping = new AbortController();

  constructor(
    private readonly pod: Json,
    readonly spec: Json,
    private readonly onChange: () => void,
  ) {
    const { name, image } = spec;
    const state = { waiting: { reason: "ContainerCreating" } };
    this.status = { name, image, imageID: "", ready: false, started: false, restartCount: 0, state };
  }

  /** Settles once it has been stopped and its process has gone. */
  async run(command: Command, judge: Judge, delayMs: number): Promise<void> {
    let waitMs = delayMs;
    while (await sleep(waitMs, true, { signal: this.#stopping.signal }).catch(() => false)) {
      await this.#runOnce(command, judge);
      waitMs = BACK_OFF_MS;
    }
  }

  /** Waits out a `preStop` sleep, sends the signal, and kills what is left after the grace period. */
  stop(graceSeconds: number, first: NodeJS.Signals = "SIGTERM"): void {
    this.#stopping.abort();
    const signalAfter = (seconds: number, signal: NodeJS.Signals) =>
      setTimeout(() => this.process?.signal(signal), seconds * 1000).unref();
    signalAfter(Number(this.spec.lifecycle?.preStop?.exec.command[1] ?? 0), first);
    signalAfter(graceSeconds, "SIGKILL");
  }

  async #runOnce({ argv, env, signs }: Command, judge: Judge): Promise<void> {
    const { pod, spec, status } = this;
    const process = new Process([...withHostname(pod.metadata.name), ...argv], { env }).favour();
    const restart = this.process && { restartCount: status.restartCount + 1, lastState: status.state };
    this.process = process;
    if (signs) judge.follow(`${spec.image.split(":")[1]}/${pod.metadata.name}`, process, signs);

    const [containerID, startedAt] = [`containerd://${suffix(12)}`, now()];
    this.#report({ ...restart, containerID, started: true, state: { running: { startedAt } } });
    this.#probe(process, signs);

    const { code, signal } = await process.ended;
    const terminated = { exitCode: code ?? (signal === "SIGTERM" ? 143 : 137), containerID, startedAt };
    this.#report({ started: false, ready: false, state: { terminated: { ...terminated, finishedAt: now() } } });
  }

  #probe(process: Process, signs: Signs | undefined): void {
    const { exec, initialDelaySeconds = 0 } = this.spec.readinessProbe ?? {};
    const setReady = (ready: boolean) => process.running && this.#report({ ready });
    if (exec?.command[0] !== READY_WHEN_LEADING.exec.command[0]) {
      setTimeout(setReady, initialDelaySeconds * 1000, true).unref();
      return;
    }
    process.on("line", (line) => {
      if (signs?.stops?.test(line)) setReady(false);
      else if (signs?.starts.test(line)) setReady(true);
    });
  }

  #report(change: Json): void {
    Object.assign(this.status, change);
    this.onChange();
  }
}

/** The container's `env`, with the downward API's plain fields. */
export function environmentOf(pod: Json, container: Json): NodeJS.ProcessEnv {
  const field = (path: string) => path.split(".").reduce((value, key) => value?.[key], pod);
  const entries = (container.env ?? []).map(({ name, value = "", valueFrom }: Json) => [
    name,
    valueFrom ? field(valueFrom.fieldRef.fieldPath) : value,
  ]);
  return { HOSTNAME: pod.metadata.name, ...Object.fromEntries(entries) };
}
