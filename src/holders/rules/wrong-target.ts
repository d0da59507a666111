/** A migration that named the wrong target: the new version leads under a third lock, which nothing holds back. */

import { createdMsOf, exists, type Lock } from "../../lock/lock.ts";
import type { Rollout } from "../../lock/marker.ts";
import { nameOf, type ObjectRef } from "../../lock/object.ts";
import type { Pod } from "../../lock/pod.ts";
import { sideOf } from "../../lock/rollout.ts";
import { migrateCommand, type Route } from "../../output/words/commands.ts";
import { type Remark, remark } from "../../output/words/outcome.ts";

/** A lock that the old version had too, such as another sidecar's, is older than the target. */
export function isThirdLock(lock: Lock, holder: Pod | undefined, target: Lock, rollout: Rollout): boolean {
  const isNewPod = holder !== undefined && sideOf(holder, rollout) === "new";
  const isNewLock = createdMsOf(lock) >= Math.max(exists(target) ? createdMsOf(target) : 0, holder?.createdMs ?? 0);
  return isNewPod && isNewLock && !lock.marker;
}

export function wrongTargetRemark(route: Route, third: ObjectRef, isReserved: boolean): Remark {
  const [source, target] = [route.source, route.target].map(nameOf);
  const risk = isReserved
    ? `so there are two leaders for as long as the old version holds ${source}`
    : "so --undo would not stop its leader";
  return remark(
    `the new version leads under ${nameOf(third)}, and nobody under ${target}: the migration probably named the wrong target, ${risk}`,
    {
      purpose: "to take that migration back",
      command: migrateCommand(
        [route],
        ...(isReserved ? ["--abort", "--allow-unguarded"] : ["--unseal"]),
        "--wait=false",
      ),
    },
    {
      purpose: "and then to hand over to the right lock",
      command: migrateCommand([{ ...route, target: third }], "--now"),
    },
  );
}
