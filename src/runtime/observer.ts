/** Keeps the histories of one run up to date. Watches only say when to look: every decision rests on a direct read. */

import { fetchLock } from "../holders/find.ts";
import { allEnded } from "../holders/lanes.ts";
import type { Env } from "../kube/env.ts";
import { inOwnStyle } from "../lock/assemble.ts";
import { DEFAULT_DURATION_S } from "../lock/fence.ts";
import { isPerProcess } from "../lock/identity.ts";
import { holderOf, type Lock, readLock } from "../lock/lock.ts";
import { type LockObject, type Named, nameOf, type ObjectRef, sameRef } from "../lock/object.ts";
import { isPodOf, type Pod } from "../lock/pod.ts";
import { SECOND_MS } from "../lock/time.ts";
import { currentLeader, type LockHistory, type PossibleLeader, provedByMs } from "../safety/ledger.ts";
import { type Observation, observe } from "../safety/observe.ts";
import type { Reading } from "../safety/reading.ts";
import { hasStopped } from "../safety/stopped.ts";
import { follow } from "./follow.ts";
import { Locator } from "./locator.ts";
import { PodTracker } from "./pod-tracker.ts";
import { Wakeup } from "./wakeup.ts";

interface Tracked {
  history: LockHistory;
  /** The versions that a watch has announced since the last read. Our own write announces "". */
  announced: Set<string>;
  /** For a machine that follows this lock alone. */
  wakeup: Wakeup;
  /** The last renewal while we rested, and its holder's Pod as it was then. */
  renewal?: { object: LockObject; pod: Pod | undefined; atMs: number };
}

export class Observer {
  readonly pods: PodTracker;
  readonly lookup: Locator;
  /** Whether a change to this Pod may matter, although it is no leader's. */
  concerns: (pod: Pod) => boolean = () => true;
  /** Pods that a gate lists, so that we know these names for Pods when they have gone. */
  gatedPods: () => Named[] = () => [];
  /** No machine is stepping. A renewal wakes nobody. */
  isResting = false;
  private readonly env: Env;
  private readonly locks: Tracked[] = [];
  private readonly wakeup = new Wakeup();
  private readonly closing = new AbortController();

  /** `pods` may serve other runs too. */
  constructor(env: Env, pods?: PodTracker) {
    this.env = env;
    this.pods = pods ?? new PodTracker(env, this.closing.signal);
    this.pods.listeners.add(this.onPod);
    this.lookup = new Locator(env, this.pods);
  }

  /** Aborts when the run ends. */
  get signal(): AbortSignal {
    return this.closing.signal;
  }

  readonly history = (lock: ObjectRef): LockHistory => this.tracked(lock).history;

  /** Has every machine take a step. */
  readonly wake = (): void => {
    for (const wakeup of [this.wakeup, ...this.locks.map((lock) => lock.wakeup)]) wakeup.wake();
  };

  /** Whether something happened in that time, to a Pod, or to a lock. With `only`, no other lock counts. */
  wait(ms: number, only?: ObjectRef): Promise<boolean> {
    return (only ? this.tracked(only).wakeup : this.wakeup).wait(this.env.clock, ms);
  }

  /** The lock is first read at the next `refresh`. */
  track(history: LockHistory): void {
    const tracked = { history, announced: new Set<string>(), wakeup: new Wakeup() };
    this.locks.push(tracked);
    for (const { ref } of history.lock.parts) void this.watch(tracked, ref);
  }

  isTracking(lock: ObjectRef): boolean {
    return this.locks.some(({ history }) => sameRef(history.lock, lock));
  }

  note(lock: ObjectRef, observation: Observation): void {
    const tracked = this.tracked(lock);
    tracked.history = observe(tracked.history, observation);
  }

  outdate(lock: ObjectRef): void {
    this.tracked(lock).announced.add("");
  }

  /** Reads every lock that has changed, or that we have not read for `maxAgeMs`, and accepts the proofs that hold. */
  async refresh(maxAgeMs: number, only?: ObjectRef): Promise<void> {
    for (const tracked of this.locks) this.noteRenewal(tracked);
    await this.pods.poll();
    const locks = only ? [this.tracked(only)] : this.locks;
    const nowMs = this.env.clock.nowMs();
    const isDue = ({ history, announced }: Tracked) =>
      announced.size > 0 ||
      nowMs - (history.readAtMs ?? Number.NEGATIVE_INFINITY) >= maxAgeMs ||
      (provedByMs(history, nowMs) ?? Number.POSITIVE_INFINITY) <= nowMs;
    const lostMarker = await this.read(locks.filter(isDue), locks);
    // Another run has opened a lock. What it did to the partner first may have come after our read of that.
    if (lostMarker) await this.read(locks, locks);
    await forEach(locks, (lock) => this.prove(lock));
  }

  close(): void {
    this.pods.listeners.delete(this.onPod);
    this.closing.abort();
  }

  private readonly onPod = (pod: Pod): void => {
    if (this.concerns(pod) || this.mayLead(pod)) this.wake();
  };

  private tracked(lock: ObjectRef): Tracked {
    const tracked = this.locks.find(({ history }) => sameRef(history.lock, lock));
    if (!tracked) throw new Error(`${nameOf(lock)} is not part of this run`);
    return tracked;
  }

  /** Whether a marker has gone since the last read. */
  private async read(due: Tracked[], locks: Tracked[]): Promise<boolean> {
    const readings = await Promise.all(due.map((tracked) => this.fetch(tracked)));
    const lostMarker = readings.some(({ lock }) => this.history(lock).lock.marker && !lock.marker);
    for (const reading of readings) {
      this.note(reading.lock, { kind: "read", ...reading });
      for (const { object } of reading.lock.parts)
        this.tracked(reading.lock).announced.delete(object?.resourceVersion ?? "");
    }
    await forEach(locks, (lock) => this.locateLeaders(lock));
    return lostMarker;
  }

  private async fetch({ history, announced }: Tracked): Promise<Reading> {
    const { cluster, clock } = this.env;
    announced.clear();
    const startedMs = clock.nowMs();
    const found = await fetchLock(cluster, history.lock);
    // What proves a leader stopped depends on the style, so that changes only while nobody is left to prove.
    const lock = history.leaders.every(({ proof }) => proof) ? inOwnStyle(found) : found;
    return { lock, startedMs, endedMs: clock.nowMs(), serverNowMs: cluster.serverNowMs() };
  }

  private async locateLeaders(ref: ObjectRef): Promise<void> {
    const { lock, leaders } = this.history(ref);
    for (const leader of leaders.filter(({ proof }) => !proof)) {
      const { identity, lookup, pods } = leader;
      const noted = lookup?.after === "old-marker" && lookup.displaced.pod?.uid ? [lookup.displaced.pod] : [];
      await this.lookup.locate(lock, identity, [...pods, ...noted, ...this.oldPods(), ...this.gatedPods()]);
      if (lookup) {
        const located = { trace: this.lookup.trace(lock, identity), seen: await this.podsSeenFor(ref, leader) };
        this.note(ref, { kind: "located", identity, ...located, serverNowMs: this.env.cluster.serverNowMs() });
      }
    }
  }

  private async podsSeenFor(ref: ObjectRef, leader: PossibleLeader): Promise<Pod[]> {
    const { identity, lookup } = leader;
    const { lock, workload } = this.history(ref);
    const trace = this.lookup.trace(lock, identity);
    const isFresh = !staysInItsPod(lock, leader);
    if (trace.kind === "certain") return this.pods.seenIn(trace.place, isFresh);
    if (!workload || lookup?.after !== "renewal" || !(await this.pods.followNamespace(workload.namespace))) return [];
    return (await this.pods.seenIn({ namespace: workload.namespace }, isFresh)).filter((pod) => isPodOf(workload, pod));
  }

  private async prove(ref: ObjectRef): Promise<void> {
    const { cluster, clock } = this.env;
    const { lock, leaders, silentMs, durationS = DEFAULT_DURATION_S } = this.history(ref);
    const hasGivenUp = silentMs >= durationS * SECOND_MS;
    for (const pod of leaders.flatMap(({ proof, pods }) => (proof ? [] : pods))) {
      await this.pods.follow(pod);
      const current = this.pods.history(pod)?.current;
      const isThere = current !== undefined && current.uid === pod.uid;
      const node = pod.node ?? (isThere ? current.node : undefined);
      const wasNotRunning = pod.containers.length === 0;
      if (node && (wasNotRunning || !lock.timed || !isThere || hasGivenUp))
        await this.lookup.pollNode(node, wasNotRunning);
      if (node && !isThere) await this.lookup.pollHeartbeat(node);
    }
    const lingering = hasGivenUp ? leaders.flatMap(({ pods }) => pods).filter(({ runsOn }) => runsOn) : [];
    for (const pod of lingering) await this.lookup.pollLog(pod, lock);

    const seen = { nowMs: clock.nowMs(), serverNowMs: cluster.serverNowMs(), pods: this.lookup };
    this.note(ref, { kind: "pods", ...seen });
    const ledger = this.history(ref);
    for (const leader of ledger.leaders.filter(({ proof }) => !proof)) {
      const proof = hasStopped({ ledger, leader }, seen);
      const restsOn = proof?.kind === "termination" || proof?.kind === "absence" ? leader.pods : [];
      const answers = await Promise.all(restsOn.map((pod) => this.pods.isConfirmed(pod, proof?.kind === "absence")));
      if (proof && !answers.includes(false)) this.note(ref, { kind: "proved", identity: leader.identity, proof });
    }
  }

  /** Those that the markers name. */
  private oldPods(): Named[] {
    return this.locks.flatMap(({ history }) => {
      const { workload, oldPods = [] } = history.lock.marker?.rollout ?? {};
      return workload ? oldPods.map((name) => ({ namespace: workload.namespace, name })) : [];
    });
  }

  private mayLead({ name }: Pod): boolean {
    return this.locks.some(({ history }) => history.leaders.some(({ pods }) => pods.some((pod) => pod.name === name)));
  }

  /** Whether it is one. */
  private keepRenewal(tracked: Tracked, object: LockObject): boolean {
    const { lock } = tracked.history;
    const identity = holderOf(lock);
    const part = lock.parts.find(({ ref }) => ref.kind === object.kind);
    if (!identity || part?.format.read(object).holder !== identity) return false;
    const trace = this.lookup.trace(lock, identity);
    const pod = trace.kind === "certain" ? this.pods.history(trace.place)?.current : undefined;
    tracked.renewal = { object, pod, atMs: this.env.clock.nowMs() };
    return true;
  }

  /**
   * A write only ever takes proofs away, and the next direct read counts as the first since the last. We note what ran in
   * the holder's Pod at that moment, or a crash since would prove nothing.
   */
  private noteRenewal(tracked: Tracked): void {
    const { renewal, history } = tracked;
    tracked.renewal = undefined;
    if (!renewal || history.readAtMs === undefined) return;
    const { object, pod, atMs } = renewal;
    const lock = readLock(
      history.lock,
      history.lock.parts.map((part) => (part.ref.kind === object.kind ? object : part.object)),
    );
    const serverNowMs = this.env.cluster.serverNowMs() - (this.env.clock.nowMs() - atMs);
    this.note(lock, { kind: "read", lock, startedMs: history.readAtMs, endedMs: atMs, serverNowMs });
    this.outdate(lock);
    const leader = currentLeader(tracked.history);
    if (!pod || !leader || !staysInItsPod(lock, leader)) return;
    const { identity } = leader;
    this.note(lock, { kind: "located", identity, trace: this.lookup.trace(lock, identity), seen: [pod], serverNowMs });
  }

  private watch(tracked: Tracked, ref: ObjectRef): Promise<void> {
    const announce = (object: LockObject | undefined) => {
      const known = tracked.history.lock.parts.find((part) => part.ref.kind === ref.kind)?.object;
      if (object?.resourceVersion === known?.resourceVersion) return;
      if (this.isResting && object && this.keepRenewal(tracked, object)) return;
      tracked.announced.add(object?.resourceVersion ?? "");
      this.wakeup.wake();
      tracked.wakeup.wake();
    };
    return follow(this.env, ref.kind, ref, {
      signal: this.closing.signal,
      onList: ({ items }) => announce(items[0]),
      onEvent: ({ deleted, item }) => announce(deleted ? undefined : item),
    });
  }
}

/** One process does. Under any other identity, a Pod that the watch has yet to show may be the writer. */
function staysInItsPod({ timed }: Lock, { identity, pods }: PossibleLeader): boolean {
  return timed && isPerProcess(identity) && pods.length > 0;
}

/** All must have ended before the next read, or an answer could be taken for that of a later lookup. */
async function forEach(locks: Tracked[], act: (lock: ObjectRef) => Promise<void>): Promise<void> {
  await allEnded(locks.map(({ history }) => act(history.lock)));
}
