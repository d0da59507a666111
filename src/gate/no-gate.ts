import type { Gates } from "../kube/cluster.ts";
import { gateNameOf, type StoredGate } from "../lock/gate.ts";

export type GateStore = Pick<Gates, "get" | "store" | "enforce" | "probe" | "remove">;

/** For `--same-locks`: one gate that is only in our memory. The run then takes the same steps, and keeps nobody out. */
export function gateInMemory(): GateStore {
  let stored: StoredGate | undefined;
  return {
    get: async () => stored,
    async store(gate) {
      stored = { namespace: gate.namespace, name: gateNameOf(gate.workloads[0]), uid: "", resourceVersion: "", gate };
      return stored;
    },
    async enforce() {},
    probe: async ({ step }) => ({ step }),
    async remove() {
      stored = undefined;
    },
  };
}
