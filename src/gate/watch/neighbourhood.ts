import { once } from "../../holders/pod-finder.ts";
import type { Gates } from "../../kube/cluster.ts";
import type { Env } from "../../kube/env.ts";
import type { Workload } from "../../lock/pod.ts";
import { MINUTE_MS } from "../../lock/time.ts";
import type { Remark } from "../../output/words/outcome.ts";
import { PodTracker } from "../../runtime/pod-tracker.ts";
import type { Peer } from "../steps/gates.ts";
import { Surveyor } from "../survey.ts";
import { Slots } from "./slots.ts";

/** To learn that no policy enforces a gate takes a hundred requests. */
const RETRY_MS = 5 * MINUTE_MS;

/** What the watched workloads of one namespace share. */
export class Neighbourhood {
  readonly workloads: Workload[] = [];
  readonly pods: PodTracker;
  readonly surveyor: Surveyor;
  /** Each gate as of its last step, by `workloadKey`. */
  readonly gates = new Map<string, Peer & { isChanging: boolean }>();
  /** We have seen a gate in force here. */
  isEnforced = false;
  private readonly env: Env;
  private readonly namespace: string;
  private readonly closing = new AbortController();
  private readonly trial = new Slots(1);
  private readonly enforcements = new Map<string, ReturnType<Gates["enforcement"]>>();
  private failure: { why: Remark; untilMs: number } | undefined;

  constructor(env: Env, namespace: string) {
    this.env = env;
    this.namespace = namespace;
    this.pods = new PodTracker(env, this.closing.signal);
    this.surveyor = new Surveyor(env, namespace, this.workloads, () => this.pods.podsIn([namespace]));
  }

  enforcement(): ReturnType<Gates["enforcement"]> {
    return once(this.enforcements, "", () => this.env.cluster.gates.enforcement(this.namespace));
  }

  /** Until a gate is known to work here, one workload tries at a time. */
  async takeTurn(): Promise<() => void> {
    const done = await this.trial.take();
    if (this.isEnforced || this.whyNoGates) done();
    return done;
  }

  get whyNoGates(): Remark | undefined {
    return this.failure && this.env.clock.nowMs() < this.failure.untilMs ? this.failure.why : undefined;
  }

  giveUpForNow(why: Remark): void {
    this.failure = { why, untilMs: this.env.clock.nowMs() + RETRY_MS };
    this.isEnforced = false;
    this.enforcements.clear();
  }

  close(): void {
    this.closing.abort();
  }
}
