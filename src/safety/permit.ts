/**
 * Whether a barrier may be opened: the fence on a lock, or the gate on a workload. Start here to check the safety.
 *
 * Not guaranteed: that a frozen process has stopped, that a program stops when it loses its lock, or anything about a
 * lock or a Pod that we cannot see. docs/dev/safety.md lists what is assumed. The promise is that a barrier opens only
 * once everyone in the ledger who may lead behind it is proved stopped.
 *
 * `mayOpen` is the only source of a permit, and every write that lets someone in takes one. That write is conditional
 * on the version that the permit was decided on. In a migration both locks carry this run's id by then, so whoever
 * wants to open the source must first fence the target, which defeats our write. A closing gate lets only the Pods that it
 * lists renew, and only the next revision take the shared lock.
 */

import { GUARDED_LABEL, isOpenedByDeletion, templateOf } from "../lock/fence.ts";
import type { Gate } from "../lock/gate.ts";
import { type LockId, migrationMarker, type Part } from "../lock/lock.ts";
import { MARKER_ANNOTATION, type Role } from "../lock/marker.ts";
import type { Change, LockObject, Rehearsal } from "../lock/object.ts";
import { isIdle } from "./gate-idle.ts";
import { closedAtMs, type GateLedger, type GatePod, lastWriter, locksInDoubt } from "./gate-ledger.ts";
import { couldCompete, couldHaveLed, entryOf, isProved, listPods } from "./gate-pods.ts";
import { lockToShare, mutexesAt } from "./gate-share.ts";
import { isFenced, type LockHistory, ownWritesTo, type PossibleLeader, unproved } from "./ledger.ts";
import { TOKEN_CACHE_MS } from "./proof.ts";

export type FenceBarrier =
  | { to: "release"; lock: LockHistory }
  /** `lock` is the target of a migration from `source`. */
  | { to: "hand-over"; lock: LockHistory; source: LockHistory }
  | { to: "unseal"; lock: LockHistory };

/** `setAtMs` is when we first saw the gate in force. */
export type GateBarrier = { ledger: GateLedger; pods: readonly GatePod[]; setAtMs?: number } & (
  | { to: "admit"; revision: string }
  /** The workload has wanted only `revision` since `sinceMs`. `isChanged` if that is not what it began with. */
  | { to: "lift"; revision: string | undefined; sinceMs: number; isChanged: boolean }
  | { to: "share" }
  /** An idle gate goes now, or is given a deadline. */
  | { to: "withdraw"; isCommandRunning: boolean; deadline?: string }
  /** The user's word that nobody is left to keep apart. */
  | { to: "abandon" }
);

export type GateBlocker =
  | { why: "unsettled" | "unlisted" | "tokens" | "relied-on" | "nothing-to-share" }
  | { why: "unproved"; pods: GatePod[] }
  /** Its holder may run on in a Pod that was deleted by force before the gate could list it. */
  | { why: "unaccounted"; lock: LockId };

export type Blocker =
  /** Someone may still lead under `lock`. */
  | { why: "unproved"; lock: LockId; leader: PossibleLeader }
  /** `lock` does not carry the fence that this opening needs. */
  | { why: "unfenced"; lock: LockId }
  /** A release must not undo a migration, or a marker that we cannot read. */
  | { why: "not-ours"; lock: LockId }
  | { why: "open-already"; lock: LockId };

declare const GRANTED: unique symbol;

/** Leave to open one object of a lock. A pair takes two, and its annotated half goes last, as the commit point. */
export interface Permit {
  readonly [GRANTED]: true;
  readonly to: FenceBarrier["to"];
  readonly lock: LockId;
  readonly part: Part & { object: LockObject };
}

/** `gate` is what the gate becomes. */
export interface GatePermit {
  readonly [GRANTED]: true;
  readonly gate: Gate;
}

export function mayOpen(barrier: FenceBarrier, nowMs: number): Permit | Blocker[];
export function mayOpen(barrier: GateBarrier, nowMs: number): GatePermit | GateBlocker[];
export function mayOpen(barrier: FenceBarrier | GateBarrier, nowMs: number): object {
  return "ledger" in barrier ? mayOpenGate(barrier, nowMs) : mayOpenFence(barrier, nowMs);
}

function mayOpenGate(barrier: GateBarrier, nowMs: number): Pick<GatePermit, "gate"> | GateBlocker[] {
  const { ledger, pods, setAtMs = Number.POSITIVE_INFINITY } = barrier;
  const { gate, view, facts } = ledger;
  const lifted = { gate: { ...gate, stage: "lifted" as const, pods: [] } };
  if (barrier.to === "abandon") return ledger.options.assumeStopped ? lifted : [{ why: "relied-on" }];
  if (barrier.to === "withdraw") {
    const { deadline, isCommandRunning } = barrier;
    if (!isIdle(pods, ledger, isCommandRunning)) return [{ why: "relied-on" }];
    return deadline ? { gate: { ...gate, deadline } } : lifted;
  }
  if (barrier.to === "share") return mayShare(pods, ledger);

  const { revision } = barrier;
  const stillLeads = (pod: GatePod) => couldHaveLed(pod, gate) && !isProved(pod, ledger);
  const others = pods.filter((pod) => pod.revision !== revision);
  const unaccounted = locksInDoubt(ledger, setAtMs + TOKEN_CACHE_MS)
    .filter((lock) => !facts.history(lock).lacksDuration && !pods.some((pod) => lastWriter(ledger, lock, pod) === "it"))
    .map((lock) => ({ why: "unaccounted", lock }) as const);
  if (barrier.to === "lift") {
    // Lifting gives nothing more to a revision that is admitted already.
    const isAdmitted = gate.stage === "open" && revision === gate.revision;
    const inTheWay = others.filter((pod) => couldCompete(pod, facts) || (!isAdmitted && stillLeads(pod)));
    if (inTheWay.length > 0) return [{ why: "unproved", pods: inTheWay }];
    if (!isAdmitted && unaccounted.length > 0) return unaccounted;
    // An old Pod that was deleted just before the gate could list it still has its token.
    if (barrier.isChanged && !view.hasNoGate && nowMs < setAtMs + TOKEN_CACHE_MS) return [{ why: "tokens" }];
    return view.listedAtMs < barrier.sinceMs ? [{ why: "unlisted" }] : lifted;
  }

  // No other revision can take a lock any more, we have listed the Pods since, and those that may lead are proved stopped.
  if (gate.next !== revision || nowMs < closedAtMs(ledger)) return [{ why: "unsettled" }];
  if (view.listedAtMs < closedAtMs(ledger)) return [{ why: "unlisted" }];
  if (others.some(stillLeads)) return [{ why: "unproved", pods: others.filter(stillLeads) }];
  if (unaccounted.length > 0) return unaccounted;
  const admitted = listPods(pods, ledger, (pod) => ({
    mayLead: pod.revision === revision && (pod.isPresent || couldHaveLed(pod, gate)),
    shut: pod.revision !== revision && entryOf(pod, gate)?.shut,
  }));
  const turned = { stage: "open", revision: barrier.revision, next: undefined, shared: undefined } as const;
  return { gate: { ...gate, ...turned, pods: admitted } };
}

function mayShare(pods: readonly GatePod[], ledger: GateLedger): Pick<GatePermit, "gate"> | GateBlocker[] {
  const { gate } = ledger;
  const mutexes = mutexesAt(pods, ledger);
  if (mutexes.length > gate.mutexes.length) return { gate: { ...gate, mutexes } };
  const shared = gate.stage === "closing" || gate.shared ? undefined : lockToShare(pods, ledger);
  if (typeof shared === "object") return { gate: { ...gate, shared } };
  return [{ why: shared ? "unsettled" : "nothing-to-share" }];
}

function mayOpenFence(barrier: FenceBarrier, nowMs: number): object {
  const { to, lock: history } = barrier;
  const { lock } = history;
  const involved = barrier.to === "hand-over" ? [barrier.source, history] : [history];
  const blockers: Blocker[] = [
    ...involved.flatMap((each) =>
      unproved(each, nowMs).map((leader) => ({ why: "unproved", lock: each.lock, leader }) as const),
    ),
    ...involved.filter(({ lock }) => lock.parts.some((part) => part.markerProblem)).map(blocked("not-ours")),
    ...fenceBlockers(barrier),
  ];
  const part = lock.parts.findLast((half) => half.object && !ownWritesTo(history, half).opened);
  if (!part) blockers.push({ why: "open-already", lock });
  return blockers.length > 0 ? blockers : { to, lock, part };
}

export function isPermit<Granted extends Permit | GatePermit>(answer: Granted | unknown[]): answer is Granted {
  return !Array.isArray(answer);
}

function fenceBlockers(barrier: FenceBarrier): Blocker[] {
  const { lock } = barrier;
  const unless = (holds: boolean, why: "unfenced" | "not-ours", history = lock) =>
    holds ? [] : [blocked(why)(history)];
  switch (barrier.to) {
    case "release":
      // A for-life owner can lead again until the fence stands, so no proof from before that counts.
      return [
        ...unless(!migrationMarker(lock.lock), "not-ours"),
        ...unless(lock.lock.timed || isFenced(lock), "unfenced"),
      ];
    case "hand-over": {
      const { source } = barrier;
      const isSealed = source.hasNoNamespace || source.lock.parts.every((part) => isOurs(source, part, "sealed"));
      const isReserved = isClosedUpTo(lock, (part) => isOurs(lock, part, "reserved"));
      return [...unless(isSealed, "unfenced", source), ...unless(isReserved, "unfenced")];
    }
    case "unseal":
      return unless(isClosedUpTo(lock, isSeal), "unfenced");
  }
}

/** By any run. */
export function isSealed({ lock, hasNoNamespace }: LockHistory): boolean {
  return hasNoNamespace || lock.parts.every(isSeal);
}

function isSeal({ fenced, marker }: Part): boolean {
  // Stryker disable next-line OptionalChaining: a part that is fenced has a marker.
  return fenced && marker?.role === "sealed";
}

function isOurs({ rules }: LockHistory, { fenced, marker }: Part, role: Role): boolean {
  // Stryker disable next-line OptionalChaining: a part that is fenced has a marker.
  return fenced && marker?.id === rules.runId && marker.role === role;
}

/** Between the two writes that open a pair, its Lease is open already. */
function isClosedUpTo(history: LockHistory, isClosed: (part: Part) => boolean): boolean {
  const [first, ...rest] = history.lock.parts;
  return isClosed(first) && rest.every((part) => isClosed(part) || ownWritesTo(history, part).opened);
}

function blocked(why: "unfenced" | "not-ours") {
  return ({ lock }: LockHistory): Blocker => ({ why, lock });
}

/** Lets the electors in, and removes all trace of a fence in the same write. */
export function openChange({ part }: Permit, serverNowMs: number): Change {
  return opening(part, serverNowMs);
}

/** The same write for the server to check. It needs no permit, because it is never sent but as a dry run. */
export function openRehearsal(part: Permit["part"], serverNowMs: number): Rehearsal {
  return { ...opening(part, serverNowMs), isRehearsal: true };
}

function opening(part: Permit["part"], serverNowMs: number): Change {
  const { ref, object, format } = part;
  const { resourceVersion, uid } = object;
  if (isOpenedByDeletion(part)) return { verb: "delete", ref, resourceVersion, uid };

  // Null only where the lock has shown the need: C# and kube-leader-election never take a lock without a holder, and
  // the API server's coordinated election crashes on one.
  const holder = part.library?.needsNullHolder && object.spec.strategy === undefined ? null : "";
  const values = { holder, durationS: 1, acquireMs: serverNowMs, renewMs: serverNowMs, template: templateOf(part) };
  const record = format.write?.(object, values);
  const annotations = { ...record?.annotations, [MARKER_ANNOTATION]: null };
  return { verb: "patch", ref, resourceVersion, edit: { ...record, labels: { [GUARDED_LABEL]: null }, annotations } };
}
