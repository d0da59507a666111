import type { Cluster } from "../kube/cluster.ts";
import type { Env } from "../kube/env.ts";
import type { LockReport } from "../lock/report.ts";
import { SECOND_MS } from "../lock/time.ts";
import { grantAdvice } from "../output/words/commands.ts";
import { listed } from "../output/words/grammar.ts";
import { examine, type Scope } from "./examine.ts";
import { participantsIn } from "./overview.ts";
import { hiddenThatMatters } from "./rules/hidden.ts";
import type { Participant } from "./rules/overview.ts";
import { confirmed, type Problem, problem } from "./rules/problem.ts";

/** Longer than the usual retry period, within which a standby takes a free lock. */
const SECOND_LOOK_MS = 5 * SECOND_MS;

export interface CheckScope extends Scope {
  isStrict?: boolean;
  /** Also how ready each workload is for a failover. */
  wantsReadiness?: boolean;
}

export interface Checkup {
  problems: Problem[];
  /** They fail no check, and are no good news either. */
  remarks: Problem[];
  reports: LockReport[];
  participants: Participant[];
  serverNowMs: number;
  unseen: string[];
}

export async function check({ cluster, clock }: Pick<Env, "cluster" | "clock">, scope: CheckScope): Promise<Checkup> {
  let found = await look(cluster, scope);
  if (found.problems.some(({ lingers }) => lingers !== undefined)) {
    // The first look is let go, as it is large on a large cluster.
    const { problems } = found;
    found.reports = [];
    await clock.sleep(SECOND_LOOK_MS);
    found = await look(cluster, scope);
    found.problems = confirmed(problems, found.problems);
  }
  const { hidden, ...checkup } = found;
  const mustTell = hidden.length > 0 && (scope.isStrict || checkup.problems.length === 0);
  return mustTell ? { ...checkup, problems: [...checkup.problems, unseenProblem(hidden, scope)] } : checkup;
}

/** `hidden` is what keeps us from saying that all is well. */
async function look(cluster: Cluster, { isStrict, wantsReadiness, ...scope }: CheckScope) {
  const found = await examine(cluster, scope);
  const { scene, problems, unseen, alsoUnseen } = found;
  const forbidden = [...new Set([...unseen.forbidden, ...alsoUnseen.forbidden])];
  const hidden = isStrict ? forbidden : hiddenThatMatters(forbidden, found, scope.workload);
  return {
    problems: problems.filter(({ mayBeNormal }) => !mayBeNormal),
    remarks: problems.filter(({ code }) => code === "late-holder"),
    reports: scene.reports,
    participants: wantsReadiness ? await participantsIn(found) : [],
    serverNowMs: scene.serverNowMs,
    unseen: [...new Set([...unseen, ...hidden])],
    hidden,
  };
}

function unseenProblem(hidden: string[], { namespace, workload }: CheckScope): Problem {
  const subject = workload ?? { kind: namespace ? "namespace" : "cluster", namespace: "", name: namespace ?? "" };
  const message = `our rights hide ${listed(hidden)}, so we cannot say that all is well`;
  return problem("unseen", subject, message, grantAdvice("diagnose"));
}
