/** Keeps the journals of one run up to date. Watches only say when to look: every decision rests on a direct read. */

import type { Lock } from "../../lock/lock.ts";
import type { LockObject, Named, ObjectRef } from "../../lock/object.ts";
import type { Pod } from "../../lock/pod.ts";
import { claimsOf } from "../../plan/journal/claims.ts";
import { Journal, type ProofRules, type Reading } from "../../plan/journal/journal.ts";
import type { Env } from "../env.ts";
import { fetchLock } from "../find.ts";
import { Bell } from "./bell.ts";
import { follow } from "./follow.ts";
import { Locator } from "./locator.ts";
import { PodTracker } from "./pod-tracker.ts";

export class Observer {
  readonly bell = new Bell();
  readonly pods: PodTracker;
  readonly sight: Locator;
  /** Whether a change to this Pod may matter to the planner. */
  concerns: (pod: Pod) => boolean = () => true;
  private readonly env: Env;
  private readonly journals: Journal[] = [];
  /** Journals to read again, each with the versions that a watch has announced. */
  private readonly outdated = new Map<Journal, Set<string>>();
  private readonly closing = new AbortController();

  constructor(env: Env) {
    this.env = env;
    this.pods = new PodTracker(env, this.closing.signal, (pod) => {
      if (!pod || this.isSuspected(pod) || this.concerns(pod)) this.bell.ring();
    });
    this.sight = new Locator(env.cluster, this.pods);
  }

  /** The journal is blank until the next `refresh`. */
  track(lock: Lock, rules: ProofRules): Journal {
    const journal = new Journal(lock, rules);
    this.journals.push(journal);
    for (const { ref } of lock.parts) void this.watch(journal, ref);
    return journal;
  }

  outdate(journal: Journal, version = ""): void {
    this.outdated.set(journal, (this.outdated.get(journal) ?? new Set<string>()).add(version));
  }

  /** Reads every lock that has changed, or that we have not read for `maxAgeMs`, and accepts the proofs that hold. */
  async refresh(maxAgeMs: number): Promise<void> {
    await this.pods.poll();
    const nowMs = this.env.clock.nowMs();
    const isDue = (journal: Journal) =>
      this.outdated.has(journal) ||
      nowMs - journal.readAtMs >= maxAgeMs ||
      (journal.provedByMs(nowMs) ?? Number.POSITIVE_INFINITY) <= nowMs;
    const lostMarker = await this.read(this.journals.filter(isDue));
    // Another run has opened a lock. What it did to the partner first may have come after our read of that.
    if (lostMarker) await this.read(this.journals);
    await Promise.all(this.journals.map((journal) => this.prove(journal)));
  }

  close(): void {
    this.closing.abort();
  }

  /** Whether a marker has gone since the last read. */
  private async read(journals: Journal[]): Promise<boolean> {
    const readings = await Promise.all(journals.map((journal) => this.fetch(journal)));
    const lostMarker = readings.some(({ journal, lock }) => journal.lock.marker && !lock.marker);
    for (const { journal, ...reading } of readings) {
      journal.note(reading, this.sight);
      const announced = this.outdated.get(journal);
      for (const { object } of reading.lock.parts) announced?.delete(object?.resourceVersion ?? "");
      if (announced?.size === 0) this.outdated.delete(journal);
    }
    return lostMarker;
  }

  private async fetch(journal: Journal): Promise<Reading & { journal: Journal }> {
    const { cluster, clock } = this.env;
    this.outdated.delete(journal);
    const startedMs = clock.nowMs();
    const lock = await fetchLock(cluster, journal.lock);
    const reading = { journal, lock, startedMs, endedMs: clock.nowMs(), serverNowMs: cluster.serverNowMs() };
    const werePods = this.podsInMarkers(lock);
    for (const { holder } of lock.parts) await this.sight.locate(lock, holder, werePods);
    return reading;
  }

  private async prove(journal: Journal): Promise<void> {
    for (const { identity, pod, proof } of journal.suspects) {
      if (proof) continue;
      if (pod) await this.pods.follow(pod);
      await this.sight.locate(journal.lock, identity, pod ? [pod] : []);
    }
    for (const { suspect, kind, place } of claimsOf(journal, this.sight)) {
      if (!place || (await this.pods.isCurrent(place))) journal.accept(suspect, kind, this.env.clock.nowMs());
    }
  }

  private podsInMarkers(fresh: Lock): Named[] {
    return [fresh, ...this.journals.map(({ lock }) => lock)].flatMap(({ marker }) => {
      const { workload, oldPods = [] } = marker?.rollout ?? {};
      return workload ? oldPods.map((name) => ({ namespace: workload.namespace, name })) : [];
    });
  }

  private isSuspected({ name }: Pod): boolean {
    return this.journals.some(({ suspects }) => suspects.some(({ pod }) => pod?.name === name));
  }

  private watch(journal: Journal, ref: ObjectRef): Promise<void> {
    const announce = (object: LockObject | undefined) => {
      const known = journal.lock.parts.find((part) => part.ref.kind === ref.kind)?.object;
      if (object?.resourceVersion === known?.resourceVersion) return;
      this.outdate(journal, object?.resourceVersion);
      this.bell.ring();
    };
    return follow(this.env, ref.kind, ref, {
      signal: this.closing.signal,
      onList: ({ items }) => announce(items[0]),
      onEvent: ({ deleted, item }) => announce(deleted ? undefined : item),
    });
  }
}
