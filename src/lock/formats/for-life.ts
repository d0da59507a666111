/** operator-lib's lock: an empty ConfigMap that one Pod owns. Its leader never looks at it again. */

import type { Format } from "../format.ts";
import type { LockObject } from "../object.ts";
import { parseTime } from "../time.ts";

function ownerOf({ ownerReferences }: LockObject) {
  const [owner, ...others] = ownerReferences;
  return owner?.kind === "Pod" && others.length === 0 ? owner : undefined;
}

/** A restore drops owner references. All that is left to go by is the conventional name. */
function isProbableOrphan({ name, ownerReferences, labels }: LockObject): boolean {
  return name.endsWith("-lock") && ownerReferences.length === 0 && !("app.kubernetes.io/managed-by" in labels);
}

/** The domains of backup tools, policy engines and deployment tools, which annotate whatever they meet. */
export const TOOL_ANNOTATION =
  /^[^/]*(?:velero|kasten|trilio|stash|backup|kyverno|gatekeeper|polic(?:y|ies)|argoproj|fluxcd|helm\.sh|openshift)[^/]*\//;

/** A lock has no annotations of its own, and opening one deletes it. So any other may be what the object is kept for. */
function mayKeepData({ name, annotations }: LockObject): boolean {
  const isFromTool = (key: string) => TOOL_ANNOTATION.test(key) || (name.endsWith("-lock") && key.includes("/"));
  return !Object.keys(annotations).every(isFromTool);
}

export const forLife: Format = {
  timed: false,
  renewalPath: [],
  recognises: (object) =>
    object.kind === "configmap" &&
    !object.holdsData &&
    !mayKeepData(object) &&
    (ownerOf(object) !== undefined || isProbableOrphan(object)),

  read: (object) => ({
    holder: ownerOf(object)?.name ?? "",
    acquireMs: ownerOf(object) && parseTime(object.creationTimestamp),
    fingerprint: JSON.stringify(object.ownerReferences.map((owner) => owner.uid)),
  }),

  // With no owner, no starting Pod finds its own name there, and the garbage collector leaves it alone.
  write: () => ({ ownerReferences: [] }),
};
