import type { Format } from "../format.ts";
import type { LockObject } from "../object.ts";
import { formatTime, parseTime } from "../time.ts";

export const NODE_LEASE_NAMESPACE = "kube-node-lease";

/** What a Lease reports on, if it is a heartbeat and not an election. */
export function heartbeatOf({ kind, namespace, labels, ownerReferences }: LockObject): string | undefined {
  if (kind !== "lease") return undefined;
  if (namespace === NODE_LEASE_NAMESPACE) return "a node";
  if ("apiserver.kubernetes.io/identity" in labels || labels["k8s.io/component"] === "kube-apiserver") {
    return "an API server";
  }
  return ownerReferences.some((owner) => owner.kind === "ShareManager") ? "a Longhorn share manager" : undefined;
}

export const lease: Format = {
  timed: true,
  renewalPath: ["f:spec", "f:renewTime"],
  recognises: (object) => object.kind === "lease" && heartbeatOf(object) === undefined,

  read: ({ spec }) => ({
    holder: spec.holderIdentity ?? "",
    durationS: spec.leaseDurationSeconds,
    acquireMs: parseTime(spec.acquireTime),
    renewMs: parseTime(spec.renewTime),
    transitions: spec.leaseTransitions,
    // Not `strategy` or `preferredHolder`: coordinated election writes those under any holder, even a fence.
    fingerprint: JSON.stringify([spec.holderIdentity, spec.leaseDurationSeconds, spec.acquireTime, spec.renewTime]),
  }),

  // Every field is present: the Java, C# and fabric8 electors each stall for ever on one that is missing.
  write: (object, values) => ({
    spec: {
      holderIdentity: values.holder,
      leaseDurationSeconds: values.durationS,
      acquireTime: formatTime(values.acquireMs, 6),
      renewTime: formatTime(values.renewMs, 6),
      leaseTransitions: object?.spec.leaseTransitions ?? 0,
    },
  }),
};
