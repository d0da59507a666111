/** `migrate --watch`: which workloads are watched, as they come and go. */

import { reportOn, snapshotLocks } from "../../holders/list.ts";
import { holderWorkload } from "../../holders/rules/attribution.ts";
import { ifAble, ifAllowed, isTrouble, WORKLOAD_KINDS, type WorkloadKind } from "../../kube/cluster.ts";
import { assembleLocks } from "../../lock/assemble.ts";
import { stands, WATCHER_LABEL, workloadsOf } from "../../lock/gate.ts";
import { hostToFind } from "../../lock/holder.ts";
import { holderOf } from "../../lock/lock.ts";
import { keyOf, type LockObject, sameRef } from "../../lock/object.ts";
import { type Workload, workloadKey } from "../../lock/pod.ts";
import { isLed, type LockReport } from "../../lock/report.ts";
import { MINUTE_MS } from "../../lock/time.ts";
import { remark } from "../../output/words/outcome.ts";
import { follow } from "../../runtime/follow.ts";
import { Attendant, type Staff } from "./attendant.ts";
import { Neighbourhood } from "./neighbourhood.ts";

/** Only Leases are watched for new holders. Locks of other kinds are looked for this often. */
const SCAN_MS = 10 * MINUTE_MS;

/** With neither names nor a selector, it is every workload that holds a lock. */
export interface Selection {
  /** Undefined for every namespace. */
  namespace: string | undefined;
  named: Workload[];
  selector: string | undefined;
}

export class WorkloadWatcher {
  private readonly staff: Staff;
  private readonly selection: Selection;
  /** By `workloadKey`, those that exist and that our selector admits. */
  private readonly existing = new Map<string, Workload>();
  private readonly attendants = new Map<string, Attendant>();
  private readonly places = new Map<string, Neighbourhood>();
  private readonly working = new Set<Promise<void>>();
  private holders = new Map<string, unknown>();

  constructor(staff: Staff, selection: Selection) {
    this.staff = staff;
    this.selection = selection;
  }

  /** A failure of the first lists is thrown: a watcher that cannot see must not pass for one at work. */
  async start(): Promise<void> {
    const { cluster } = this.staff.env;
    const { namespace } = this.selection;
    const [gates = [], leases, ...listings] = await Promise.all([
      ifAllowed(cluster.gates.list(namespace)),
      cluster.list("lease", { namespace }),
      ...WORKLOAD_KINDS.map((kind) => cluster.list(kind, this.query)),
    ]);
    for (const { kind, namespace, name } of listings.flatMap(({ items }) => items))
      this.existing.set(workloadKey({ kind, namespace, name }), { kind, namespace, name });

    // Between two leaders a workload holds no lock, and one that is no longer selected must be rid of its gate.
    for (const { gate } of gates.filter((it) => "gate" in it)) {
      const [workload] = workloadsOf(gate);
      const isSelected = this.isSelectable(workload);
      const isKeptOut = !gate.deadline && stands(gate, cluster.serverNowMs());
      if (gate.watcher || isSelected) this.attend(workload, isKeptOut).onWorkload(isSelected);
    }
    if (this.staff.isChosen) for (const workload of this.existing.values()) this.onWorkload(workload, true);
    else await this.scan();

    for (const [index, kind] of WORKLOAD_KINDS.entries()) this.followWorkloads(kind, listings[index]?.resourceVersion);
    this.followLeases(leases.items, leases.resourceVersion);
  }

  /** Until it is interrupted. Its gates stay, for the next watcher or to lapse. */
  async finish(): Promise<void> {
    const { clock, interrupt } = this.staff.env;
    while (!interrupt.aborted) {
      await clock.sleep(SCAN_MS, interrupt);
      if (!interrupt.aborted && !this.staff.isChosen) await ifAble(this.scan());
    }
    await Promise.all(this.working);
  }

  private get query() {
    const { namespace, selector } = this.selection;
    return { namespace, labelSelector: [...(selector ? [selector] : []), `!${WATCHER_LABEL}`].join() };
  }

  private isSelectable(workload: Workload): boolean {
    const { named } = this.selection;
    return (
      this.existing.has(workloadKey(workload)) && (named.length === 0 || named.some((it) => sameRef(it, workload)))
    );
  }

  private onWorkload({ kind, namespace, name }: Workload, exists: boolean): void {
    const workload = { kind, namespace, name };
    const key = workloadKey(workload);
    if (exists) this.existing.set(key, workload);
    else this.existing.delete(key);
    const isSelected = this.isSelectable(workload);
    (isSelected && this.staff.isChosen ? this.attend(workload) : this.attendants.get(key))?.onWorkload(isSelected);
  }

  private onLocks(reports: LockReport[], areNew: boolean): void {
    for (const report of reports.filter(isLed)) {
      const workload = holderWorkload(report);
      const attendant = workload && this.isSelectable(workload) ? this.attend(workload) : undefined;
      if (areNew) attendant?.onLock(report.lock);
    }
  }

  private async scan(): Promise<void> {
    const cluster = this.staff.env.cluster.quiet();
    const { locks, serverNowMs } = await snapshotLocks(cluster, { namespace: this.selection.namespace });
    const unknown = locks.filter((lock) => {
      const name = hostToFind(lock, holderOf(lock)) ?? "";
      const workload = this.places.get(lock.namespace)?.pods.history({ ...lock, name })?.current?.workload;
      return !workload || !this.attendants.has(workloadKey(workload));
    });
    this.onLocks((await reportOn(cluster, unknown, serverNowMs)).reports, false);
  }

  private attend(workload: Workload, isUrgent = false): Attendant {
    const key = workloadKey(workload);
    const known = this.attendants.get(key);
    if (known) return known;
    const { namespace } = workload;
    const place = this.places.get(namespace) ?? new Neighbourhood(this.staff.env, namespace);
    const attendant = new Attendant(this.staff, place, workload);
    this.places.set(namespace, place);
    this.attendants.set(key, attendant);
    place.workloads.push(workload);
    const work = attendant.attend(isUrgent).then(() => {
      this.working.delete(work);
      this.attendants.delete(key);
      place.workloads.splice(place.workloads.indexOf(workload), 1);
      if (place.workloads.length > 0) return;
      this.places.delete(namespace);
      place.close();
    });
    this.working.add(work);
    return attendant;
  }

  private followWorkloads(kind: WorkloadKind, from: string | undefined): void {
    void follow(
      this.staff.env,
      kind,
      { ...this.query, from },
      {
        ...this.following,
        onList: ({ items }) => {
          const listed = new Set(items.map(workloadKey));
          const before = [...this.existing].filter(([, workload]) => workload.kind === kind);
          for (const [key, workload] of before) if (!listed.has(key)) this.onWorkload(workload, false);
          for (const item of items) this.onWorkload(item, true);
        },
        onEvent: ({ item, deleted }) => this.onWorkload(item, !deleted),
      },
    );
  }

  private followLeases(first: LockObject[], from: string): void {
    const { env } = this.staff;
    const holdersOf = (leases: LockObject[]) => new Map(leases.map((it) => [keyOf(it), it.spec.holderIdentity]));
    const hasNewHolder = (it: LockObject) =>
      it.spec.holderIdentity && it.spec.holderIdentity !== this.holders.get(keyOf(it));
    const quiet = env.cluster.quiet();
    const trace = async (leases: LockObject[]) => {
      const locks = assembleLocks(leases);
      const inventory = locks.length > 0 ? await ifAble(reportOn(quiet, locks, env.cluster.serverNowMs())) : undefined;
      this.onLocks(inventory?.reports ?? [], true);
    };
    this.holders = holdersOf(first);
    void follow(
      env,
      "lease",
      { namespace: this.selection.namespace, from },
      {
        ...this.following,
        onList: ({ items }) => {
          void trace(items.filter(hasNewHolder));
          this.holders = holdersOf(items);
        },
        onEvent: ({ item, deleted }) => {
          if (!deleted && hasNewHolder(item)) void trace([item]);
          if (deleted) this.holders.delete(keyOf(item));
          else this.holders.set(keyOf(item), item.spec.holderIdentity);
        },
      },
    );
  }

  private get following() {
    const { env, journal } = this.staff;
    const onTrouble = (error: Error) => {
      if (isTrouble(error, "forbidden"))
        journal.about().warn(remark(`we will notice no new workload: ${error.message}`));
    };
    return { signal: env.interrupt, onTrouble };
  }
}
