/**
 * What one run has seen of one lock: for how long it has been silent, and who may still be leading under it.
 *
 * The rule that everything rests on: once a fence has been near the lock, nobody leaves `suspects` without a proof.
 */

import { DEFAULT_DURATION_S } from "../../lock/fence.ts";
import { type Holder, holderAt, podOf } from "../../lock/holder.ts";
import type { Library } from "../../lock/library.ts";
import { holderOf, type Lock, type Part } from "../../lock/lock.ts";
import type { Displaced } from "../../lock/marker.ts";
import type { Pod } from "../../lock/pod.ts";
import type { Proof } from "../../lock/proof.ts";
import { SECOND_MS } from "../../lock/time.ts";
import { renewalAgeMs } from "../../lock/verdict.ts";
import type { Sight, Write } from "../step.ts";
import { OwnWrites } from "./own-writes.ts";
import { asDisplaced, type Lookup, livePodOf, pinAtFence, pinAtWrite, type Suspect } from "./suspect.ts";

/** Between two reads further apart than this we were paused or cut off, and observed nothing. */
const MAX_GAP_MS = 5 * SECOND_MS;

export interface ProofRules {
  runId: string;
  silenceMs(durationS: number): number;
  /** Whether a name that fits a workload's Pods counts as having been a Pod. */
  acceptsFit: boolean;
  assumeStopped: boolean;
  /** How long to look for a renewal before we refuse, or take the user's word. */
  shortWatchMs: number;
  graceMs: number;
}

export interface Reading {
  lock: Lock;
  startedMs: number;
  endedMs: number;
  serverNowMs: number;
}

export class Journal {
  lock: Lock;
  readonly rules: ProofRules;
  suspects: Suspect[] = [];
  /** Those who were proved stopped when we opened the lock. */
  deposed: Suspect[] = [];
  /** The largest lease duration that any holder has stored. */
  durationS: number | undefined;
  /** That of the last holder, where the lock shows it. */
  library: Library | undefined;
  silentMs = 0;
  /** For how long the stored times say that it has been silent. */
  storedAgeMs = 0;
  readAtMs = Number.NEGATIVE_INFINITY;
  /** The last sign of a leader. */
  ledUntilMs = 0;
  /** Our own fence has stood here, and we have not opened the lock since. */
  claimed = false;
  /** Who wrote over our fence, once for each breach. */
  intruders: string[] = [];
  openedAtMs: number | undefined;
  /** Nobody has written since we opened it. */
  untouched = false;
  /** Pods that cannot hold this lock, whatever their name. */
  excludes: (pod: Pod) => boolean = () => false;

  private readonly own: OwnWrites[];
  private silenceCountedToMs = 0;
  /** The record last changed, by anyone's hand, no earlier than this. */
  private changedAfterMs = Number.NEGATIVE_INFINITY;

  constructor(lock: Lock, rules: ProofRules) {
    this.lock = lock;
    this.rules = rules;
    this.own = lock.parts.map(() => new OwnWrites());
  }

  get silenceNeededMs(): number {
    return this.rules.silenceMs(this.durationS ?? DEFAULT_DURATION_S);
  }

  /** A fence, of this run or another, stands on every object. */
  get isFenced(): boolean {
    return this.lock.parts.every((part) => part.fenced);
  }

  /** The suspect that the record names. */
  get current(): Suspect | undefined {
    const holder = holderOf(this.lock);
    return holder ? this.suspects.find(({ identity }) => identity === holder) : undefined;
  }

  ownWrites(part: Part): OwnWrites {
    return this.own[this.lock.parts.findIndex(({ ref }) => ref.kind === part.ref.kind)] ?? new OwnWrites();
  }

  /** Those who are not yet proved stopped, or whose grace is still running. */
  unproved(nowMs: number): Suspect[] {
    return this.suspects.filter(({ proof }) => !proof || nowMs < proof.atMs + this.rules.graceMs);
  }

  /** When the last of them will be proved, if the lock stays silent. Undefined if only a Pod's end can do it. */
  provedByMs(nowMs: number): number | undefined {
    const silenceAtMs = this.lock.timed ? this.silenceCountedToMs + this.silenceNeededMs - this.silentMs : Number.NaN;
    const times = this.unproved(nowMs).map(({ proof }) => (proof?.atMs ?? silenceAtMs) + this.rules.graceMs);
    return times.length === 0 || times.some(Number.isNaN) ? undefined : Math.max(...times);
  }

  /** Adds someone whom a marker lists. What we have seen of them ourselves is at least as recent. */
  inherit(displaced: Displaced): void {
    const known = this.suspects.some(({ identity }) => identity === displaced.identity);
    if (!known) this.suspects.push(asDisplaced(displaced));
  }

  note({ lock, startedMs, endedMs, serverNowMs }: Reading, sight: Sight): void {
    const isFirst = this.readAtMs === Number.NEGATIVE_INFINITY;
    const before = this.lock;
    const previous = (index: number) => (isFirst ? undefined : before.parts[index]);
    const written = lock.parts.map((part, index) => {
      const last = previous(index);
      return !last || this.ownWrites(part).settle(last, part);
    });
    this.lock = lock;
    this.storedAgeMs = renewalAgeMs(lock, serverNowMs) ?? Number.POSITIVE_INFINITY;
    const [{ holder, library }] = lock.parts;
    this.library = library ?? (holder ? undefined : this.library);
    const justOpened = this.noteOpening(endedMs);

    for (const [index, part] of lock.parts.entries()) {
      if (written[index]) this.inheritFrom(part);
      if (part.holder && (written[index] || justOpened)) this.noteHolder(part, !isFirst, sight, serverNowMs);
      else if (written[index] && this.hidesSomeone(part, previous(index), endedMs)) this.noteUnknown(!isFirst);
    }
    this.dropSucceeded();
    this.claimed ||= lock.parts.some((part) => part.fenced && part.marker?.id === this.rules.runId);
    if (!lock.timed && this.isFenced) this.pinOwners(sight, serverNowMs);

    if (lock.parts.some((part, index) => part.record.fingerprint !== previous(index)?.record.fingerprint)) {
      this.changedAfterMs = this.readAtMs;
    }
    this.readAtMs = startedMs;
    if (written.some(Boolean)) this.restartSilence(endedMs);
    else this.countSilence(startedMs);
  }

  accept(suspect: Suspect, kind: Proof | "assumed", nowMs: number): void {
    suspect.proof = { kind, atMs: nowMs };
    if (kind === "termination" && suspect.seenRunning) this.ledUntilMs = nowMs;
  }

  history(sight: Sight): Lookup {
    return (place) => {
      const pods = sight.history(place);
      return pods?.current && this.excludes(pods.current) ? { ...pods, current: undefined } : pods;
    };
  }

  /** A namesake that came after the holder's last renewal is not its Pod. Stored times say so, so no proof asks here. */
  holder({ identity }: Displaced, sight: Sight): Holder {
    const holder = sight.holder(this.lock, identity);
    const pod = podOf(holder);
    const renewedAtMs = this.lock.parts.find((part) => part.holder === identity)?.renewedAtMs;
    if (!identity || !pod || renewedAtMs === undefined || pod.createdMs < renewedAtMs) return holder;
    const { namespace, name, workload } = pod;
    return holderAt(identity, { kind: "absent", place: { namespace, name }, workload });
  }

  sending(write: Write, nowMs: number): void {
    const part = this.lock.parts.find(({ ref }) => ref.kind === write.change.ref.kind);
    if (part) this.ownWrites(part).sending(part, write, nowMs);
  }

  applied(write: Write): void {
    const part = this.lock.parts.find(({ ref }) => ref.kind === write.change.ref.kind);
    if (part) this.ownWrites(part).applied(write);
  }

  /** Once we have opened the lock, its story begins anew. */
  private noteOpening(nowMs: number): boolean {
    const opened = this.own.some((own) => own.opened);
    const isOpen = opened && this.lock.parts.every((part) => this.ownWrites(part).opened || !part.object);
    if (!isOpen) this.openedAtMs = undefined;
    if (!isOpen || this.openedAtMs !== undefined) return false;
    this.openedAtMs = nowMs;
    this.deposed = this.suspects.filter(({ proof }) => proof);
    this.suspects = [];
    this.claimed = false;
    this.untouched = true;
    return true;
  }

  private inheritFrom({ marker }: Part): void {
    if (!marker || marker.id === this.rules.runId) return;
    this.noteDuration(marker.durationSeconds);
    for (const displaced of marker.displaced) this.inherit(displaced);
  }

  noteDuration(durationS: number | undefined): void {
    if (durationS !== undefined && durationS >= 1) this.durationS = Math.max(durationS, this.durationS ?? 0);
  }

  private noteHolder(part: Part, sawWrite: boolean, sight: Sight, serverNowMs: number): void {
    const suspect = this.suspect(part.holder, sawWrite);
    const holder = sight.holder(this.lock, suspect.identity);
    const history = this.history(sight);
    const hadStopped = suspect.proof?.kind === "termination" || suspect.proof?.kind === "absence";
    suspect.proof = undefined;
    this.noteDuration(part.record.durationS);
    if (this.claimed) this.intruders.push(part.holder);

    if (!this.lock.timed) {
      const uid = part.object?.ownerReferences[0]?.uid;
      Object.assign(suspect, { pod: { namespace: this.lock.namespace, name: part.holder, uid }, since: undefined });
    } else if (!suspect.outlivedPod) {
      // Containers are dated by their node's clock, which may be ahead of the server's. So is the renewal.
      const pin = pinAtWrite(suspect, holder, history, Math.max(serverNowMs, part.record.renewMs ?? 0));
      Object.assign(suspect, pin, { renewsInPod: sawWrite && !!pin.pod?.uid && pin.pod.uid === suspect.pod?.uid });
    }
    const isRunning = livePodOf(suspect, history) !== undefined;
    suspect.seenRunning ||= isRunning;
    if (this.lock.timed && sawWrite && suspect.pod && !isRunning && (hadStopped || !suspect.seenRunning)) {
      Object.assign(suspect, { outlivedPod: true, pod: undefined });
    }
  }

  /** Whether a record that names nobody may have an author who still works, and whom we do not know already. */
  private hidesSomeone(part: Part, before: Part | undefined, nowMs: number): boolean {
    // Ours, but someone has changed its times. A for-life fence has none: it is our own create, arriving late.
    if (part.fenced) return part.format.timed && part.marker?.id === this.rules.runId;
    if (!part.format.timed) return part.object !== undefined;
    if (part.record.unreadable) return true;
    if (part.writtenByUs) return false;
    if (!before) return part.record.renewMs !== undefined || part.record.acquireMs !== undefined;

    // Whoever takes a lock raises its count, and nobody can take one that changed a moment ago. So if neither
    // happened, this is a release or a late wipe by someone whom we have seen.
    const recentMs = ((this.durationS ?? DEFAULT_DURATION_S) * SECOND_MS * 2) / 3;
    const nobodyTookIt = nowMs - this.changedAfterMs < recentMs && (before.fenced || before.holder !== "");
    if (!part.object) return !nobodyTookIt;
    for (const suspect of this.suspects) if (suspect.proof?.kind === "silence") suspect.proof = undefined;
    const sameCount = part.record.transitions !== undefined && part.record.transitions === before.record.transitions;
    return !(nobodyTookIt && sameCount && part.object.uid === before.object?.uid);
  }

  private noteUnknown(sawWrite: boolean): void {
    this.suspect("", sawWrite).proof = undefined;
  }

  private suspect(identity: string, sawWrite: boolean): Suspect {
    const suspect = this.suspects.find((known) => known.identity === identity) ?? { identity };
    if (!this.suspects.includes(suspect)) this.suspects.push(suspect);
    suspect.wrote ||= sawWrite;
    return suspect;
  }

  /** With no fence involved, a change of holder is the election's own failover, and as safe as that is. */
  private dropSucceeded(): void {
    const { parts, marker } = this.lock;
    if (this.claimed || marker || !parts.every((part) => part.holder)) return;
    this.suspects = this.suspects.filter(({ identity }) => parts.some((part) => part.holder === identity));
  }

  private pinOwners(sight: Sight, serverNowMs: number): void {
    for (const suspect of this.suspects.filter(({ pod, since }) => pod && since === undefined)) {
      Object.assign(suspect, pinAtFence(suspect, this.history(sight), serverNowMs), { proof: undefined });
    }
  }

  private restartSilence(nowMs: number): void {
    this.silentMs = 0;
    this.silenceCountedToMs = nowMs;
    this.untouched = false;
    if (this.openedAtMs === undefined) this.ledUntilMs = nowMs;
  }

  /** From the end of the read that first showed this record to the start of the latest one. */
  private countSilence(nowMs: number): void {
    const gapMs = nowMs - this.silenceCountedToMs;
    if (gapMs <= 0) return;
    if (gapMs <= MAX_GAP_MS) this.silentMs += gapMs;
    this.silenceCountedToMs = nowMs;
  }
}
