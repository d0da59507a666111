import type { WatchEvent } from "../kube/cluster.ts";
import type { Pod, PodHistory } from "../lock/pod.ts";

/** A busy namespace loses Pods all day. Forgetting one makes it unseen, which proves nothing. */
const MAX_DEPARTED = 500;

/** The Pods of one watch, now and as they left. */
export class PodFeed {
  /** We may read them but not watch them. */
  isPolled = false;
  private readonly watched = new Map<string, Pod>();
  /** Those that a direct read has shown and the watch has not yet. They must not pass for gone. */
  private readonly early = new Map<string, Pod>();
  private readonly departed: Pod[] = [];
  private hasForgotten = false;

  get current(): Pod[] {
    return [...new Map([...this.watched, ...this.early]).values()];
  }

  /** With those that have gone. */
  get all(): Pod[] {
    return [...this.departed, ...this.watched.values(), ...this.early.values()];
  }

  history(name: string): PodHistory | undefined {
    const current = this.early.get(name) ?? this.watched.get(name);
    const others = [...this.departed, this.watched.get(name)];
    const departed = others.filter((pod): pod is Pod => pod?.name === name && pod !== current);
    return this.hasForgotten && !current && departed.length === 0 ? undefined : { current, departed };
  }

  notice(pod: Pod): void {
    const { current, departed = [] } = this.history(pod.name) ?? {};
    if ([current, ...departed].some((known) => known?.uid === pod.uid)) return;
    const replaced = this.early.get(pod.name);
    if (replaced) this.depart(replaced);
    this.early.set(pod.name, pod);
  }

  /** Returns those that have changed. */
  replace(pods: Pod[]): Pod[] {
    const changed = pods.filter(
      ({ name, resourceVersion }) => this.watched.get(name)?.resourceVersion !== resourceVersion,
    );
    const staying = new Set(pods.map(({ uid }) => uid));
    const gone = [...this.watched.values(), ...this.early.values()].filter(({ uid }) => !staying.has(uid));
    for (const item of gone) this.apply({ deleted: true, item });
    for (const item of pods) this.apply({ deleted: false, item });
    return [...gone, ...changed];
  }

  apply({ deleted, item }: WatchEvent<Pod>): void {
    if (this.early.get(item.name)?.uid === item.uid) this.early.delete(item.name);
    if (!deleted) {
      this.watched.set(item.name, item);
      return;
    }
    this.watched.delete(item.name);
    this.depart(item);
  }

  private depart(pod: Pod): void {
    if (this.departed.push(pod) <= MAX_DEPARTED) return;
    this.departed.shift();
    this.hasForgotten = true;
  }
}
