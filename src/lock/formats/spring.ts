/** Spring Cloud Kubernetes' ConfigMap. It has a key for each role, with the name of the Pod that leads, and no times. */

import type { Format } from "../format.ts";
import { fieldsIn } from "../json.ts";
import type { LockObject } from "../object.ts";

const PREFIX = "leader.id.";

/** A listing has no data. Spring labels only a ConfigMap that it creates, but the server also names each key. */
function looksLikeSprings({ labels, managedFields }: LockObject): boolean {
  const keys = (fields: unknown) => fieldsIn(fields, "f:data");
  return (
    (labels.provider === "spring-cloud-kubernetes" && labels.kind === "leaders") ||
    managedFields.some(({ fieldsV1 }) => Object.keys(keys(fieldsV1)).some((key) => key.startsWith(`f:${PREFIX}`)))
  );
}

function roles({ data = {} }: LockObject): [key: string, holder: string][] {
  return Object.entries(data).filter(([key]) => key.startsWith(PREFIX));
}

export const spring: Format = {
  timed: false,
  lastsWhileReady: true,
  renewalPath: [],
  recognises: (object) => roles(object).length > 0 || looksLikeSprings(object),
  split: (object) => roles(object).map(([key, holder]) => ({ ...object, data: { [key]: holder } })),

  read(object) {
    const [key, holder = ""] = roles(object)[0] ?? [];
    return { holder, role: key?.slice(PREFIX.length), fingerprint: holder };
  },

  offLimits: "is Spring Cloud Kubernetes', whose standbys replace any holder that is not a Ready Pod: delete its Pod",
};
