import { allEnded } from "../holders/lanes.ts";
import { type Cluster, ifAble } from "../kube/cluster.ts";
import type { Lock } from "../lock/lock.ts";
import type { Ending, Status } from "../output/words/outcome.ts";

const GOOD: Partial<Record<Status, string>> = {
  released: "Released",
  reserved: "Reserved",
  migrated: "Migrated",
  aborted: "MigrationAborted",
  unsealed: "Unsealed",
};
const BAD: Partial<Record<Status, string>> = { "went-back": "MigrationWentBack", failed: "Failed" };

/** Leaves a trace for `kubectl describe`. The outcome stands whether or not we may. */
export async function recordOutcome(cluster: Cluster, locks: Lock[], { status, remarks }: Ending): Promise<void> {
  const event = {
    reason: GOOD[status] ?? BAD[status] ?? "Unfinished",
    message: remarks.map(({ message }) => message).join("; "),
    isWarning: !GOOD[status],
  };
  const objects = locks.flatMap(({ parts }) => parts.find((part) => part.object)?.object ?? []);
  await allEnded(objects.map((object) => ifAble(cluster.recordEvent(object, event))));
}
