/** Helm refuses an object that it does not own, and deletes one that has left the chart. */

import type { Lock } from "../../lock/lock.ts";
import type { Edit } from "../../lock/object.ts";
import type { Warning } from "../progress.ts";

const MANAGED_BY = "app.kubernetes.io/managed-by";
const RELEASE_NAME = "meta.helm.sh/release-name";
const RELEASE_NAMESPACE = "meta.helm.sh/release-namespace";
export const RESOURCE_POLICY = "helm.sh/resource-policy";

/**
 * Lets the release that owns `annotations` adopt a target that we create. Without the resource policy a rollback
 * would then delete the target under its live holder.
 */
export function helmAdoption(annotations: Record<string, string> | undefined): Edit | undefined {
  const [name, namespace] = [annotations?.[RELEASE_NAME], annotations?.[RELEASE_NAMESPACE]];
  if (!name || !namespace) return undefined;
  return {
    labels: { [MANAGED_BY]: "Helm" },
    annotations: { [RELEASE_NAME]: name, [RELEASE_NAMESPACE]: namespace, [RESOURCE_POLICY]: "keep" },
  };
}

export function helmDeletionWarning(lock: Lock): Warning | undefined {
  const annotations = lock.parts[0].object?.annotations ?? {};
  const isAtRisk = RELEASE_NAME in annotations && annotations[RESOURCE_POLICY] !== "keep" && !lock.marker;
  return isAtRisk ? { about: "helm-deletes", lock } : undefined;
}
