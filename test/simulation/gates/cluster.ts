/** The simulated cluster with gates, and with a workload whose status tells of its rollout. */

import { ClusterError, type Gates } from "../../../src/kube/cluster.ts";
import { decodeWorkloadDetails } from "../../../src/kube/decode-workload.ts";
import { type Gate, type GateObject, gateNameOf } from "../../../src/lock/gate.ts";
import type { Named } from "../../../src/lock/object.ts";
import { sameRef } from "../../../src/lock/object.ts";
import { forbidden } from "../access.ts";
import { SimulatedCluster } from "../cluster.ts";
import { Violation } from "../timeline.ts";
import type { Admission } from "./admission.ts";
import type { GateJudge } from "./judge.ts";

/** By then most Pods that were told to stop have let their lock go, and are reported as ended. */
const REPORTED_MS = 400;

export class GatedCluster extends SimulatedCluster {
  private readonly admission = this.world.admission as Admission;

  /** When it last asked for the workload. */
  private lookedAtMs = 0;

  readonly gates: Gates = {
    enforcement: async () => "installed",
    get: (workload) => this.process.request(() => this.admission.of(workload).stored),
    list: () => this.process.request(() => this.admission.all),
    store: async (gate, over) => {
      let stored: GateObject | undefined;
      await this.send(this.changeOf(gate), () => {
        stored = this.store(gate, over) ? this.admission.of(gate.workloads[0]).stored : undefined;
        return stored !== undefined;
      });
      return stored;
    },
    orphans: async () => [],
    probe: (gate) =>
      this.process.request(() => {
        const step = this.admission.of(gate.workloads[0]).stepInForce(gate.id);
        if (this.world.flaws.isGone) this.process.hasMissedPolicy = true;
        return { step };
      }),
    remove: ({ uid, gate }) =>
      this.send("removed", () => {
        const enforced = this.admission.of(gate.workloads[0]);
        if (enforced.stored?.uid !== uid) return true;
        (this.world.judge as GateJudge).removed(enforced.stored.gate, this.process);
        enforced.store(undefined);
        return true;
      }),
  };

  override async get(kind, place) {
    const startedMs = this.world.time.nowMs;
    const found = await super.get(kind, place);
    if (kind === this.world.scenario.workload) this.lookedAtMs = startedMs;
    return found;
  }

  override logOf({ name }: Named, container: string, previous = false): Promise<string> {
    return this.process.request(() => {
      if (!this.world.scenario.showsLogs) throw forbidden("log");
      const replica = this.world.replicas.find((it) => it.name === name && !it.isRemoved);
      const log = replica?.containers.find((it) => it.name === container)?.logs[Number(previous)];
      if (!log || replica?.machine.isCut || replica?.machine.isLost)
        throw new ClusterError("unavailable", "no kubelet");
      return [...log].join("\n");
    });
  }

  protected override items(kind: string) {
    return super.items(kind).map((item) => {
      const workload = this.world.workloads.find(({ ref }) => sameRef({ namespace: "", ...item, kind }, ref));
      if (!workload) return item;
      const { ref, generation, status, wanted } = workload;
      const template = {
        spec: { containers: [{ name: "main", image: `op:${wanted.revision}` }], serviceAccountName: "op" },
      };
      const spec = { replicas: this.world.scenario.replicas, selector: {}, template };
      return decodeWorkloadDetails(kind, { metadata: { ...ref, uid: ref.name, generation }, spec, status });
    });
  }

  private changeOf({ stage, revision, workloads }: Gate): string {
    const before = this.admission.of(workloads[0]).stored?.gate;
    return before && before.revision !== revision ? "admitted" : before?.stage === stage ? "attended" : stage;
  }

  private store(gate: Gate, over: GateObject | undefined): boolean {
    const { world, process } = this;
    const admission = this.admission.of(gate.workloads[0]);
    const before = admission.stored;
    if (before?.resourceVersion !== over?.resourceVersion) return false;
    const { stage, revision, step, pods } = gate;
    const rights = () =>
      pods.map((pod) =>
        Object.keys(pod)
          .flatMap((key) => (pod[key] === true ? key : []))
          .concat(pod.name)
          .join("+"),
      );
    world.time.log?.(
      process.id,
      `  gate ${stage} ${step}, ${revision}${gate.next ? ` to ${gate.next}` : ""}${gate.shared ? ", shared" : ""}${gate.deadline ? ", idle" : ""}: ${rights().join(" ")}`,
    );
    (world.judge as GateJudge).stored(process, before?.gate, gate, this.lookedAtMs);
    if (admission.lapsed.has(gate.id) && !gate.deadline && !gate.formerDeadline && stage !== "lifted") {
      world.time.fail(new Violation("two leaders may follow: a gate that had lapsed was resumed"));
    }
    world.harm.noteRun(process);
    if (before) this.maybeStraggle(before.gate, gate);
    const resourceVersion = String(world.serial++);
    const name = gateNameOf(gate.workloads[0]);
    admission.store({ namespace: gate.namespace, name, uid: before?.uid ?? resourceVersion, resourceVersion, gate });
    return true;
  }

  /** The moments around a closing and a turn are too short to be hit by chance. */
  private maybeStraggle(before: Gate, after: Gate): void {
    const { world, process } = this;
    const { time, random, scenario, workload } = world;
    const version = [scenario.old, scenario.next].find(({ revision }) => before.revision.endsWith(revision));
    const closes = after.stage === "closing" && before.stage !== "closing";
    if (!version || !(closes || before.revision !== after.revision) || scenario.hasTwin) return;
    // It takes the lock that the old Pods let go before the closing is in force, and only a list can tell of it.
    const isStealthy = closes && version.roles.every((it) => it.identity === "opaque" && it.onCancel !== "nothing");
    if (!world.strikes(isStealthy ? 0.6 : 0.15, "workload", "straggler")) return;
    for (const { isLeaving, machine, containers } of isStealthy ? workload.replicas : [])
      if (isLeaving && !machine.isCut && !machine.isLost) for (const container of containers) container.shutDown();
    // Its controller has yet to report on the change that makes it.
    workload.generation++;
    (world.judge as GateJudge).straggledAtMs = time.nowMs;
    workload.pauseUntil(time.nowMs + 2100);
    time.after(isStealthy ? REPORTED_MS : random.between(0, before.revision === after.revision ? 2000 : 200), () => {
      // Once the gate is lifted, or if it was never open, that is a rollback without the plugin.
      const { gate } = this.admission.stored ?? {};
      if (!gate || gate.stage === "lifted" || gate.deadline || before.stage === "setting") return;
      if (isStealthy || random.chance(0.6)) process.deafUntilMs = time.nowMs + 3000;
      workload.straggle(version);
    });
  }

  /** `apply` is false for a conflict. */
  private send(step: string, apply: () => boolean): Promise<void> {
    const { world, process } = this;
    const risk = step === "attended" ? 0.008 : 0.04;
    const strikes = (fault: string) => world.strikes(risk, process.id, `${fault}: ${step}`);
    if (strikes("kill before")) {
      process.kill();
      return process.timeOut();
    }
    if (strikes("delayed write")) {
      world.time.after(world.faultEndMs() - world.time.nowMs, apply);
      if (world.random.chance(0.3)) process.kill();
      return process.timeOut();
    }
    return process.request(() => {
      if ((step !== "removed" && strikes("conflict")) || !apply())
        throw new ClusterError("conflict", "the object has been modified");
      if (strikes("kill after")) process.kill();
      else if (strikes("lost reply")) return process.timeOut();
      else if (world.strikes(risk / 4, process.id, "interrupt")) process.deliver(20, () => process.interrupt.abort());
      return undefined;
    }, risk / 2);
  }
}
