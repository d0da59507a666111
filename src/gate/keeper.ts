/** Keeps the view of one gate up to date, and performs what the upgrade asks for it. */

import { ClusterError, FORBIDDEN, fetchWorkload, isTrouble } from "../kube/cluster.ts";
import { type Gate, type StoredGate, stepOf } from "../lock/gate.ts";
import { type Lock, type LockId, readLock } from "../lock/lock.ts";
import { nameOf } from "../lock/object.ts";
import { hasTerminated, isMeantToRun, isPodOf, type Workload, workloadKey } from "../lock/pod.ts";
import { formatTime } from "../lock/time.ts";
import { Failure, remark } from "../output/words/outcome.ts";
import type { Driver } from "../runtime/driver.ts";
import type { EnvWithProgress } from "../runtime/env.ts";
import { proofRules } from "../runtime/steps/options.ts";
import { blankHistory } from "../safety/ledger.ts";
import type { Permit } from "../safety/permit.ts";
import type { GateStore } from "./no-gate.ts";
import { type GateAct, updated } from "./steps/acts.ts";
import type { GateOptions } from "./steps/options.ts";
import type { GateView } from "./steps/view.ts";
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
  private policyOf: string | undefined;

  constructor(
    dependencies: Dependencies,
    store: GateStore,
    basis: Pick<GateView, "workloads" | "ownsPolicy" | "hasNoGate">,
  ) {
    this.dependencies = dependencies;
    this.store = store;
    const survey = { atMs: NEVER, isWhole: false, traced: [], unplaced: [] };
    this.view = {
      ...basis,
      stored: undefined,
      pods: [],
      details: [],
      readAtMs: NEVER,
      listedAtMs: NEVER,
      aliveInList: [],
      survey,
      unopenable: new Set(),
    };
  }

  /** Comes before the observer's own refresh, which reads the locks that this one has added. */
  async refresh(maxAgeMs: number): Promise<void> {
    const { env, driver } = this.dependencies;
    const { observer } = driver;
    const [{ namespace }] = this.view.workloads;
    const startedMs = env.clock.nowMs();
    if (startedMs - this.view.readAtMs >= maxAgeMs) this.update({ stored: await this.read(), readAtMs: startedMs });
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
    const [{ namespace }] = this.view.workloads;
    const pods = this.dependencies.driver.observer.pods.everSeenIn(namespace);
    return this.update({ pods: pods.filter((pod) => this.view.workloads.some((it) => isPodOf(it, pod))) });
  }

  async perform(act: GateAct): Promise<void> {
    const { stored } = this.view;
    if (act.do === "set") return this.write(act.gate, undefined);
    if (act.do === "list") return this.list();
    if (act.do === "survey") return this.survey();
    if (act.do === "free") return this.free(act.permit);
    if (!stored) return;
    if (act.do === "update") return this.write(updated(stored.gate, act.update), stored);
    if (act.do === "let-in") return this.write(act.permit.gate, stored);
    if (act.do === "probe") return this.probe(stored.gate);
    this.update({ readAtMs: NEVER });
    await this.store.remove(stored);
  }

  /** The workloads come first: once a controller is done, a later list has every Pod that it made. */
  async list(): Promise<void> {
    const { env, driver } = this.dependencies;
    const { workloads } = this.view;
    const listedAtMs = env.clock.nowMs();
    const details = await Promise.all(workloads.map((workload) => this.details(workload)));
    const listed = await driver.observer.pods.relist(workloads[0].namespace);
    this.wasThere ||= details[0] !== undefined;
    this.update({ details, listedAtMs, aliveInList: listed.filter(isMeantToRun).map(({ uid }) => uid) });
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

  private async read(): Promise<StoredGate | undefined> {
    const [workload] = this.view.workloads;
    const found = await this.store.get(workload);
    if (found && "problem" in found) throw new Failure(`the gate of ${nameOf(workload)} ${found.problem}`);
    return found;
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
      await this.store.store({ ...gate, run: options.runId, attended: formatTime(env.cluster.serverNowMs()) }, over);
      driver.hasWritten = true;
    } catch (error) {
      driver.hasWritten ||= isTrouble(error, "unavailable");
      if (!isTrouble(error, "conflict")) throw error;
    }
  }

  private async probe(gate: Gate): Promise<void> {
    const { clock } = this.dependencies.env;
    // The gate came first, so that no policy is ever there without one that names it.
    if (gate.ownsPolicy && gate.stage === "setting" && this.policyOf !== gate.id) await this.store.createPolicy(gate);
    this.policyOf = gate.id;
    const { isInForce, objection } = await this.store.probe(gate);
    const [step, atMs, { probe }] = [stepOf(gate), clock.nowMs(), this.view];
    const failures = (probe?.step === step ? probe.failures : 0) + Number(!isInForce);
    this.update({ probe: { step, failures, atMs, objection, inForceAtMs: isInForce ? atMs : undefined } });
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
