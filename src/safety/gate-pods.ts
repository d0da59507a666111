/** The Pods at a gate: which of them may lead, and what proves that one no longer does. */

import { type GateView, settledAtMs } from "../gate/steps/view.ts";
import { DEFAULT_DURATION_S } from "../lock/fence.ts";
import { type Gate, type GatedLock, type GatedPod, revisionOf } from "../lock/gate.ts";
import { podOf } from "../lock/holder.ts";
import { holderOf } from "../lock/lock.ts";
import { containerKey, DEFAULT_GRACE_S, isAlive, isRunning, type Pod, runningContainers } from "../lock/pod.ts";
import { STYLES } from "../lock/style.ts";
import { SECOND_MS } from "../lock/time.ts";
import type { Facts } from "../runtime/steps/facts.ts";
import type { RunOptions } from "../runtime/steps/options.ts";
import { type CertainPod, podAtGate } from "./certainty.ts";
import { type LockHistory, unproved } from "./ledger.ts";
import { guessHolder } from "./lookup.ts";
import { followPod, fullSilenceMs, type PodEvidence, type Proof, proveByPods } from "./proof.ts";

/** The server refuses a Pod's token this long after the Pod has gone, and this long after its grace period. */
const TOKEN_CACHE_MS = 10 * SECOND_MS;
const TOKEN_LEEWAY_MS = 60 * SECOND_MS;

export interface FollowedPod {
  readonly tracked: CertainPod & { uid: string };
  readonly revision: string;
  /** Our last sight of it. Undefined for one that had gone before this run. */
  readonly last?: Pod;
  readonly isPresent: boolean;
  readonly isTokenless?: boolean;
  /** It had gone, or was leaving on a lost Node, when this run began. `--assume-stopped` covers no other. */
  readonly wasLost: boolean;
  /** Since when we have seen the same containers all running. */
  readonly runningSinceMs?: number;
  readonly leavingSinceMs?: number;
  /** Since when no API server has let it renew. */
  readonly shutSinceMs?: number;
  readonly proof?: { kind: Proof | "assumed"; atMs: number };
}

/** One gate at one moment. */
export interface Moment {
  gate: Gate;
  view: GateView;
  facts: Facts;
  options: RunOptions;
  /** The gate's, and those that we have found since it was last stored. */
  locks: GatedLock[];
}

/** Every Pod that we have seen or that the gate lists, brought up to date. */
export function followPods(before: readonly FollowedPod[], moment: Moment): FollowedPod[] {
  const { gate, view, facts } = moment;
  const known = new Map(before.map((pod) => [pod.tracked.uid, pod]));
  const seen = new Map(view.pods.map((pod) => [pod.uid, pod]));
  const listed = new Map(gate.pods.map((pod) => [pod.uid, pod]));
  const {
    nowMs,
    serverNowMs,
    pods: { history, isNodeReady },
  } = facts;
  // No Pod's restart counts here, and no lock's silence: the Pod may hold locks that we know nothing of.
  const sight = { history, isNodeReady, nowMs, serverNowMs, timed: false, sinceMs: undefined };
  const settledMs = settledAtMs(gate, view, moment.options);

  return [...new Set([...known.keys(), ...listed.keys(), ...seen.keys()])].map((uid) => {
    const [earlier, entry] = [known.get(uid), listed.get(uid)];
    if (earlier && hasEndedForGood(earlier) && !earlier.isPresent) return earlier;
    const last = seen.get(uid) ?? earlier?.last;
    const name = last?.name ?? entry?.name ?? earlier?.tracked.name ?? "";
    const isPresent = facts.pods.history({ namespace: gate.namespace, name })?.current?.uid === uid;
    const isStaying = isPresent && last !== undefined && isAlive(last);
    if (earlier && isStaying && last === earlier.last && !entry?.shut && earlier.shutSinceMs === undefined)
      return earlier;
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
    const runsOn = earlier?.tracked.containers.join() === noted.containers.join();
    const pod: FollowedPod = {
      tracked: { ...followPod(noted, sight), uid },
      revision: last ? revisionOf(last) : (entry?.revision ?? earlier?.revision ?? ""),
      last,
      isPresent,
      wasLost: earlier?.wasLost ?? (!!entry && !isStaying && (!isPresent || isNodeReady(noted.node) === false)),
      isTokenless: last ? !last.hasToken : (entry?.tokenless ?? earlier?.isTokenless),
      runningSinceMs: last && isRunning(last) ? ((runsOn ? earlier.runningSinceMs : undefined) ?? nowMs) : undefined,
      leavingSinceMs: isStaying ? undefined : (earlier?.leavingSinceMs ?? facts.nowMs),
      shutSinceMs: entry?.shut
        ? (earlier?.shutSinceMs ?? (settledMs <= facts.nowMs ? settledMs : undefined))
        : undefined,
    };
    const kind = proofOf(pod, sight, moment);
    return kind ? { ...pod, proof: { kind, atMs: earlier?.proof?.atMs ?? facts.nowMs } } : pod;
  });
}

function proofOf(pod: FollowedPod, sight: PodEvidence, moment: Moment): Proof | "assumed" | undefined {
  const { facts, options } = moment;
  const { tracked, last, wasLost } = pod;
  if (last?.terminating && last.node === undefined) return "termination";
  const isNodeLost = facts.pods.isNodeReady(tracked.node) === false;
  const byPod = proveByPods([tracked], sight);
  const wentUnseen = byPod === "absence" && !last && !tracked.vanished;
  if (byPod && !(wentUnseen && (isNodeLost || hasLeaderInDoubt(moment)))) return byPod;
  if (hasFallenSilent(pod, moment)) return "silence";
  return options.assumeStopped && wasLost ? "assumed" : undefined;
}

/** A Pod that went while nobody watched may have been deleted by force, and a lock of its would show that. */
function hasLeaderInDoubt({ gate, view, facts, options, locks }: Moment): boolean {
  const settledMs = gate.stage === "closing" ? settledAtMs(gate, view, options) : Number.POSITIVE_INFINITY;
  const isInDoubt = (history: LockHistory) => {
    const { lock, leaders, changedAfterMs = Number.NEGATIVE_INFINITY } = history;
    const holder = leaders.find(({ identity }) => identity === holderOf(lock));
    // A Pod that has gone is shut, so whoever wrote after that settled is another.
    const isAnother =
      changedAfterMs >= settledMs || (holder && podOf(guessHolder(history, holder.identity, facts.pods)));
    return lock.timed && holder?.identity !== undefined && holder.identity !== "" && !holder.proof && !isAnother;
  };
  return locks.some((lock) => isInDoubt(facts.history(lock)));
}

/** A Pod that can renew no lock has given them all up after two leases, or sooner if its processes have exited. */
function hasFallenSilent(pod: FollowedPod, moment: Moment): boolean {
  const { view, facts, locks } = moment;
  const { shutSinceMs, tracked } = pod;
  if (shutSinceMs === undefined || view.survey.atMs < shutSinceMs || mayHoldForLife(pod, moment)) return false;
  if (facts.nowMs >= shutSinceMs + silenceMs(moment)) return true;

  const histories = locks.map((lock) => facts.history(lock));
  const hasExited = histories
    .flatMap(({ leaders, opening }) => [...leaders, ...(opening?.deposed ?? [])])
    .some(
      ({ proof, pods }) =>
        proof?.kind === "termination" && proof.atMs >= shutSinceMs && pods.some(({ uid }) => uid === tracked.uid),
    );
  return hasExited && histories.every((history) => unproved(history, facts.nowMs).length === 0);
}

/** Infinite if a timed lock stores no duration. */
export function silenceMs({ locks, facts }: Moment): number {
  const histories = locks.map((lock) => facts.history(lock));
  if (histories.some(({ lock, lacksDuration }) => lock.timed && lacksDuration)) return Number.POSITIVE_INFINITY;
  const durationsS = locks.flatMap(({ durationSeconds }) => durationSeconds ?? []);
  return fullSilenceMs(durationsS.length > 0 ? Math.max(...durationsS) : DEFAULT_DURATION_S);
}

/** Such a lock is deleted with its owner, so a Pod that has gone may have held any. */
export function mayHoldForLife({ tracked, isPresent }: FollowedPod, { locks, facts }: Moment): boolean {
  const forLife = locks.filter(({ style }) => !STYLES[style].format.timed);
  return forLife.some((lock) => !isPresent || holderOf(facts.history(lock).lock) === tracked.name);
}

export function isProved({ proof }: FollowedPod, { facts, options }: Moment): boolean {
  return proof !== undefined && facts.nowMs >= proof.atMs + options.graceMs;
}

/** The kubelet has said that nothing in it runs, or will. */
export function hasEndedForGood({ proof }: FollowedPod): boolean {
  return proof?.kind === "termination";
}

/** Whether it could take a lock if the gate were lifted. */
export function couldCompete(pod: FollowedPod, { nowMs }: Facts): boolean {
  const { tracked, last, proof, leavingSinceMs = nowMs } = pod;
  if (hasEndedForGood(pod) || proof?.kind === "absence" || proof?.kind === "assumed") return false;
  // The server takes a token from a Pod that has gone, but no other credential.
  if (pod.isTokenless && tracked.vanished) return true;
  if (tracked.goneSinceMs !== undefined) return nowMs < tracked.goneSinceMs + TOKEN_CACHE_MS;
  const graceMs = (tracked.graceSeconds ?? DEFAULT_GRACE_S) * SECOND_MS;
  return !last?.terminating || pod.isTokenless || nowMs < leavingSinceMs + graceMs + TOKEN_LEEWAY_MS + TOKEN_CACHE_MS;
}

export function entryOf({ tracked }: FollowedPod, { pods }: Gate): GatedPod | undefined {
  return pods.find(({ uid }) => uid === tracked.uid);
}

/** Before a gate is in force, and while a lock is shared, it need not list a Pod for that to lead. */
export function mayLead(pod: FollowedPod, gate: Gate): boolean {
  return gate.stage === "setting" || gate.shared !== undefined || entryOf(pod, gate)?.mayLead === true;
}

/** The Pods that a gate must list, for the policy and for a later run. */
export function listPods(
  pods: readonly FollowedPod[],
  moment: Moment,
  rightsOf: (pod: FollowedPod) => Pick<GatedPod, "mayLead" | "shut">,
): GatedPod[] {
  return pods.flatMap((pod) => {
    if (hasEndedForGood(pod) && isProved(pod, moment)) return [];
    const { mayLead, shut } = rightsOf(pod);
    if (!mayLead && !couldCompete(pod, moment.facts)) return [];
    const { name, uid, node, graceSeconds, lost, vanished } = pod.tracked;
    const tokenless = pod.isTokenless || undefined;
    const rights = { mayLead: mayLead || undefined, shut: (mayLead && shut) || undefined };
    return { name, uid, revision: pod.revision, node, graceSeconds, ...rights, lost, vanished, tokenless };
  });
}

/** The Pods that run, or are meant to. */
export function alive(pods: readonly FollowedPod[]): (FollowedPod & { last: Pod })[] {
  return pods.filter((pod): pod is FollowedPod & { last: Pod } => pod.leavingSinceMs === undefined);
}
