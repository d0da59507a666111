import { writeKubeconfig } from "../access.ts";
import { ApiError, type Json, pathOf } from "../api.ts";
import type { Judge } from "../judge.ts";
import { GO_SETTINGS } from "../process.ts";
import type { Sandbox } from "../sandbox.ts";
import { killingEvent } from "../workloads.ts";
import { Container, environmentOf } from "./container.ts";
import { NODES } from "./plane.ts";
import { type Command, PROGRAMS, type Program } from "./programs.ts";

/** On a Pod: how long its images take to pull. */
export const START_DELAY_ANNOTATION = "test-bed/start-delay-seconds";

interface RunningPod {
  name: string;
  containers: Container[];
  /** Settles once the Pod has been stopped, and removed if it was deleted. */
  gone: Promise<unknown>;
  isDeleted: boolean;
}

/** Stands in for the scheduler and the kubelets of one namespace. It runs no init containers. */
export class Kubelet {
  /** A test adds its own before it creates their Pods. */
  readonly programs: Record<string, Program> = { ...PROGRAMS };
  readonly #pods = new Map<string, RunningPod>();
  readonly #closing = new AbortController();
  readonly #failures: unknown[] = [];
  #bindings = 0;

  constructor(
    private readonly bed: Sandbox,
    private readonly judgeOf: (container: string) => Judge,
  ) {
    void this.#attend(this.#watch());
  }

  /** The latest run of a container in the latest Pod of that name. */
  container(pod: string, name = "main"): Container | undefined {
    return this.#latest(pod)?.containers.find(({ spec }) => spec.name === name);
  }

  /** The end of what each container's latest run printed. */
  get logs(): string {
    const runs = [...this.#pods.values()].flatMap(({ name, containers }) =>
      containers.map(({ process }) => `--- ${name}\n${`${process?.stdout}${process?.stderr}`.slice(-3000)}`),
    );
    return runs.join("\n");
  }

  /** Kills a Pod's containers for good and leaves it Failed, as the shutdown of its node does. */
  async fail(pod: string): Promise<void> {
    const running = this.#latest(pod);
    for (const container of running?.containers ?? []) container.stop(0, "SIGKILL");
    await running?.gone;
  }

  /** Kills every container, and throws if the kubelet itself has failed at anything. */
  async close(): Promise<void> {
    this.#closing.abort();
    const pods = [...this.#pods.values()];
    for (const container of pods.flatMap(({ containers }) => containers)) container.stop(0);
    await Promise.all(pods.map(({ gone }) => gone));
    if (this.#failures.length > 0) throw new AggregateError(this.#failures, "the stand-in kubelet failed");
  }

  #latest(pod: string): RunningPod | undefined {
    return [...this.#pods.values()].findLast(({ name }) => name === pod);
  }

  async #watch(): Promise<void> {
    const { api, namespace } = this.bed;
    const { signal } = this.#closing;
    while (!signal.aborted) {
      for await (const { type, object: pod } of api.watch("Pod", namespace, signal)) {
        if (type === "ERROR" || signal.aborted) break;
        const isLeaving = type === "DELETED" || pod.metadata.deletionTimestamp !== undefined;
        if (pod.spec.nodeName) this.#sync(pod, isLeaving);
        else if (type === "ADDED" && !isLeaving) void this.#attend(this.#bind(pod));
      }
    }
  }

  #bind(pod: Json): Promise<unknown> {
    const { name, uid } = pod.metadata;
    // This is how the DaemonSet controller asks for a Node.
    const required = pod.spec.affinity?.nodeAffinity?.requiredDuringSchedulingIgnoredDuringExecution;
    const node = required?.nodeSelectorTerms[0].matchFields?.[0].values[0] ?? NODES[this.#bindings++ % NODES.length];
    const binding = { metadata: { name, uid }, target: { kind: "Node", name: node } };
    return this.#write("POST", `${pathOf(pod)}/binding`, binding);
  }

  #sync(pod: Json, isLeaving: boolean): void {
    const running = this.#pods.get(pod.metadata.uid) ?? this.#start(pod);
    if (!isLeaving || running.isDeleted) return;
    running.isDeleted = true;
    const events = pathOf({ kind: "Event", metadata: { namespace: pod.metadata.namespace } });
    for (const container of running.containers) {
      if (container.process?.running) {
        void this.#attend(this.#write("POST", events, killingEvent(pod, container.spec.name)));
      }
      container.stop(pod.metadata.deletionGracePeriodSeconds ?? 0);
    }
  }

  #start(pod: Json): RunningPod {
    const { name, uid, annotations } = pod.metadata;
    const startTime = new Date().toISOString();
    let reported: Promise<unknown> = Promise.resolve();
    const report = (phase?: string) => {
      const status = { startTime, ...statusOf(containers, phase) };
      // The UID keeps a late report off a StatefulSet's next Pod of this name.
      const send = () => this.#write("PATCH", `${pathOf(pod)}/status`, { metadata: { uid }, status });
      reported = this.#attend(reported.then(send));
      return reported;
    };
    const containers: Container[] = pod.spec.containers.map((spec: Json) => new Container(pod, spec, report));
    const delayMs = Number(annotations?.[START_DELAY_ANNOTATION] ?? 0) * 1000;
    const run = async (container: Container) =>
      container.run(await this.#command(pod, container.spec), this.judgeOf(container.spec.name), delayMs);

    const live = async () => {
      void report();
      await Promise.all(containers.map(run));
      await report(containers.every(({ status }) => status.state.terminated?.exitCode === 0) ? "Succeeded" : "Failed");
      if (running.isDeleted)
        await this.#write("DELETE", pathOf(pod), { gracePeriodSeconds: 0, preconditions: { uid } });
    };
    const running = { name, containers, gone: this.#attend(live()), isDeleted: false };
    this.#pods.set(uid, running);
    return running;
  }

  async #command(pod: Json, container: Json): Promise<Command> {
    const { cluster, namespace } = this.bed;
    const kubeconfig = pod.spec.volumes ? await this.#kubeconfigOf(pod) : this.bed.kubeconfig;
    const program = this.programs[container.image.split(":")[0]];
    if (!program) throw new Error(`no program for the image ${container.image}`);
    const command = await program({ cluster, kubeconfig, namespace, args: container.args ?? [] });
    const env = {
      PATH: process.env.PATH,
      ...GO_SETTINGS,
      KUBECONFIG: kubeconfig,
      ...command.env,
      ...environmentOf(pod, container),
    };
    return { ...command, env };
  }

  async #kubeconfigOf({ metadata: { namespace, name, uid }, spec }: Json): Promise<string> {
    const account = pathOf({ kind: "ServiceAccount", metadata: { namespace, name: spec.serviceAccountName } });
    const boundObjectRef = { apiVersion: "v1", kind: "Pod", name, uid };
    const { status } = await this.bed.api.request("POST", `${account}/token`, { spec: { boundObjectRef } });
    return writeKubeconfig(this.bed.cluster, { token: status.token, namespace });
  }

  /** A Pod can go, or give its name to another, at any time. */
  async #write(method: string, path: string, body: Json): Promise<void> {
    if (this.#closing.signal.aborted) return;
    const type = method === "PATCH" ? "application/merge-patch+json" : undefined;
    await this.bed.api.request(method, path, body, type).catch((error) => {
      const isGone = error instanceof ApiError && ([404, 409].includes(error.status) || /\buid\b/i.test(error.message));
      if (!isGone) throw error;
    });
  }

  #attend(work: Promise<unknown>): Promise<unknown> {
    return work.catch((error) => this.#closing.signal.aborted || this.#failures.push(error));
  }
}

function statusOf(containers: Container[], finalPhase: string | undefined) {
  const containerStatuses = containers.map(({ status }) => structuredClone(status));
  const ready = containerStatuses.every((status) => status.ready) ? "True" : "False";
  return {
    phase: finalPhase ?? (containerStatuses.some(({ state }) => state.waiting) ? "Pending" : "Running"),
    conditions: [{ type: "Ready", status: ready, lastTransitionTime: new Date().toISOString() }],
    containerStatuses,
  };
}
