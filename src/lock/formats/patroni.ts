import type { Format } from "../format.ts";
import { parseTime } from "../time.ts";

function count(text: string | undefined): number | undefined {
  return text !== undefined && /^\d{1,10}$/.test(text) ? Number(text) : undefined;
}

export const patroni: Format = {
  timed: true,
  renewalPath: ["f:metadata", "f:annotations", "f:renewTime"],
  recognises: ({ kind, annotations }) =>
    kind !== "lease" && "ttl" in annotations && ("leader" in annotations || "acquireTime" in annotations),

  read: ({ annotations: { leader, ttl, acquireTime, renewTime, transitions } }) => ({
    holder: leader ?? "",
    durationS: count(ttl),
    acquireMs: parseTime(acquireTime),
    renewMs: parseTime(renewTime),
    transitions: count(transitions),
    fingerprint: JSON.stringify([leader, ttl, acquireTime, renewTime]),
  }),

  offLimits: "is Patroni's, and losing it demotes the database: use `patronictl switchover` or `patronictl failover`",
};
