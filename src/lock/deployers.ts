/** Helm, Argo CD and Flux delete an object that has left their manifests, and Helm refuses one that it does not own. */

import type { Edit, LockObject } from "./object.ts";

const MANAGED_BY = "app.kubernetes.io/managed-by";
const RELEASE_NAME = "meta.helm.sh/release-name";
const RELEASE_NAMESPACE = "meta.helm.sh/release-namespace";
const RESOURCE_POLICY = "helm.sh/resource-policy";

/** The labels or annotations by which each tool knows its own, and the annotations that make it spare one. */
const DEPLOYERS: { marks: string[]; spares: Record<string, string>; areLists?: boolean }[] = [
  { marks: [RELEASE_NAME], spares: { [RESOURCE_POLICY]: "keep" } },
  {
    marks: ["argocd.argoproj.io/tracking-id", "argocd.argoproj.io/instance", "app.kubernetes.io/instance"],
    // Without the second, the application would be out of sync for as long as the object stays.
    spares: {
      "argocd.argoproj.io/sync-options": "Prune=false",
      "argocd.argoproj.io/compare-options": "IgnoreExtraneous",
    },
    areLists: true,
  },
  { marks: ["kustomize.toolkit.fluxcd.io/name"], spares: { "kustomize.toolkit.fluxcd.io/prune": "disabled" } },
];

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

/** What `object` lacks in order to outlive an upgrade that drops it. Deleted under its holder, it would give two leaders. */
export function keepAnnotations({ labels, annotations }: LockObject): Record<string, string> {
  const owners = DEPLOYERS.filter(({ marks }) => marks.some((mark) => mark in labels || mark in annotations));
  const lacking = owners.flatMap(({ spares, areLists }) =>
    Object.entries(spares).flatMap(([key, value]) => {
      const has = annotations[key]?.split(",").map((option) => option.trim()) ?? [];
      return has.includes(value) ? [] : [[key, [...(areLists ? has.filter(Boolean) : []), value].join()]];
    }),
  );
  return Object.fromEntries(lacking);
}

export function mayBeDropped(object: LockObject | undefined): object is LockObject {
  return object !== undefined && Object.keys(keepAnnotations(object)).length > 0;
}
