import type { Workload } from "../../lock/pod.ts";
import { SECOND_MS } from "../../lock/time.ts";
import { diagnose } from "../../plan/diagnose/diagnose.ts";
import { confirmed, type Problem } from "../../plan/diagnose/problem.ts";
import type { Cluster, Query } from "../cluster.ts";
import type { Env } from "../env.ts";
import { listLocks } from "../list.ts";
import { examineWorkload } from "./describe.ts";
import { gatherScene, Unseen } from "./scene.ts";

/** Longer than the usual retry period, within which a standby takes a free lock. */
const SECOND_LOOK_MS = 5 * SECOND_MS;

export interface Checkup {
  problems: Problem[];
  lockCount: number;
  unseen: string[];
}

export async function check(
  { cluster, clock }: Pick<Env, "cluster" | "clock">,
  scope: Query | Workload,
): Promise<Checkup> {
  const look = async () => {
    const { scene, problems, unseen } = await ("kind" in scope
      ? examineWorkload(cluster, scope)
      : examine(cluster, scope));
    return {
      problems: problems.filter(({ isEarly }) => !isEarly),
      lockCount: scene.reports.length,
      unseen: [...unseen],
    };
  };
  const first = await look();
  if (first.problems.every(({ lingers }) => lingers === undefined)) return first;
  await clock.sleep(SECOND_LOOK_MS);
  return { ...first, problems: confirmed(first.problems, (await look()).problems) };
}

async function examine(cluster: Cluster, query: Query) {
  const unseen = new Unseen();
  const scene = await gatherScene(cluster, await listLocks(cluster, query), unseen);
  return { scene, problems: diagnose(scene), unseen };
}
