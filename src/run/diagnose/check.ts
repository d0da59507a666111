import type { Workload } from "../../lock/pod.ts";
import { SECOND_MS } from "../../lock/time.ts";
import { confirmed, type Problem, problem } from "../../plan/diagnose/problem.ts";
import type { LockReport } from "../../plan/report.ts";
import type { Cluster } from "../cluster.ts";
import type { Env } from "../env.ts";
import { examineCluster, examineNamespace, examineWorkload } from "./examine.ts";

/** Longer than the usual retry period, within which a standby takes a free lock. */
const SECOND_LOOK_MS = 5 * SECOND_MS;

/** With neither, the whole cluster. */
export interface CheckScope {
  namespace?: string;
  workload?: Workload;
  isStrict?: boolean;
}

export interface Checkup {
  problems: Problem[];
  reports: LockReport[];
  serverNowMs: number;
  unseen: string[];
}

export async function check({ cluster, clock }: Pick<Env, "cluster" | "clock">, scope: CheckScope): Promise<Checkup> {
  const first = await look(cluster, scope);
  if (first.problems.every(({ lingers }) => lingers === undefined)) return first;
  // The first look is let go, as it is large on a large cluster.
  const { problems } = first;
  first.reports = [];
  await clock.sleep(SECOND_LOOK_MS);
  const second = await look(cluster, scope);
  return { ...second, problems: confirmed(problems, second.problems) };
}

async function look(cluster: Cluster, { namespace, workload, isStrict }: CheckScope): Promise<Checkup> {
  const { scene, problems, unseen } = await (workload
    ? examineWorkload(cluster, workload, { isStrict })
    : namespace
      ? examineNamespace(cluster, namespace, { isStrict })
      : examineCluster(cluster, { isStrict }));
  const subject = workload ?? { kind: namespace ? "namespace" : "cluster", namespace: "", name: namespace ?? "" };
  const rights = ["leader", "manifests", "rbac", "diagnose", "-A"];
  const hidden = problem("unseen", subject, `our rights hide ${unseen.forbidden.join(", ")}`, {
    purpose: "for a role that sees everything that a check needs",
    command: rights,
  });
  return {
    problems: [
      ...problems.filter(({ isEarly }) => !isEarly),
      ...(isStrict && unseen.forbidden.length > 0 ? [hidden] : []),
    ],
    reports: scene.reports,
    serverNowMs: scene.serverNowMs,
    unseen: [...unseen],
  };
}
