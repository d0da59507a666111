/** Keeps the view of one gate up to date, and performs what the upgrade asks for it. */

import { PodFinder } from "../holders/pod-finder.ts";
import { ClusterError, FORBIDDEN, fetchWorkload, isTrouble } from "../kube/cluster.ts";
import { type Gate, type StoredGate, stands, stepOf } from "../lock/gate.ts";
import { type Lock, type LockId, readLock } from "../lock/lock.ts";
import { nameOf } from "../lock/object.ts";
import { hasTerminated, isMeantToRun, isPodOf, type Pod, type Workload, workloadKey } from "../lock/pod.ts";
import { formatTime } from "../lock/time.ts";
import { Failure, remark } from "../output/words/outcome.ts";
import type { Driver } from "../runtime/driver.ts";
import type { EnvWithProgress } from "../runtime/env.ts";
import { proofRules } from "../runtime/steps/options.ts";
import { SETTLE_MS } from "../safety/gate-ledger.ts";
import { blankHistory } from "../safety/ledger.ts";
import type { Permit } from "../safety/permit.ts";
import { logsOf, UNREAD } from "./logs.ts";
import type { GateStore } from "./no-gate.ts";
import { removeOrphans } from "./orphans.ts";
import { following, type GateAct } from "./steps/acts.ts";
import type { GateOptions } from "./steps/options.ts";
import type { GateView } from "./steps/view.ts";
import { templatesIn } from "./steps/wanted.ts";
import type { Surveyor } from "./survey.ts";

export interface Dependencies {
  env: EnvWithProgress;
  driver: Driver;
  surveyor: Surveyor;
  options: GateOptions;
}

const NEVER = Number.NEGATIVE_INFINITY;

export class GateKeeper {
  view: GateView;
  /** The locks that carry a migration of the workload, as of the last survey. */
  marked: Lock[] = [];
  /** This run has seen the workload. */
  wasThere = false;
  private readonly dependencies: Dependencies;
  private readonly store: GateStore;
  /** The step that we last brought the gate's own policy up to. */
  private enforced: string | undefined;
  private removing: string | undefined;
  private isDeniedLogs = false;
  private listedTemplates: string | undefined;
  private readonly selectors = new Set<string | undefined>();
  /** The UIDs of the Pods that had gone before this run. Its watch can be older than it is. */
  private readonly past: Set<string>;

  constructor(
    dependencies: Dependencies,
    store: GateStore,
    basis: Pick<GateView, "workloads" | "ownsPolicy" | "hasNoGate"> & Partial<GateView>,
  ) {
    this.dependencies = dependencies;
    this.store = store;
    const survey = { atMs: NEVER, isWhole: false, traced: [], unplaced: [], leases: [] };
    this.view = {
      stored: undefined,
      pods: [],
      details: [],
      readAtMs: NEVER,
      listedAtMs: NEVER,
      aliveInList: [],
      survey,
      inForce: [],
      logs: new Map(),
      logsAskedAtMs: new Map(),
      unopenable: new Set(),
      ...basis,
    };
    const { pods } = dependencies.driver.observer;
    const gone = this.ownPods().filter((pod) => pods.history(pod)?.current?.uid !== pod.uid);
    this.past = new Set(dependencies.options.watcher ? gone.map(({ uid }) => uid) : []);
  }

  /** Comes before the observer's own refresh, which reads the locks that this one has added. */
  async refresh(maxAgeMs: number): Promise<void> {
    const { env, driver } = this.dependencies;
    const { observer } = driver;
    const [{ namespace }] = this.view.workloads;
    const startedMs = env.clock.nowMs();
    if (startedMs - this.view.readAtMs >= maxAgeMs) await this.reread();
    await this.enforce();
    const { locks = [], pods: listed = [] } = this.view.stored?.gate ?? {};
    for (const lock of locks) this.track(lock);
    for (const lock of locks) observer.note(lock, { kind: "start-over" });

    const seen = new Map(this.currentView.pods.map((pod) => [pod.uid, pod]));
    const staying = new Set(observer.pods.podsIn([namespace]).flatMap((pod) => (isMeantToRun(pod) ? pod.uid : [])));
    for (const { name, uid, node } of listed.filter(({ uid }) => !staying.has(uid))) {
      await observer.pods.follow({ namespace, name });
      const last = seen.get(uid);
      // What a Pod that has ended proves depends on its Node as it is now.
      const nodeName = last?.node ?? node;
      if (nodeName) await observer.lookup.pollNode(nodeName, last?.phase === "Failed" && hasTerminated(last));
      if (nodeName && observer.pods.history({ namespace, name })?.current?.uid !== uid)
        await observer.lookup.pollHeartbeat(nodeName);
    }
  }

  /** The Pods as the watch has them at this instant, so that they agree with the other facts of a step. */
  get currentView(): GateView {
    const isListed = ({ uid }: Pod) => this.view.stored?.gate.pods.some((pod) => pod.uid === uid);
    return this.update({ pods: this.ownPods().filter((pod) => !this.past.has(pod.uid) || isListed(pod)) });
  }

  private ownPods(): Pod[] {
    const { workloads } = this.view;
    const pods = this.dependencies.driver.observer.pods.everSeenIn(workloads[0].namespace);
    return pods.filter((pod) => workloads.some((workload) => isPodOf(workload, pod)));
  }

  async perform(act: GateAct): Promise<void> {
    const { stored } = this.view;
    if (act.do === "set") return this.write(act.gate, undefined);
    if (act.do === "list") return this.list();
    if (act.do === "survey") return this.survey();
    if (act.do === "free") return this.free(act.permit);
    if (act.do === "read-log") return this.lookInto(act.pod);
    if (!stored) return;
    if (act.do === "probe") return this.probe(stored.gate);
    if (act.do === "update") return this.write({ ...stored.gate, ...act.update }, stored);
    if (act.do === "let-in") {
      // What the run goes on to report rests on the gate's having been in force until now.
      if (this.view.inForce.length > 0 && !this.dependencies.driver.observer.isResting) await this.probe(stored.gate);
      return this.write(act.permit.gate, stored);
    }
    this.update({ readAtMs: NEVER });
    this.removing = stored.gate.id;
    await this.store.remove(stored);
  }

  /** The workloads come first: once a controller is done, a later list has every Pod that it made. */
  async list(): Promise<void> {
    const { env, driver, options } = this.dependencies;
    const { workloads } = this.view;
    const listedAtMs = env.clock.nowMs();
    const details = await this.allDetails();
    // A watcher does this all day, in namespaces of any size. A workload that was made anew may have other labels.
    for (const it of details) this.selectors.add(it?.podSelector);
    const [selector] = options.watcher && this.selectors.size === 1 ? this.selectors : [];
    const { pods } = driver.observer;
    // With no gate the list proves nothing, and a watcher's watch will do.
    const isNeeded = !options.watcher || !this.view.hasNoGate;
    const listed = isNeeded ? await pods.relist(workloads[0].namespace, selector) : this.ownPods();
    this.listedTemplates = templatesIn(details);
    this.wasThere ||= details[0] !== undefined;
    this.update({ details, listedAtMs, aliveInList: listed.filter(isMeantToRun).map(({ uid }) => uid) });
  }

  /** A list of Pods is dear, so it follows only when the workloads first say that their rollout is done. */
  async rereadWorkloads(): Promise<void> {
    const details = await this.allDetails();
    const isDone = details.every((it) => (it?.updated ?? "all") === "all");
    if (isDone && templatesIn(details) !== this.listedTemplates) await this.list();
    else this.update({ details });
  }

  async survey(): Promise<void> {
    const { marked, ...survey } = await this.dependencies.surveyor.survey(this.view.workloads);
    for (const { lock } of [...survey.traced, ...survey.unplaced]) this.track(lock, this.view.survey.atMs);
    this.marked = marked;
    this.update({ survey });
  }

  private update(changes: Partial<GateView>): GateView {
    this.view = { ...this.view, ...changes };
    return this.view;
  }

  private async reread(): Promise<void> {
    const { env, options } = this.dependencies;
    const [workload] = this.view.workloads;
    const readAtMs = env.clock.nowMs();
    const stored = await this.store.get(workload);
    if (stored && "problem" in stored) throw new Failure(`the gate of ${nameOf(workload)} ${stored.problem}`);

    const last = this.view.stored?.gate;
    if (last && last.id !== stored?.gate.id) {
      const mayBeOrphaned = last.ownsPolicy && last.run === options.runId && last.id !== this.removing;
      const wasDeleted = mayBeOrphaned && (await removeOrphans(env, this.view.workloads)) > 0;
      this.update({ inForce: [], probe: undefined, wasDeleted });
    }
    this.update({ stored, readAtMs });
  }

  /** The record comes first, so that it never says less than the policy allows. */
  private async enforce(): Promise<void> {
    const { gate } = this.view.stored ?? {};
    const { env, options } = this.dependencies;
    if (!gate?.ownsPolicy || gate.run !== options.runId || !stands(gate, env.cluster.serverNowMs())) return;
    if (this.enforced === stepOf(gate)) return;
    await this.store.enforce(gate).then(
      () => {
        this.enforced = stepOf(gate);
      },
      (error) => (isTrouble(error, "conflict") ? undefined : Promise.reject(error)),
    );
  }

  /** A kubelet can be slow to answer, so nothing waits for the log. The Pods of a lost Node are marked not Ready. */
  private async lookInto(pod: Pod): Promise<void> {
    const { env, driver } = this.dependencies;
    if (!pod.ready && pod.node) await driver.observer.lookup.pollNode(pod.node, false);
    const atMs = env.clock.nowMs();
    const finder = new PodFinder(env.cluster);
    this.update({ logsAskedAtMs: new Map(this.view.logsAskedAtMs).set(pod.uid, atMs) });
    void (this.isDeniedLogs ? Promise.resolve(UNREAD) : logsOf(pod, finder)).then((log) => {
      this.isDeniedLogs ||= finder.wasDeniedLogs;
      this.update({ logs: new Map(this.view.logs).set(pod.uid, { ...log, atMs }) });
      driver.observer.wake();
    });
  }

  private allDetails() {
    return Promise.all(this.view.workloads.map((workload) => this.details(workload)));
  }

  private async details(workload: Workload) {
    const details = await fetchWorkload(this.dependencies.env.cluster, workload);
    if (details !== FORBIDDEN) return details;
    throw new ClusterError("forbidden", `you are not allowed to get ${nameOf(workload)} in ${workload.namespace}`);
  }

  /** `changedAfterMs` is when we last looked, and did not find it in use. */
  private track(id: LockId, changedAfterMs?: number): void {
    const { driver, options } = this.dependencies;
    if (driver.observer.isTracking(id)) return;
    // The user's word is about Pods. A lock that we open only to save time needs a proof.
    const rules = proofRules("migrate", { ...options, assumeStopped: false });
    driver.observer.track({ ...blankHistory(readLock(id, []), rules), changedAfterMs });
  }

  private async write(gate: Gate, over: StoredGate | undefined): Promise<void> {
    const { env, driver, options } = this.dependencies;
    this.update({ readAtMs: NEVER });
    try {
      const serverNowMs = env.cluster.serverNowMs();
      const written = over ? following(over.gate, gate, serverNowMs) : gate;
      const signed = { ...written, run: options.runId, watcher: options.watcher, attended: formatTime(serverNowMs) };
      const object = await this.store.store(signed, over);
      if (options.watcher) this.update({ stored: { ...object, gate: signed } });
      driver.hasWritten = true;
    } catch (error) {
      driver.hasWritten ||= isTrouble(error, "unavailable");
      if (!isTrouble(error, "conflict")) throw error;
    }
  }

  private async probe(gate: Gate): Promise<void> {
    const { env, options } = this.dependencies;
    const startedMs = env.clock.nowMs();
    const { step, objection } = await this.store.probe(gate);
    const atMs = env.clock.nowMs();
    const { inForce, probe } = this.view;
    const isNews = step !== undefined && inForce.every((it) => it.step < step);
    const misses = step === undefined ? (probe?.misses ?? 0) + 1 : 0;
    this.update({ probe: { atMs, misses, objection }, inForce: isNews ? [...inForce, { step, atMs }] : inForce });

    const hadSettled = inForce.some((it) => it.atMs + SETTLE_MS + options.graceMs <= startedMs);
    if (step !== undefined || objection || !hadSettled || this.view.wasUnenforced) return;
    // Another run may have lifted it since we last read it.
    const stored = await this.store.get(this.view.workloads[0]);
    const isOurs = stored && "gate" in stored && stored.gate.run === options.runId;
    this.update({ wasUnenforced: isOurs && stands(stored.gate, env.cluster.serverNowMs()) });
  }

  private async free(permit: Permit): Promise<void> {
    const { env, driver } = this.dependencies;
    const { lock } = permit;
    try {
      await driver.write({ kind: "open", permit });
    } catch (error) {
      if (!isTrouble(error, "forbidden", "rejected")) throw error;
      this.update({ unopenable: new Set([...this.view.unopenable, workloadKey(lock)]) });
      const harm = `so a standby will wait out its lease: ${error.message}`;
      env.progress.warn(remark(`we could not open ${nameOf(lock)}, ${harm}`));
    }
  }
}

/** Has the observer wake for the Pods of these gates, and know the names of those that have gone. */
export function observeGates({ observer }: Driver, keepers: GateKeeper[], onPod?: () => void): void {
  observer.concerns = (pod) => {
    const isOwn = keepers.some(({ view }) => view.workloads.some((workload) => isPodOf(workload, pod)));
    if (isOwn) onPod?.();
    return isOwn;
  };
  observer.gatedPods = () =>
    keepers.flatMap(({ view }) => view.stored?.gate.pods.map(({ name }) => ({ ...view.workloads[0], name })) ?? []);
}
