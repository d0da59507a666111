import type { Format } from "../format.ts";
import { isSignOfLife, purposeOfLease } from "../purpose.ts";
import { formatTime, parseTime } from "../time.ts";

export const lease: Format = {
  timed: true,
  renewalPath: ["f:spec", "f:renewTime"],
  recognises: (object) => object.kind === "lease" && !isSignOfLife(purposeOfLease(object)),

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
