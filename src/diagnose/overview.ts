/** Each workload of an examination, with its readiness for a failover. */

import { inLanes } from "../holders/lanes.ts";
import { holderApp } from "../holders/rules/attribution.ts";
import { mayTakeOver } from "../holders/rules/standbys.ts";
import { peersAmong } from "../holders/standbys.ts";
import { podOf } from "../lock/holder.ts";
import { workloadKey } from "../lock/pod.ts";
import { isLed, type LockReport } from "../lock/report.ts";
import type { Examination } from "./examine.ts";
import { type Participant, participantsOf } from "./rules/overview.ts";
import { type LedLock, readinessOf } from "./rules/readiness.ts";

export function participantsIn({ scene, problems, finder, specs = [] }: Examination): Promise<Participant[]> {
  const specOf = new Map(specs.map((spec) => [workloadKey(spec), spec]));
  const withStandbys = async (report: LockReport): Promise<LedLock[]> => {
    const [leader, app, { lock }] = [podOf(report.holder), holderApp(report), report];
    // Pods that we may not list must not pass for none.
    if (!leader || !app || !(await finder.load({ namespace: app.namespace }))) return [];
    const peers = await peersAmong(finder.index.app(app)?.pods ?? [], lock, leader, finder);
    return [{ lock, leader, standbys: peers.filter(mayTakeOver).map(({ pod }) => pod) }];
  };
  return inLanes(participantsOf(scene, problems), async (participant) => {
    const led = await Promise.all(participant.locks.filter(isLed).map(withStandbys));
    return { ...participant, readiness: readinessOf(led.flat(), specOf.get(workloadKey(participant.subject))) };
  });
}
