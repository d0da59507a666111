/** Which abandoned locks may be deleted. */

import { ELECTION_ANNOTATION } from "../../lock/formats/annotation.ts";
import type { Lock, Part } from "../../lock/lock.ts";
import { type Change, FIELD_MANAGER, nameOf, type ObjectRef, sameRef } from "../../lock/object.ts";
import type { LockReport } from "../../lock/report.ts";
import { DAY_MS } from "../../lock/time.ts";
import { renewalAgeMs } from "../../lock/verdict.ts";
import { counted } from "../../output/words/grammar.ts";
import { type Ending, type Remark, remark } from "../../output/words/outcome.ts";

/** Besides the record, Istio keeps its holder's revision here. */
const RECORD_ANNOTATIONS = [ELECTION_ANNOTATION, "leader.istio.io/holder-key"];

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
export function freeLocksNote(count: number, scope: PruneScope): Remark {
  const command = pruneCommand({ ...scope, includesFree: true }).filter((word) => word !== "--yes");
  return remark(`left out: ${counted(count, "lock")} with no holder, and unused for as long`, {
    purpose: "to include them",
    command,
  });
}

/**
 * The one reason to delete: an elector made the lock, and it holds nothing but the record. Otherwise, why it is kept.
 * `unmakeable` are the objects that a Role lets its program write and not create, if we may see the Roles. One with
 * no name stands for all of its kind.
 */
export function whyKept(lock: Lock, unmakeable: ObjectRef[] | undefined): string | undefined {
  if (lock.parts[0].format.offLimits) return `it is ${lock.style}'s`;
  return lock.parts.map((part) => whatElseIsIn(part) ?? whoElseMade(part, unmakeable)).find(Boolean);
}

function whatElseIsIn({ object }: Part): string | undefined {
  if (!object) return undefined;
  const [extra] = [
    ...(object.holdsData ? [object.kind === "endpoints" ? "addresses" : "data"] : []),
    ...Object.keys(object.annotations).flatMap((key) =>
      RECORD_ANNOTATIONS.includes(key) ? [] : `the annotation ${key}`,
    ),
    ...Object.keys(object.labels).map((key) => `the label ${key}`),
    ...object.ownerReferences.map(({ kind, name }) => `a reference to its owner, ${kind.toLowerCase()}/${name}`),
    ...(object.finalizers ?? []).map((finalizer) => `the finalizer ${finalizer}`),
  ];
  return extra && `it holds ${extra}`;
}

/** The server forgets who created an object once others have rewritten its fields. Taking one counts as a transition. */
function whoElseMade({ ref, object, manager, record }: Part, unmakeable: ObjectRef[] | undefined): string | undefined {
  const other = object?.managedFields.find((entry) => entry.manager !== manager && entry.manager !== FIELD_MANAGER);
  if (other) return `${other.manager} has written to it, besides its holder`;
  const isMeant = (it: ObjectRef) => sameRef({ ...it, name: it.name || ref.name }, ref);
  if (unmakeable?.some(isMeant)) return "a Role lets its program write it, and not create it again";
  if (unmakeable || record.transitions === 0) return undefined;
  return "you may not list the roles that show whether its program could create it again";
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
    why ? remark(`${nameOf(lock)} in ${lock.namespace} was not deleted: ${why}`) : [],
  );
  const total = `deleted ${having("deleted")} of ${count}`;
  const command = pruneCommand(scope);
  if (having("failed") > 0) return { status: "failed", remarks: [...spared, remark(total)] };
  if (isDryRun) {
    const preview = remark(`${count} would be deleted; nothing was changed`, { purpose: "to delete", command });
    return { status: "dry-run", remarks: [...spared, preview] };
  }
  if (having("would-delete") === 0) return { status: "pruned", remarks: [...spared, remark(total)] };
  return { status: "unfinished", remarks: [remark(`stopped early: ${total}`, { purpose: "to go on", command })] };
}

function pruneCommand({ namespace, labelSelector, olderThanMs, includesFree }: PruneScope): string[] {
  const scope = [...(namespace ? ["-n", namespace] : ["-A"]), ...(labelSelector ? ["-l", labelSelector] : [])];
  const age = olderThanMs % DAY_MS === 0 ? `${olderThanMs / DAY_MS}d` : `${olderThanMs}ms`;
  return ["leader", "prune", ...scope, `--older-than=${age}`, ...(includesFree ? ["--include-free"] : []), "--yes"];
}
