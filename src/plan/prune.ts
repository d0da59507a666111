/** Which abandoned locks may be deleted. */

import type { Lock } from "../lock/lock.ts";
import { type Change, type LockObject, nameOf, type OwnerReference } from "../lock/object.ts";
import { DAY_MS } from "../lock/time.ts";
import { renewalAgeMs } from "../lock/verdict.ts";
import { type Ending, type Finding, finding } from "./outcome.ts";
import type { LockReport } from "./report.ts";
import { counted } from "./words.ts";

/** Labels and annotations by which a deployment tool knows its own. It would bring the object back, or miss it. */
const MANAGERS: [key: string, manager: string][] = [
  ["meta.helm.sh/release-name", "Helm"],
  ["argocd.argoproj.io/tracking-id", "Argo CD"],
  ["argocd.argoproj.io/instance", "Argo CD"],
  ["kustomize.toolkit.fluxcd.io/name", "Flux"],
  ["app.kubernetes.io/managed-by", "a deployment tool"],
  ["app.kubernetes.io/instance", "Argo CD or Helm"],
];

export interface PruneScope {
  /** Undefined for all of them. */
  namespace: string | undefined;
  labelSelector: string | undefined;
  olderThanMs: number;
  /** Also those that name no holder, as release-on-cancel leaves them. */
  includesFree: boolean;
}

export type Fate = "would-delete" | "deleted" | "kept" | "failed";

export interface Leftover {
  report: LockReport;
  silentMs: number;
  fate: Fate;
  why?: string;
}

/** With the free locks that have been silent for as long. */
export function abandonedAmong(reports: LockReport[], serverNowMs: number, olderThanMs: number) {
  return reports
    .map((report) => ({ report, silentMs: renewalAgeMs(report.lock, serverNowMs) ?? 0 }))
    .filter(
      ({ report, silentMs }) =>
        ["Abandoned", "Free"].includes(report.state) && silentMs >= Math.max(olderThanMs, DAY_MS),
    );
}

/** A free lock may be in use, by a program that leads only now and then. So deleting those takes a flag. */
export function freeLocksNote(count: number, scope: PruneScope): Finding {
  const command = pruneCommand({ ...scope, includesFree: true }).filter((word) => word !== "--yes");
  return finding(`left out: ${counted(count, "lock")} with no holder, and unused for as long`, {
    purpose: "to include them",
    command,
  });
}

/** `living` are its owners, except those that we saw to be gone. */
export function whyKept(lock: Lock, [living]: OwnerReference[]): string | undefined {
  const objects = objectsOf(lock);
  if (lock.parts[0].format.offLimits) return `it is ${lock.style}'s`;
  if (lock.parts.some((part) => part.marker ?? part.markerProblem)) return "a release or a migration has closed it";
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

export function pruneEnding(doomed: Leftover[], scope: PruneScope, isDryRun: boolean): Ending {
  const count = counted(doomed.length, "lock");
  const having = (wanted: Fate) => doomed.filter(({ fate }) => fate === wanted).length;
  const spared = doomed.flatMap(({ report: { lock }, why }) =>
    why ? finding(`${nameOf(lock)} in ${lock.namespace} was not deleted: ${why}`) : [],
  );
  const total = `deleted ${having("deleted")} of ${count}`;
  const command = pruneCommand(scope);
  if (having("failed") > 0) return { status: "failed", findings: [...spared, finding(total)] };
  if (isDryRun) {
    const preview = finding(`${count} would be deleted; nothing was changed`, { purpose: "to delete", command });
    return { status: "dry-run", findings: [...spared, preview] };
  }
  if (having("would-delete") === 0) return { status: "pruned", findings: [...spared, finding(total)] };
  return { status: "unfinished", findings: [finding(`stopped early: ${total}`, { purpose: "to go on", command })] };
}

function pruneCommand({ namespace, labelSelector, olderThanMs, includesFree }: PruneScope): string[] {
  const scope = [...(namespace ? ["-n", namespace] : ["-A"]), ...(labelSelector ? ["-l", labelSelector] : [])];
  const age = olderThanMs % DAY_MS === 0 ? `${olderThanMs / DAY_MS}d` : `${olderThanMs}ms`;
  return ["leader", "prune", ...scope, `--older-than=${age}`, ...(includesFree ? ["--include-free"] : []), "--yes"];
}
