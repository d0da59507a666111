/** The simulated cluster with gates, and with a workload whose status tells of its rollout. */

import { ClusterError, type Gates } from "../../../src/kube/cluster.ts";
import { decodeWorkloadDetails } from "../../../src/kube/decode.ts";
import { type Gate, type GateObject, gateNameOf, stepOf } from "../../../src/lock/gate.ts";
import { sameRef } from "../../../src/lock/object.ts";
import { SimulatedCluster } from "../cluster.ts";
import type { Admission } from "./admission.ts";
import type { GateJudge } from "./judge.ts";

export class GatedCluster extends SimulatedCluster {
  private readonly admission = this.world.admission as Admission;

  readonly gates: Gates = {
    enforcement: async () => "installed",
    get: () => this.process.request(() => this.admission.stored),
    list: () => this.process.request(() => (this.admission.stored ? [this.admission.stored] : [])),
    store: (gate, over) => this.send(this.changeOf(gate), () => this.store(gate, over)),
    async createPolicy() {},
    probe: (gate) => this.process.request(() => ({ isInForce: this.admission.isInForce(stepOf(gate)) })),
    remove: ({ uid }) =>
      this.send("removed", () => {
        if (this.admission.stored?.uid === uid) this.admission.store(undefined);
        return true;
      }),
  };

  protected override items(kind: string) {
    const { ref, generation, status } = this.world.workload;
    const template = { spec: { containers: [], serviceAccountName: ref.name } };
    const spec = { replicas: this.world.scenario.replicas, selector: {}, template };
    const ours = () => decodeWorkloadDetails(kind, { metadata: { ...ref, uid: "op", generation }, spec, status });
    return super.items(kind).map((item) => (sameRef({ namespace: "", ...item, kind }, ref) ? ours() : item));
  }

  private changeOf({ stage, revision }: Gate): string {
    const before = this.admission.stored?.gate;
    return before && before.revision !== revision ? "admitted" : before?.stage === stage ? "attended" : stage;
  }

  private store(gate: Gate, over: GateObject | undefined): boolean {
    const { world, admission, process } = this;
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
      `  gate ${stage} ${step}, ${revision}${gate.shared ? ", shared" : ""}: ${rights().join(" ")}`,
    );
    (world.judge as GateJudge).stored(process, before?.gate);
    const resourceVersion = String(world.serial++);
    const name = gateNameOf(gate.workloads[0]);
    admission.store({ namespace: gate.namespace, name, uid: before?.uid ?? resourceVersion, resourceVersion, gate });
    return true;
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
