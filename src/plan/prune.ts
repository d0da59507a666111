/** Which abandoned locks may be deleted. */

import type { Lock } from "../lock/lock.ts";
import type { Change, LockObject, OwnerReference } from "../lock/object.ts";
import { renewalAgeMs } from "../lock/verdict.ts";
import type { LockReport } from "./report.ts";

/** Labels and annotations by which a deployment tool knows its own. It would bring the object back, or miss it. */
const MANAGERS: [key: string, manager: string][] = [
  ["meta.helm.sh/release-name", "Helm"],
  ["argocd.argoproj.io/tracking-id", "Argo CD"],
  ["argocd.argoproj.io/instance", "Argo CD"],
  ["kustomize.toolkit.fluxcd.io/name", "Flux"],
  ["app.kubernetes.io/managed-by", "a deployment tool"],
  ["app.kubernetes.io/instance", "Argo CD or Helm"],
];

export type Fate = "would-delete" | "deleted" | "kept" | "failed";

export interface Leftover {
  report: LockReport;
  silentMs: number;
  fate: Fate;
  why?: string;
}

export function abandonedAmong(reports: LockReport[], serverNowMs: number, olderThanMs: number) {
  return reports
    .map((report) => ({ report, silentMs: renewalAgeMs(report.lock, serverNowMs) ?? 0 }))
    .filter(({ report, silentMs }) => report.state === "Abandoned" && silentMs >= olderThanMs);
}

/** `living` are its owners, except those that we saw to be gone. */
export function whyKept(lock: Lock, [living]: OwnerReference[]): string | undefined {
  const objects = objectsOf(lock);
  if (lock.parts[0].format.offLimits) return `it is ${lock.style}'s`;
  if (lock.parts.some((part) => part.marker ?? part.markerProblem)) return "it carries a fence";
  if (objects.some(({ holdsData }) => holdsData)) return `it holds ${lock.kind === "endpoints" ? "addresses" : "data"}`;
  const [, manager] =
    MANAGERS.find(([key]) => objects.some(({ labels, annotations }) => key in labels || key in annotations)) ?? [];
  if (manager) return `${manager} manages it`;
  return living && `${living.kind.toLowerCase()}/${living.name} owns it`;
}

export function objectsOf({ parts }: Lock): LockObject[] {
  return parts.flatMap(({ object }) => object ?? []);
}

/** Each holds only for the version that was previewed. A pair's electors renew the annotated half first. */
export function deletions(lock: Lock): Change[] {
  return lock.parts.flatMap(({ ref, object }) =>
    object ? [{ verb: "delete", ref, resourceVersion: object.resourceVersion, uid: object.uid }] : [],
  );
}
