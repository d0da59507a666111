/** Looks after one watched workload: run after run, each with a gate or, where there can be none, without. */

import { FORBIDDEN, ifAble, isTrouble, unlessForbidden } from "../../kube/cluster.ts";
import type { Env } from "../../kube/env.ts";
import { type Gate, stands, type Watcher, workloadsOf } from "../../lock/gate.ts";
import { type Named, type ObjectRef, sameName } from "../../lock/object.ts";
import { type Pod, type Workload, workloadKey } from "../../lock/pod.ts";
import { SECOND_MS } from "../../lock/time.ts";
import { Failure, remark } from "../../output/words/outcome.ts";
import { Backoff } from "../../runtime/backoff.ts";
import { Driver } from "../../runtime/driver.ts";
import type { EnvWithProgress } from "../../runtime/env.ts";
import { MAX_DURATION_MS } from "../../runtime/steps/options.ts";
import { type Dependencies, GateKeeper } from "../keeper.ts";
import { gateInMemory } from "../no-gate.ts";
import type { GateOptions } from "../steps/options.ts";
import { noPolicyWords, policyAdvice, preflight } from "../steps/preflight.ts";
import { endOf } from "../steps/state.ts";
import type { Journal } from "./journal.ts";
import type { Neighbourhood } from "./neighbourhood.ts";
import { type Look, Shift } from "./shift.ts";
import type { Slots } from "./slots.ts";
import { type Failover, failoverWords } from "./steps/history.ts";
import { MAX_GATES, type Obstacle, TOO_MANY, whyNever, whyYield } from "./steps/obstacles.ts";

/** What every attendant of a watcher shares. */
export interface Staff {
  env: Env;
  journal: Journal;
  watcher: Watcher;
  /** Each call has a new `runId`. */
  optionsFor(workload: Workload): GateOptions;
  /** The workloads were named, or selected by their labels. */
  isChosen: boolean;
  /** By `workloadKey`, those that have a gate of ours. */
  gated: Set<string>;
  starts: Slots;
}

export class Attendant {
  private readonly staff: Staff;
  private readonly place: Neighbourhood;
  private readonly workload: Workload;
  private readonly env: EnvWithProgress;
  private readonly due = new Set<Look>();
  private isRetiring = false;
  private current: { shift?: Shift; driver: Driver } | undefined;
  private obstacle: Obstacle | undefined;
  /** The Pod of the watcher that we yield to. */
  private rival: Named | undefined;
  private said: string | undefined;

  constructor(staff: Staff, place: Neighbourhood, workload: Workload) {
    this.staff = staff;
    this.place = place;
    this.workload = workload;
    this.env = { ...staff.env, progress: staff.journal.about(workload) };
  }

  /** It has come, changed, or with `isSelected` false gone. */
  onWorkload(isSelected: boolean): void {
    this.isRetiring = !isSelected;
    this.due.add("workload");
    this.current?.shift?.stir();
  }

  /** One of its Pods has taken this lock. */
  onLock(lock: ObjectRef): void {
    if (!this.current?.driver.observer.isTracking(lock)) this.due.add("survey");
    this.current?.shift?.stir();
  }

  /** Until it is no longer selected and has no gate. With `isUrgent` Pods may be waiting, so it waits for no other. */
  async attend(isUrgent: boolean): Promise<void> {
    const { clock, interrupt, progress } = this.env;
    const backoff = new Backoff(clock, SECOND_MS / 4, 30 * SECOND_MS);
    const onPod = (pod: Pod) => this.rival && sameName(pod, this.rival) && this.current?.shift?.stir();
    this.place.pods.listeners.add(onPod);
    for (let isFirst = true; !interrupt.aborted; isFirst = false) {
      const held = isUrgent && isFirst ? [] : [await this.staff.starts.take(), await this.place.takeTurn()];
      const letOthersStart = () => {
        for (const giveBack of held) giveBack();
      };
      const startedMs = clock.nowMs();
      try {
        if (interrupt.aborted || !(await this.workOneShift(letOthersStart))) break;
      } catch (error) {
        const isExpected = error instanceof Failure || isTrouble(error);
        if (!interrupt.aborted) progress.warn(remark(`we start afresh: ${isExpected ? error.message : error}`));
      } finally {
        letOthersStart();
        this.current?.driver.close();
        this.current = undefined;
      }
      await backoff.after(startedMs, interrupt);
    }
    this.place.pods.listeners.delete(onPod);
    this.staff.gated.delete(workloadKey(this.workload));
  }

  /** Whether there is more to do. */
  private async workOneShift(onSet: () => void): Promise<boolean> {
    const { env, place, workload } = this;
    const driver = new Driver(env, MAX_DURATION_MS, MAX_DURATION_MS, undefined, place.pods);
    this.current = { driver };
    const dependencies = { env, driver, surveyor: place.surveyor, options: this.staff.optionsFor(workload) };
    if (!(await place.pods.followNamespace(workload.namespace)))
      throw new Failure(`you are not allowed to list pods in ${workload.namespace}`);
    const ungated = new GateKeeper(dependencies, gateInMemory(), {
      workloads: [workload],
      ownsPolicy: false,
      hasNoGate: true,
    });
    this.due.clear();
    await Promise.all([ungated.list(), ungated.survey()]);
    const { obstacle, standing } = await this.consider(ungated, dependencies, true);
    if (this.isRetiring && (obstacle || !standing)) return false;
    this.tell(obstacle, standing);

    const keeper = obstacle ? ungated : await this.gatedKeeper(ungated, standing, dependencies);
    const isGated = keeper !== ungated;
    const isBarred = whyNever(ungated.view, this.staff.isChosen) !== undefined;
    const shift = new Shift(dependencies, keeper, place, {
      due: this.due,
      isRetiring: () => isGated && (this.isRetiring || isBarred),
      onSet() {
        place.isEnforced ||= isGated;
        onSet();
      },
      onFailover: (failover) => this.report(failover),
      shouldEnd: async () => this.isRetiring || !(await this.consider(ungated, dependencies, false)).obstacle,
    });
    this.current.shift = shift;
    const error = await shift.work();

    const { unenforced } = shift.state;
    if (unenforced || endOf(shift.state)?.how === "unenforced") {
      const { namespace } = workload;
      place.giveUpForNow(remark(noPolicyWords(namespace, unenforced?.objection), policyAdvice(namespace)));
    } else if (error && isGated && !standing && !place.isEnforced) place.giveUpForNow(remark(error));
    else if (error) throw new Failure(error);
    return true;
  }

  private async consider(ungated: GateKeeper, { options }: Dependencies, isFirst: boolean) {
    const found = await this.findObstacle(ungated, options, isFirst);
    const key = workloadKey(this.workload);
    const { gated } = this.staff;
    const isTooMany = !found.standing && !gated.has(key) && gated.size >= MAX_GATES;
    const obstacle = found.obstacle ?? (isTooMany ? TOO_MANY : undefined);
    if (obstacle) gated.delete(key);
    else gated.add(key);
    this.obstacle = obstacle;
    return { ...found, obstacle };
  }

  /** A gate that stands is gone on with, whatever would keep us from setting one. */
  private async findObstacle(ungated: GateKeeper, options: GateOptions, isFirst: boolean): Promise<Found> {
    const { place, workload, staff } = this;
    const { cluster } = this.env;
    const view = { ...ungated.currentView, stored: undefined, hasNoGate: false };
    const isFull = this.obstacle === TOO_MANY && staff.gated.size >= MAX_GATES;
    const lasting = whyNever(view, staff.isChosen) ?? place.whyNoGates ?? (isFull ? TOO_MANY : undefined);
    if (lasting && !isFirst) return { obstacle: lasting };

    const stored = await unlessForbidden(cluster.gates.get(workload));
    if (stored === FORBIDDEN) return { obstacle: remark("you are not allowed to get serviceaccounts") };
    if (stored && "problem" in stored) return { obstacle: remark(`its gate ${stored.problem}`) };
    const serverNowMs = cluster.serverNowMs();
    if (stored && stands(stored.gate, serverNowMs)) {
      const { gate } = stored;
      this.rival = gate.watcher?.id === staff.watcher.id ? undefined : gate.watcher?.pod;
      if (this.rival) await place.pods.follow(this.rival);
      const itsPod = this.rival && place.pods.history(this.rival);
      return { standing: gate, obstacle: whyYield(gate, staff.watcher, itsPod, serverNowMs) };
    }
    if (lasting) return { obstacle: lasting };
    if ((await place.enforcement()) === "too-old") return { obstacle: remark("gates need Kubernetes 1.30 or later") };
    const neighbours = place.pods.podsIn([workload.namespace]);
    const [refusal] = preflight({ view, neighbours, marked: ungated.marked, command: undefined, options, serverNowMs });
    return { obstacle: refusal && remark(refusal.message.replace(/^no gate can be set on \S+ /, "")) };
  }

  private async gatedKeeper({ view }: GateKeeper, standing: Gate | undefined, dependencies: Dependencies) {
    const keeper = new GateKeeper(dependencies, this.env.cluster.gates, {
      ...view,
      workloads: standing ? workloadsOf(standing) : view.workloads,
      ownsPolicy: (await this.place.enforcement()) === "own",
      hasNoGate: false,
    });
    if (keeper.view.workloads.length > 1) await Promise.all([keeper.list(), keeper.survey()]);
    return keeper;
  }

  /** Each reason is given once. */
  private tell(obstacle: Obstacle | undefined, standing: Gate | undefined): void {
    const { progress } = this.env;
    const isNews = obstacle !== undefined && obstacle.message !== this.said;
    this.said = obstacle?.message;
    if (isNews && obstacle.isYielding) progress.step(obstacle.message);
    else if (isNews) progress.warn({ ...obstacle, message: `no gate, only the fast failover: ${obstacle.message}` });
    if (!obstacle && standing && standing.watcher?.id !== this.staff.watcher.id) progress.step("took over its gate");
  }

  private report(failover: Failover): void {
    this.staff.journal.failover(this.workload, failover);
    const { object } = failover.target.parts[0];
    const reason = failover.cause === "upgrade" ? "Turned" : "FailedOver";
    const event = { reason, message: failoverWords(failover), isWarning: false };
    if (object && !this.obstacle?.isYielding) void ifAble(this.env.cluster.recordEvent(object, event));
  }
}

type Found = { obstacle?: Obstacle; standing?: Gate };
