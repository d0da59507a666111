/** The stored gates, which take effect at once, under the simulation's model of their policy. */

import { ClusterError, type Gates } from "../../src/kube/cluster.ts";
import { type Gate, gateNameOf, type StoredGate } from "../../src/lock/gate.ts";
import { gateAnnotations } from "../../src/lock/gate-policy.ts";
import type { ObjectRef } from "../../src/lock/object.ts";
import { present } from "../../src/output/words/grammar.ts";
import { gateDenies } from "../simulation/gates/admission.ts";
import type { Elector } from "./elector.ts";
import { withNicknames } from "./names.ts";
import type { Run } from "./run.ts";
import type { World } from "./world.ts";

export function isShutOut(world: World, { name, pod }: Elector, ref: ObjectRef, isRenewal: boolean) {
  const { gates, overlooked } = world;
  if (!pod || world.isUnbound || overlooked.has(name)) return false;
  return [...gates.values()].some(({ gate }) =>
    gateDenies(gateAnnotations(gate), {
      prefix: `${gate.workloads[0].kind}/op-`,
      pod: { ...pod.place, uid: pod.uid },
      ref,
      isRenewal,
      serverMs: world.serverNowMs,
    }),
  );
}

export function describeGate({ stage, revision, next, shared, pods, deadline }: Gate): string {
  const rights = pods.map(({ name, mayLead, shut }) => `${name} ${shut ? "shut" : mayLead ? "in" : "out"}`);
  const which = revision.split("/").at(-1) || "nobody";
  return withNicknames(
    [
      `${stage} for ${which}`,
      ...present([
        next && `towards ${next.split("/").at(-1)}`,
        shared && `sharing ${shared.name}`,
        deadline && stage !== "lifted" && "idle",
      ]),
      ...rights,
    ].join(", "),
  );
}

export function scriptedGates(run: Run): Gates {
  const { world } = run;
  const { gates } = world;
  return {
    enforcement: async () => "installed",
    get: (workload) => run.whileAlive(() => gates.get(gateNameOf(workload))),
    list: () => run.whileAlive(() => [...gates.values()]),
    store: (gate, over, dryRun) =>
      run.whileAlive(() => {
        const name = gateNameOf(gate.workloads[0]);
        const before = gates.get(name);
        if (before?.resourceVersion !== over?.resourceVersion) throw new ClusterError("conflict", "it has changed");
        const text = describeGate(gate);
        if (!before || describeGate(before.gate) !== text) run.tell(`gate ${text}${dryRun ? ", as a dry run" : ""}`);
        const resourceVersion = String(Number(before?.resourceVersion ?? 0) + 1);
        const stored: StoredGate = { namespace: gate.namespace, name, uid: name, resourceVersion, gate };
        if (!dryRun) gates.set(name, stored);
      }),
    async enforce() {},
    orphans: async () => [],
    probe: ({ step }) => run.whileAlive(() => (world.isUnbound ? {} : { step })),
    remove: ({ name }) =>
      run.whileAlive(() => {
        gates.delete(name);
        run.tell("gate removed");
      }),
  };
}
