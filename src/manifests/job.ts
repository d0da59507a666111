/** A migration that runs in the cluster, with an account of its own. */

import { type Needs, rbacManifests } from "./rbac.ts";

export const HOOKS = ["helm", "argocd"] as const;

type Annotations = Record<"rights" | "before" | "after", Record<string, string>>;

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

const ANNOTATIONS: Record<(typeof HOOKS)[number], Annotations> = {
  // Helm deletes hooks at the end of each event, and the rights of one that failed or was killed at the next.
  helm: { rights: helm(`${PRE},${POST},post-delete`, -1), before: helmJob(PRE), after: helmJob(POST) },
  // Argo CD deletes them at the end of the sync. Its PostSync would never start if the Pods need the lock to be Ready,
  // so the second Job runs beside them.
  argocd: { rights: argo("PreSync", -1, ",HookFailed"), before: argo("PreSync", 0), after: argo("Sync", 0) },
};

export interface MigrationJob {
  name: string;
  namespace: string | undefined;
  /** In its own namespace, and in any other. */
  needs: Map<string | undefined, Needs>;
  image: string;
  /** Of the plugin, which is the image's entry point. */
  args: string[];
  hooks: (typeof HOOKS)[number] | undefined;
}

export function jobManifests(migration: MigrationJob): object[] {
  const { name, namespace, args, hooks } = migration;
  const phases = hooks && ANNOTATIONS[hooks];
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
  const container = {
    name: "migrate",
    image: migration.image,
    args,
    resources: { requests: { cpu: "50m", memory: "128Mi" } },
    securityContext: { allowPrivilegeEscalation: false, readOnlyRootFilesystem: true, capabilities: { drop: ["ALL"] } },
  };
  const pod = {
    serviceAccountName: migration.name,
    restartPolicy: "Never",
    // The image names its user. OpenShift would reject a `runAsUser` outside the namespace's range.
    securityContext: { runAsNonRoot: true, seccompProfile: { type: "RuntimeDefault" } },
    containers: [container],
  };
  // A run that was killed or timed out is resumed. One that was refused, or went back, would only do so again.
  // The schema of 1.25 demands `onPodConditions`.
  const podFailurePolicy = {
    rules: [{ action: "FailJob", onExitCodes: { operator: "In", values: [1, 3] }, onPodConditions: [] }],
  };
  return {
    apiVersion: "batch/v1",
    kind: "Job",
    metadata: { name, namespace: migration.namespace, annotations },
    spec: { backoffLimit: 3, podFailurePolicy, template: { spec: pod } },
  };
}
