import { type Holder, holderAt, hostToFind, locateHolder, placeOf, podOf } from "../../lock/holder.ts";
import type { Lock } from "../../lock/lock.ts";
import type { Named } from "../../lock/object.ts";
import type { Pod } from "../../lock/pod.ts";
import type { PodHistory } from "../../lock/proof.ts";
import type { Sight } from "../../plan/step.ts";
import type { Cluster } from "../cluster.ts";
import { survey } from "../surroundings.ts";
import type { PodTracker } from "./pod-tracker.ts";

/** Maps each identity that a run meets to its Pod, once, and follows that Pod from then on. */
export class Locator implements Sight {
  private readonly cluster: Cluster;
  private readonly pods: PodTracker;
  private readonly located = new Map<string, Holder>();

  constructor(cluster: Cluster, pods: PodTracker) {
    this.cluster = cluster;
    this.pods = pods;
  }

  readonly history = (place: Named): PodHistory | undefined => this.pods.history(place);

  readonly podsIn = (namespaces: string[]): Pod[] => this.pods.podsIn(namespaces);

  readonly holder = (lock: Lock, identity: string): Holder => {
    const first = this.located.get(locationKey(lock, identity));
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

  /** `werePods` are names that an earlier run saw on Pods of this lock's workload. */
  async locate(lock: Lock, identity: string, werePods: Named[]): Promise<void> {
    const key = locationKey(lock, identity);
    if (identity === "" || this.located.has(key)) return;
    const surveyed = locateHolder(lock, identity, await survey(this.cluster, [{ lock, identity }]));
    const holder = this.recall(lock, surveyed, werePods) ?? surveyed;
    const place = placeOf(holder);
    if (place) await this.pods.follow(place, podOf(holder));
    this.located.set(key, holder);
  }

  /** A Pod that has gone by the time we look for it was still a Pod, if we or an earlier run saw it. */
  private recall(lock: Lock, { identity, pod }: Holder, werePods: Named[]): Holder | undefined {
    const name = hostToFind(lock, identity);
    if (!name || pod.kind === "found" || (pod.kind === "unseen" && pod.why === "ambiguous")) return undefined;
    const here = { namespace: lock.namespace, name };
    const place = this.history(here)?.departed.length ? here : werePods.find((known) => known.name === name);
    const isVisible = pod.kind !== "unseen" || pod.why !== "forbidden" || (place && this.history(place));
    return place && isVisible ? holderAt(identity, { kind: "absent", place }) : undefined;
  }
}

function locationKey({ namespace, timed }: Lock, identity: string): string {
  return `${namespace} ${timed} ${identity}`;
}
