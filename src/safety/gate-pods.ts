/** The Pods at a gate: which of them may lead, and which could compete. */

import { type Gate, type GatedLock, type GatedPod, isShared, revisionOf } from "../lock/gate.ts";
import { purposeOfLock } from "../lock/lock.ts";
import { containerKey, isMeantToRun, isRunning, type Pod, runningContainers } from "../lock/pod.ts";
import { SECOND_MS } from "../lock/time.ts";
import { podAtGate } from "./certainty.ts";
import type { Evidence } from "./evidence.ts";
import { type GateLedger, type GatePod, isKilled, lastWriter, settledAtMs } from "./gate-ledger.ts";
import { followPod, TOKEN_CACHE_MS } from "./proof.ts";
import { hasStopped } from "./stopped.ts";

/** The server refuses a Pod's token this long after its `deletionTimestamp`, once the cache has let it go. */
const TOKEN_LEEWAY_MS = 60 * SECOND_MS;

/** Every Pod that we have seen or that the gate lists, brought up to date. */
export function followPods(before: readonly GatePod[], ledger: GateLedger): GatePod[] {
  const { gate, view, facts } = ledger;
  const known = new Map(before.map((pod) => [pod.tracked.uid, pod]));
  const seen = new Map(view.pods.map((pod) => [pod.uid, pod]));
  const listed = new Map(gate.pods.map((pod) => [pod.uid, pod]));
  const { nowMs } = facts;
  const settledMs = settledAtMs(ledger);

  return [...new Set([...known.keys(), ...listed.keys(), ...seen.keys()])].map((uid) => {
    const [earlier, entry] = [known.get(uid), listed.get(uid)];
    if (earlier && hasEndedForGood(earlier) && !earlier.isPresent) return earlier;
    const last = seen.get(uid) ?? earlier?.last;
    // Stryker disable next-line OptionalChaining,StringLiteral: the UID came from one of these three.
    const name = last?.name ?? entry?.name ?? earlier?.tracked.name ?? "";
    const isPresent = facts.pods.history({ namespace: gate.namespace, name })?.current?.uid === uid;
    const isStaying = isPresent && last !== undefined && isMeantToRun(last);
    const running = last && (isStaying || !earlier) ? runningContainers(last).map(containerKey) : undefined;
    const noted = podAtGate({
      ...earlier?.tracked,
      namespace: gate.namespace,
      name,
      uid,
      containers: running ?? earlier?.tracked.containers ?? [],
      node: last?.node ?? entry?.node ?? earlier?.tracked.node,
      graceSeconds: last?.graceS ?? entry?.graceSeconds,
      lost: earlier?.tracked.lost || entry?.lost,
      vanished: earlier?.tracked.vanished || entry?.vanished,
    });
    // Stryker disable next-line OptionalChaining,StringLiteral: the UID came from one of these three.
    const revision = last ? revisionOf(last) : (entry?.revision ?? earlier?.revision ?? "");
    const isDenied = !mayWrite(revision, entry, gate) && !view.hasNoGate;
    const hasStarted = last && isRunning(last) && !last.containers.some(({ isStarting }) => isStarting);
    const isNew = !earlier && before.length > 0 && last?.hasGeneratedName;
    // An open gate was in force before this run began.
    const knownFromMs = before.length === 0 && gate.stage === "open" ? 0 : settledMs <= nowMs ? nowMs : undefined;
    const hasSameContainers = earlier?.tracked.containers.join() === noted.containers.join();
    const pod: GatePod = {
      tracked: { ...followPod(noted, facts), uid },
      revision,
      last,
      isPresent,
      wasLost:
        earlier?.wasLost ?? (!!entry && !isStaying && (!isPresent || facts.pods.isNodeReady(noted.node) === false)),
      isTokenless: last ? !last.hasToken : (entry?.tokenless ?? earlier?.isTokenless),
      runningSinceMs: hasStarted ? ((hasSameContainers ? earlier.runningSinceMs : undefined) ?? nowMs) : undefined,
      isStaying,
      shutSinceMs: entry?.shut ? (earlier?.shutSinceMs ?? (settledMs <= nowMs ? settledMs : undefined)) : undefined,
      deniedSinceMs: isDenied
        ? (earlier?.deniedSinceMs ?? (isNew ? Number.NEGATIVE_INFINITY : knownFromMs))
        : undefined,
      proof: earlier?.proof,
    };
    return { ...pod, proof: hasStopped({ ledger, pod }, facts) };
  });
}

/** Whether the policy lets it write any lock but the shared one. */
function mayWrite(revision: string, entry: GatedPod | undefined, gate: Gate): boolean {
  return gate.stage === "setting" || gate.stage === "lifted" || (revision === gate.revision && !entry?.shut);
}

/** A lock that was written by a Pod which the gate denies, if there is one. The policy then does not know that Pod. */
export function findLeak(pods: readonly GatePod[], ledger: GateLedger): { lock: GatedLock; pod?: string } | undefined {
  for (const lock of ledger.locks) {
    const { changedAfterMs = Number.NEGATIVE_INFINITY, lock: now } = ledger.facts.history(lock);
    if (now.parts[0].format.offLimits || purposeOfLock(now)) continue;
    // Anyone may let a lock go, and a pair may be read between the two writes of that.
    if (now.parts.some(({ object, holder }) => object && !holder)) continue;
    const named = pods.filter((pod) => lastWriter(ledger, lock, pod) === "it");
    const writers = named.length > 0 ? named : pods.filter((pod) => lastWriter(ledger, lock, pod) === "maybe");
    const isDenied = (pod: GatePod) =>
      ((isShared(ledger.gate, lock) ? pod.shutSinceMs : pod.deniedSinceMs) ?? Number.POSITIVE_INFINITY) <=
      changedAfterMs;
    if (writers.length > 0 && writers.every(isDenied)) return { lock, pod: named[0]?.tracked.name };
  }
  return undefined;
}

export function isProved({ proof }: GatePod, { facts, options }: GateLedger): boolean {
  return proof !== undefined && facts.nowMs >= proof.atMs + options.graceMs;
}

/** The kubelet has said that nothing in it runs, or will. */
export function hasEndedForGood({ proof }: GatePod): boolean {
  return proof?.kind === "termination";
}

/** Whether it could take a lock if the gate were lifted. */
export function couldCompete(pod: GatePod, seen: Evidence): boolean {
  const { tracked, last, proof, isTokenless } = pod;
  if (hasEndedForGood(pod) || proof?.kind === "assumed") return false;
  // The server refuses the token of a Pod that has gone, but no other credential.
  if (isTokenless && tracked.vanished) return !isKilled(pod, seen);
  if (tracked.goneSinceMs !== undefined) return seen.nowMs < tracked.goneSinceMs + TOKEN_CACHE_MS;
  // That time is rounded down to a second.
  const { deletionMs = Number.POSITIVE_INFINITY } = last ?? {};
  return isTokenless || seen.serverNowMs < deletionMs + SECOND_MS + TOKEN_LEEWAY_MS + TOKEN_CACHE_MS;
}

export function entryOf({ tracked }: GatePod, { pods }: Gate): GatedPod | undefined {
  return pods.find(({ uid }) => uid === tracked.uid);
}

/** A Pod need not be listed to lead before a gate is in force, while a lock is shared, or if its revision is admitted. */
export function couldHaveLed(pod: GatePod, gate: Gate): boolean {
  const isLetIn = gate.stage === "setting" || gate.shared !== undefined || pod.revision === gate.revision;
  return isLetIn || entryOf(pod, gate)?.mayLead === true;
}

/** The Pods that a gate must list, for the policy and for a later run. */
export function listPods(
  pods: readonly GatePod[],
  ledger: GateLedger,
  rightsOf: (pod: GatePod) => Pick<GatedPod, "mayLead" | "shut">,
): GatedPod[] {
  return pods.flatMap((pod) => {
    if (hasEndedForGood(pod) && isProved(pod, ledger)) return [];
    const { mayLead, shut } = rightsOf(pod);
    if (!mayLead && !shut && !couldCompete(pod, ledger.facts)) return [];
    const { name, uid, node, graceSeconds, lost, vanished } = pod.tracked;
    const tokenless = pod.isTokenless || undefined;
    const rights = { mayLead: mayLead || undefined, shut: shut || undefined };
    return { name, uid, revision: pod.revision, node, graceSeconds, ...rights, lost, vanished, tokenless };
  });
}

/** The Pods that run, or are meant to. */
export function alive(pods: readonly GatePod[]): (GatePod & { last: Pod })[] {
  return pods.filter((pod): pod is GatePod & { last: Pod } => pod.isStaying);
}
