/** What the Pods of one workload have logged about its election. */

import type { PodFinder } from "../holders/pod-finder.ts";
import { isFailing } from "../holders/rules/leftover.ts";
import type { Cluster } from "../kube/cluster.ts";
import { uniqueBy } from "../lock/groups.ts";
import { podOf } from "../lock/holder.ts";
import { allContainers, type Container, isMeantToRun, isUp, type Pod } from "../lock/pod.ts";
import { isLed, type LockReport } from "../lock/report.ts";
import type { Hearing, Quote } from "./rules/wanted.ts";

/** Of a workload that is in doubt. Of any other we read one. */
const MAX_PODS = 4;

/** The last holder knows best why it stopped renewing, and after it a Pod in trouble. */
export function podsToAsk(pods: Pod[], own: LockReport[], serverNowMs: number): Pod[] {
  const alive = pods.filter(isMeantToRun);
  const holders = [...own.filter((report) => !isLed(report)), ...own].map(({ holder }) => podOf(holder)?.uid);
  const ranked = [
    ...holders.flatMap((uid) => alive.find((pod) => pod.uid === uid) ?? []),
    ...alive.filter(({ containers }) => containers.some((container) => isFailing(container, serverNowMs))),
    ...alive.filter(({ containers }) => containers.some(({ restarts }) => restarts > 0)),
    ...alive.filter(isUp),
    ...alive,
  ];
  return uniqueBy(ranked, ({ uid }) => uid);
}

export async function hear(ranked: Pod[], isInDoubt: boolean, finder: PodFinder, cluster: Cluster) {
  // An init container that has done its work has no more to say, and its lock is a mutex.
  const hasSay = ({ state, restarts, isInit, lastExit }: Container) =>
    (state !== "waiting" || restarts > 0) && !(isInit && state === "terminated" && lastExit?.code === 0);
  const asked = ranked.slice(0, isInDoubt ? MAX_PODS : 1);
  const voices = await Promise.all(
    asked.flatMap((pod) =>
      allContainers(pod)
        .filter(hasSay)
        .map(async (container) => {
          const log = await finder.logOf(pod, container, cluster);
          const previous = isInDoubt && container.restarts > 0 && container.state === "running" ? [true] : [];
          const runs = await Promise.all([false, ...previous].map((it) => finder.runOf(pod, container, it, cluster)));
          return { pod, container, log, runs };
        }),
    ),
  );
  const quotes = voices.flatMap(({ pod, container, runs }) =>
    runs.flatMap((run, index): Quote[] => {
      const isPrevious = index > 0;
      const hasFailed = (isPrevious || container.state !== "running") && container.lastExit?.code !== 0;
      if (typeof run === "string" || !run.complaint || (run.complaint.isPlain && !hasFailed)) return [];
      return [{ ...run.complaint, pod, container: container.name, isPrevious, hasFailed }];
    }),
  );
  const claims = voices.flatMap(({ pod, container, runs: [run] }) =>
    typeof run === "object" && container.state === "running"
      ? run.mentions.flatMap((mention) => (mention.isStale ? [] : { pod, container: container.name, mention }))
      : [],
  );
  const hearing: Hearing = { quotes, claims, isOfAll: asked.length === ranked.length };
  return { answers: voices.map(({ log }) => log), hearing };
}
