/** The Lease of Pekko and Akka. Its holder renews `acquireTime`, and it has no other field. */

import type { Format } from "../format.ts";
import { parseTime } from "../time.ts";

/** An actor system's address, such as `cart@10.244.1.7:17355`. */
const MEMBER = /^[\w:/-]{1,200}@\S{1,260}:\d{1,5}$/;
/** What is left to go by once it is released. */
const LEASE_NAME = /-singleton-(?:pekko|akka)|-(?:pekko|akka)-sbr$/;

export const pekko: Format = {
  timed: true,
  renewalPath: ["f:spec", "f:acquireTime"],
  // The library's default `heartbeat-timeout`.
  usualDurationS: 120,
  recognises: ({ name, spec: { holderIdentity, leaseDurationSeconds, renewTime } }) =>
    leaseDurationSeconds === undefined &&
    renewTime === undefined &&
    (holderIdentity ? MEMBER.test(holderIdentity) : LEASE_NAME.test(name)),

  read: ({ spec: { holderIdentity, acquireTime } }) => ({
    holder: holderIdentity ?? "",
    renewMs: parseTime(acquireTime),
    fingerprint: JSON.stringify([holderIdentity, acquireTime]),
  }),

  offLimits:
    "is Pekko's or Akka's, whose members would not notice that we had closed it: let its holder leave the cluster",
};
