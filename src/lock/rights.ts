import { isCreatedByUs } from "./fence.ts";
import type { Lock } from "./lock.ts";
import { type Named, type ObjectKind, pluralOf } from "./object.ts";

export interface Right {
  verb: string;
  kind: ObjectKind | "pod" | "serviceaccount";
  subresource?: string;
  namespace: string;
  name?: string;
}

/** What it takes to fence `lock`, and to open it if `opens`. Stopping halfway for want of a right would leave it closed. */
export function rightsToWrite(lock: Lock, opens: boolean): Right[] {
  return lock.parts.flatMap(({ ref, object }) => [
    { verb: "patch", ...ref },
    ...(object && (lock.timed || opens) ? [] : [{ verb: "create", kind: ref.kind, namespace: ref.namespace }]),
    ...(opens && (!lock.timed || isCreatedByUs(lock)) ? [{ verb: "delete", ...ref }] : []),
  ]);
}

export function rightsToDelete({ parts }: Lock): Right[] {
  return parts.map(({ ref }) => ({ verb: "delete", ...ref }));
}

export function rightToEvict({ namespace, name }: Named): Right {
  return { verb: "create", kind: "pod", subresource: "eviction", namespace, name };
}

/** What an elector needs in order to compete for `lock`. */
export function rightsToLead({ parts, timed }: Lock): Right[] {
  return parts.flatMap(({ ref }) => [
    { verb: "get", ...ref },
    timed ? { verb: "update", ...ref } : { verb: "create", kind: ref.kind, namespace: ref.namespace },
  ]);
}

/** Such as "patch, create leases in shop". */
export function describeRights(rights: Right[]): string {
  const verbs = new Map<string, Set<string>>();
  for (const { verb, kind, subresource, namespace } of rights) {
    const what = `${pluralOf(kind)}${subresource ? `/${subresource}` : ""} in ${namespace}`;
    verbs.set(what, (verbs.get(what) ?? new Set<string>()).add(verb));
  }
  return [...verbs].map(([what, some]) => `${[...some].join(", ")} ${what}`).join("; ");
}

export function describeLack(missing: Right[]): string {
  return `you are not allowed to ${describeRights(missing)}, so nothing was written`;
}
