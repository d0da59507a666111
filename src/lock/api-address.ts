/** Locks whose holder answers for the API server's address. While one has no leader, we could not reach it to open it. */

import type { Lock } from "./lock.ts";

const KUBE_VIP_LOCK = /(^|-)plndr-cp-lock$/;
const CONTROL_PLANE = /(^|-)(cp|control-?plane)(-|$)/;
/** The lock of one Service. These two are for `default/kubernetes`. */
const SERVICE_LOCK = /^kubevip-/;
const KUBE_VIP_API_SERVICE = "kubevip-kubernetes";
const CILIUM_API_SERVICE = "cilium-l2announce-default-kubernetes";

/** The program that moves the address, where the lock shows it. */
export function apiAddressProgram({ namespace, name, parts }: Lock): string | undefined {
  if (name === CILIUM_API_SERVICE) return "Cilium";
  const isRenamed =
    parts.some(({ manager }) => manager === "kube-vip") && CONTROL_PLANE.test(name) && !SERVICE_LOCK.test(name);
  const isApiService = namespace === "default" && name === KUBE_VIP_API_SERVICE;
  return KUBE_VIP_LOCK.test(name) || isRenamed || isApiService ? "kube-vip" : undefined;
}
