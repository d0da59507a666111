/** One process of the program under test: client-go's loop, with the other libraries' ways of judging expiry. */

import { KEPT_OUT } from "../../src/lock/gate-policy.ts";
import type { LockObject, ObjectRef } from "../../src/lock/object.ts";
import { keyOf, pluralOf } from "../../src/lock/object.ts";
import { blankObject, type LeaderRecord, leaseHalfOf, recordOf, turnsAway, withRecord } from "./records.ts";
import type { Replica } from "./replica.ts";
import type { Role } from "./scenario.ts";
import { timeText } from "./server.ts";
import type { World } from "./world.ts";

/** What the requests of a release take, at most. */
const RELEASE_MS = 200;

/** The container that a process runs in. */
export interface Host {
  replica: Replica;
  role: Role;
  onLeading(): void;
  onExit(): void;
  log: Set<string>;
}

export abstract class Elector {
  readonly host: Host;
  protected readonly world: World;
  protected isMeantToRun = true;
  /** Counts up to abandon everything that was scheduled. */
  protected term = 0;

  constructor(world: World, host: Host) {
    this.world = world;
    this.host = host;
  }

  abstract start(): void;

  /** SIGTERM. */
  shutDown(): void {
    this.exit();
  }

  exit(): void {
    if (!this.isMeantToRun) return;
    this.isMeantToRun = false;
    this.term++;
    this.world.judge.stops(this);
    this.host.onExit();
  }

  protected logDenial({ kind, name }: ObjectRef): void {
    this.host.log.add(`${pluralOf(kind)} "${name}" is forbidden: a policy denied request: ${KEPT_OUT}`);
  }

  protected later(ms: number, act: () => void): void {
    const { term } = this;
    this.world.time.after(ms, () => term === this.term && act());
  }

  /** `act` runs as the request reaches the server. */
  protected request(act: () => void, fail: () => void): void {
    this.later(this.world.random.between(1, 40), () => (this.host.replica.reachesServer ? act() : fail()));
  }
}

/** operator-lib: whoever creates the ConfigMap, or finds its own Pod's name on it at the start, leads until it dies. */
export class ForLifeElector extends Elector {
  start(isFirstLook = true): void {
    const { server, judge, scenario } = this.world;
    const { replica, role } = this.host;
    const { name, uid } = replica;
    const again = (isFirst: boolean) => this.later(scenario.retryMs, () => this.start(isFirst));
    this.request(
      () => {
        // A Pod that has gone can own nothing.
        if (replica.isRemoved) return;
        const found = server.get(role.lock);
        if (found) this.host.log.add("Not the leader. Waiting.");
        if (found && (!isFirstLook || found.ownerReferences[0]?.name !== name)) return again(false);
        if (!found) {
          const answer = this.world.admission?.answer(replica, role.lock, name, undefined);
          if (answer === "denied") this.logDenial(role.lock);
          if (answer === "denied") return this.exit();
          server.put(
            { ...blankObject(role.lock), ownerReferences: [{ apiVersion: "v1", kind: "Pod", name, uid }] },
            name,
          );
          if (answer === "leaked") this.world.leaks.note(this);
          judge.overwrites(this, undefined, name);
        }
        judge.leads(this);
        this.world.harm.noteLeader(role);
      },
      () => again(isFirstLook),
    );
  }
}

export class TimedElector extends Elector {
  identity = "";
  private isLeading = false;
  private renewals = 0;
  private cached: LockObject | undefined;
  private observed: { record: LeaderRecord; raw: string; atMs: number } | undefined;

  start(): void {
    const { hostname } = this.host.replica;
    const uuid = `00000000-0000-4000-8000-${String(this.world.serial++).padStart(12, "0")}`;
    this.identity = { host_uuid: `${hostname}_${uuid}`, host: hostname, opaque: uuid }[this.host.role.identity];
    this.host.log.add(`attempting to acquire leader lease ${keyOf(this.host.role.lock)}...`);
    this.attempt();
  }

  override shutDown(): void {
    this.term++;
    this.world.judge.stops(this);
    if (this.isLeading) this.release(0, () => this.exit());
    else this.exit();
  }

  private get wallMs(): number {
    return this.host.replica.machine.clockMs;
  }

  private readonly retry = (): void => {
    const { retryMs } = this.world.scenario;
    this.later(this.isLeading ? retryMs : retryMs * (1 + 1.2 * this.world.random.next()), () => this.attempt());
  };

  private attempt(): void {
    this.request(() => {
      if (!this.read() || this.isHeldByAnother()) return this.retry();
      const last = this.cached && this.observed?.record;
      const isMine = last?.holderIdentity === this.identity;
      const now = this.now();
      const record = {
        holderIdentity: this.identity,
        leaseDurationSeconds: this.world.scenario.leaseMs / 1000,
        acquireTime: last && isMine ? last.acquireTime : now,
        renewTime: now,
        leaderTransitions: last ? last.leaderTransitions + Number(!isMine) : 0,
      };
      this.write(record, () => this.renewed(record), this.retry);
    }, this.retry);
  }

  /** Whether the lock made sense. The object is cached even if not, which is how a barred one gets wiped. */
  private read(): boolean {
    const { server, time } = this.world;
    const { lock } = this.host.role;
    this.cached = server.get(lock);
    if (!this.cached) return true;
    const record = recordOf(this.cached);
    if (!record) return false;
    const half = leaseHalfOf(lock);
    const second = half && server.get(half);
    const other = second && recordOf(second);
    const raw = rawOf(record) + (other ? rawOf(other) : "");
    if (other && other.holderIdentity !== record.holderIdentity) record.holderIdentity = "unknown";
    this.observed = { record, raw, atMs: raw === this.observed?.raw ? this.observed.atMs : time.nowMs };
    return true;
  }

  private isHeldByAnother(): boolean {
    if (!this.cached || !this.observed) return false;
    const { record, atMs } = this.observed;
    const { expiry } = this.host.role;
    const { leaseMs } = this.world.scenario;
    if (record.holderIdentity === "" || record.holderIdentity === this.identity) return false;
    const durationMs = expiry.endsWith("own") ? leaseMs : record.leaseDurationSeconds * 1000;
    if (expiry.startsWith("wall")) return this.wallMs < Date.parse(record.renewTime) + durationMs;
    return this.world.time.nowMs < atMs + durationMs;
  }

  /** The second half of a pair is read afresh just before it is written. */
  private write(record: LeaderRecord, succeed: () => void, fail: () => void): void {
    const { lock } = this.host.role;
    const half = leaseHalfOf(lock);
    this.request(() => {
      if (!this.update(lock, this.cached, record)) return fail();
      this.cached = this.world.server.get(lock);
      if (!half) return succeed();
      this.request(() => {
        const second = this.world.server.get(half);
        this.request(() => (this.update(half, second, record) ? succeed() : fail()), fail);
      }, fail);
    }, fail);
  }

  private update(ref: ObjectRef, read: LockObject | undefined, record: LeaderRecord): boolean {
    const { server, judge, admission, flaws, leaks } = this.world;
    const stored = server.get(ref);
    if (stored?.resourceVersion !== read?.resourceVersion) return false;
    const answer =
      admission?.answer(this.host.replica, ref, record.holderIdentity, stored) ?? flaws.atFence(this.host.replica, ref);
    if (answer === "denied") this.logDenial(ref);
    if (answer === "denied") return false;
    if (stored && this.world.scenario.hasPolicy && turnsAway(stored, record, this.host.replica.uid)) return false;
    server.put(withRecord(stored ?? blankObject(ref), record), this.host.replica.name);
    if (answer === "leaked") leaks.note(this);
    if (ref.kind === this.host.role.lock.kind) judge.overwrites(this, stored, record.holderIdentity);
    return true;
  }

  /** The first renewal follows the acquisition at once, and each later one after the retry period. */
  private renewed(record: LeaderRecord): void {
    const { retryMs, renewMs } = this.world.scenario;
    const pauseMs = this.isLeading ? retryMs : 0;
    this.observed = { record, raw: "", atMs: this.world.time.nowMs };
    if (!this.isLeading) this.world.judge.leads(this);
    if (!this.isLeading) this.host.log.add(`successfully acquired lease ${keyOf(this.host.role.lock)}`);
    this.isLeading = true;
    this.world.harm.noteLeader(this.host.role);
    const renewal = ++this.renewals;
    this.later(pauseMs + renewMs, () => renewal === this.renewals && this.lose());
    this.later(pauseMs, () => this.attempt());
  }

  /** The work is cancelled only after the release, which a stalled connection holds up for another renew deadline. */
  private lose(): void {
    const { judge } = this.world;
    this.term++;
    judge.lingers(this);
    this.release(this.stallMs(), () => {
      this.isLeading = false;
      judge.stops(this);
      if (this.host.role.onLoss === "exit") this.exit();
      else this.retry();
    });
  }

  /** A migration assumes that the work ends within 2L, which P + 2R need not. */
  private stallMs(): number {
    const { goal, leaseMs, renewMs, retryMs } = this.world.scenario;
    const { role, replica } = this.host;
    if (role.expiry.startsWith("wall")) return 0;
    const longestMs = goal === "release" ? renewMs : Math.min(renewMs, 2 * leaseMs - retryMs - renewMs - RELEASE_MS);
    return Math.min(longestMs, replica.machine.cutUntilMs - this.world.time.nowMs);
  }

  private release(stallMs: number, then: () => void): void {
    const { onCancel, lock } = this.host.role;
    const last = this.observed?.record;
    if (onCancel === "nothing" || last?.holderIdentity !== this.identity) {
      then();
      return;
    }
    this.later(stallMs, () => {
      if (onCancel === "wipe") this.cached = this.world.server.get(lock);
      const now = this.now();
      this.write(
        { ...last, holderIdentity: "", leaseDurationSeconds: 1, acquireTime: now, renewTime: now },
        then,
        then,
      );
    });
  }

  private now(): string {
    const { lock, expiry } = this.host.role;
    return timeText(this.wallMs, lock.kind === "lease" || expiry.startsWith("wall"));
  }
}

/** client-go compares records by whole seconds. */
function rawOf({ holderIdentity, leaseDurationSeconds, renewTime }: LeaderRecord): string {
  return `${holderIdentity} ${leaseDurationSeconds} ${renewTime.slice(0, 19)}`;
}
