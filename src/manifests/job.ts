/** A migration that runs in the cluster, with an account of its own. */

import { SECOND_MS } from "../lock/time.ts";
import { pluginPod } from "./pod.ts";
import { type Needs, rbacManifests } from "./rbac.ts";

export const HOOKS = ["helm", "argocd"] as const;

/** A rollback runs the hooks of the revision that it goes to, and must hand over as the upgrade to that one did. */
const [PRE, POST] = ["pre-upgrade,pre-rollback", "post-upgrade,post-rollback"];
const helm = (events: string, weight: number) => ({
  "helm.sh/hook": events,
  "helm.sh/hook-weight": `${weight}`,
  "helm.sh/hook-delete-policy": "before-hook-creation,hook-succeeded,hook-failed",
});
const helmJob = (events: string) => ({ ...helm(events, 0), "helm.sh/hook-output-log-policy": "hook-failed" });
const argo = (hook: string, wave: number, alsoDeletedOn = "") => ({
  "argocd.argoproj.io/hook": hook,
  "argocd.argoproj.io/sync-wave": `${wave}`,
  "argocd.argoproj.io/hook-delete-policy": `BeforeHookCreation,HookSucceeded${alsoDeletedOn}`,
});

/** Each has both tools' annotations, since Argo CD would run a bare Helm hook only after the sync. */
const ANNOTATIONS = {
  // Helm deletes hooks at the end of each event, and the rights of one that failed or was killed at the next. Argo CD
  // deletes them at the end of the sync.
  rights: { ...helm(`${PRE},${POST},post-delete`, -1), ...argo("PreSync", -1, ",HookFailed") },
  before: { ...helmJob(PRE), ...argo("PreSync", 0) },
  // PostSync would never start if the Pods need the lock to be Ready, so there the second Job runs beside them.
  after: { ...helmJob(POST), ...argo("Sync", 0) },
};

/** Time for a Pod to start, and for its run to say how things stand. */
const MARGIN_S = 45;
/** A Job that is still there when it is applied again would not run. */
const KEPT_FOR_S = 60;

export interface MigrationJob {
  name: string;
  namespace: string | undefined;
  /** In its own namespace, and in any other. */
  needs: Map<string | undefined, Needs>;
  image: string;
  /** Of the plugin, which is the image's entry point. */
  args: string[];
  hooks: (typeof HOOKS)[number] | undefined;
  timeoutMs: number;
}

export function jobManifests(migration: MigrationJob): object[] {
  const { name, namespace, args, hooks } = migration;
  const phases = hooks && ANNOTATIONS;
  const annotations = phases?.rights;
  const rights = [...migration.needs].flatMap(([where, needs]) =>
    rbacManifests({ needs, name, namespace: where, account: { name, namespace }, annotations }),
  );
  const jobs = phases
    ? [
        job(migration, `${name}-reserve`, [...args, "--reserve-only"], phases.before),
        job(migration, name, args, phases.after),
      ]
    : [job(migration, name, args)];
  return [{ apiVersion: "v1", kind: "ServiceAccount", metadata: { name, namespace, annotations } }, ...rights, ...jobs];
}

function job(migration: MigrationJob, name: string, args: string[], annotations?: Record<string, string>): object {
  const pod = {
    ...pluginPod(migration.name, { name: "migrate", image: migration.image, args }),
    restartPolicy: "Never",
  };
  // A run that was killed or timed out is resumed. One that was refused, or went back, would only do so again.
  // The schema of 1.25 demands `onPodConditions`.
  const podFailurePolicy = {
    rules: [{ action: "FailJob", onExitCodes: { operator: "In", values: [1, 3] }, onPodConditions: [] }],
  };
  // A hook's tool has a time limit, and retries of its own.
  const tries = migration.hooks
    ? { backoffLimit: 0, activeDeadlineSeconds: Math.ceil(migration.timeoutMs / SECOND_MS) + MARGIN_S }
    : { backoffLimit: 3, podFailurePolicy, ttlSecondsAfterFinished: KEPT_FOR_S };
  return {
    apiVersion: "batch/v1",
    kind: "Job",
    metadata: { name, namespace: migration.namespace, annotations },
    spec: { ...tries, template: { spec: pod } },
  };
}
