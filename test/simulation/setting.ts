/** How a seed's cluster misleads, and what that takes. Each seed has one deception, so a failure names its cause. */

import type { Random } from "./random.ts";

/** Of the program's Pods. */
export const NAMESPACE = "shop";
const LOCKS = "locks";
const TENANT = "team";
export const NAMESPACES = [NAMESPACE, LOCKS, TENANT];

export const DECEPTIONS = [
  "namesake in a third namespace",
  "namesake beside the lock",
  "namesake of a Node",
  "narrow rights",
  "outsider that fits a workload",
  "outsider named as an ended Pod",
  "hidden Pods",
  "PodGC",
  "unknown container state",
  "ephemeral container",
  "sidecar",
  "forced deletion",
  "no grace period",
] as const;
export type Deception = (typeof DECEPTIONS)[number] | "no deception";

export interface Setting {
  deception: Deception;
  workload: "deployment" | "statefulset";
  lockNamespace: string;
  /** Where another tenant has Pods under the host names of the program. */
  namesakesIn?: string;
  hostNetwork?: boolean;
  /** Its kubelets run it from a file, and the server has only copies of its Pods. */
  isStatic?: boolean;
  /** Its Pods call the server with a token that names them. */
  hasToken?: boolean;
  /** The program runs in another cluster, and only its locks are in this one. */
  isOutside?: boolean;
  /** A for-life lock names its owner by UID, so a deception by name leaves it out. */
  misleadsByName?: boolean;
}

export function drawSetting(random: Random, among: readonly Deception[]): Setting {
  const deception = random.chance(0.25) ? "no deception" : random.pick(...among);
  const workload = random.pick("deployment", "deployment", "statefulset");
  const plain = { deception, workload, lockNamespace: NAMESPACE } as const;
  const byName = { ...plain, misleadsByName: true };
  const recurring = { ...byName, workload: "statefulset" } as const;
  const besideLock = { ...recurring, lockNamespace: LOCKS, namesakesIn: LOCKS };
  switch (deception) {
    case "namesake in a third namespace":
      return { ...recurring, lockNamespace: random.pick(NAMESPACE, LOCKS, LOCKS), namesakesIn: TENANT };
    case "namesake beside the lock":
      return besideLock;
    case "namesake of a Node":
      return { ...byName, hostNetwork: true, namesakesIn: random.pick(NAMESPACE, TENANT) };
    case "narrow rights":
      return random.pick<Setting>(
        besideLock,
        { ...byName, hostNetwork: true, namesakesIn: NAMESPACE },
        { ...recurring, namesakesIn: TENANT },
      );
    case "outsider that fits a workload":
      return { ...byName, isOutside: true };
    case "outsider named as an ended Pod":
      return { ...recurring, isOutside: true, namesakesIn: NAMESPACE };
    default:
      return random.chance(0.1) ? { ...plain, lockNamespace: LOCKS } : plain;
  }
}

/** Whether `--workload` would be true: the program is a workload beside its lock, and lists show all its Pods. */
export function showsWorkload({ deception, lockNamespace, isOutside }: Setting): boolean {
  return lockNamespace === NAMESPACE && !isOutside && deception !== "hidden Pods";
}
