/** One process of the program under test: client-go's loop, with the other libraries' ways of judging expiry. */

import type { LockObject, ObjectRef } from "../../src/lock/object.ts";
import { blankObject, type LeaderRecord, leaseHalfOf, recordOf, withRecord } from "./records.ts";
import type { Version } from "./scenario.ts";
import { timeText } from "./server.ts";
import { EPOCH_MS } from "./timeline.ts";
import type { World } from "./world.ts";

/** The Pod that a process runs in. */
export interface Host {
  name: string;
  uid: string;
  version: Version;
  skewMs: number;
  cutUntilMs: number;
  onLeading(): void;
  onExit(): void;
}

export abstract class Elector {
  readonly host: Host;
  protected readonly world: World;
  protected isAlive = true;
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
    if (!this.isAlive) return;
    this.isAlive = false;
    this.term++;
    this.world.judge.stops(this);
    this.host.onExit();
  }

  protected later(ms: number, act: () => void): void {
    const { term } = this;
    this.world.time.after(ms, () => term === this.term && act());
  }

  /** `act` runs as the request reaches the server. */
  protected request(act: () => void, fail: () => void): void {
    this.later(this.world.random.between(1, 40), () => (this.world.time.nowMs < this.host.cutUntilMs ? fail() : act()));
  }
}

/** operator-lib: whoever creates the ConfigMap, or finds its own Pod's name on it at the start, leads until it dies. */
export class ForLifeElector extends Elector {
  start(isFirstLook = true): void {
    const { server, judge } = this.world;
    const { name, uid, version } = this.host;
    const again = (isFirst: boolean) => this.later(version.retryMs, () => this.start(isFirst));
    this.request(
      () => {
        const found = server.get(version.lock);
        const owner = { apiVersion: "v1", kind: "Pod", name, uid };
        if (!found) server.put({ ...blankObject(version.lock), ownerReferences: [owner] }, name);
        else if (!isFirstLook || found.ownerReferences[0]?.name !== name) return again(false);
        judge.leads(this);
      },
      () => again(isFirstLook),
    );
  }
}

export class TimedElector extends Elector {
  private identity = "";
  private isLeading = false;
  private renewals = 0;
  private cached: LockObject | undefined;
  private observed: { record: LeaderRecord; raw: string; atMs: number } | undefined;

  start(): void {
    const { name, version } = this.host;
    const uuid = `00000000-0000-4000-8000-${String(this.world.serial++).padStart(12, "0")}`;
    this.identity = { pod_uuid: `${name}_${uuid}`, pod: name, opaque: uuid }[version.identity];
    this.attempt();
  }

  override shutDown(): void {
    this.term++;
    this.world.judge.stops(this);
    if (this.isLeading) this.release(0, () => this.exit());
    else this.exit();
  }

  private get wallMs(): number {
    return EPOCH_MS + this.world.time.nowMs + this.host.skewMs;
  }

  private readonly retry = (): void => {
    const { retryMs } = this.host.version;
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
        leaseDurationSeconds: this.host.version.leaseMs / 1000,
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
    const { lock } = this.host.version;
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
    const { expiry, leaseMs } = this.host.version;
    if (record.holderIdentity === "" || record.holderIdentity === this.identity) return false;
    const durationMs = expiry.endsWith("own") ? leaseMs : record.leaseDurationSeconds * 1000;
    if (expiry.startsWith("wall")) return this.wallMs < Date.parse(record.renewTime) + durationMs;
    return this.world.time.nowMs < atMs + durationMs;
  }

  /** The second half of a pair is read afresh just before it is written. */
  private write(record: LeaderRecord, succeed: () => void, fail: () => void): void {
    const { lock } = this.host.version;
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
    const { server, judge } = this.world;
    const stored = server.get(ref);
    if (stored?.resourceVersion !== read?.resourceVersion || server.isGuarded(ref)) return false;
    server.put(withRecord(stored ?? blankObject(ref), record), this.host.name);
    if (stored && ref.kind === this.host.version.lock.kind) judge.overwrites(this, stored, record.holderIdentity);
    return true;
  }

  private renewed(record: LeaderRecord): void {
    const { retryMs, renewMs } = this.host.version;
    this.observed = { record, raw: "", atMs: this.world.time.nowMs };
    if (!this.isLeading) this.world.judge.leads(this);
    this.isLeading = true;
    const renewal = ++this.renewals;
    this.later(retryMs + renewMs, () => renewal === this.renewals && this.lose());
    this.retry();
  }

  /** The work is cancelled only after the release, which a stalled connection holds up for another renew deadline. */
  private lose(): void {
    const { judge, time } = this.world;
    const { version, cutUntilMs } = this.host;
    this.term++;
    judge.lingers(this);
    const stallMs = version.expiry.startsWith("wall") ? 0 : Math.min(version.renewMs, cutUntilMs - time.nowMs);
    this.release(stallMs, () => {
      this.isLeading = false;
      judge.stops(this);
      if (version.onLoss === "exit") this.exit();
      else this.retry();
    });
  }

  private release(stallMs: number, then: () => void): void {
    const { onCancel, lock } = this.host.version;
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
    const { lock, expiry } = this.host.version;
    return timeText(this.wallMs, lock.kind === "lease" || expiry.startsWith("wall"));
  }
}

/** client-go compares records by whole seconds. */
function rawOf({ holderIdentity, leaseDurationSeconds, renewTime }: LeaderRecord): string {
  return `${holderIdentity} ${leaseDurationSeconds} ${renewTime.slice(0, 19)}`;
}
