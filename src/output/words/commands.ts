/** The commands that advice names. */

import type { Lock } from "../../lock/lock.ts";
import type { Marker } from "../../lock/marker.ts";
import { type Named, nameOf, type ObjectRef } from "../../lock/object.ts";
import type { Pod, Workload } from "../../lock/pod.ts";
import type { Advice } from "./outcome.ts";

export interface Route {
  source: ObjectRef;
  target: ObjectRef;
}

export const POLICY_ADVICE: Advice = {
  purpose: "to print the policy, for an administrator to pass to `kubectl apply -f -`",
  command: ["leader", "manifests", "policy"],
};

export function grantAdvice(purpose: "diagnose" | "release"): Advice {
  return {
    purpose: "for a role that sees everything that is needed",
    command: ["leader", "manifests", "rbac", purpose, "-A"],
  };
}

export function releaseCommand(lock: ObjectRef, ...flags: string[]): string[] {
  return ["leader", "release", nameOf(lock), "-n", lock.namespace, ...flags];
}

/** Such as `kubectl logs pod/NAME -n NAMESPACE`. */
export function podCommand(verb: string, { namespace, name }: Named, ...flags: string[]): string[] {
  return [verb, `pod/${name}`, "-n", namespace, ...flags];
}

/** For a Pod on a lost Node. Only a StatefulSet waits for it to be gone before it makes the next. */
export function replacementAdvice(pod: Pod): Advice[] {
  if (pod.workload?.kind === "statefulset") {
    const purpose = `only if you are certain that node ${pod.node} is off, to have a new Pod made`;
    return [{ purpose, command: podCommand("delete", pod, "--force", "--grace-period=0") }];
  }
  const advice = { purpose: "to have a new Pod made", command: podCommand("delete", pod, "--wait=false") };
  return pod.workload && pod.workload.kind !== "daemonset" && !pod.terminating ? [advice] : [];
}

export function finalizerAdvice(ref: ObjectRef): Advice {
  const command = [
    "patch",
    nameOf(ref),
    "-n",
    ref.namespace,
    "--type=merge",
    '--patch={"metadata":{"finalizers":null}}',
  ];
  return { purpose: "to remove it, if nothing needs it", command };
}

export function undoCommand(workload: Workload, ...flags: string[]): string[] {
  return ["leader", "migrate", nameOf(workload), "-n", workload.namespace, "--undo", ...flags];
}

export function describeCommand(subject: Named & { kind: string }): string[] {
  return ["leader", "describe", nameOf(subject), "-n", subject.namespace];
}

/** All `routes` share one source namespace and one target namespace. */
export function migrateCommand(routes: Route[], ...flags: string[]): string[] {
  const names = routes.map(({ source, target }) => [nameOf(source), nameOf(target)]);
  const [from, to] = [routes[0]?.source.namespace ?? "", routes[0]?.target.namespace ?? ""];
  const locks = names.length === 1 ? names.flat() : names.map((pair) => pair.join("="));
  return ["leader", "migrate", ...locks, "-n", from, ...(to === from ? [] : ["--to-namespace", to]), ...flags];
}

export function swap({ source, target }: Route): Route {
  return { source: target, target: source };
}

/** The migration that put `marker` on `lock`. */
export function routeOf(lock: ObjectRef, { role, partner }: Marker): Route | undefined {
  if (!partner) return undefined;
  return role === "reserved" ? { source: partner, target: lock } : { source: lock, target: partner };
}

/** The ways out of the migration that `lock` is part of. */
export function migrationAdvice(lock: Lock, marker: Marker): Advice[] {
  const route = routeOf(lock, marker);
  if (!route) return [];
  if (marker.role === "sealed") {
    return [
      { purpose: "to lead under this lock again", command: migrateCommand([swap(route)], "--now") },
      { purpose: "to open it for another use", command: migrateCommand([route], "--unseal") },
    ];
  }
  const needsNow = marker.role === "reserved" && !marker.rollout;
  return [
    { purpose: "to finish the migration", command: migrateCommand([route], ...(needsNow ? ["--now"] : [])) },
    { purpose: "to undo it", command: migrateCommand([route], "--abort") },
  ];
}

/** For a gate that we cannot read. */
export function removalAdvice({ namespace, name }: Named): Advice {
  const command = ["delete", `serviceaccount/${name}`, "-n", namespace];
  return { purpose: "to remove it, once only one revision has Pods", command };
}
