import { survey } from "../holders/host-search.ts";
import { trace } from "../holders/trace.ts";
import { type Cluster, FORBIDDEN, ifAble, unlessForbidden } from "../kube/cluster.ts";
import type { Env } from "../kube/env.ts";
import { readElectionLog } from "../lock/election-log.ts";
import { lease } from "../lock/formats/lease.ts";
import { type Holder, holderAt, hostToFind, locateHolder, placeOf, podOf } from "../lock/holder.ts";
import { isGeneratedName } from "../lock/identity.ts";
import { type Lock, readPart } from "../lock/lock.ts";
import { type Named, sameName } from "../lock/object.ts";
import { type Pod, type PodHistory, runningContainers } from "../lock/pod.ts";
import { NODE_LEASE_NAMESPACE } from "../lock/purpose.ts";
import { SECOND_MS } from "../lock/time.ts";
import type { FormerPod, Trace } from "../safety/certainty.ts";
import type { PodLookup } from "../safety/evidence.ts";
import type { PodTracker } from "./pod-tracker.ts";

const POLL_MS = 2 * SECOND_MS;

/** Looks for each identity that a run meets, once, and follows its Pod from then on. */
export class Locator implements PodLookup {
  private readonly env: Env;
  private readonly pods: PodTracker;
  private readonly located = new Map<string, { guess: Holder; trace: Trace }>();
  private readonly nodes = new Map<string | undefined, boolean | undefined>();
  private readonly heartbeats = new Map<string | undefined, number | undefined>();
  private readonly competing = new Set<string>();
  /** When we last asked each question. Infinite once it was forbidden. */
  private readonly askedAtMs = new Map<string, number>();

  constructor(env: Env, pods: PodTracker) {
    this.env = env;
    this.pods = pods;
  }

  readonly history = (place: Named): PodHistory | undefined => this.pods.history(place);

  readonly podsIn = (namespaces: string[]): Pod[] => this.pods.podsIn(namespaces);

  readonly isNodeReady = (name: string | undefined): boolean | undefined => this.nodes.get(name);

  readonly lastHeardMs = (node: string | undefined): number | undefined => this.heartbeats.get(node);

  readonly competesAgain = ({ uid }: Pod): boolean => this.competing.has(uid);

  readonly trace = (lock: Lock, identity: string): Trace =>
    this.located.get(locationKey(lock, identity))?.trace ?? { kind: "unknown" };

  readonly holder = (lock: Lock, identity: string): Holder => {
    const first = this.located.get(locationKey(lock, identity))?.guess;
    if (!first) return holderAt(identity, { kind: "unseen", why: "not-a-pod" });
    const place = placeOf(first);
    const history = place && this.history(place);
    if (!place || !history) return first;
    const pod = history.current;
    if (pod) {
      const nodeReady = pod.node === first.node ? first.nodeReady : undefined;
      return { ...holderAt(identity, { kind: "found", pod }), nodeReady };
    }
    const last = history.departed.at(-1);
    return last ? holderAt(identity, { kind: "absent", place, workload: last.workload }) : first;
  };

  /** `werePods` are Pods that an earlier run saw. */
  async locate(lock: Lock, identity: string, werePods: Named[]): Promise<void> {
    const key = locationKey(lock, identity);
    if (identity === "" || this.located.has(key)) return;
    const { cluster } = this.env;
    const around = await survey(cluster, [{ lock, identity }]);
    const surveyed = locateHolder(lock, identity, around);
    const former = this.recall(lock, identity, werePods);
    const traced = await trace(cluster, lock, surveyed, around, former);
    const guess = this.withFormer(surveyed, traced.kind === "certain" ? traced.former : former);
    const place = placeOf(guess);
    if (place) await this.pods.follow(place, podOf(guess));
    if (traced.kind === "certain") await this.pods.follow(traced.place);
    if (traced.kind === "probable" && traced.candidates.length === 1)
      await this.pods.follow(traced.candidates[0] as Named);
    this.located.set(key, { guess, trace: traced });
  }

  /** A Node that has been deleted is not Ready. */
  pollNode(name: string, isUrgent: boolean): Promise<void> {
    return this.poll(`node ${name}`, isUrgent ? 0 : POLL_MS, async (cluster) => {
      this.nodes.set(name, (await cluster.get("node", { namespace: "", name }))?.ready === true);
    });
  }

  pollHeartbeat(name: string): Promise<void> {
    return this.poll(`heartbeat ${name}`, POLL_MS, async (cluster) => {
      const ref = { kind: "lease", namespace: NODE_LEASE_NAMESPACE, name } as const;
      this.heartbeats.set(name, readPart(ref, lease, await cluster.get("lease", ref)).renewedAtMs);
    });
  }

  /** Without a log we only wait for longer. */
  async pollLog(place: Named, lock: Lock): Promise<void> {
    const pod = this.history(place)?.current;
    if (!pod) return;
    await this.poll(`log ${pod.uid} ${lock.name}`, POLL_MS, async (cluster) => {
      const logs = await Promise.all(
        runningContainers(pod).map(({ name }) => ifAble(cluster.quiet().logOf(pod, name))),
      );
      const mentions = logs.flatMap((log) => readElectionLog(log ?? "").mentions);
      if (mentions.some((it) => sameName(it, lock) && it.competesAgain)) this.competing.add(pod.uid);
    });
  }

  private async poll(question: string, everyMs: number, ask: (cluster: Cluster) => Promise<void>): Promise<void> {
    const atMs = this.env.clock.nowMs();
    if (atMs - (this.askedAtMs.get(question) ?? Number.NEGATIVE_INFINITY) < everyMs) return;
    const answer = await unlessForbidden(ask(this.env.cluster));
    this.askedAtMs.set(question, answer === FORBIDDEN ? Number.POSITIVE_INFINITY : atMs);
  }

  /** A Pod that has gone by the time we look for it was still a Pod, if we or an earlier run saw it. */
  private recall(lock: Lock, identity: string, werePods: Named[]): FormerPod | undefined {
    const name = hostToFind(lock, identity);
    if (!name) return undefined;
    const place = werePods.find((known) => known.name === name);
    const seen = this.history(place ?? { namespace: lock.namespace, name })?.departed.at(-1);
    if (seen) return { namespace: seen.namespace, name, hasGeneratedName: seen.hasGeneratedName };
    return place && { namespace: place.namespace, name, hasGeneratedName: isGeneratedName(name) };
  }

  private withFormer(holder: Holder, former: Named | undefined): Holder {
    const { identity, pod } = holder;
    if (!former || pod.kind === "found" || (pod.kind === "unseen" && pod.why === "ambiguous")) return holder;
    const place = { namespace: former.namespace, name: former.name };
    const isVisible = pod.kind !== "unseen" || pod.why !== "forbidden" || this.history(place);
    const workload = pod.kind === "unseen" ? undefined : pod.workload;
    return isVisible ? holderAt(identity, { kind: "absent", place, workload }) : holder;
  }
}

function locationKey({ namespace, timed }: Lock, identity: string): string {
  return `${namespace} ${timed} ${identity}`;
}
