/** Looks up what it takes to tell which Pods of a workload could take over. */

import { ifAble } from "../kube/cluster.ts";
import type { Lock } from "../lock/lock.ts";
import { sameName } from "../lock/object.ts";
import type { Pod } from "../lock/pod.ts";
import { inLanes } from "./lanes.ts";
import type { PodFinder } from "./pod-finder.ts";
import { obstacleOf, type Peer } from "./rules/standbys.ts";

/** Each of `pods` but the leader's own. `leaving` is a Node that leadership is to leave. */
export async function peersAmong(
  pods: Pod[],
  lock: Lock,
  leader: Pod | undefined,
  finder: PodFinder,
  leaving?: string,
): Promise<Peer[]> {
  const others = pods.filter((pod) => !leader || !sameName(pod, leader));
  const nodes = others.length > 0 ? await ifAble(finder.nodes()) : undefined;
  const readiness = new Map(nodes?.map(({ name, ready }) => [name, ready]));
  return inLanes(others, async (pod) => {
    const evidence = { isNodeReady: readiness.get(pod.node ?? ""), leaving };
    const obstacle = obstacleOf(pod, evidence);
    if (obstacle || !leader || pod.revision === leader.revision) return { pod, obstacle };
    return { pod, obstacle: obstacleOf(pod, { ...evidence, asks: { lock, mentions: await mentionsBy(pod, finder) } }) };
  });
}

/** The locks that the logs of its containers name, as far as we can read those. */
export async function mentionsBy(outline: Pod, finder: PodFinder) {
  const pod = await ifAble(finder.whole(outline));
  const logs = await Promise.all(pod?.containers.map((container) => finder.logOf(pod, container)) ?? []);
  return logs.flatMap((log) => (typeof log === "string" ? [] : log.mentions));
}
